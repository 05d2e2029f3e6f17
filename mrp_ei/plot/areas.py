"""Opinion across areas: their ranking, the seats they add up to, and what modelling changed."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mrp_ei.mrp.choices import with_options
from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.colours import GREY, Colours, palette
from mrp_ei.plot.digits import number, whole_span
from mrp_ei.plot.marks import bubbles, diagonal, histogram, margin_notes
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import INK, MUTED, SMALL, canvas, legend, measure, name_rows, text
from poststrat import InputError

# Up to this many areas are all named; of more, this many are, at even steps.
MOST_NAMED, SOME_NAMED = 75, 25
# With more bars than this, a histogram of draws is mostly noise.
MOST_BARS = 40


@described(names="Names to show for area codes.")
def ranked(
    result: Opinion,
    ax: Axes | None = None,
    *,
    option: str | None = None,
    names: Mapping[str, str] | None = None,
    colours: Colours = None,
) -> Axes:
    """Every area's estimate and interval, highest first. `names` replaces area codes.

    Examples
    --------
    >>> ax = mrp_ei.plot.ranked(opinion)
    """
    (option,) = views.chosen_options(result, option)
    table, colour = views.by_area(result), palette(result, colours=colours)[option]
    table = table[table["option"] == option].sort_values("share", ascending=False, kind="stable")
    n, y = len(table), np.arange(len(table))
    few = n <= MOST_NAMED
    ax = canvas(ax, 1.3 + (0.2 if n <= 25 else 0.125) * n if few else 5.6)
    ax.hlines(y, table["lower"], table["upper"], colour, linewidth=min(2, 400 / n), alpha=0.45)
    ax.scatter(table["share"], y, s=16 if few else 4, color=colour, zorder=3, linewidths=0)
    ax.axvline(views.overall(result).set_index("option")["share"][option], color=INK, linewidth=0.8)
    areas = [(names or {}).get(area, area) for area in table["area"]]
    if few:
        name_rows(ax, areas, 1, SMALL + 1 if n <= 25 else SMALL - 0.5)
    else:
        some = np.linspace(0, n - 1, SOME_NAMED).round().astype(int)
        ax.set_yticks(some, [text(f"{i + 1}. {areas[i]}", 30, 1) for i in some], fontsize=SMALL)
        ax.set_ylim(1.01 * n, -0.01 * n - 1)
    title = f"{views.quantity(result, option)}, with {views.interval_name(result)}"
    measure(ax.xaxis, title, not views.is_mean(result))
    legend(ax, {"Areas": colour, "Overall": INK}, lines={"Overall": "-"})
    return ax


@described()
def seats(
    result: Opinion, ax: Axes | None = None, *, most: int = 6, colours: Colours = None
) -> Axes:
    """The distribution of each option's seats.

    Examples
    --------
    >>> ax = mrp_ei.plot.seats(opinion)
    """
    result = with_options(result)
    drawn, shades = result.seat_draws(), palette(result, colours=colours)
    order = [i for i in np.argsort(-drawn.point, kind="stable")[:most] if drawn.values[i].any()]
    options = [str(drawn.labels["option"].iloc[i]) for i in order]
    lower, upper = drawn.interval(result.settings.level)
    ax, areas = canvas(ax, 1.1 + 0.6 * len(order)), result.chamber
    lines: dict[float, str] = {}
    for row, (i, option) in enumerate(zip(order, options, strict=True)):
        edges, heights = histogram(drawn.values[i], MOST_BARS)
        foot, colour = row + 0.35, shades.get(option, GREY)
        ax.stairs(foot - 0.75 * heights, edges, baseline=foot, fill=True, color=colour, lw=0.5)
        ax.axhline(row + 0.35, color=MUTED, linewidth=0.4)
        lines[row] = f"{number(drawn.point[i])} ({whole_span(lower[i], upper[i])})"
    margin_notes(ax, f"Mean ({views.interval_name(result)})", lines)
    majority = areas // 2 + 1
    ax.axvline(majority - 0.5, color=INK, linewidth=0.8, linestyle="--")
    above = ax.get_xaxis_transform()
    ax.text(
        majority - 0.5, 1.01, f"Majority: {majority:,}", transform=above, ha="center", size=SMALL
    )
    ax.set_xlim(-0.5, max(drawn.values.max(), min(1.3 * majority, areas)) + 0.5)
    name_rows(ax, options)
    measure(ax.xaxis, f"Seats, of {areas:,}", shares=False)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    return ax


@described()
def raw_against_modelled(
    result: Opinion, ax: Axes | None = None, *, option: str | None = None, colours: Colours = None
) -> Axes:
    """Each area's estimate against the answers of its own respondents.

    Examples
    --------
    >>> ax = mrp_ei.plot.raw_against_modelled(opinion)
    """
    (option,), raw = views.chosen_options(result, option), result.raw()
    if raw.empty:
        raise InputError("the result", "it was saved without the survey's shares", "Fit it again.")
    raw = raw[(raw["option"] == option) & (raw["respondents"] > 0)].astype({"area": "str"})
    table = views.by_area(result)
    table = raw.merge(table[table["option"] == option], on="area", suffixes=("_raw", ""))
    ax, colour = canvas(ax, 4.6), palette(result, colours=colours)[option]
    sizes = bubbles(table["respondents"])
    ax.scatter(table["share_raw"], table["share"], sizes, colour, alpha=0.55, linewidths=0)
    diagonal(ax, table[["share_raw", "share"]])
    what, shares = views.quantity(result, option), not views.is_mean(result)
    measure(ax.xaxis, f"{what} among the area's respondents", shares)
    measure(ax.yaxis, f"{what} in the model", shares)
    legend(ax, {"Areas, by respondents": colour, "No change": MUTED}, lines={"No change": "--"})
    return ax
