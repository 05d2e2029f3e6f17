"""Where the real data is, and how the scripts time and report."""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pandas as pd

from poststrat import DataWarning

NZ = ["nz_2002", "nz_2005", "nz_2008"]
SPLIT_TICKETS = [*NZ, "scotland_2007"]
FORMULAS = {
    "us_2018": "abortion ~ sex + repvote + region + (1|area) + (1|eth) + (1|educ) + (1|age)"
    " + (1|sex:eth) + (1|educ:age) + (1|educ:eth)",
    "scotland_2021": "vote ~ gender + ethnicity + SNP_2016 + Con_2016 + Lab_2016 + LibDem_2016"
    " + (1|age) + (1|quals) + (1|area)",
}
US_2020 = (
    "vote ~ sex + dem_2party_2016 + white_evangelical + urbanicity + (1|area) + (1|region)"
    " + (1|eth) + (1|age) + (1|educ)"
)
HISTORY = ["general_2000", "general_2002", "primary_2000", "primary_2002", "primary_2004"]
MICHIGAN = "~ scale(age) + I(scale(age)**2) + sex + household + " + " + ".join(HISTORY)
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""

warnings.simplefilter("ignore", DataWarning)
pd.set_option("display.width", 200, "display.max_columns", 30, "display.max_rows", 200)


def data(name, table):
    """The file of one table of a real data set."""
    if "MRP_EI_DATA" not in os.environ:
        sys.exit("Set MRP_EI_DATA to the folder of real data; see data/README.md.")
    return next(Path(os.environ["MRP_EI_DATA"], name).glob(f"{table}.csv*"))


def read(name, table):
    return pd.read_csv(data(name, table), keep_default_na=False)


def command(*arguments, env=None):
    """Run mrp-ei. Returns wall seconds and peak memory in MB."""
    # A child inherits its parent's peak memory, so a small process stands between.
    call = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "mrp_ei", *map(str, arguments)]
    printed = subprocess.check_output(call, env=os.environ | (env or {}), text=True)
    return tuple(map(float, printed.split()))


def timed(function, repeats=1):
    """The result, and the least wall and CPU seconds."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = function()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return result, min(walls), min(cpus)
