"""Time reading North Carolina's archive and choosing two contests, against pandas reading it."""

import os
from pathlib import Path

import pandas as pd
from common import timed

from poststrat.io import Reader
from poststrat.spec import Reading

ARCHIVE = Path(os.environ["MRP_EI_DATA"], "as_published/north_carolina/results_pct_20241105.zip")
CONTESTS = {"from": "US PRESIDENT", "to": "NC GOVERNOR"}
REPEATS = 5


def with_pandas():
    pd.read_csv(ARCHIVE, sep="\t", low_memory=False)


def with_ours():
    names = {"district": "County", "unit": "Precinct", "option": "Choice", "votes": "Total Votes"}
    chosen = {role: {"where": {"Contest Name": name}} for role, name in CONTESTS.items()}
    reader = Reader(Reading.parse(columns=names, read=chosen))
    for role in CONTESTS:
        reader.table(ARCHIVE, role, ["unit"])


for read in (with_pandas, with_ours):
    first, least = timed(read)[2], timed(read, REPEATS)[2]
    print(f"{read.__name__}: {first:.2f} CPU seconds at first, then {least:.2f}")
