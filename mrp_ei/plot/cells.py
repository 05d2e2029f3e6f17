"""The cells of transfer tables with their uncertainty, across groups, contests and methods."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, palette, series
from mrp_ei.plot.digits import number
from mrp_ei.plot.marks import dots, margin_notes
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import MUTED, canvas, measure, name_rows
from mrp_ei.results.result import stacked
from mrp_ei.results.transfer_draws import with_draws
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.comparison import Comparison, Contests
from poststrat import InputError

MOST_COMPARED = 9


@described()
def intervals(
    result: Transfers,
    ax: Axes | None = None,
    *,
    district: str | None = None,
    most: int = 6,
    colours: Colours = None,
) -> Axes:
    """Each from-option's shares, with their intervals or bounds.

    Examples
    --------
    >>> ax = mrp_ei.plot.intervals(flows)
    """
    table, shades = views.grid(result, district, most), palette(result, colours=colours)
    cells = views.estimated(result, table.cells.reset_index()).rename(
        columns={"from": "row", "to": "series"}
    )
    title = f"Share of each row, with {views.interval_name(result)}"
    return dots(ax, cells, table.rows, {name: shades[name] for name in table.columns}, title)


@described()
def densities(
    result: Transfers,
    ax: Axes | None = None,
    *,
    option: str | None = None,
    district: str | None = None,
    most: int = views.MOST,
    colours: Colours = None,
) -> Axes:
    """The distribution of each from-option's share for one to-option, scaled to one height.

    Examples
    --------
    >>> ax = mrp_ei.plot.densities(flows)
    """
    named = () if option is None else (views.option_of(result, district, "to", option),)
    table, shades = views.grid(result, district, most, named), palette(result, colours=colours)
    option, counts = (*named, *table.columns)[0], with_draws(table.result).counts
    shares = counts.where(counts.labels["to"].isin(table.columns).to_numpy()).shares(["from"])
    shares = shares.where((shares.labels["to"] == option).to_numpy())
    drawn = dict(zip(shares.labels["from"], shares.values, strict=True))
    rows = [row for row in table.rows if row in drawn]
    ax = canvas(ax, 1.0 + 0.5 * len(rows))
    edges = np.linspace(min(shares.values.min(), 0), max(shares.values.max(), 1), 1001)
    x = (edges[1:] + edges[:-1]) / 2
    for i, row in enumerate(rows):
        # Scott's bandwidth. The filter reflects at the ends, so no mass falls outside 0 to 1.
        width = max(drawn[row].std() * len(drawn[row]) ** -0.2 / (x[1] - x[0]), 1)
        curve = gaussian_filter1d(np.histogram(drawn[row], edges)[0].astype(float), width)
        seen = slice(*np.flatnonzero(curve > 0.002 * curve.max())[[0, -1]] + [0, 1])
        top = i + 0.35 - 0.8 * curve[seen] / curve.max()
        ax.fill_between(x[seen], i + 0.35, top, color=shades[option], alpha=0.75, linewidth=0.8)
        ax.axhline(i + 0.35, color=MUTED, linewidth=0.4)
    ax.set_xlim(edges[0], edges[-1])
    name_rows(ax, rows)
    measure(ax.xaxis, f"Share going to {option}")
    return ax


@described(
    result="From `transfers`, or several contests by name.",
    groups="Two from-options. By default, the largest two.",
)
def polarisation(
    result: Transfers | Contests | Mapping[str, Transfers],
    ax: Axes | None = None,
    *,
    groups: tuple[str, str] | None = None,
    district: str | None = None,
    colours: Colours = None,
) -> Axes:
    """Two groups' support for each option, and the gap. By default they are the largest two.

    Given several contests, it shows the first group's preferred option in each.

    Examples
    --------
    >>> ax = mrp_ei.plot.polarisation(flows)
    """
    contests = _named({"": result} if isinstance(result, Transfers) else result)
    one = next(iter(contests.values()))
    names = groups or views.grid(one, district, views.MOST).largest[:2]
    pair = tuple(dict.fromkeys(views.option_of(one, district, "from", name) for name in names))
    if len(pair) != 2:
        raise InputError("groups", "polarisation is between two groups", "Name two that differ.")
    parts, gaps = [], {}
    for contest, fitted in contests.items():
        own = tuple(views.option_of(fitted, district, "from", name) for name in pair)
        table = views.grid(fitted, district, views.MOST, own)
        gap = with_draws(table.result).gap(own[0], own[1]).set_index("to")
        best = table.values("share").loc[own[0]].drop(views.REST, errors="ignore").idxmax()
        for option in table.columns if len(contests) == 1 else [str(best)]:
            row = option if len(contests) == 1 else f"{contest}: {option}"
            cells = table.cells.reindex([(group, option) for group in own]).fillna(0)
            parts.append(cells.assign(row=row, series=pair))
            middle, low, high = (number(100 * gap[c][option]) for c in ("gap", "lower", "upper"))
            gaps[row] = f"{middle} ({low} to {high})"
    shades = palette(*contests.values(), colours=colours)
    title = f"Support in each group, with {views.interval_name(one)}"
    cells = pd.concat(parts, ignore_index=True)
    ax = dots(ax, cells, list(gaps), {name: shades[name] for name in pair}, title)
    margin_notes(ax, "Gap in points", dict(enumerate(gaps.values())))
    return ax


@described(results="A comparison, or a dict of results by method.", most="The number of cells.")
def methods(
    results: Comparison | Mapping[str, Transfers],
    ax: Axes | None = None,
    *,
    district: str | None = None,
    most: int = MOST_COMPARED,
) -> Axes:
    """Each method's estimate and interval for the `most` largest cells.

    Examples
    --------
    >>> elections = "first_election.csv", "second_election.csv"
    >>> ax = mrp_ei.plot.methods(mrp_ei.compare(*elections, ["goodman", "bounds"]))
    """
    named = _named(results)
    one = next(iter(named.values()))
    parts = {n: views.estimated(r, views.whole(r, district).summary()) for n, r in named.items()}
    cells = stacked(parts, "series")
    cells["row"] = cells["from"] + " → " + cells["to"]
    largest = cells[cells["series"] == next(iter(named))].nlargest(most, "count")
    largest = largest.iloc[np.argsort(pd.factorize(largest["from"])[0], kind="stable")]
    level = 100 * one.settings.level
    title = f"Share, with {level:g}% interval"
    title += " or bounds" if cells["share"].isna().any() else ""
    return dots(ax, cells, largest["row"].tolist(), series(list(named)), title)


def _named(results: Comparison | Contests | Mapping[str, Transfers]) -> Mapping[str, Transfers]:
    named = results if isinstance(results, Mapping) else results.results
    if not named:
        raise InputError("results", "there are none", "Give at least one.")
    return named
