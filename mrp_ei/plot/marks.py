"""Ways of drawing estimates that several plots use."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mrp_ei.plot.digits import Scale
from mrp_ei.plot.style import INK, MUTED, SMALL, canvas, legend, measure, name_rows
from poststrat.arrays import Floats


def dots(
    ax: Axes | None,
    table: pd.DataFrame,
    rows: Sequence[str],
    colours: Mapping[str, str],
    title: str,
    *,
    shares: bool = True,
    bars: bool = False,
) -> Axes:
    """Estimates with their intervals, side by side within each row.

    `table` has `row`, `series`, `share`, `lower` and `upper`. `colours` orders the series.
    """
    table = table[table["row"].isin(rows) & table["series"].isin(list(colours))]
    place = table["row"].map({row: i for i, row in enumerate(rows)}).to_numpy(dtype=float)
    order = table["series"].map({name: i for i, name in enumerate(colours)}).astype(int)
    within = order.groupby(place).rank().to_numpy() - 1
    size = order.groupby(place).transform("size").to_numpy()
    widest = int(size.max(initial=1))
    tall = max(0.34, (0.19 if bars else 0.075) * widest + 0.1)
    ax = canvas(ax, 0.9 + 0.45 * (len(colours) > 1) + tall * len(rows))
    step = 0.74 / widest
    y, shades = place + step * (within - (size - 1) / 2), table["series"].map(colours).tolist()
    if bars:
        ax.barh(y, table["share"], 0.9 * step, color=shades)
        ax.hlines(y, table["lower"], table["upper"], color=INK, linewidth=1)
    else:
        ax.hlines(y, table["lower"], table["upper"], color=shades, linewidth=2, alpha=0.6)
        ax.scatter(table["share"], y, s=22, c=shades, zorder=3, linewidths=0, clip_on=False)
        for row in range(0, len(rows) if widest > 1 else 0, 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#000000", alpha=0.035, linewidth=0)
    if (bars or widest == 1) and table["share"].notna().all():
        scale = Scale.of(table, shares)
        words = map("{} ({})".format, map(scale, table["share"]), scale.spans(table))
        margin_notes(ax, "", dict(zip(y, words, strict=True)))
    if shares:
        low, high = ax.get_xlim()
        possible = table["lower"].min() > -1e-9, table["upper"].max() < 1 + 1e-9
        ax.set_xlim(0 if possible[0] else low, min(high, 1) if possible[1] else high)
    name_rows(ax, rows)
    measure(ax.xaxis, title, shares)
    if len(colours) > 1 and not (table["row"] == table["series"]).all():
        legend(ax, colours, "s" if bars else "o")
    return ax


def margin_notes(ax: Axes, heading: str, lines: Mapping[float, str]) -> None:
    """A column of text to the right of the plot, by height."""
    ax.text(1.04, 1.01, heading, transform=ax.transAxes, va="bottom", size=SMALL, color=MUTED)
    for row, words in lines.items():
        ax.text(1.04, row, words, transform=ax.get_yaxis_transform(), va="center", size=SMALL + 0.5)


def diagonal(ax: Axes, values: pd.DataFrame) -> None:
    """Give both axes the range of `values`, and draw the line on which they agree."""
    low, high = np.nanmin(values.to_numpy()), np.nanmax(values.to_numpy())
    margin = 0.04 * (high - low) or 0.01
    ends = (low - margin, high + margin)
    ax.plot(ends, ends, color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    ax.set(xlim=ends, ylim=ends)


def square(ax: Axes, across: str, up: str) -> None:
    """Make both axes shares, from none to all."""
    ax.set(xlim=(0, 1), ylim=(0, 1))
    measure(ax.xaxis, across)
    measure(ax.yaxis, up)


def bubbles(sizes: pd.Series) -> pd.Series:
    """Marker areas in proportion to `sizes`, and smaller where there are many."""
    largest = float(np.clip(2500 / np.sqrt(len(sizes)), 25, 160))
    return (sizes * (largest / float(sizes.max()))).clip(lower=2)


def histogram(counts: Floats, most_bars: int) -> tuple[Floats, Floats]:
    """Draws of a whole number as bars: their edges, and their heights up to 1."""
    whole = counts.round().astype(int)
    step = 1 + int(np.ptp(whole)) // most_bars
    times = np.bincount((whole - whole.min()) // step)
    return whole.min() - 0.5 + step * np.arange(len(times) + 1), times / times.max()
