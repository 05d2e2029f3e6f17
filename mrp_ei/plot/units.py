"""What single units say about one cell: tomography lines, bounds and estimates.

Shares here are of all a group's people, whatever options are excluded, as only those are bounded.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, palette
from mrp_ei.plot.marks import bubbles, square
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import INK, MUTED, canvas, legend
from mrp_ei.results.limits import cell_bounds
from mrp_ei.results.transfer_draws import TransferDraws, with_draws
from mrp_ei.results.transfers import Transfers
from poststrat import InputError
from poststrat.labels import choose

# More lines than this merge into a block.
MOST_LINES = 300


@dataclass(frozen=True, eq=False)
class _Cell:
    """`units` has the `people`, the `group`, the `option`, `both`, and its `least` and `most`."""

    group: str
    option: str
    colour: str
    units: pd.DataFrame
    title: str

    def sample(self) -> tuple[pd.DataFrame, str]:
        """Units spread evenly over the group's share, and a name for them."""
        n = len(self.units)
        if n <= MOST_LINES:
            return self.units, f"{n} units"
        places = np.linspace(0, n - 1, MOST_LINES).round().astype(int)
        return self.units.iloc[places], f"{MOST_LINES} of {n:,} units"

    def rate(self) -> float:
        return float(self.units["both"].sum() / self.units["group"].sum())


def _cell(
    result: Transfers, group: str | None, option: str | None, district: str | None, colours: Colours
) -> _Cell:
    if result.units is None:
        remedy = "Use the unsummed result of a method other than the regressions."
        raise InputError("the result", "it has no tables for units", remedy)
    table = views.grid(result, district, views.MOST)
    group = views.option_of(result, district, "from", group or table.largest[0])
    if option is None:
        own = views.grid(result, district, views.MOST, (group,)).values("count").loc[group]
        option = str(own.drop(views.REST, errors="ignore").idxmax())
    option = views.option_of(result, district, "to", option)
    places = result.units.units["district"]
    chosen = np.ones(len(places), dtype=bool)
    if district is not None:
        chosen = (places == choose("the result", "district", district, result.districts)).to_numpy()
    ties = result.parties[result.parties["party"] == option]
    candidates = {tuple(pair) for pair in ties[["district", "to"]].to_numpy().tolist()}
    parts = []
    for batch in (draw() for draw in result.units.drawers(result.counts, chosen, 0, 0)):
        size = len(batch.point) // batch.labels["unit"].nunique()
        names = batch.labels.head(size)[["district", "from", "to"]].to_numpy().tolist()
        row = np.array([source == group for _, source, _ in names])
        column = np.array([to == option or (d, to) in candidates for d, _, to in names])
        masks = np.column_stack([np.ones(size), row, column, row & column])
        parts.append(batch.point.reshape(-1, size) @ masks)
    units = pd.DataFrame(np.vstack(parts), columns=["people", "group", "option", "both"])
    units = units[units["group"] > 1e-6]
    x, y = (np.column_stack([units[c], units["people"] - units[c]]) for c in ("group", "option"))
    least, most = (ends[:, 0, 0] for ends in cell_bounds(x, y))
    units = units.assign(least=least, most=most, x=units["group"] / units["people"])
    everyone = "all " if result.settings.exclude else ""
    title = f"Share of {everyone}{group} {'staying' if group == option else f'going to {option}'}"
    colour = palette(result, colours=colours)[option]
    return _Cell(group, option, colour, units.sort_values("x", kind="stable"), title)


@described(option="A to-option. By default, the group's largest.")
def tomography(
    result: Transfers,
    ax: Axes | None = None,
    *,
    group: str | None = None,
    option: str | None = None,
    district: str | None = None,
    colours: Colours = None,
) -> Axes:
    """For each unit, the line of rates in the group and in the rest that its totals allow.

    Examples
    --------
    >>> ax = mrp_ei.plot.tomography(flows)
    """
    cell = _cell(result, group, option, district, colours)
    (units, name), ax = cell.sample(), canvas(ax, 5.0)
    ends, rest = units[["least", "most"]].to_numpy(), (units["people"] - units["group"]).to_numpy()
    others = (units[["option"]].to_numpy() - ends) / np.maximum(rest, 1e-6)[:, None]
    # A unit of the group alone says nothing of anyone else.
    others[rest < 1e-6] = 0, 1
    lines = np.stack([ends / units[["group"]].to_numpy(), others], axis=2)
    ax.add_collection(LineCollection(list(lines), colors=cell.colour, linewidths=0.7, alpha=0.4))
    square(ax, cell.title, "Share of everyone else doing so")
    key, total = {f"Lines of {name}": cell.colour}, cell.units.sum()
    if isinstance(result, TransferDraws) and (outside := total["people"] - total["group"]) > 1e-6:
        point = cell.rate(), (total["option"] - total["both"]) / outside
        ax.scatter(*point, s=70, color=INK, edgecolors="white", zorder=3, clip_on=False)
        key["Overall estimate"] = INK
    legend(ax, key, lines={next(iter(key)): "-"})
    return ax


@described(option="A to-option. By default, the group's largest.")
def unit_bounds(
    result: Transfers,
    ax: Axes | None = None,
    *,
    group: str | None = None,
    option: str | None = None,
    district: str | None = None,
    colours: Colours = None,
) -> Axes:
    """The least and most that each unit's totals allow, against the group's share of the unit.

    Examples
    --------
    >>> ax = mrp_ei.plot.unit_bounds(flows)
    """
    cell = _cell(result, group, option, district, colours)
    (units, name), ax = cell.sample(), canvas(ax, 4.4)
    least, most, both = (units[end] / units["group"] for end in ("least", "most", "both"))
    ax.vlines(units["x"], least, most, color=cell.colour, linewidth=0.8, alpha=0.3)
    square(ax, f"{cell.group} as a share of the unit", cell.title)
    key = {f"Bounds in {name}": cell.colour}
    if isinstance(result, TransferDraws):
        ax.scatter(units["x"], both, s=5, color=INK, linewidths=0, zorder=3, clip_on=False)
        key["Estimate"] = INK
    legend(ax, key, lines={next(iter(key)): "-"})
    return ax


@described(option="A to-option. By default, the group's largest.")
def unit_estimates(
    result: Transfers,
    ax: Axes | None = None,
    *,
    group: str | None = None,
    option: str | None = None,
    district: str | None = None,
    colours: Colours = None,
) -> Axes:
    """Each unit's estimate against the group's share of it, sized by the group's people.

    Examples
    --------
    >>> ax = mrp_ei.plot.unit_estimates(flows)
    """
    with_draws(result)
    cell = _cell(result, group, option, district, colours)
    units, ax = cell.units, canvas(ax, 4.4)
    rates, sizes = units["both"] / units["group"], bubbles(units["group"])
    ax.scatter(units["x"], rates, sizes, cell.colour, alpha=0.45, linewidths=0, clip_on=False)
    ax.axhline(cell.rate(), color=MUTED, linewidth=1, linestyle="--")
    square(ax, f"{cell.group} as a share of the unit", cell.title)
    legend(ax, {"Units, by group size": cell.colour, "Overall": MUTED}, lines={"Overall": "--"})
    return ax
