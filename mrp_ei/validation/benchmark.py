"""Score estimates of opinion against known results, beside the simple rivals of MRP."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mrp_ei.inputs.options import kinds_of
from mrp_ei.inputs.places import Results, are_counts
from mrp_ei.inputs.targets import read_past_results, read_results
from mrp_ei.loading import load
from mrp_ei.mrp import seats
from mrp_ei.mrp.average import Average
from mrp_ei.mrp.choices import Choices, with_options
from mrp_ei.mrp.result import Opinion
from mrp_ei.runtime import DEFAULT_LEVEL
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.specs.shared import check_level
from mrp_ei.validation.intervals import SLACK, interval_scores
from poststrat import DataWarning, InputError, labels
from poststrat.arrays import Bools, Floats, divide
from poststrat.errors import listing
from poststrat.io import Source, read_table
from poststrat.labels import choose_each
from poststrat.table import TOTAL_LABELS

# Published shares are rounded, so those of all the options can miss 1 by this much.
ROUNDING = 0.02


def benchmark(
    estimates: Opinion | Source,
    known: Source,
    past_results: Source | None = None,
    *,
    options: Sequence[str] = (),
    exclude: Sequence[str] = (),
    level: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Error and coverage against known results by area, for `all` options and for each.

    Parameters
    ----------
    estimates
        A result, its folder, or a table like estimates.csv.
    known
        Each area's true votes or shares.
    past_results
        The last election, for no change and uniform swing to the true national result.
    options
        Score only these.
    exclude
        Options in the results that the estimates leave out. A result knows its own.
    level
        That of a table's intervals.
    columns
        Your names for standard columns, as in `{"unit": "precinct"}`.

    Returns
    -------
    DataFrame
        Scores for the estimates, the survey's raw area means and the other rivals.

    Examples
    --------
    >>> table = benchmark(opinion, "truth/results.csv", past_results="first_election.csv")
    """
    ours = _Estimates.read(estimates, level)
    columns = ours.settings.columns if columns is None else columns
    contenders = kinds_of(ours.options, ours.settings.roles)[0].votes(ours.options)
    left_out = [*ours.settings.exclude, *labels.listed(exclude)]
    truth = _Truth.read(known, ours, left_out, columns)
    methods = {"estimate": ours.among(truth.among)}
    stood = (truth.shares > 0) | (methods["estimate"]["share"] > SLACK)
    if ours.opinion and ours.opinion.sample.size:
        sample = ours.opinion.sample[:, ours.opinion.ballot.reported]
        methods["raw means"] = {"share": _shares(sample, truth.among)}
    if past_results is not None:
        table = read_table(past_results, "past results", ["area", "option"], columns)
        past = read_past_results(table, ours.areas, ours.options, strict=False)
        methods |= _swings(past, truth, stood)

    chosen = choose_each(truth.source, "option", options, truth.options)
    chosen = list(dict.fromkeys(chosen)) or truth.options
    scored = stood & truth.given[:, None] & np.isin(ours.options, chosen)
    rows = []
    for name in (None, *chosen):
        for method, found in methods.items():
            cells = scored & np.isfinite(found["share"])
            if name is not None:
                cells &= np.array(ours.options) == name
            if cells.any():
                scores = _scores(found, truth, cells, ours.level, name is None)
                scores |= _calls(found, truth, cells & contenders & (name is None))
                rows.append({"method": method, "option": name or "all", **scores})
    return pd.DataFrame(rows)


