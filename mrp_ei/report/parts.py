"""What a report is made of. All text here is plain, and is escaped by the templates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from mrp_ei.plot.digits import Scale
from mrp_ei.plot.layout import Layout
from mrp_ei.storage.record import Record
from poststrat import labels
from poststrat.errors import plural

# About 3 MB. The output files have every row.
MOST_ROWS = 100_000
# Up to this many places are named in a sentence.
MOST_NAMED = 8


@dataclass(frozen=True)
class Look:
    """What every section draws with. `places` are the areas or districts of the widest result."""

    colours: dict[str, str]
    outlines: Layout | None = None
    hexagons: Layout | None = None
    names: dict[str, str] = field(default_factory=dict)
    places: Sequence[str] = ()
    front: str | None = None

    def name(self, area: str) -> str:
        return self.names.get(labels.key(area), area)

    def place(self, area: str) -> str:
        """A name with its code, so that a search finds either."""
        name = self.name(area)
        return area if labels.key(name) == labels.key(area) else f"{name} ({area})"

    def named(self, areas: Sequence[str]) -> str:
        names = [self.name(area) for area in areas[:MOST_NAMED]]
        more = len(areas) - len(names)
        return joined([*names, f"{more:,} more"] if more else names)

    def extent(self, own: Sequence[str], noun: str) -> str:
        """`the 36 areas`, or `2 of the 36 areas (Leith and Perth)` if the report has more."""
        if len(own) < len(self.places) and (labels.locate(own, self.places) >= 0).all():
            names = f" ({self.named(own)})" if len(own) <= MOST_NAMED else ""
            return f"{len(own):,} of the {plural(len(self.places), noun)}{names}"
        return f"the {plural(len(own), noun)}" if len(own) > 1 else f"one {noun}"


@dataclass(frozen=True)
class Figure:
    """A chart. The template draws it by the name of its class."""

    title: str
    caption: str


@dataclass(frozen=True)
class Table:
    """Rows of text. The first `labels` columns are labels, and the rest are sorted as numbers.

    Rows go on past the `columns` with the plain numbers that are named in `data`. A download has
    those in place of the rounded text. A `card` table is also shown by the look-up, for the place
    in its first column.
    """

    title: str
    columns: list[str]
    rows: list[list[str]]
    labels: int
    data: list[str] = field(default_factory=list)
    card: Literal["bars", "grid", "transfers"] | None = None
    caption: str = ""
    left_out: int = 0

    @classmethod
    def of(
        cls,
        title: str,
        names: Mapping[str, Iterable[Any]],
        numbers: Mapping[str, Iterable[str]],
        data: pd.DataFrame,
        card: Literal["bars", "grid", "transfers"] | None = None,
        caption: str = "",
    ) -> "Table":
        data = data.select_dtypes(["number", "bool"]).astype(float)
        columns = [*([*map(str, column)] for column in names.values()), *numbers.values()]
        columns += [_plain(data[name]) for name in data]
        rows = [list(row) for row in zip(*columns, strict=True)]
        shape = [*names, *numbers], rows[:MOST_ROWS], len(names), [*map(str, data)]
        return cls(title, *shape, card, caption, max(len(rows) - MOST_ROWS, 0))


def _plain(values: pd.Series) -> list[str]:
    rounded = values.round(4 if values.abs().max() < 1000 else 1) + 0.0
    return ["" if value != value else f"{value:.12g}" for value in rounded.tolist()]


def headed(table: pd.DataFrame, *columns: str) -> dict[str, pd.Series]:
    return {name.capitalize(): table[name] for name in columns}


def estimates(
    table: pd.DataFrame, heading: str, interval: str, shares: bool = True, column: str = "share"
) -> dict[str, list[str]]:
    """A table's estimates and their intervals, as two columns of text."""
    scale = Scale.of(table, shares)
    points = list(map(scale, table[column].tolist()))
    return {heading: points, interval.capitalize(): scale.spans(table)}


@dataclass
class Section:
    """One page of the report. It opens with the `headline`, the `lead` charts and the `findings`.

    `covers` says whose figures these are, and is repeated under every chart and table. `records`
    are the fits behind the page, by name. A `detail` page expands on an earlier one.
    """

    job: str
    title: str
    headline: str
    covers: str
    basis: str
    findings: list[str] = field(default_factory=list)
    lead: list[Figure] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    diagnostics: list[str] = field(default_factory=list)
    checks: list[Figure] = field(default_factory=list)
    method: str = ""
    records: dict[str, Record] = field(default_factory=dict)
    detail: bool = False


def joined(words: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def stated(row: pd.Series, shares: bool = True, column: str = "share") -> str:
    """`43% (40% to 46%)`."""
    scale = Scale.of(row[["lower", "upper"]].astype(float).to_frame().T, shares)
    span = scale.span(row["lower"], row["upper"])
    return scale(row[column]) + ("" if span == scale(row[column]) else f" ({span})")


def in_points(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A table of differences between shares, in percentage points."""
    return table.assign(**{name: 100 * table[name] for name in (column, "lower", "upper")})


def points(row: pd.Series, column: str) -> str:
    """A difference between shares, as `12 points (8 to 16)`."""
    words = stated(100 * row[[column, "lower", "upper"]], False, column)
    middle, _, span = words.partition(" ")
    return f"{middle} points {span}".strip()
