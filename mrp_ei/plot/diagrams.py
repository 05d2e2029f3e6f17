"""A whole transfer table at a glance: the flow diagram and the annotated matrix."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from scipy.optimize import isotonic_regression

from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, ink_on, palette, tint
from mrp_ei.plot.digits import Scale, number, percent
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import MUTED, SMALL, TEXT, canvas, name_rows, narrowness, text
from mrp_ei.results.bounds import Bounds
from mrp_ei.results.transfer_draws import with_draws
from mrp_ei.results.transfers import Transfers
from poststrat import InputError
from poststrat.arrays import Floats

# As fractions of all the people: the space between bars, and the height of a line of text.
GAP, LINE = 0.025, 0.044
BAR = 0.035


@described()
def flows(
    result: Transfers,
    ax: Axes | None = None,
    *,
    district: str | None = None,
    most: int = views.MOST,
    colours: Colours = None,
) -> Axes:
    """Bands from each from-option to each to-option, as wide as the number of people.

    They take the colour of the party that people came from, or else of the option they chose.

    Examples
    --------
    >>> ax = mrp_ei.plot.flows(flows)
    """
    with_draws(result)
    table, shades = views.grid(result, district, most), palette(result, colours=colours)
    sizes = table.values("count").fillna(0).to_numpy()
    if (sizes < -1e-6).any():
        remedy = "Plot its matrix, or use a method that keeps within the bounds."
        raise InputError("the result", "a flow cannot be negative, and some estimates are", remedy)
    sizes = sizes / sizes.sum()
    ax = canvas(ax, 4.8)
    height = 1 + GAP * (max(sizes.shape) - 1)
    left, left_end = _bars(ax, 0, table.rows, sizes.sum(axis=1), height, shades)
    right, right_end = _bars(ax, 1, table.columns, sizes.sum(axis=0), height, shades)
    starts = left[:, None] + sizes.cumsum(axis=1) - sizes
    ends = right[None, :] + sizes.cumsum(axis=0) - sizes
    x = np.linspace(0, 1, 30)
    bands, fills, between = [], [], views.is_between_parties(result)
    for flat in np.argsort(-sizes, axis=None):
        r, c = divmod(int(flat), sizes.shape[1])
        top = starts[r, c] + (ends[r, c] - starts[r, c]) * x * x * (3 - 2 * x)
        bands.append(np.column_stack([np.r_[x, x[::-1]], np.r_[top, top[::-1] + sizes[r, c]]]))
        fills.append(shades[table.rows[r] if between else table.columns[c]])
    ax.add_collection(PolyCollection(bands, facecolors=fills, alpha=0.5, linewidths=0))
    for side, word, align in ((-BAR, "From", "left"), (1 + BAR, "To", "right")):
        ax.text(side, -0.015, word, ha=align, va="bottom", fontsize=TEXT, color=MUTED)
    ax.set(xlim=(-BAR, 1 + BAR), ylim=(max(height, left_end, right_end) + 0.01, -0.07))
    ax.set_axis_off()
    return ax


def _bars(
    ax: Axes, side: int, names: list[str], sizes: Floats, height: float, shades: dict[str, str]
) -> tuple[Floats, float]:
    """Draw one side's bars. Returns their tops, and how far down their labels reach."""
    gap = (height - 1) / max(len(names) - 1, 1)
    tops = np.cumsum(sizes + gap) - sizes - gap
    x = 1 + BAR / 2 if side else -BAR / 2
    ax.bar(x, sizes, BAR, tops, color=[shades[name] for name in names])
    width = int(17 * np.sqrt(narrowness(ax)))
    words = [
        f"{text(name, width, 3)}\n{percent(size)}"
        if size > 3 * LINE
        else f"{text(name, width)} {percent(size)}"
        for name, size in zip(names, sizes, strict=True)
    ]
    # The nearest places to the bars' middles at which no two labels overlap.
    tall = LINE / narrowness(ax) ** 0.9 * np.array([word.count("\n") + 1.25 for word in words])
    packed, middles = tall.cumsum() - tall / 2, tops + sizes / 2
    places = packed + np.maximum(isotonic_regression(middles - packed).x, 0)
    out = 1 if side else -1
    for word, place, middle in zip(words, places, middles, strict=True):
        align = "left" if side else "right"
        ax.text(x + out * 0.07, place, word, ha=align, va="center", fontsize=TEXT - 0.5)
        if abs(place - middle) > LINE / 4:
            reach = x + out * np.array([0.022, 0.06])
            ax.plot(reach, [middle, place], color=MUTED, linewidth=0.6, clip_on=False)
    return tops, float(places[-1] + tall[-1] / 2)


@described()
def matrix(
    result: Transfers,
    ax: Axes | None = None,
    *,
    district: str | None = None,
    most: int = views.MOST,
    colours: Colours = None,
) -> Axes:
    """The percentage of each from-option that went to each to-option, with its interval.

    Examples
    --------
    >>> ax = mrp_ei.plot.matrix(flows)
    """
    table, shades = views.grid(result, district, most), palette(result, colours=colours)
    share, lower, upper = (table.values(name).to_numpy() for name in ("share", "lower", "upper"))
    bounds, (rows, columns) = isinstance(result, Bounds), share.shape
    heads = [text(name, 54 // max(columns, 3) - 2, 3) for name in table.columns]
    whole_words = [text(name, 99).split() for name in table.columns]
    upright = [head.split() for head in heads] == whole_words
    ax = canvas(ax, (1.1 if upright else 2.0) + 0.44 * rows)
    scale = Scale.of(table.cells) if columns <= 5 else Scale()
    fills = np.ones((rows, columns, 3))
    for r, c in np.argwhere(np.isfinite(share)):
        strength = np.clip(lower[r, c] if bounds else share[r, c], 0, 1) ** 0.7
        fill = tint(shades[table.columns[c]], 0.04 + 0.96 * strength)
        fills[r, c] = to_rgb(fill)
        low, high = (number(100 * end[r, c], scale.places) for end in (lower, upper))
        middle = scale(share[r, c]).removesuffix("%")
        span = (
            (low if bounds else "")
            if low == high
            else f"{low}{' to ' if '−' in low else '–'}{high}"
        )
        lines = [(0.0, span, SMALL)] if bounds else [(-0.13, middle, TEXT), (0.23, span, SMALL - 1)]
        for shift, words, size in lines:
            ax.text(c, r + shift, words, ha="center", va="center", size=size, color=ink_on(fill))
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    ax.pcolormesh(*edges, fills, edgecolors="white", linewidth=1.5)
    name_rows(ax, table.rows)
    ax.xaxis.tick_top()
    if upright:
        ax.set_xticks(range(columns), heads, fontsize=TEXT - 0.5)
    else:
        heads = [text(name, 17) for name in table.columns]
        ax.set_xticks(range(columns), heads, fontsize=TEXT - 0.5, rotation=90, ma="left")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    detail = "least and most possible" if bounds else f"with {views.interval_name(result)}"
    ax.set_xlabel(f"Percent of each row, {detail}", fontsize=TEXT, color=MUTED)
    return ax
