"""What a row stands for in any table that lists people."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from poststrat import labels
from poststrat.arrays import Floats
from poststrat.errors import listing
from poststrat.table import Table

_LOOKS_LIKE = {
    "count": re.compile(r"counts|n|freq(uency)?|respondents|n_?(obs|resp\w*)|anzahl"),
    "weight": re.compile(
        r"\w*(weights?|wgt|wght|gewicht|poids|peso|ponderaci[oó]n)[\w.]*|(\w+_|per|p|s)?wt([_.0-9]\w*)?"
    ),
}


@dataclass(frozen=True, eq=False)
class Sizes:
    """Each row is `count` people, each with this `weight`, which is NaN where it is blank.

    `columns` are those that said so, by standard name.
    """

    count: Floats
    weight: Floats
    columns: dict[str, str]
    notes: list[str]

    @property
    def people(self) -> Floats:
        return self.count * self.weight


def read_sizes(
    table: Table, used: Collection[str] = (), weights: str | None = None, count: str | None = None
) -> Sizes:
    """From the columns named, or else `count` and `weight`, unless they are `used` as variables."""
    given = {"count": count, "weight": weights}
    columns = {kind: table.require(name) for kind, name in given.items() if name}
    free, notes = table.others(*used, *columns.values()), []
    for kind, looks_like in _LOOKS_LIKE.items():
        own = table.find(kind)
        if own in free and kind not in columns:
            columns[kind] = str(own)
            notes.append(
                f"each row stands for its '{own}' of people"
                if kind == "count"
                else f"people are weighted by '{own}'. To undo that, give --read drop={own}"
            )
        elif own in free:
            notes.append(f"column '{own}' was not used, as the {kind}s are in '{columns[kind]}'")
        elif kind not in columns:
            alike = [name for name in free if looks_like.fullmatch(labels.key(name))]
            if alike := [name for name in alike if np.isfinite(table.parsed(name)).any()]:
                if kind == "count" and _is_tabulation(table, alike[0]):
                    problem = f"no two rows are alike, so '{alike[0]}' seems to count their people"
                    remedy = f"Give --column 'count={alike[0]}', or else --read 'drop={alike[0]}'."
                    raise table.error(problem, remedy)
                notes.append(
                    f"column {listing(alike)} was not used. If it holds {kind}s, give --column "
                    f"'{kind}={alike[0]}'"
                )
    values = (
        table.counts(columns[kind], blanks=kind == "weight")
        if kind in columns
        else np.ones(len(table.rows))
        for kind in given
    )
    return Sizes(next(values), next(values), columns, [f"{table.name}: {note}." for note in notes])


def _is_tabulation(table: Table, column: str) -> bool:
    """People repeat each other's answers, unless they have ids. Rows of counts do neither."""
    rows = table.without(column).rows
    return not rows.duplicated().any() and not any(rows[name].is_unique for name in rows)
