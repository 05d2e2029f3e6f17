"""Score estimates against known answers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.transfer_draws import TransferDraws
from mrp_ei.results.transfers import Transfers
from mrp_ei.runtime import DEFAULT_LEVEL
from mrp_ei.specs.shared import check_level
from mrp_ei.validation import references, truth, voter_choices
from mrp_ei.validation.benchmark import score_opinion
from mrp_ei.validation.intervals import covered, interval_scores, penalised
from poststrat import labels
from poststrat.io import Source, read_table

# Coverage is also reported at these levels, where there are draws to give it.
LEVELS = (0.5, 0.8, 0.9)


def score(
    estimates: Transfers | Opinion | ExitPoll | Source, known: Source, level: float = DEFAULT_LEVEL
) -> pd.Series:
    """Error, coverage and interval score against a known table, or known results by area.

    Parameters
    ----------
    estimates
        A result, or a table shaped like transfers.csv.
    known
        The truth. With a `unit` column it scores the units' tables. Shares without counts are a
        survey, which gives a `distance`. For an exit poll, it has each voter's `option`, row for
        row.
    level
        That of a table's intervals.

    Returns
    -------
    Series
        The scores, by name.

    Examples
    --------
    >>> scores = score(flows, "truth/table.csv")
    """
    if isinstance(estimates, ExitPoll):
        return _score_poll(estimates, known, level)
    if isinstance(estimates, Opinion):
        return score_opinion(estimates, known, level)
    table = read_table(known, "known", ["from", "to"])
    if isinstance(estimates, Transfers) and references.is_reference(table):
        cells = references.compare(estimates, table)
        return pd.Series({"cells": len(cells), "distance": references.distance(cells)})
    return summarise(compare(estimates, table, level), level)


def compare(
    estimates: Transfers | Source, known: Source, level: float = DEFAULT_LEVEL
) -> pd.DataFrame:
    """Every cell's estimate beside its truth."""
    check_level(level)
    table = read_table(known, "known", ["from", "to"])
    if not isinstance(estimates, Transfers):
        cells = truth.aligned(_read_estimates(estimates, bool(table.find("unit"))), table, [])
        return cells.assign(count=cells["share"] * cells["voters"])
    if table.find("unit"):
        cells = estimates.unit_summary(level)
    else:
        cells = estimates.summary(level)
        for other in sorted(set(LEVELS) - {level}) if isinstance(estimates, TransferDraws) else ():
            ends = estimates.summary(other)
            cells[f"lower_{other:.0%}"], cells[f"upper_{other:.0%}"] = ends["lower"], ends["upper"]
    return truth.aligned(cells, table, estimates.settings.exclude)


def _read_estimates(source: Source, by_unit: bool) -> pd.DataFrame:
    table = read_table(source, "estimates", ["from", "to"])
    cells = truth.read_cells(table, by_unit)
    if table.find("share") or not table.find("count"):
        cells["share"] = table.numbers("share")
    else:
        counts = pd.Series(table.numbers("count"))
        totals = counts.groupby([cells[key] for key in cells.columns[:-1]]).transform("sum")
        cells["share"] = (counts / totals).fillna(0.0)
    if cells["share"].abs().groupby([cells[key] for key in cells.columns[:-2]]).sum().median() > 50:
        raise table.error("the shares look like percentages", "Give fractions of the from-option.")
    if table.find("lower") or table.find("upper"):
        cells["lower"], cells["upper"] = table.numbers("lower"), table.numbers("upper")
    return cells


def summarise(
    cells: pd.DataFrame, level: float, places: Sequence[str] = ("district",)
) -> pd.Series:
    """The scores of compared cells. The error index is averaged over `places`."""
    wrong = cells.assign(wrong=(cells["count"] - cells["true_count"]).abs())
    by_place = wrong.groupby(list(places))[["wrong", "true_count"]].sum()
    by_place = by_place[by_place["true_count"] > 0]
    scores = {
        "districts": len(by_place),
        "cells": len(cells),
        "error_index": 50 * (by_place["wrong"] / by_place["true_count"]).mean(),
        "rmse": np.sqrt(np.square(cells["share"] - cells["true_share"]).mean()),
    }
    return pd.Series(scores | interval_scores(cells, level))


def of_case(cells: pd.DataFrame, level: float) -> dict[str, float]:
    """Scores in which every voter counts alike. Cells that are truly 0 or 1 test no interval."""
    wrong = (cells["count"] - cells["true_count"]).abs().sum()
    found = {"error_index": 50 * wrong / cells["true_count"].sum()}
    inner = cells[cells["true_share"].between(0, 1, inclusive="neither")]
    if "lower" in cells and len(inner):
        found["coverage"] = covered(inner).mean()
        found["interval_score"] = np.average(penalised(inner, level), weights=inner["voters"])
    return found


def _score_poll(poll: ExitPoll, known: Source, level: float) -> pd.Series:
    table, returns = read_table(known, "known", ["option"]), poll.placer.returns
    choice = labels.locate_rows(table.labels("option"), poll.options)
    table.refuse(choice < 0, "option", "is not in the results", "Use the same labels.")
    if len(choice) != (voters := int(returns.people.sum())):
        problem = f"it has {len(choice):,} rows for {voters:,} voters"
        raise table.error(problem, "Give one row for each voter, in the voter file's order.")
    by = [name for name in poll.settings.by if name != "unit"]
    with poll.passes(by) as passes:
        file = passes.voters
        for chunk, part in enumerate(np.split(choice, np.cumsum(file.sizes)[:-1])):
            np.save(voter_choices.choices_file(chunk, file.folder), part)
        unit = np.concatenate([file.units(chunk) for chunk in range(len(file.sizes))])
        true = voter_choices.true_shares(file, returns, by) if by else None
    results = np.where(returns.counted[:, None], returns.votes, returns.votes.sum(axis=0))
    results /= results.sum(axis=1, keepdims=True)
    chosen = choice[:, None] == np.arange(len(poll.options))
    scores = {"voters": float(voters)}
    for name, chances in {
        "brier": poll.scores().to_numpy(),
        "brier_unit_mean": results[unit],
    }.items():
        scores[name] = np.square(chances - chosen).sum(axis=1).mean() / 2
    if true is not None:
        cells = poll.groups(by, level).join(true, on=["variable", "group", "option"])
        error = 100 * (cells["share"] - cells["true_share"]).abs().mean()
        scores |= {"cells": len(cells), "error_points": error} | interval_scores(cells, level)
    return pd.Series(scores)
