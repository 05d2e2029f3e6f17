"""What a report is made of. All text here is plain, and is escaped by the templates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from mrp_ei.plot.digits import Scale
from mrp_ei.plot.layout import Layout
from mrp_ei.results.record import Record
from poststrat import labels

# About 2 MB. The output files have every row.
MOST_ROWS = 100_000


@dataclass(frozen=True)
class Look:
    """What every section draws with."""

    colours: dict[str, str]
    outlines: Layout | None = None
    hexagons: Layout | None = None
    names: dict[str, str] = field(default_factory=dict)

    def name(self, area: str) -> str:
        return self.names.get(labels.key(area), area)

    def place(self, area: str) -> str:
        """A name with its code, so that a search finds either."""
        name = self.name(area)
        return area if labels.key(name) == labels.key(area) else f"{name} ({area})"


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    address: str


@dataclass(frozen=True)
class Gallery:
    """Small pictures side by side."""

    title: str
    caption: str
    pictures: list[Picture]


@dataclass(frozen=True)
class Table:
    """Rows of text. The first `labels` columns are labels, and the rest are sorted as numbers.

    A `card` table is also shown by the look-up, for the place in its first column. `bars` goes on
    with option, estimate and interval; `grid` with row, column, estimate and interval.
    """

    title: str
    columns: list[str]
    rows: list[list[str]]
    labels: int
    card: Literal["bars", "grid"] | None = None
    left_out: int = 0

    @classmethod
    def of(
        cls,
        title: str,
        names: Mapping[str, Iterable[Any]],
        numbers: Mapping[str, Iterable[str]],
        card: Literal["bars", "grid"] | None = None,
    ) -> "Table":
        columns = [*([*map(str, column)] for column in names.values()), *numbers.values()]
        rows = [list(row) for row in zip(*columns, strict=True)]
        left_out = max(len(rows) - MOST_ROWS, 0)
        return cls(title, [*names, *numbers], rows[:MOST_ROWS], len(names), card, left_out)


def estimates(
    table: pd.DataFrame, heading: str, interval: str, shares: bool = True, column: str = "share"
) -> dict[str, list[str]]:
    """A table's estimates and their intervals, as two columns of text."""
    scale = Scale.of(table, shares)
    points = list(map(scale, table[column].tolist()))
    return {heading: points, interval.capitalize(): scale.spans(table)}


@dataclass
class Section:
    """One result. `records` are the fits behind it, by name."""

    title: str
    basis: str
    findings: list[str]
    method: str = ""
    pictures: list[Picture | Gallery] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    diagnostics: list[str] = field(default_factory=list)
    checks: list[Picture] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)


def joined(words: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
