"""What every method returns for one district, and how those become one result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inputs.districts import District, Merge
from mrp_ei.results.draws import Cells, Draws
from mrp_ei.results.limits import Limits, cell_bounds
from mrp_ei.results.units import UnitTables
from poststrat import labels
from poststrat.arrays import Floats, Ints, divide, sum_by

_Cells = TypeVar("_Cells", bound=Cells)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Counts in the options that are reported: `table` (row, column) and `draws` (..., draw).

    `expected` (unit, column) is what the method predicts of each unit without seeing its result.
    `units` is (row, column, unit), for methods that estimate them, and `unit_draws` (unit, row,
    column, draw) for those that keep draws of them. Otherwise they are drawn on demand, with
    this `dispersion`. `report` holds a sampler's diagnostics, and `learnt` (row, column, 2) the
    mean and sd of a Dirichlet's parameters. `unmerged` is the table and its draws before small
    options were merged, from a method that fitted them.
    """

    table: Floats
    draws: Floats
    expected: Floats
    units: Floats | None = None
    unit_draws: Floats | None = None
    learnt: Floats | None = None
    dispersion: float = 0.0
    unmerged: tuple[Floats, Floats] | None = None
    report: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (np.isfinite(self.table).all() and np.isfinite(self.draws).all()):
            raise ConvergenceError("The estimates are not finite numbers. Check the counts.")


@dataclass(frozen=True, eq=False)
class Solution:
    """What a method finds: `estimates` and their `counts`, for each district that has not `failed`.

    `tables` are saved by name. The rest goes in the record, `settings` over those asked for.
    """

    estimates: list[Estimate]
    counts: Cells
    failed: dict[str, str]
    tables: dict[str, pd.DataFrame]
    diagnostics: dict[str, Any]
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)


def counts(districts: Sequence[District], estimates: Sequence[Estimate]) -> Draws:
    return Draws(*_stacked(districts, [(e.table, e.draws) for e in estimates]))


def _stacked(
    districts: Sequence[District], tables: Sequence[tuple[Floats, Floats]]
) -> tuple[pd.DataFrame, Floats, Floats]:
    names = [(d.name, row, column) for d in districts for row in d.rows for column in d.columns]
    cells = labels.encode_columns(pd.DataFrame(names, columns=["district", "from", "to"]))
    point = np.concatenate([table.ravel() for table, _ in tables])
    return cells, point, np.concatenate([d.reshape(t.size, -1) for t, d in tables])


def _of_group(totals: Floats, codes: Ints) -> Floats:
    return divide(totals, sum_by(codes, totals, len(codes))[codes])


def unmerged(
    districts: Sequence[District],
    merges: Sequence[tuple[Merge, Merge]],
    estimates: Sequence[Estimate],
    kind: type[_Cells],
) -> _Cells | None:
    """The counts before any merging. Options that were fitted as one are taken to be alike."""
    pairs = zip(districts, merges, strict=True)
    if all((d.rows, d.columns) == (rows[1], columns[1]) for d, (rows, columns) in pairs):
        return None
    tables = []
    for district, ((rows, _), (columns, _)), found in zip(
        districts, merges, estimates, strict=True
    ):
        if found.unmerged:
            tables.append(found.unmerged)
            continue
        x, y = district.x.sum(axis=0), district.y.sum(axis=0)
        share = np.outer(_of_group(x, rows), _of_group(y, columns))
        table, draws = (part[np.ix_(rows, columns)] for part in (found.table, found.draws))
        if kind is Limits:
            draws = np.stack(cell_bounds(district.x, district.y), axis=3).sum(axis=0)
        else:
            draws = draws * share[..., None]
        tables.append((table * share, draws))
    return kind(*_stacked(districts, tables))


def unit_tables(names: pd.DataFrame, estimates: Sequence[Estimate]) -> UnitTables | None:
    tables = [e.units.transpose(2, 0, 1).ravel() for e in estimates if e.units is not None]
    if not tables:
        return None
    drawn = [e.unit_draws for e in estimates if e.unit_draws is not None]
    kept = [draws.reshape(-1, draws.shape[-1]) for draws in drawn]
    dispersions = np.array([e.dispersion for e in estimates])
    stored = np.concatenate(kept) if kept else np.empty((0, 0))
    return UnitTables(names, np.concatenate(tables), dispersions, stored)


def residuals(
    names: pd.DataFrame, districts: Sequence[District], estimates: Sequence[Estimate]
) -> pd.DataFrame:
    """Each unit's share for each to-option, less the share that was expected of it."""
    widths = np.concatenate([np.full(len(d.units), len(d.columns)) for d in districts])
    options = labels.encode(pd.Series([column for d in districts for column in d.columns]))
    ends = np.cumsum([len(d.columns) for d in districts])
    places = [
        np.tile(np.arange(end - len(d.columns), end), len(d.units))
        for d, end in zip(districts, ends, strict=True)
    ]
    voters = np.repeat(np.concatenate([d.y.sum(axis=1) for d in districts]), widths)
    share = divide(np.concatenate([d.y.ravel() for d in districts]), voters)
    expected = divide(np.concatenate([e.expected.ravel() for e in estimates]), voters)
    table = names.iloc[np.repeat(np.arange(len(names)), widths)].assign(
        to=options[np.concatenate(places)], voters=voters, share=share, residual=share - expected
    )
    return table[voters > 0].reset_index(drop=True)
