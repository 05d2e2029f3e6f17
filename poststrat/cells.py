"""The cells of a table of counts: which columns define them, and which rows only add others up."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from poststrat import labels, words
from poststrat.bands import span
from poststrat.errors import InputError, listing
from poststrat.roles import with_role, without_totals
from poststrat.table import Table

# 2 GB of counts: a hundred times Britain's seats by 3,072 cell types.
MOST_CELLS = 250_000_000
# Most columns show within this many rows that they do not follow from another.
_FIRST_ROWS = 2000


def cross(outer: pd.DataFrame, inner: pd.DataFrame) -> pd.DataFrame:
    """Every row of `outer` beside every row of `inner`, which varies faster."""
    left, right = np.divmod(np.arange(len(outer) * len(inner)), len(inner))
    parts = [outer.iloc[left].reset_index(drop=True), inner.iloc[right].reset_index(drop=True)]
    return pd.concat(parts, axis=1)


def refuse_oversize(source: str, areas: int, cells: int) -> None:
    if areas * cells > MOST_CELLS:
        raise InputError(
            source,
            f"{areas:,} areas × {cells:,} cell types would need {areas * cells * 8 / 1e9:,.1f} GB; "
            f"the limit is {MOST_CELLS:,} cells",
            "Drop variables that the model does not use, or merge categories.",
        )


def follows(rows: pd.DataFrame, column: str, others: Sequence[str]) -> bool:
    """Whether rows that agree in the `others` agree in `column`. All hold labels."""
    for part in (rows.iloc[:_FIRST_ROWS], rows):
        single = part[others[0]].cat.codes.to_numpy() if len(others) == 1 else None
        group = labels.distinct_rows(part, others)[0] if single is None else single
        own, example = part[column].cat.codes.to_numpy(), np.zeros(int(group.max()) + 1, int)
        example[group] = own
        if (example[group] != own).any():
            return False
    return True


def area_columns(rows: pd.DataFrame, variables: Sequence[str]) -> list[str]:
    """The variables that are constant within each of several areas."""
    several = rows["area"].nunique() > 1
    return [name for name in variables if several and follows(rows, name, ["area"])]


def spare_columns(
    rows: pd.DataFrame, variables: Sequence[str], wanted: Collection[str] | None
) -> list[str]:
    """The variables that tell no rows apart, and are ids, statistics or the codes of labels.

    If it is known which variables are `wanted`, any other that tells no rows apart is spare.
    """
    kept = list(rows.columns)
    for name in sorted(variables, key=lambda name: not words.says(words.CODE, name)):
        others = [other for other in kept if other != name]
        traits = [other for other in others if other in variables]
        if wanted is not None:
            doubtful = not labels.among(name, wanted)
        elif words.says(words.CODE, name):
            twins = (other for other in traits if follows(rows, other, [name]))
            doubtful = any(not words.says(words.CODE, other) for other in twins)
        else:
            # A percentage or a margin of error differs between areas for one type of person.
            numbers = rows[name].cat.categories[:50].str.fullmatch(r"[-+0-9.,e% ]+").all()
            doubtful = bool(numbers and traits) and not follows(rows, name, traits)
        if doubtful and traits and follows(rows, name, others):
            kept.remove(name)
    return [name for name in variables if name not in kept]


def without_sums(table: Table, columns: Sequence[str], value: str) -> Table:
    """The table without totals and subtotals in any of these columns, which become labels."""
    rows = table.labelled(list(columns))
    table = table.assigned({table.require(name): rows[name].array for name in columns})
    # Ids, names beside codes and the like would keep a total from lining up with its parts.
    sizes, keys = {name: len(rows[name].cat.categories) for name in columns}, list(columns)
    for name in sorted(keys[1:], key=lambda name: (-sizes[name], not words.says(words.CODE, name))):
        if follows(rows, name, [other for other in keys if other != name]):
            keys.remove(name)
    table = without_totals(table, keys, value, table.roles)[0]
    for name in keys[1:] or keys:
        _refuse_overlaps(table, name)
    return table


def _refuse_overlaps(table: Table, column: str) -> None:
    """Bands such as `15-19` and `18 and over` would count some people twice."""
    names = list(table.labels(column).categories)
    if len(names) > 200:
        return
    free = with_role(table.roles, names, None)
    spans = {name: ends for name in free if (ends := span(name))}
    # With no open band, labels such as 1-2 and 1-3 may be codes.
    if any(math.isinf(end) for ends in spans.values() for end in ends):
        for (one, a), (other, b) in combinations(spans.items(), 2):
            if a[0] < b[1] and b[0] < a[1]:
                raise table.error(
                    f"{column} {listing([one, other])} overlap, so some people count twice",
                    f"Leave one out, as in --where '{column}!={other}', or if no place has both, "
                    f"give --role '{other}=option'.",
                )


def left_out(table: Table, columns: Sequence[str]) -> Table:
    note = f"column {listing(columns)} adds nothing to the other columns, and was left out"
    return table.noted(note) if columns else table
