"""The demo: write a simulated country as a project, run it, and see how close it came."""

import json
from pathlib import Path

import pandas as pd

from mrp_ei.results.folder import earlier_outputs, publishing
from mrp_ei.results.record import Record
from mrp_ei.validation.country import Country
from mrp_ei.validation.scores import score
from mrp_ei.workflow.project import Outcome
from poststrat import InputError
from poststrat.io import write_table

OTHER_FILES = ("project.toml", "boundaries.geojson")
PROJECT = """\
# A simulated country. Paths are relative to this file.
# Run it with: mrp-ei run project.toml

[frame]
seed = "seed.csv"        # a national census sample
margins = "margins.csv"  # each seat's census totals

[estimate]
survey = "survey.csv"
areas = "areas.csv"
formula = "vote ~ sex + past_anchor + past_beacon + past_clover + past_delta + (1|age) + (1|education) + (1|region) + (1|area)"
by = ["age", "education"]

[transfers]
from = "first_election.csv"
to = "second_election.csv"
"""  # noqa: E501


def write_inputs(country: Country, folder: Path) -> None:
    for name, table in country.tables.items():
        write_table(table, folder / name)
    for name, table in country.truth.items():
        write_table(table, folder / "truth" / name)
    (folder / "boundaries.geojson").write_text(json.dumps(country.boundaries) + "\n")
    (folder / "project.toml").write_text(PROJECT)


def write_project(country: Country, folder: Path, seed: int) -> Path:
    """Overwrites only what an earlier demo wrote and nobody has edited."""
    ours = earlier_outputs(folder, "demo")
    names = (*country.tables, *(f"truth/{name}" for name in country.truth), *OTHER_FILES)
    for path in (folder / name for name in names):
        if path.exists() and not ours.get(path.resolve()):
            problem = "the demo would overwrite it"
            raise InputError(str(path), problem, "Choose a new folder with --out.")
    with publishing(folder, "demo") as scratch:
        write_inputs(country, scratch)
        Record("demo", {}, seed, {}).write(scratch)
    return folder / "project.toml"


def verdict(country: Country, outcome: Outcome, level: float) -> pd.DataFrame:
    """Each model's error and coverage, beside the error of doing without it."""
    assert outcome.opinion is not None
    results, table = country.truth["results.csv"], country.truth["table.csv"]
    survey = country.tables["survey.csv"]
    true = results.pivot(index="area", columns="option", values="votes")
    raw = pd.crosstab(survey["area"], survey["vote"], normalize="index")
    raw_error = 100 * (raw - true.div(true.sum(axis=1), axis=0)).abs().to_numpy().mean()

    counts = table["count"]
    unrelated = counts.groupby([table["district"], table["to"]]).transform("sum")
    unrelated /= counts.groupby(table["district"]).transform("sum")
    naive = score(table.drop(columns="count").assign(share=unrelated), table)

    opinion, flows = (
        score(outcome.opinion, results, level),
        score(outcome.transfers[""], table, level),
    )
    rows = [
        ("Seat shares", "points", opinion["error_points"], raw_error, opinion["coverage"]),
        ("Transfers", "% misplaced", flows["error_index"], naive["error_index"], flows["coverage"]),
    ]
    return pd.DataFrame(rows, columns=["what", "measure", "error", "without a model", "coverage"])
