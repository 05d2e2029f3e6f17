"""Estimates beside known answers."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import binom

from mrp_ei.plot.colours import SAFE, series
from mrp_ei.plot.marks import diagonal, square
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import INK, MUTED, canvas, legend, measure
from mrp_ei.runtime import DEFAULT_LEVEL
from mrp_ei.validation.harness import Validation
from mrp_ei.validation.intervals import covered
from poststrat import InputError
from poststrat.errors import listing

# Each bar of a histogram of uniform ranks stays within the band with this chance.
BAND = 0.99


def _runs(result: Validation | pd.DataFrame, needed: list[str]) -> dict[str, pd.DataFrame]:
    """The cells of each method and level of merging, by name."""
    cells = result.cells if isinstance(result, Validation) else result
    if absent := [column for column in needed if column not in cells]:
        remedy = "Give the result of validate(), or a table with those columns."
        raise InputError("the table", f"it has no column {listing(absent)}", remedy)
    names = cells["method"].astype("str") if "method" in cells else pd.Series("", cells.index)
    if "merge_below" in cells and cells["merge_below"].nunique() > 1:
        names += cells["merge_below"].map(lambda s: f", merged {100 * s:g}%" if s else ", full")
    return {str(name): part for name, part in cells.groupby(names.to_numpy(), sort=False)}


def _colours(runs: dict[str, pd.DataFrame]) -> dict[str, str]:
    return series(list(runs)) if len(runs) > 1 else dict.fromkeys(runs, SAFE[0])


@described(
    result="The result of `validate`, or a table of `share`, `lower`, `upper` and `true_share`."
)
def against_truth(result: Validation | pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each estimated share against the true one. A table needs `share` and `true_share`.

    Examples
    --------
    >>> from mrp_ei.validation.scores import compare
    >>> ax = mrp_ei.plot.against_truth(compare(flows, "truth/table.csv"))
    """
    runs, ax = _runs(result, ["share", "true_share"]), canvas(ax, 5.0)
    colours, points = _colours(runs), pd.concat(runs.values())[["true_share", "share"]]
    size = float(np.clip(600 / np.sqrt(len(points)), 3, 30))
    for name, cells in runs.items():
        ax.scatter(cells["true_share"], cells["share"], size, colours[name], alpha=0.45, lw=0)
    diagonal(ax, points)
    measure(ax.xaxis, "True share")
    measure(ax.yaxis, "Estimated share")
    if len(runs) > 1:
        legend(ax, colours)
    return ax


@described(
    result="The result of `validate`, or a table of `share`, `lower`, `upper` and `true_share`.",
    level="That of a table's `lower` and `upper`.",
)
def coverage(
    result: Validation | pd.DataFrame, ax: Axes | None = None, *, level: float = DEFAULT_LEVEL
) -> Axes:
    """How often intervals held, against how often they should. `level` is that of a table's.

    A table needs `true_share`, `lower` and `upper`, and may add `lower_50%`, `upper_50%` and so on.

    Examples
    --------
    >>> from mrp_ei.validation.scores import compare
    >>> ax = mrp_ei.plot.coverage(compare(flows, "truth/table.csv"))
    """
    runs, ax = _runs(result, ["true_share", "lower", "upper"]), canvas(ax, 4.6)
    level = result.settings.level if isinstance(result, Validation) else level
    colours = _colours(runs)
    for name, cells in runs.items():
        ends = [
            c.removeprefix("lower")
            for c in cells.dropna(axis=1, how="all")
            if isinstance(c, str) and (c == "lower" or c.startswith("lower_"))
        ]
        held = {float(e[1:-1]) / 100 if e else level: covered(cells, e).mean() for e in ends}
        stated = sorted(held)
        ax.plot(stated, [held[s] for s in stated], "o-", color=colours[name], clip_on=False)
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    square(ax, "Stated level of the intervals", "Intervals that held the truth")
    if len(runs) > 1:
        legend(ax, colours)
    return ax


@described(table="A table with `rank`, from 0 to 1.", bins="The number of bars.")
def rank(table: pd.DataFrame, ax: Axes | None = None, *, bins: int = 10) -> Axes:
    """A histogram of `rank`, the share of draws below the truth: flat for a calibrated model.

    Examples
    --------
    >>> import pandas as pd
    >>> from mrp_ei import plot
    >>> ax = plot.rank(pd.DataFrame({"rank": [0.1, 0.5, 0.7]}))
    """
    ranks = pd.concat(_runs(table, ["rank"]).values())["rank"]
    if not ranks.between(0, 1).all():
        remedy = "Divide each by the number of draws."
        raise InputError("the table", "some ranks are blank or not from 0 to 1", remedy)
    ax, n = canvas(ax, 3.4), len(ranks)
    low, high = binom.interval(BAND, n, 1 / bins)
    ax.hlines([float(low) / n, float(high) / n], 0, 1, INK, "--", linewidth=0.9, zorder=3)
    heights, edges = np.histogram(ranks, bins, (0, 1))
    ax.bar(edges[:-1], heights / n, 1 / bins, align="edge", color=SAFE[0], alpha=0.7, ec="white")
    ax.set_xlim(0, 1)
    measure(ax.xaxis, "Draws below the truth")
    measure(ax.yaxis, "Share of cases")
    band = f"{BAND:.0%} range if calibrated"
    legend(ax, {"Observed": SAFE[0], band: INK}, "s", {band: "--"})
    return ax
