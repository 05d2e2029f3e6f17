"""Every unit's transfer table, and draws of them made on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mrp_ei.results.assumptions import SHARED
from mrp_ei.results.draws import Cells
from mrp_ei.runtime import stream
from poststrat.arrays import Bools, Floats, Ints, divide
from poststrat.frozen import Frozen
from poststrat.shifting import shift_tables

# Enough for the ends of a unit's interval, of which there can be millions.
UNIT_DRAWS = 200
# Values worked on at once: under 4 MB, so that one run's memory serves the next.
VALUES_AT_ONCE = 450_000


@dataclass(frozen=True, eq=False)
class UnitTables(Frozen):
    """`units` has `district` and `unit`. `tables` holds each unit's (from, to) cells in turn, in
    the order of its district's cells. `dispersion` has a value for each district. `kept` has
    draws of `tables` from a method that makes them, and is otherwise empty.
    """

    units: pd.DataFrame
    tables: Floats
    dispersion: Floats
    kept: Floats

    def drawers(
        self, districts: Cells, chosen: Bools, draws: int, seed: int
    ) -> list[Callable[[], Cells]]:
        """Functions that draw the chosen units' cells, a few units at a time.

        Each draw goes with the same draw of its district.
        """

        def draw(members: Ints, cells: Ints, places: Ints, dispersion: float) -> Cells:
            names, tables = self.units.iloc[members], self.tables[places]
            if not draws:
                values = np.empty((tables.size, 0))
            elif self.kept.size:
                values = self.kept[places.ravel(), :draws].astype(float)
            else:
                ratios = divide(districts.values[cells, :draws], districts.point[cells, None])
                ratios = ratios.reshape(*places.shape[1:], draws)
                streams = [stream(seed, *name) for name in names.to_numpy().tolist()]
                pairs = zip(tables, streams, strict=True)
                values = np.concatenate([_draw(t, ratios, dispersion, rng) for t, rng in pairs])
            return type(districts)(_labels(names, districts.labels, cells), tables.ravel(), values)

        units = self.units.groupby("district", observed=True).indices
        rows = districts.labels.groupby("district", observed=True).indices
        sources = districts.labels["from"].cat.codes.to_numpy()
        batches, start = list[Callable[[], Cells]](), 0
        for name, dispersion in zip(
            self.units["district"].cat.categories, self.dispersion, strict=True
        ):
            members, cells = np.asarray(units[name]), np.asarray(rows[name])
            shape = (len(members), len(np.unique(sources[cells])), -1)
            places = start + np.arange(len(members) * len(cells)).reshape(shape)
            start += places.size
            wanted = np.flatnonzero(chosen[members])
            step = max(1, VALUES_AT_ONCE // max(len(cells) * draws, 1))
            for batch in (wanted[first : first + step] for first in range(0, len(wanted), step)):
                batches.append(partial(draw, members[batch], cells, places[batch], dispersion))
        return batches


def _labels(units: pd.DataFrame, labels: pd.DataFrame, cells: Ints) -> pd.DataFrame:
    table = labels.iloc[np.tile(cells, len(units))].reset_index(drop=True)
    table.insert(1, "unit", units["unit"].repeat(len(cells)).reset_index(drop=True))
    return table


def _draw(table: Floats, ratios: Floats, dispersion: float, rng: np.random.Generator) -> Floats:
    rows, columns = table.any(axis=1), table.any(axis=0)
    values = np.zeros(ratios.shape)
    if rows.any():
        # Most cells of a small unit are in an empty row or column.
        used = np.ix_(rows, columns)
        table, ratios = table[used][..., None], ratios[used]
        stray = SHARED.unit_discrepancy**2 + (SHARED.unit_dispersion_multiple * dispersion) ** 2
        sd = np.sqrt(stray + 1 / (table + 0.5))
        seeds = table * ratios * np.exp(sd * rng.standard_normal(ratios.shape))
        values[used] = shift_tables(seeds, table.sum(axis=1), table.sum(axis=0), 1e-7)[0]
    return values.reshape(-1, ratios.shape[-1])
