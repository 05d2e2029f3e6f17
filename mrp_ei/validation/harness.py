"""Run methods on elections with known tables, and score them in several ways."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from mrp_ei import datasets
from mrp_ei.datasets import KnownElection
from mrp_ei.inputs.counts import ONE_DISTRICT, districts_of, read_counts
from mrp_ei.results.merging import CELL
from mrp_ei.results.result import settings_as
from mrp_ei.results.transfers import Transfers
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, progress, stream
from mrp_ei.rxc.api import transfers
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.methods import METHODS
from mrp_ei.specs.shared import Shared
from mrp_ei.specs.transfers import Kind
from mrp_ei.specs.validation import ValidationJob
from mrp_ei.storage.folder import saving
from mrp_ei.storage.record import Record, fingerprints
from mrp_ei.validation import references, scores, truth
from mrp_ei.validation.reliability import coverage_model
from poststrat import InputError, labels
from poststrat.errors import listing
from poststrat.io import Source, digest, read_table, write_table
from poststrat.labels import choose, choose_each
from poststrat.notation import several
from poststrat.table import Table

Method = Callable[[KnownElection, float], Transfers | Source]
Data = KnownElection | str | os.PathLike[str]

_BANDS = {
    "party size": ("row_share", [0, 0.05, 0.2, np.inf], ["under 5%", "5% to 20%", "20% or more"]),
    "cell size": ("cell_share", [0, 0.05, np.inf], ["under 5%", "5% or more"]),
    "units per coefficient": ("ratio", [0, 1, 2, np.inf], ["under 1", "1 to 2", "2 or more"]),
}


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """`cells` has every estimate beside its truth; the other tables summarise it.

    Cells that have only a survey's answer have it in `surveyed`.
    """

    cells: pd.DataFrame
    record: Record

    settings = settings_as(Shared)

    def _runs(self) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        known = self.cells[self.cells["surveyed"].isna()]
        for (method, below), cells in known.groupby(["method", "merge_below"], sort=False):
            yield {"method": method, "merge_below": below}, cells.dropna(axis=1, how="all")

    def cases(self) -> pd.DataFrame:
        """A row for each method, merging and election, in which every voter counts alike."""
        keys, rows = ["method", "merge_below", "family", "election", "kind"], []
        for key, cells in self.cells.groupby(keys, sort=False):
            if cells["surveyed"].notna().any():
                found = {"distance": references.distance(cells)}
            else:
                found = scores.of_case(cells.dropna(axis=1, how="all"), self.settings.level)
            rows.append(dict(zip(keys, key, strict=True)) | found)
        return pd.DataFrame(rows)

    def families(self) -> pd.DataFrame:
        """The means of `cases` by family, and over all."""
        cases = self.cases().drop(columns=["election", "kind"])
        cases = pd.concat([cases[cases["family"] != "all"], cases.assign(family="all")])
        groups = cases.groupby(["method", "merge_below", "family"], sort=False)
        return groups.mean().assign(cases=groups.size()).reset_index()

    def scores(self) -> pd.DataFrame:
        """For each method and merging: overall, by election, and by the size of things.

        Within a band of cells, the error index is the share of that band's voters misplaced.
        """
        rows = []
        for run, cells in self._runs():
            groups = {"overall": pd.Series("all", cells.index), "election": cells["election"]}
            for name, (column, edges, names) in _BANDS.items():
                groups[name] = pd.cut(cells[column], edges, right=False, labels=names)
            for by, group in groups.items():
                for name, part in cells.groupby(group, observed=True):
                    found = scores.summarise(part, self.settings.level, ["election", "district"])
                    rows.append(run | {"by": by, "group": name} | dict(found))
        return pd.DataFrame(rows).astype({"districts": int, "cells": int} if rows else {})

    def coverage_model(self) -> pd.DataFrame:
        """A logistic regression of whether an interval held, on the shape of its problem."""
        fits = [coverage_model(cells).assign(**run) for run, cells in self._runs()]
        table = pd.concat(fits, ignore_index=True)
        return table[["method", "merge_below", *table.columns[:-2]]]

    def save(self, folder: str | os.PathLike[str]) -> None:
        tables = {"cases.csv": self.cases(), "families.csv": self.families()}
        if len(table := self.scores()):
            tables |= {"scores.csv": table, "coverage_model.csv": self.coverage_model()}
        with saving(folder, self.record, tables) as scratch:
            write_table(self.cells, scratch / "cells.parquet")

    def __repr__(self) -> str:
        return self.cases().round(3).to_string(index=False)


def validate(
    data: Data | Sequence[Data],
    *,
    methods: Sequence[str] | Mapping[str, Method] = ("auto",),
    estimates: Source | None = None,
    merge_below: Sequence[float] = (0.03, 0.0),
    pool: bool = True,
    parties: bool = True,
    kinds: bool = True,
    survey_size: int = 0,
    resume: str | os.PathLike[str] | None = None,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
) -> Validation:
    """Score methods on elections with known tables.

    Parameters
    ----------
    data
        Folders with `from`, `to` and `truth` tables, or ei.Datasets' files.
    methods
        Names, or your own functions of (election, merge_below) by name.
    estimates
        A finished table to score instead.
    merge_below
        Each level of merging to score at. 0 is full tables.
    pool
        Let districts inform each other.
    parties
        False withholds party labels.
    kinds
        False withholds the kinds in a collection's index.
    survey_size
        Adds a survey simulated from the truth.
    resume
        A folder in which finished fits are kept, and reused.
    seed
        Seed of the random draws.
    level
        The probability that an interval holds.

    Returns
    -------
    Validation

    Examples
    --------
    >>> study = validate(["ei_NZ_2005.RData"], methods=["auto", "goodman"])  # doctest: +SKIP
    """
    ValidationJob.parse(merge_below=merge_below, survey_size=survey_size, seed=seed, level=level)
    opened = (
        [own] if isinstance(own, KnownElection) else datasets.load(own) for own in several(data)
    )
    elections = [election for own in opened for election in own]
    names = [election.name for election in elections]
    if not names or len(set(names)) < len(names) or (estimates is not None and len(names) > 1):
        remedy = "Give each election once, and only one when scoring your own estimates."
        raise InputError("the data", f"the elections are {names}", remedy)
    settings: dict[str, Any] = {"pool": pool, "parties": parties, "survey_size": survey_size}
    settings |= {"kinds": kinds, "level": level}

    def ours(method: str, election: KnownElection, below: float) -> Transfers:
        return transfers(
            election.before,
            election.after,
            method=method,
            kind=cast(Kind, election.kind) if kinds and method == "auto" else None,
            parties=election.parties if parties else None,
            survey=simulate_survey(election.truth, survey_size, seed) if survey_size else None,
            pool=pool,
            merge_below=below,
            seed=seed,
        )

    if estimates is not None:
        methods, resume = {"yours": lambda *_: estimates}, None
    elif not isinstance(methods, Mapping):
        methods = {m: partial(ours, m) for m in choose_each("method", "method", methods, METHODS)}

    alike = [settings, seed, version("mrp-ei"), repr(Assumptions())]
    runs = [(method, below) for method in methods for below in merge_below]
    cells, inputs, warnings = [], dict[str, dict[str, str]](), []
    with progress("Validating", len(elections) * len(runs)) as advance:
        for election in map(_opened, elections):
            tables = {k: v for k, v in vars(election).items() if isinstance(v, Table)}
            hashes = fingerprints(**{f"{election.name} {role}": t for role, t in tables.items()})
            inputs |= hashes
            known = read_table(election.truth, "known")
            districts, surveyed = districts_of(known).categories, references.is_reference(known)
            for method, below in runs:
                # A survey names its own options, so it is scored once, on the least merged table.
                if surveyed and below != min(merge_below):
                    advance()
                    continue
                stem = digest(json.dumps([hashes, election.kind, method, below, *alike]))[:20]
                kept = None if resume is None else Path(resume) / f"{stem}.parquet"
                if kept and kept.exists():
                    found = read_table(kept, "finished").rows
                else:
                    found = _compared(election, methods[method](election, below), below, level)
                    if kept:
                        write_table(found, kept)
                if len(lost := districts[labels.locate(districts, found["district"].unique()) < 0]):
                    warnings.append(
                        f"{election.name}: '{method}' has no score in district {listing(lost)}."
                    )
                named = {"election": election.name, "family": election.family or "all"}
                cells.append(found.assign(**named, method=method, merge_below=below))
                advance()
    settings |= {"methods": list(methods), "merge_below": list(merge_below)}
    record = Record("validate", settings, seed, inputs, warnings=list(dict.fromkeys(warnings)))
    record.warn()
    return Validation(pd.concat(cells, ignore_index=True), record)


def _opened(election: KnownElection) -> KnownElection:
    return replace(
        election,
        before=read_table(election.before, "from", ["unit"]),
        after=read_table(election.after, "to", ["unit"]),
        truth=read_table(election.truth, "known", ["from", "to"]),
        parties=None if election.parties is None else read_table(election.parties, "parties"),
    )


def _compared(
    election: KnownElection, estimates: Transfers | Source, below: float, level: float
) -> pd.DataFrame:
    """Each cell's estimate and truth, with the shape of its district's problem."""
    known, kind = read_table(election.truth, "known"), ""
    if isinstance(estimates, Transfers):
        kind = estimates.settings.kind or ""
        if references.is_reference(known):
            return references.compare(estimates, known).assign(district=ONE_DISTRICT, kind=kind)
    cells = scores.compare(estimates, known, level)
    if not (isinstance(estimates, Transfers) and estimates.settings.merge_below == below):
        cells = truth.merge_small(cells, below)
    districts = cells.groupby("district")
    total = districts["true_count"].transform("sum")
    cells = cells.assign(
        rows=districts["from"].transform("nunique"),
        columns=districts["to"].transform("nunique"),
        row_share=cells["voters"] / total,
        cell_share=cells["true_count"] / total,
    )
    tallies = read_counts(read_table(election.before, "from")).districts
    units, variance = np.zeros(len(cells)), np.zeros(len(cells))
    for name, places in districts.indices.items():
        tally = tallies[choose(election.name, "district", name, tallies)]
        votes = tally.votes[tally.votes.any(axis=1)]
        shares = votes / votes.sum(axis=1, keepdims=True)
        rows = cells["from"].iloc[places]
        rest = shares[:, labels.locate(tally.options, rows) < 0].sum(axis=1)
        variances = np.append(shares.var(axis=0), rest.var())
        units[places], variance[places] = len(votes), variances[labels.locate(rows, tally.options)]
    ratio = units / np.maximum(cells["rows"] * (cells["columns"] - 1), 1)
    return cells.assign(units=units, variance=variance, ratio=ratio, kind=kind, surveyed=np.nan)


def simulate_survey(known: Source, size: int, seed: int = DEFAULT_SEED) -> pd.DataFrame:
    """A simple random sample of the voters in a known table."""
    table = read_table(known, "known", ["from", "to"])
    cells = truth.read_cells(table).assign(count=table.counts("count")).sort_values(CELL)
    chances = cells.pop("count").to_numpy()
    return cells.iloc[stream(seed, "survey").choice(len(cells), size, p=chances / chances.sum())]
