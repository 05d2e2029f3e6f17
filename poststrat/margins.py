"""Margins: what the census says about each area."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, divide
from poststrat.errors import InputError, listing, plural
from poststrat.io import Source, read_table
from poststrat.table import Table

# A margin whose areas total no more than this is in fractions or percentages.
MOST_IN_SHARES = 101.0


@dataclass(frozen=True, eq=False)
class Margin:
    """Counts (category, area) of one variable or one cross-table."""

    source: str
    categories: pd.DataFrame
    areas: list[str]
    counts: Floats

    @property
    def name(self) -> str:
        return " × ".join(self.categories.columns)

    @property
    def totals(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    def describe(self, category: int) -> str:
        return ", ".join(f"{v} '{label}'" for v, label in self.categories.iloc[category].items())


def read_margins(source: Source, columns: Mapping[str, str] | None = None) -> list[Margin]:
    """Read a long table of several margins, in their order of appearance, or one cross-table."""
    table = read_table(source, "margins", ["area", "count"], columns)
    if not (table.find("variable") and table.find("category")):
        if not (variables := table.others("area", "count")):
            remedy = "Add the columns 'variable' and 'category', or one column for each variable."
            raise table.error("there is nothing to rake to", remedy)
        return [_margin(table, {variable: variable for variable in variables})]
    variable = table.labels("variable")
    return [
        _margin(table.where(variable.codes == code), {variable.categories[code]: "category"})
        for code in pd.unique(variable.codes)
    ]


def _margin(table: Table, variables: dict[str, str]) -> Margin:
    rows = table.labelled(["area", *variables.values()]).set_axis(["area", *variables], axis=1)
    table.refuse_repeats(rows)
    table.refuse_total("area")
    area, areas = labels.distinct_rows(rows, ["area"])
    category, categories = labels.distinct_rows(rows, list(variables))
    counts = np.zeros((len(categories), len(areas)))
    counts[category, area] = table.counts("count")
    return Margin(table.name, categories, areas["area"].tolist(), counts)


def choose(margins: Sequence[Margin], names: Sequence[str]) -> list[Margin]:
    """The margins with these names, in this order. A cross-table is named `age:sex`."""
    known = [":".join(margin.categories.columns) for margin in margins]
    found = labels.locate(names, known)
    for name in np.asarray(names)[found < 0]:
        remedy = f"{labels.hint(name, known)}Choose from {listing(known, 12)}."
        raise InputError(margins[0].source, f"there is no margin '{name}'", remedy)
    return [margins[i] for i in found]


def reconcile(margins: Sequence[Margin], population: str | None) -> tuple[list[Margin], list[str]]:
    """Put margins on the same areas and scale them to one total, and say what changed.

    The margin named by `population`, or else the first one in counts, sets each area's total.
    """
    in_counts = [margin for margin in margins if margin.totals.max() > MOST_IN_SHARES]
    leader = choose(margins, [population])[0] if population else (in_counts or margins)[0]
    scaled, notes = [], []
    for margin in margins:
        for one, other in ((margin, leader), (leader, margin)):
            if absent := np.array(other.areas)[labels.locate(other.areas, one.areas) < 0].tolist():
                raise InputError(
                    one.source,
                    f"margin '{one.name}' lacks area {listing(absent)}, which '{other.name}' has",
                    f"{labels.hint(absent[0], one.areas)}Give every margin for every area.",
                )
        counts = margin.counts[:, labels.locate(leader.areas, margin.areas)]
        totals = counts.sum(axis=0)
        if empty := np.array(leader.areas)[(totals == 0) & (leader.totals > 0)].tolist():
            problem = f"margin '{margin.name}' counts nobody in area {listing(empty)}"
            raise InputError(margin.source, problem, "Fill in the counts, or drop the area.")
        factor = divide(leader.totals, totals, otherwise=1.0)
        if (changed := ~np.isclose(totals, leader.totals, rtol=1e-9, atol=0)).any():
            notes.append(
                f"Margin '{margin.name}' was scaled to the totals of '{leader.name}' in "
                f"{plural(int(changed.sum()), 'area')}, by factors from "
                f"{factor[changed].min():.5g} to {factor[changed].max():.5g}."
            )
        scaled.append(replace(margin, areas=leader.areas, counts=counts * factor))
    return scaled, notes
