"""Write a report for each real data set into a folder, and give its size and time.

Usage: write_reports.py FOLDER [NAME...]. Each time is for a fresh result, after the imports.
"""

import sys
from functools import partial
from pathlib import Path

import pandas as pd
import real_results as real
from common import timed

from mrp_ei import report

NZ = {"Labour Party": "#d82a20", "National Party": "#00529f", "New Zealand First Party": "#222222"}
NZ |= {"ACT New Zealand": "#e6c200", "United Future New Zealand": "#7b3f98"}
SCOTLAND = {"SNP": "#e6c200", "Con": "#0087dc", "Lab": "#d50000", "LibDem": "#f08200"}
REPORTS = {
    "nz_2005": {"title": "Party and candidate votes in New Zealand, 2005", "colours": NZ},
    "north_carolina": {"title": "Race and party registration in North Carolina"},
    "michigan_2006": {"title": "Who voted in Michigan's 2006 primary"},
    "us_2020": {
        "title": "The 2020 presidential vote by state",
        "boundaries": real.shapes("us_2020"),
    },
    "scotland_2021": {
        "title": "Scotland's list vote, 2021",
        "boundaries": real.shapes("scotland_2021"),
        "colours": SCOTLAND,
    },
    "gb_simulated": {
        "title": "A simulated survey of 632 British seats",
        "boundaries": real.shapes("gb_2010_2019"),
        "hexes": real.shapes("gb_2010_2019", "hexes.hexjson"),
    },
}

if len(sys.argv) < 2:
    sys.exit(__doc__)
rows = []
for name in sys.argv[2:] or REPORTS:
    path = Path(sys.argv[1], f"{name}.html")
    _, wall, cpu = timed(partial(report.write, path, getattr(real, name)(), **REPORTS[name]))
    rows.append((name, path.stat().st_size / 1e6, wall, cpu))
print(pd.DataFrame(rows, columns=["", "MB", "s", "CPU s"]).round(2).to_string(index=False))
