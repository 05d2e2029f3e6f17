"""Maps of opinion, on boundaries or on hexagons."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize, to_hex
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.transforms import (
    Affine2DBase,
    ScaledTranslation,
    Transform,
    blended_transform_factory,
)

from mrp_ei.mrp.choices import with_options
from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, ink_on, palette, ramp
from mrp_ei.plot.hexes import hexagons
from mrp_ei.plot.layout import Layout, outlines
from mrp_ei.plot.parameters import described
from mrp_ei.plot.style import MUTED, SMALL, WIDTH, canvas, legend, measure, text
from poststrat import InputError
from poststrat.geography.boundaries import Shapes

# A lead less likely than this is striped.
LIKELY = 0.9
BLANK = "#dcdcdc"
# Hexagons are labelled if there are no more than this, and their labels are as short as `NY`.
MOST_LABELLED, SHORT = 100, 3


def is_labelled(layout: Layout) -> bool:
    few = len(layout.areas) <= MOST_LABELLED
    return layout.hexagonal and few and max(map(len, layout.areas)) <= SHORT


def _draw(ax: Axes | None, layout: Layout, fills: Sequence[str], strong: bool) -> Axes:
    """Fill the shapes, leaving room for a key. `strong` colours need white borders."""
    corners = np.vstack([*(p.vertices for p in layout.paths), *(box[:2] for box in layout.insets)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    (width, height), few = high - low, layout.hexagonal and len(fills) <= MOST_LABELLED
    room = WIDTH if ax is None else ax.figure.bbox.width / ax.figure.dpi
    ax = canvas(ax, room * min(height / width, 1 if few else 1.25) + 0.75)
    edge = "white" if layout.hexagonal or strong else "#555555"
    line = 0.6 if layout.hexagonal else 0.25
    line *= room / WIDTH * (0.6 if len(fills) > 200 else 1.5)
    ax.add_collection(
        PathCollection(layout.paths, facecolors=fills, edgecolors=edge, linewidths=line)
    )
    ax.update_datalim([low, high])
    ax.margins(0.01)
    # Widening the limits, not shrinking the Axes, keeps the key where the layout put it.
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    if is_labelled(layout):
        size = min(SMALL + 1, 24 * room / max(width, height))
        for area, (x, y), fill in zip(layout.areas, layout.centres, fills, strict=True):
            ground = {"facecolor": fill, "linewidth": 0, "pad": 1}
            ax.text(
                x,
                y,
                text(area),
                ha="center",
                va="center",
                size=size,
                color=ink_on(fill),
                bbox=ground,
            )
    for left, bottom, across, up in layout.insets:
        ax.add_patch(
            Rectangle((left, bottom), across, up, fill=False, color=MUTED, lw=0.4, clip_on=False)
        )
    return ax


def _inches_below(ax: Axes) -> Transform:
    """Across in fractions of the Axes, and up in inches from its foot."""
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 0, cast(Affine2DBase, ax.transAxes))
    return blended_transform_factory(ax.transAxes, inches)


@described()
def choropleth(
    result: Opinion,
    ax: Axes | None = None,
    *,
    boundaries: "Shapes | Layout",
    option: str | None = None,
    colours: Colours = None,
) -> Axes:
    """Each area shaded by one option's share, by default the largest option's.

    Examples
    --------
    >>> ax = mrp_ei.plot.choropleth(opinion, boundaries="boundaries.geojson")
    """
    layout, (option,) = outlines(boundaries), views.chosen_options(result, option)
    table = views.by_area(result)
    table = table[table["option"] == option]
    rows, values = layout.rows(table["area"].tolist()), table["share"].to_numpy()
    shades = ramp(palette(result, colours=colours)[option])
    scale = ScalarMappable(Normalize(values.min(), max(values.max(), values.min() + 1e-3)), shades)
    rgba = scale.to_rgba(values)
    ax = _draw(ax, layout, [to_hex(rgba[row]) if row >= 0 else BLANK for row in rows], False)
    key = ax.inset_axes((0.15, -0.18, 0.7, 0.1), transform=_inches_below(ax))
    ax.figure.colorbar(scale, cax=key, orientation="horizontal")
    mean = views.is_mean(result)
    measure(key.xaxis, "", not mean)
    key.set_xlabel(text("Mean" if mean else option, 28), fontsize=SMALL + 1.5)
    key.grid(False)
    key.locator_params(nbins=4)
    key.tick_params(labelsize=SMALL, length=2, color=MUTED)
    key.spines[:].set_visible(False)
    return ax


@described()
def hex_map(
    result: Opinion,
    ax: Axes | None = None,
    *,
    hexes: "Shapes | Layout",
    option: str | None = None,
    colours: Colours = None,
) -> Axes:
    """A choropleth on hexagons. `hexes` is a HexJSON file, or boundaries to derive them from.

    Examples
    --------
    >>> ax = mrp_ei.plot.hex_map(opinion, hexes="boundaries.geojson")
    """
    return choropleth(result, ax, boundaries=hexagons(hexes), option=option, colours=colours)


@described()
def winners(
    result: Opinion,
    ax: Axes | None = None,
    *,
    boundaries: "Shapes | Layout | None" = None,
    hexes: "Shapes | Layout | None" = None,
    colours: Colours = None,
) -> Axes:
    """Each area in the colour of the option most likely to lead: striped where that is in doubt.

    Examples
    --------
    >>> ax = mrp_ei.plot.winners(opinion, boundaries="boundaries.geojson")
    """
    with_options(result)
    if (source := boundaries if hexes is None else hexes) is None:
        raise InputError("winners", "there is nothing to draw on", "Give boundaries or hexes.")
    layout = outlines(source) if hexes is None else hexagons(source)
    table, shades = views.leaders(result), palette(result, colours=colours)
    fills, doubtful = table["option"].map(shades).tolist(), (table["p_win"] < LIKELY).to_numpy()
    rows = layout.rows(table["area"].tolist())
    ax = _draw(ax, layout, [fills[row] if row >= 0 else BLANK for row in rows], True)
    # Stripes, because a paler colour could be taken for another option's.
    stripes = "/" * (4 if len(rows) <= MOST_LABELLED else 5)
    striped = [
        path for path, row in zip(layout.paths, rows, strict=True) if row >= 0 and doubtful[row]
    ]
    ax.add_collection(
        PathCollection(
            striped, facecolors="none", edgecolors="#ffffffcc", linewidths=0, hatch=stripes
        )
    )
    led = table["option"].value_counts()
    key = {f"{option} ({count:,})": shades[str(option)] for option, count in led.items()}
    legend(ax, key | ({"No estimate": BLANK} if (rows < 0).any() else {}), "s")
    if striped and (box := ax.get_legend()):
        box.set_title(
            f"Striped: under a {LIKELY:.0%} chance of leading", FontProperties(size=SMALL)
        )
    return ax
