"""Run every command, method, engine and kind of file, in a folder that inputs.py wrote.

It imports only what the package depends on, and fails if there is something that it has not run.
"""

import contextlib
import io
import os
import shlex
import sys
import time
from pathlib import Path

import pandas as pd
import typer.main

from mrp_ei.cli import main
from mrp_ei.cli.commands import app
from mrp_ei.rxc.methods import METHODS
from poststrat.io import files

os.chdir(sys.argv[1])
POLL = "survey.csv frame.csv --formula 'vote ~ sex + (1|area)'"
VOTERS = "voters.csv precincts.csv --formula '~ sex + past_vote'"
TABLES = sorted(Path("tables").iterdir())
COMMANDS = [
    "check",
    "run project.toml",
    "report results --title Again",
    "init first_election.csv second_election.csv --out started.toml",
    "frame seed.csv margins.csv --out frame.csv",
    f"estimate {POLL} --spatial boundaries.geojson --draws 100 --out opinion",
    "estimate survey.csv frame.csv --formula \"vote['Anchor'] ~ sex + (1|area)\" --engine nuts"
    " --draws 100 --report --out exact",
    "scenario opinion --swing Anchor=-0.03 --out what-if",
    "voting-rights groups.csv mayor.csv --draws 100 --report --out rights",
    "score opinion truth/results.csv",
    f"cross-validate {POLL} --folds 2",
    f"exit-poll {VOTERS} --model averaged-binomial --draws 100 --out poll",
    "exit-poll few_voters.csv few_results.csv --formula '~ degree' --engine nuts --draws 100"
    " --report --out exact-poll",
    "predict poll voters.csv --out scores.csv",
    "validate known --out study",
    "transfers groups.csv mayor.csv --draws 100 --report --out compared "
    + " ".join(f"--method {method}" for method in METHODS),
    *(f"transfers {table} mayor.csv --method bounds --out read/{table.name}" for table in TABLES),
    *(f"assign {shapes} loose/seats.shp --out lookup.csv" for shapes in Path("shapes").iterdir()),
    "move frame.csv --lookup lookup.csv --out moved.csv",
]
# .ci/installs runs this one, through the installed script.
ELSEWHERE = {"demo"}
# These are read by the same library call as an ending that is tried.
ALIKE = {".tab", ".dat", ".xlsm", ".xls", ".xlsb", ".ods", ".pq", ".zsav", ".rda"}


def run(command):
    sys.argv, printed, start = ["mrp-ei", *shlex.split(command)], io.StringIO(), time.process_time()
    with contextlib.redirect_stdout(printed):
        try:
            main()
        except SystemExit as stopped:
            status = stopped.code
    print(f"{time.process_time() - start:5.1f} s  {command[:90]}", flush=True)
    if status:
        sys.exit(f"{printed.getvalue()}\nThat command ended with status {status}.")


commands = set(typer.main.get_command(app).commands)
if missed := commands - {command.split()[0] for command in COMMANDS} - ELSEWHERE:
    sys.exit(f"Add these commands to the tour: {sorted(missed)}")
if missed := set(files.TABLES) - {table.suffix.lower() for table in TABLES} - ALIKE:
    sys.exit(f"Add these kinds of file to inputs.py: {sorted(missed)}")
for command in COMMANDS:
    run(command)
first, *others = (pd.read_csv(f"read/{table.name}/transfers.csv") for table in TABLES)
for other in others:
    pd.testing.assert_frame_equal(other, first)
