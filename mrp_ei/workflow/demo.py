"""The demo: write a simulated country as a project, run it, and see how close it came."""

import json
import warnings
from pathlib import Path

import pandas as pd

from mrp_ei.mrp.choices import with_options
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED
from mrp_ei.rxc.api import transfers
from mrp_ei.simulation.country import Country, simulate
from mrp_ei.specs.shared import Shared
from mrp_ei.storage.folder import earlier_outputs, saving
from mrp_ei.storage.record import Record
from mrp_ei.validation.scores import score
from mrp_ei.workflow.running import run
from mrp_ei.workflow.step import Outcome
from poststrat import DataWarning, InputError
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
formula = "vote ~ sex + (1|age) + (1|education) + (1|region) + (1|area)"
past_vote = "past_vote"              # what respondents recall
past_results = "first_election.csv"  # what really happened
by = ["age", "education"]

[transfers]
from = "first_election.csv"
to = "second_election.csv"
opinion = true  # the estimate above is the prior

[exit_poll]
voters = "voters.csv"  # only some seats are on file
results = "precincts.csv"
formula = "~ age + sex + education + past_vote"
opinion = true

[report]
title = "An election in a simulated country"
boundaries = "boundaries.geojson"
"""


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
    with saving(folder, Record("demo", {}, seed, {}), {}) as scratch:
        write_inputs(country, scratch)
    return folder / "project.toml"


def verdict(country: Country, outcome: Outcome, seed: int, level: float) -> pd.DataFrame:
    """The joined answer's error and coverage, beside those of each kind of evidence alone."""
    assert outcome.opinion is not None
    results, table = country.truth["results.csv"], country.truth["table.csv"]
    raw = outcome.opinion.raw().merge(results, on=["area", "option"])
    true = raw["votes"] / raw.groupby("area")["votes"].transform("sum")
    seats = score(outcome.opinion, results, level)
    rows = [
        ("Seat shares", "raw survey", 100 * (raw["share"] - true).abs().mean(), float("nan")),
        ("Seat shares", "MRP", seats["error_points"], seats["coverage"]),
    ]
    elections = (country.tables[f"{name}_election.csv"] for name in ("first", "second"))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        totals = transfers(*elections, seed=seed)
    flows = {"survey alone": with_options(outcome.opinion).transfers(), "totals alone": totals}
    for source, result in (flows | {"both": outcome.transfers[""]}).items():
        scores = score(result, table, level)
        rows.append(("Transfers", source, scores["error_index"], scores["coverage"]))
    return pd.DataFrame(rows, columns=["what", "from", "error", "coverage"])


def demo(
    out: str | Path = "demo", *, seed: int = DEFAULT_SEED, level: float = DEFAULT_LEVEL
) -> tuple[Outcome, pd.DataFrame]:
    """Simulate a country, run the whole workflow on it, and compare with the truth.

    Parameters
    ----------
    out
        The folder for the project.
    seed
        Seed of the random draws.
    level
        The probability that an interval holds.

    Returns
    -------
    tuple
        What `run` returns, and a table of its errors.

    Examples
    --------
    >>> outcome, errors = demo("demo")  # doctest: +SKIP
    """
    country = simulate(Shared.parse(seed=seed, level=level).seed)
    outcome = run(write_project(country, Path(out), seed), seed=seed, level=level)
    return outcome, verdict(country, outcome, seed, level)
