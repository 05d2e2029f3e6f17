"""The seed: which types of people there are, and how their traits go together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints
from poststrat.cells import cross, refuse_oversize, without_sums
from poststrat.errors import InputError, listing, plural
from poststrat.margins import Margin
from poststrat.matching import describe, match_rows
from poststrat.people import Sizes, read_sizes
from poststrat.recoding import Recoding
from poststrat.table import Table, is_long


@dataclass(frozen=True, eq=False)
class Seed:
    """`weights` is (cell, group), and `group_of` has each area's group.

    `seen` marks the cells that the user's table holds; the others were filled in.
    """

    source: str
    cells: pd.DataFrame
    weights: Floats
    group_of: Ints
    seen: Bools
    notes: tuple[str, ...] = ()

    def column(self, variable: str) -> pd.Categorical:
        return pd.Categorical(self.cells.iloc[:, labels.locate([variable], self.cells)[0]])


def read_seed(
    table: Table,
    variables: Sequence[str],
    weights: str | None,
    by: str | None,
    groups: pd.Categorical,
) -> Seed:
    """The occupied cell types. `groups` is each area's label in the seed's column `by`."""
    if table.find("area") and (absent := [v for v in variables if not table.find(v)]):
        remedy = labels.hint(absent[0], table.columns) or "If it is a margin, add --synthetic. "
        problem = f"there is no column '{absent[0]}', which a seed for these margins needs"
        raise table.error(problem, f"{remedy}Otherwise, add or rename the column.")
    own = {table.require(variable) for variable in variables}
    names = [column for column in table.columns if column in own]
    used = [*names, *labels.listed(by)]
    if not is_long(table):
        table = _complete(table, used, weights)
    sizes = read_sizes(table, used, weights)
    if list(sizes.columns) == ["count"]:
        kinds = [name for name in table.others("count") if not table.blank(name).any()]
        if kinds and not table.rows.duplicated(kinds).any():
            table = without_sums(table, list(dict.fromkeys([*used, *kinds])), "count")
            sizes = read_sizes(table, used)
    people = _people(table, used, sizes)
    # A seed of counts needs no remark.
    notes = [] if list(sizes.columns) == ["count"] else sizes.notes
    table = replace(table.where(people > 0), notes=(*table.notes, *notes))
    rows, people = table.labelled(names), people[people > 0]
    cell, cells = labels.distinct_rows(rows, names)
    cells = cells.apply(lambda column: column.cat.remove_unused_categories())
    refuse_oversize(table.name, len(groups), len(cells))
    group = labels.locate_rows(table.labels(by), groups.categories) if by else 0 * cell
    summed = np.zeros((len(cells), len(groups.categories)))
    np.add.at(summed, (cell[group >= 0], group[group >= 0]), people[group >= 0])
    if by and (empty := groups.categories[summed.sum(axis=0) == 0].tolist()):
        hint = labels.hint(empty[0], table.labels(by).categories)
        remedy = f"{hint}Use the same labels in both, or take the seed by a wider level."
        raise table.error(f"nobody is in {by} {listing(empty)}", remedy)
    return Seed(table.name, cells, summed, groups.codes, summed.sum(axis=1) > 0, table.notes)


def _complete(table: Table, columns: list[str], weights: str | None) -> Table:
    """The respondents who gave every answer."""
    blanks = {name: table.labels(name, blanks=True).codes < 0 for name in columns}
    if weight := read_sizes(table, columns, weights).columns.get("weight"):
        blanks[weight] = table.blank(weight)
    if not (blank := np.any(list(blanks.values()), axis=0)).any():
        return table
    named = listing(name for name, rows in blanks.items() if rows.any())
    if blank.all():
        raise table.error(f"every row has a blank in {named}", "Fill them in.")
    note = f"{table.name}: left out {plural(int(blank.sum()), 'row')} with a blank in {named}."
    return replace(table.where(~blank), notes=(*table.notes, note))


def _people(table: Table, used: list[str], sizes: Sizes) -> Floats:
    """What each row counts for."""
    people = sizes.people
    # People repeat each other's types; rows of counts do not.
    if not sizes.columns and not table.labelled(used).duplicated().any():
        for name in table.others(*used):
            if np.isfinite(table.parsed(name)).all():
                problem = f"there is no column 'count', but '{name}' looks like one"
                raise table.error(problem, "Name it with --weights to use it, or delete it.")
    if not people.any():
        raise table.error("every count is 0", "Give a seed with people in it.")
    return np.asarray(people)


def flat_seed(margins: Sequence[Margin], areas: int) -> Seed:
    """Every combination of each variable's finest categories, all alike."""
    finest: dict[str, pd.DataFrame] = {}
    for margin in margins:
        for variable in margin.variables:
            levels = labels.distinct_rows(margin.categories, [variable])[1]
            if len(levels) > len(finest.get(labels.key(variable), ())):
                finest[labels.key(variable)] = levels
    # A table of every variable already lists the combinations, which may be few of all.
    whole = [m.categories for m in margins if len(m.variables) == len(finest)]
    sizes = sorted(map(len, finest.values()))
    whole = [table for table in whole if sorted(table.nunique()) == sizes]
    cells = whole[0] if whole else _combinations(list(finest.values()), margins[0].source, areas)
    ones, source = np.ones((len(cells), 1)), "the other margins"
    return Seed(source, cells, ones, np.zeros(areas, dtype=np.int64), ones[:, 0] < 0)


