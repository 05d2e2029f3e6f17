"""Quantities derived from draws of transfer tables. Cells are sorted by district, then row."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import rows_for
from mrp_ei.results.draws import Draws
from mrp_ei.results.units import VALUES_AT_ONCE
from mrp_ei.runtime import parallel_map, stream
from poststrat import InputError, labels
from poststrat.arrays import Bools, Floats, divide
from poststrat.table import Table


def _runs(cells: Draws, within: Sequence[str]) -> list[Draws]:
    """Runs of cells that are small enough to copy, and cut no group of `within` in two."""
    if cells.values.size <= VALUES_AT_ONCE:
        return [cells]
    group, places = labels.distinct_rows(cells.labels, within)[0], np.arange(len(cells.point))
    last = np.zeros(group.max() + 1, dtype=np.int64)
    last[group] = places
    ends = np.flatnonzero(np.maximum.accumulate(last[group]) == places) + 1
    ends = ends[np.append(np.diff(ends * cells.values.shape[1] // VALUES_AT_ONCE) > 0, True)]
    spans = map(slice, [0, *ends[:-1]], ends)
    return [Draws(cells.labels.iloc[s], cells.point[s], cells.values[s]) for s in spans]


def share_table(cells: Draws, within: Sequence[str], level: float, whole: bool) -> pd.DataFrame:
    """Counts, and shares with intervals. If voters are `whole`, so are the intervals' ends."""
    parts = parallel_map(lambda part: part.shares(within).summary(level), _runs(cells, within))
    table = pd.concat(parts, ignore_index=True)
    table.insert(cells.labels.shape[1], "count", cells.point)
    share, lower, upper = (table[name].to_numpy() for name in ("share", "lower", "upper"))
    if whole:
        # Smooth draws never reach zero, but a small cell often is zero.
        size, near = divide(cells.point, share, 1.0), cells.point.round(3)
        # An end that would round past the estimate rounds outwards, to a count that can happen.
        lower = divide(np.minimum(np.round(lower * size), np.floor(near)), size).clip(0, 1)
        upper = divide(np.maximum(np.round(upper * size), np.ceil(near)), size).clip(0, 1)
    return table.assign(lower=np.fmin(lower, share), upper=np.fmax(upper, share))


def _party_of_cells(cells: Draws, parties: pd.DataFrame) -> pd.Series:
    keys = ["district", "to"]
    return cells.labels[keys].astype("str").merge(parties.astype("str"), "left", keys)["party"]


def _rate(cells: Draws, hits: Bools, by: Sequence[str]) -> Draws:
    """The share in the `hits` cells, among the rows that have such a cell."""
    row = labels.distinct_rows(cells.labels, [c for c in cells.labels.columns if c != "to"])[0]
    eligible = np.isin(row, row[hits])
    cells, hits = cells.where(eligible), hits[eligible]
    part, whole = cells.where(hits).sum(by), cells.sum(by)
    return Draws(part.labels, divide(part.point, whole.point), divide(part.values, whole.values))


def loyalty(cells: Draws, parties: pd.DataFrame, by: Sequence[str], level: float) -> pd.DataFrame:
    if parties.empty:
        problem = "no to-option is known to belong to a from-option"
        raise InputError("the result", problem, "Give a parties table, or use equal labels.")
    own = (_party_of_cells(cells, parties) == cells.labels["from"].astype("str")).to_numpy()
    table = _rate(cells, own, by).summary(level, "loyal")
    split = {"split": "loyal", "split_lower": "upper", "split_upper": "lower"}
    return table.assign(**{name: 1 - table[column] for name, column in split.items()})


def rate(cells: Draws, parties: pd.DataFrame, source: str, target: str) -> Draws:
    """The share of one row that goes to an option or party, in each place that has both."""
    cells = cells.where((cells.labels["from"] == source).to_numpy())
    hits = (cells.labels["to"] == target) | (_party_of_cells(cells, parties) == target)
    return _rate(cells, hits.to_numpy(), list(cells.labels.columns[:-2]))


def _grids(cells: Draws) -> Iterator[tuple[str, list[str], list[str], Floats]]:
    """Each district's name, rows, columns, and shares (row, column, estimate and then draws)."""
    shares = cells.shares(["district", "from"])
    for name in cells.labels["district"].unique():
        own = shares.where((cells.labels["district"] == name).to_numpy())
        rows, columns = (own.labels[side].unique().tolist() for side in ("from", "to"))
        yield str(name), rows, columns, own.grid(rows, columns)


def preferred(cells: Draws, level: float) -> pd.DataFrame:
    found = []
    for district, rows, columns, shares in _grids(cells):
        for r, (c, *drawn) in enumerate(shares.argmax(axis=1)):
            found.append(([district, rows[r], columns[c], np.equal(drawn, c).mean()], shares[r, c]))
    return Draws.of_rows(found, ["district", "from", "preferred", "p_preferred"]).summary(level)


def gap(cells: Draws, first: str, second: str, level: float) -> pd.DataFrame:
    found = []
    for district, rows, columns, shares in _grids(cells):
        if first in rows and second in rows:
            for c, gaps in enumerate(shares[rows.index(first)] - shares[rows.index(second)]):
                found.append(([district, columns[c], (gaps[1:] > 0).mean()], gaps))
    return Draws.of_rows(found, ["district", "to", "p_positive"]).summary(level, "gap")


def polarisation(cells: Draws, level: float) -> pd.DataFrame:
    found = []
    for district, rows, columns, shares in _grids(cells):
        point, leaders = shares[..., 0], shares.argmax(axis=1)
        best, drawn = leaders[:, 0], leaders[:, 1:]
        for a, b in permutations(range(len(rows)), 2):
            c = best[a]
            names = [district, rows[a], columns[c], (drawn[a] == c).mean(), point[a, c]]
            names += [rows[b], columns[best[b]], point[b, c], (drawn[a] != drawn[b]).mean()]
            found.append((names, shares[a, c] - shares[b, c]))
    columns = ["district", "group", "preferred", "p_preferred", "support"]
    columns += ["versus", "versus_preferred", "versus_support", "p_polarised"]
    return Draws.of_rows(found, columns).summary(level, "gap")


def regress(rates: Draws, text: str, table: Table, level: float, seed: int) -> pd.DataFrame:
    """Least squares on every draw, each with a draw of the regression's own error."""
    from mrp_ei.inference.formula import parse
    from mrp_ei.inference.terms import plain_matrix

    formula = parse(text)
    table = rows_for(table, rates.labels)
    predictors = pd.DataFrame({v: table.predictor(v) for v in formula.variables}, table.rows.index)
    terms, x = plain_matrix(formula, predictors)
    spare = len(x) - x.shape[1]
    if spare < 1 or np.linalg.matrix_rank(x) < x.shape[1]:
        problem = f"{len(x)} places cannot tell its {x.shape[1]} terms apart"
        raise formula.error(problem, "Drop predictors that repeat others.")

    solver, rng = np.linalg.pinv(x), stream(seed, "regression")
    fitted = solver @ rates.values
    squares = np.square(rates.values - x @ fitted).sum(axis=0)
    noise = solver @ rng.standard_normal(rates.values.shape)
    values = fitted + noise * np.sqrt(squares / rng.chisquare(spare, len(squares)))
    effects = Draws(pd.DataFrame({"term": terms}), solver @ rates.point, values)
    return effects.summary(level, "effect").assign(p_positive=(values > 0).mean(axis=1))