def score_seats(
    estimates: Opinion | Source,
    known: Source,
    *,
    level: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Each option's seats beside its true ones, in the areas that have a result.

    Parameters
    ----------
    estimates
        A result, or its folder.
    known
        Each area's true votes or shares.
    level, columns
        Of the intervals, and your names for standard columns. By default, the result's.

    Returns
    -------
    pandas.DataFrame
        `option`, `true_seats`, `seats` with its interval, whether that `holds`, and `p_fewer`:
        the forecast's chance of fewer seats than were won, plus half that of as many.

    Examples
    --------
    >>> table = score_seats(opinion, "truth/results.csv")
    """
    ours = _Estimates.read(estimates, level)
    if not ours.opinion:
        remedy = "Give the result's folder."
        raise InputError(str(estimates), "a table has no draws of seat totals", remedy)
    columns = ours.settings.columns if columns is None else columns
    truth = _Truth.read(known, ours, ours.settings.exclude, columns)
    contests = ours.opinion.contests()
    row = labels.locate(contests.areas, ours.areas["area"])
    scored = np.array(ours.options)[truth.among]
    chamber = replace(contests.chamber, seats=contests.chamber.seats * truth.given[row], others={})
    contenders = contests.contenders & np.isin(contests.options, scored)
    contests = replace(contests, contenders=contenders, chamber=chamber)
    true = np.zeros((len(row), len(contests.options), 1))
    true[:, ours.opinion.ballot.reported, 0] = truth.shares[row]
    drawn, won = contests.draws(), replace(contests, votes=true).draws().values
    table = seats.whole(drawn, ours.level, "seats")
    table.insert(1, "true_seats", won[:, 0])
    return table.assign(
        holds=table["true_seats"].between(table["lower"], table["upper"]),
        p_fewer=((drawn.values < won) + (drawn.values == won) / 2).mean(axis=1),
    )


def score_opinion(opinion: Opinion, known: Source, level: float) -> pd.Series:
    """The estimate's own scores over all the options, and over those that win or may win seats."""
    scores = benchmark(opinion, known, level=level).iloc[0, 2:].dropna().astype(float).rename(None)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        table = score_seats(opinion, known, level=level).query("true_seats > 0 or upper > 0")
    if "winners" in scores:
        scores["seat_error"] = (table["seats"] - table["true_seats"]).abs().sum() / 2
        scores["seat_coverage"] = table["holds"].mean()
    return scores


@dataclass(frozen=True, eq=False)
class _Estimates:
    """`table` is shaped like estimates.csv."""

    table: pd.DataFrame
    areas: pd.DataFrame
    options: list[str]
    level: float
    opinion: Choices | None = None

    @classmethod
    def read(cls, source: Opinion | Source, level: float | None) -> "_Estimates":
        if isinstance(source, str | Path) and Path(source).is_dir():
            name, result = str(source), load(source)
            if not isinstance(result, Opinion):
                raise InputError(name, "it is not an estimate of opinion", "Use mrp-ei validate.")
            source = result
        if isinstance(source, Average):
            remedy = "Compare formulas for it by cross-validation."
            raise InputError("the result", "a number has no shares to score", remedy)
        if isinstance(source, Opinion):
            source = with_options(source)
            level = source.settings.level if level is None else level
            cells = source.summary(level=level)
            areas = pd.DataFrame({"area": source.model.frame.areas["area"]})
            return cls(cells, areas, source.options, level, source)
        level = DEFAULT_LEVEL if level is None else level
        check_level(level)
        table = read_table(source, "estimates", ["area", "option", "share"])
        cells = table.labelled(["area", "option"])
        table.refuse_repeats(cells)
        ends = ["lower", "upper"] if table.find("lower") or table.find("upper") else []
        ends += ["p_win"] if table.find("p_win") else []
        cells = cells.assign(**{name: table.numbers(name) for name in ("share", *ends)})
        above = cells["share"].to_numpy() > 1 + SLACK
        table.refuse(above, "share", "is above 1", "Give fractions, not percentages.")
        area, areas = labels.distinct_rows(cells, ["area"])
        partial = np.abs(np.bincount(area, cells["share"]) - 1)[area] > ROUNDING
        remedy = "Give every option's share, and spell the area alike in each row."
        table.refuse(partial, "area", "has shares that do not add up to 1", remedy)
        return cls(cells, areas, list(cells["option"].cat.categories), level)

    @property
    def settings(self) -> EstimateSpec:
        """Those of a table are the defaults."""
        return self.opinion.settings if self.opinion else EstimateSpec.model_construct()

    def grids(self, cells: pd.DataFrame) -> dict[str, Floats]:
        """The shares and their ends (area, option), with NaN in areas that have no estimate."""
        area = labels.locate_rows(pd.Categorical(cells["area"]), self.areas["area"])
        option = labels.locate_rows(pd.Categorical(cells["option"]), self.options)
        found = {}
        for name in (name for name in ("share", "lower", "upper", "p_win") if name in cells):
            found[name] = grid = np.full((len(self.areas), len(self.options)), np.nan)
            grid[area] = 0
            grid[area, option] = cells[name]
        return found

    def among(self, options: Bools) -> dict[str, Floats]:
        """`grids` of the shares among these options alone. Intervals for those need draws."""
        if options.all():
            return self.grids(self.table)
        if not self.opinion:
            return {"share": _shares(self.grids(self.table)["share"], options)}
        counts = self.opinion.counts_by()
        kept = counts.labels["option"].isin(np.array(self.options)[options]).to_numpy()
        return self.grids(counts.where(kept).shares(["area"]).summary(self.level))


@dataclass(frozen=True, eq=False)
class _Truth:
    """`shares` (area, option) of the listed `options`, `among` some, in the `given` areas.

    `voters` are the areas' sizes, if anything tells them.
    """

    source: str
    shares: Floats
    options: list[str]
    among: Bools
    given: Bools
    voters: Floats | None

    @classmethod
    def read(
        cls, known: Source, ours: _Estimates, left_out: list[str], columns: Mapping[str, str]
    ) -> "_Truth":
        table = read_table(known, "results", ["area", "option"], columns)
        places = table.labels("area")
        if unknown := sorted(set(places[labels.locate_rows(places, ours.areas["area"]) < 0])):
            hint = labels.hint(unknown[0], ours.areas["area"])
            remedy = f"{hint}Use the same labels, or delete the rows."
            raise table.error(f"there is no estimate for area {listing(unknown)}", remedy)
        if reported := [o for o in left_out if labels.among(o, ours.options)]:
            problem = f"the estimates have a share for {listing(reported)}"
            raise InputError("exclude", problem, "To score only some options, name those.")
        left_out = list({labels.key(name): name for name in left_out}.values())
        is_shares = table.either("votes", "share") == "share"
        if is_shares:
            above = table.counts("share") > 1
            table.refuse(above, "share", "is above 1", "Give fractions, not percentages.")
        if table.find("option"):
            named, every = table.labels("option"), [*ours.options, *left_out]
            stray = labels.locate_rows(named, [*every, *TOTAL_LABELS]) < 0
            stray &= table.counts("share" if is_shares else "votes") > 0
            hint = labels.hint(named[stray][0], every) if stray.any() else ""
            remedy = f"{hint}Use the labels {listing(ours.options, 12)}, or exclude it."
            table.refuse(stray, "option", "has no estimate", remedy)
        results = read_results(table, ours.areas, [*ours.options, *left_out], left_out)
        for note in results.notes:
            warnings.warn(note, DataWarning, stacklevel=3)
        given, size = results.place >= 0, len(ours.options)
        everyone = results.votes[results.place] * given[:, None]
        votes, listed = everyone[:, :size], results.listed[:size]
        if not listed.any():
            raise table.error("it lists only excluded options", "Give the other options' results.")
        whole, among, voters = votes.sum(axis=1), listed, None
        if is_shares and not listed.all() and everyone[given].sum(axis=1).min() < 1 - ROUNDING:
            # These are shares of everyone, and the rest belongs to the options not listed.
            whole, among = 1 - everyone[:, size:].sum(axis=1), np.ones(size, dtype=bool)
        if are_counts(whole):
            voters = whole
        elif ours.opinion:
            voters = ours.opinion.model.frame.counts.sum(axis=1) * whole
        shares, options = divide(votes, whole[:, None]), np.array(ours.options)[listed].tolist()
        return cls(table.name, shares, options, among, given & (whole > 0), voters)


def _shares(votes: Floats, among: Bools) -> Floats:
    return divide(votes * among, (votes * among).sum(axis=1, keepdims=True), np.nan)


def _swings(past: Results, truth: _Truth, stood: Bools) -> dict[str, dict[str, Floats]]:
    """Options that did not stand get nothing, and no share falls below zero."""
    votes = past.votes[past.place] * truth.among
    before, size = np.nan_to_num(_shares(votes, truth.among)), votes.sum(axis=1)
    voters = size if truth.voters is None else truth.voters
    size = size if are_counts(size) else voters
    swing = np.average(truth.shares, 0, voters * truth.given)
    swing -= np.average(before, 0, size * truth.given)
    rivals = {"no change": before, "uniform swing": (before + swing).clip(0)}
    whole = np.isclose(truth.shares[truth.given].sum(axis=1), 1).all()
    return {n: {"share": _shares(s, stood) if whole else s.clip(max=1)} for n, s in rivals.items()}


def _scores(
    found: dict[str, Floats], truth: _Truth, scored: Bools, level: float, overall: bool
) -> dict[str, float]:
    cells = pd.DataFrame({name: values[scored] for name, values in found.items()})
    errors, areas = cells["share"] - truth.shares[scored], scored.any(axis=1)
    return {
        "areas": int(areas.sum()),
        "cells": len(cells),
        "error_points": 100 * errors.abs().mean(),
        "bias_points": np.nan if overall else 100 * errors.mean(),
        "rmse": np.sqrt(np.square(errors).mean()),
    } | interval_scores(cells.assign(true_share=truth.shares[scored]), level)


def _calls(found: dict[str, Floats], truth: _Truth, scored: Bools) -> dict[str, float]:
    """How well the leaders among the `scored` were named, and their chances given."""
    if scored.any(axis=0).sum() < 2:
        return {"winners": np.nan}
    areas = scored.any(axis=1)
    called, won = (np.where(scored, s, -1)[areas].argmax(1) for s in (found["share"], truth.shares))
    scores = {"winners": float(np.mean(called == won))}
    # A rival is sure of its leader. Chances among some of the options are unknown.
    chances = np.eye(scored.shape[1])[called]
    if "lower" in found:
        chances = (found.get("p_win", np.nan) * scored)[areas]
        if not np.allclose(chances.sum(axis=1), 1, atol=ROUNDING):
            return scores
        scores["expected_winners"] = chances[np.arange(len(called)), called].mean()
    return scores | {"brier": np.square(chances - np.eye(scored.shape[1])[won]).sum(axis=1).mean()}