def _combinations(levels: list[pd.DataFrame], source: str, areas: int) -> pd.DataFrame:
    refuse_oversize(source, areas, math.prod(map(len, levels)))
    return reduce(cross, levels)


def smoothed(seed: Seed, share: float, margins: Sequence[Margin], groups: Recoding) -> Seed:
    """Move `share` of the seed to a population whose traits are independent.

    That population also has the categories that only the margins know.
    """
    levels, chances = [], []
    for variable in seed.cells.columns:
        held = seed.column(variable)
        names = list(held.categories)
        for margin in margins:
            for own in (v for v in margin.variables if labels.key(v) == labels.key(variable)):
                known = list(margin.categories[own].cat.categories)
                reached = set(groups.nest(own, names, known).tolist())
                names += [name for i, name in enumerate(known) if i not in reached]
        people = np.bincount(held.codes, seed.weights.sum(axis=1), len(names))
        people[people == 0] = people[people > 0].min()
        level = labels.encode(pd.Series(names))
        levels.append(pd.DataFrame({variable: level.sort_values()}))
        chances.append(people[level.argsort()] / people.sum())
    cells = _combinations(levels, seed.source, len(seed.group_of))
    weights = share * np.outer(reduce(np.kron, chances), seed.weights.sum(axis=0))
    rows, seen = match_rows(seed.cells, cells), np.zeros(len(cells), dtype=bool)
    weights[rows] += (1 - share) * seed.weights
    seen[rows] = seed.seen
    note = (
        f"{100 * share:g}% of the seed was spread over all {len(cells):,} combinations of "
        f"categories, of which it had {len(seed.cells):,}."
    )
    return Seed(seed.source, cells, weights, seed.group_of, seen, (*seed.notes, note))


def link(seed: Seed, margins: Sequence[Margin], groups: Recoding) -> tuple[Seed, list[Margin]]:
    """Find each cell's row in each margin. Filled-in cells that a cross-table omits are dropped."""
    rows, notes = [], []
    for margin in margins:
        theirs = pd.DataFrame(index=seed.cells.index)
        for variable in margin.variables:
            theirs[variable] = _in_margin(seed, margin, variable, groups)
            held, used = len(seed.column(variable).categories), theirs[variable].nunique()
            if used < held:
                notes.append(
                    f"Margin '{margin.name}' groups {held} categories of {variable} into {used}."
                )
        rows.append(match_rows(theirs, margin.categories))
        if (lacking := (rows[-1] < 0) & seed.seen).any():
            problem = f"there is no row for {describe(theirs, lacking.argmax())}, which is in "
            remedy = "Add the row, with a count of 0 if it is empty."
            raise InputError(margin.source, problem + seed.source, remedy)
    kept = np.min(rows, axis=0) >= 0
    for margin, row in zip(margins, rows, strict=True):
        unseeded = np.bincount(row[kept], minlength=len(margin.counts)) == 0
        if (unseeded := unseeded & margin.counts.any(axis=1)).any():
            raise InputError(
                seed.source,
                f"nobody has {margin.describe(unseeded.argmax())}, but {margin.source} counts "
                "such people",
                "Add them, or merge the category with another (--recode)"
                + (", or fill the seed's empty cells (--smooth 0.01)." if seed.seen.all() else "."),
            )
    cells, said = seed.cells[kept].reset_index(drop=True), (*seed.notes, *notes)
    seed = Seed(seed.source, cells, seed.weights[kept], seed.group_of, seed.seen[kept], said)
    return seed, [replace(m, category_of=row[kept]) for m, row in zip(margins, rows, strict=True)]


def _in_margin(seed: Seed, margin: Margin, variable: str, groups: Recoding) -> pd.Categorical:
    """Each cell's label in the margin, whose categories may be coarser."""
    held, known = seed.column(variable), margin.categories[variable].cat.categories
    found = groups.nest(variable, list(held.categories), list(known))
    if unknown := held.categories[found < 0].tolist():
        spare = np.delete(known, found[found >= 0]).tolist()
        raise InputError(
            margin.source,
            f"{variable} {listing(unknown)} is in {seed.source} but not in the margin"
            + (f", which has {listing(spare)} instead" if spare else ""),
            f"{labels.hint(unknown[0], spare or known)}Give both the same labels (--recode, "
            "--band), say which of the margin's categories holds it (--groups), or add it to the "
            "margin with a count of 0.",
        )
    return pd.Categorical.from_codes(found[held.codes], known)
