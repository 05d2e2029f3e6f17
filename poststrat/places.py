"""The areas of a frame, and the regions that they lie in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.errors import InputError, listing
from poststrat.io import Settings, Source, read_table
from poststrat.margins import NATION, Margin
from poststrat.table import Table


@dataclass(frozen=True, eq=False)
class Places:
    """The table of areas, if there is one. Each of its other columns is a level of geography."""

    table: Table | None

    @classmethod
    def read(cls, source: Source | None, columns: Settings) -> "Places":
        if source is None:
            return cls(None)
        table = read_table(source, "areas", ["area"], columns)
        table.refuse_repeats(table.labelled(["area"]))
        return cls(table)

    @property
    def levels(self) -> list[str]:
        """Columns that group the areas, or name them. Fractions and the like are predictors."""
        if not (table := self.table):
            return []
        others = table.others("area", "count", "share", "population")
        return [name for name in others if not (np.nan_to_num(table.parsed(name)) % 1).any()]

    def holding(self, areas: list[str], level: str) -> pd.Categorical:
        """The place at this level that holds each area."""
        if level in (NATION, "area"):
            return labels.encode(pd.Series(areas if level == "area" else [NATION] * len(areas)))
        if not (table := self.table):
            remedy = f"Give a table with the columns 'area' and '{level}' (--areas)."
            raise InputError("the areas", f"nothing says which {level} each area is in", remedy)
        known = table.labels("area")
        rows = labels.locate(areas, known)
        if absent := np.array(areas)[rows < 0].tolist():
            remedy = f"{labels.hint(absent[0], known)}Give every area's {level}."
            raise table.error(f"there is no row for area {listing(absent)}", remedy)
        return table.take(rows).labels(level)

    def added_to(self, seed: Table, level: str) -> Table:
        """A seed that says only which area each person is in, with their place at this level."""
        if seed.find(level) or not seed.find("area"):
            return seed
        areas = seed.labels("area", blanks=True)
        places = np.append(self.holding(list(areas.categories), level), "")
        return replace(seed, rows=seed.rows.assign(**{level: places[areas.codes]}))

    def levelled(self, margin: Margin) -> Margin:
        """A margin whose column `area` names regions is regional."""
        for level in ["area", *self.levels] if self.table and margin.level == "area" else []:
            assert self.table
            known = self.table.labels(level, blanks=True).categories
            if (labels.locate(margin.places, known) >= 0).sum() > len(margin.places) / 2:
                return replace(margin, level=level)
        return margin

    def placed(self, margin: Margin, leader: Margin) -> Margin:
        """The margin on the places that hold the leader's areas."""
        if margin.level == "area" and margin.places == leader.places:
            return replace(margin, place_of=np.arange(len(leader.places)))
        held = self.holding(leader.places, margin.level)
        place_of, distinct = pd.factorize(held)
        places = [str(place) for place in distinct]
        for one, has, other, wants in (
            (margin, margin.places, leader, places),
            (leader, places, margin, margin.places),
        ):
            if absent := labels.absent(wants, has):
                raise InputError(
                    one.source,
                    f"margin '{one.name}' lacks {margin.level} {listing(absent)}, which "
                    f"'{other.name}' has",
                    f"{labels.hint(absent[0], has)}Give every margin for every {margin.level}.",
                )
        for variable in margin.variables if margin.level == NATION else []:
            named = labels.locate(leader.places, margin.categories[variable].cat.categories) >= 0
            if named.all() and not all(place.isdecimal() for place in leader.places):
                problem = f"there is no column 'area', but '{variable}' looks like one"
                raise InputError(margin.source, problem, "Rename it 'area'.")
        counts = margin.counts[:, labels.locate(places, margin.places)]
        return replace(margin, places=places, counts=counts, given=counts, place_of=place_of)

    def describing(
        self, areas: list[str], levels: Sequence[str], margins: Sequence[Margin]
    ) -> pd.DataFrame:
        """A frame's table of areas, with the levels in use and the margins' own descriptions."""
        rows = pd.DataFrame({"area": pd.Categorical(areas, categories=areas)})
        for level in (level for level in levels if level not in (NATION, "area")):
            rows[level] = self.holding(areas, level)
        for about in (margin.about for margin in margins if margin.about.shape[1] > 1):
            own = about.iloc[labels.locate(areas, about["area"])].reset_index(drop=True)
            rows = rows.join(own[[name for name in own.columns if name not in rows]])
        return rows
