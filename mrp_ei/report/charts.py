"""Charts that the browser lays out, so that their text keeps its size on any screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from mrp_ei.plot.colours import GREY
from mrp_ei.plot.digits import Scale, number
from mrp_ei.plot.marks import histogram
from mrp_ei.report.parts import Figure
from poststrat.arrays import Floats

# With more bars than this, a histogram of draws is mostly noise.
MOST_BARS = 30


@dataclass(frozen=True)
class Mark:
    """One row. Positions are percentages of the axis, and `outline` is a histogram's corners."""

    heading: str
    label: str
    place: str
    value: str
    span: str
    colour: str
    point: float | None
    lower: float
    upper: float
    outline: str


@dataclass(frozen=True)
class Intervals(Figure):
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    rule: float | None
    bars: bool


def intervals(
    title: str,
    caption: str,
    table: pd.DataFrame,
    shares: bool = True,
    *,
    bars: bool = False,
    rule: float | None = None,
    counts: Floats | None = None,
) -> Intervals:
    """Estimates with their intervals, one to a row.

    `table` has `label`, `colour`, `share`, `lower` and `upper`, and may have a `heading` to group
    rows under and a `place` to link to. `counts` (row, draw) are drawn as histograms.
    """
    scale = Scale.of(table, shares) if counts is None else Scale(shares=False)
    ends = [table["lower"].min(), table["upper"].max(), *([0] if bars else [])]
    ends += [] if rule is None else [rule]
    ends += [] if counts is None else [0, counts.max()]
    locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=counts is not None)
    ticks = np.asarray(locator.tick_values(min(ends), max(ends)))

    def at(value: Floats | float) -> Floats:
        return np.asarray(100 * (value - ticks[0]) / (ticks[-1] - ticks[0])).clip(0, 100).round(2)

    marks = []
    for i, row in enumerate(table.to_dict("records")):
        value, span = scale(row["share"]), scale.span(row["lower"], row["upper"])
        names = (str(row.get(column, "")) for column in ("heading", "label", "place"))
        heading, label, place = names
        point = float(at(row["share"])) if value else None
        shape = ""
        if counts is not None:
            edges, bars_up = histogram(counts[i], MOST_BARS)
            across, heights = edges.repeat(2), np.r_[0, bars_up.repeat(2), 0]
            shape = " ".join(f"{x},{1 - y:.2f}" for x, y in zip(at(across), heights, strict=True))
        words = value, "" if span == value else span
        reach = float(at(row["lower"])), float(at(row["upper"]))
        marks.append(Mark(heading, label, place, *words, row["colour"], point, *reach, shape))
    named = [(float(at(tick)), _tick(tick, scale)) for tick in ticks]
    return Intervals(title, caption, marks, named, None if rule is None else float(at(rule)), bars)


def _tick(value: float, scale: Scale) -> str:
    digits = number(100 * value if scale.shares else value, 6).rstrip("0").rstrip(".")
    return digits + "%" * scale.shares


@dataclass(frozen=True)
class Cell:
    value: str
    span: str
    colour: str
    strength: float


@dataclass(frozen=True)
class Matrix(Figure):
    """Each of the `rows` is a label, a note on its size, and its cells."""

    corner: str
    columns: list[str]
    rows: list[tuple[str, str, list[Cell | None]]]


def matrix(
    title: str,
    caption: str,
    corner: str,
    cells: pd.DataFrame,
    rows: Mapping[str, str],
    columns: Sequence[str],
    colours: Mapping[str, str],
    bounds: bool = False,
) -> Matrix:
    """Shares with their intervals. `cells` is indexed by row and column; `rows` gives sizes."""
    scale, found = Scale.of(cells), cells.to_dict("index")

    def cell(row: str, column: str) -> Cell | None:
        if (own := found.get((row, column))) is None:
            return None
        value, span = scale(own["share"]), scale.span(own["lower"], own["upper"])
        strength = round(float(np.clip(own["lower" if bounds else "share"], 0, 1)), 2)
        words = (span, "") if bounds else (value, "" if span == value else span)
        return Cell(words[0], words[1].replace("% to", " to"), colours.get(column, GREY), strength)

    lines = [(row, size, [cell(row, column) for column in columns]) for row, size in rows.items()]
    return Matrix(title, caption, corner, list(columns), lines)
