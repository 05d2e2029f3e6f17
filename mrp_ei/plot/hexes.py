"""Hexagon layouts, which give every area the same space: read from HexJSON, or derived."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import path
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mrp_ei.plot.layout import Layout, outlines
from poststrat import InputError, labels
from poststrat.arrays import Floats
from poststrat.errors import listing
from poststrat.geography.boundaries import Shapes
from poststrat.io import read_bytes, read_text

# The distance between rows of hexagons that are 1 apart within a row.
ROW = np.sqrt(3) / 2
# Assigning areas to hexagons takes time that grows as the cube of their number.
MOST_DERIVED = 1500
# A hexagon stands for this many times the mean area, so that sparse country closes up.
CROWDING = 1.25
_LAYOUTS = ("odd-r", "even-r", "odd-q", "even-q")
_REMEDY = 'Give HexJSON: {"layout": "odd-r", "hexes": {"AREA": {"q": 0, "r": 0}, ...}}.'


def hexagons(source: "Shapes | Layout") -> Layout:
    """The layout in a HexJSON file (`.hexjson`), or one derived from boundaries.

    Parameters
    ----------
    source
        The file, or boundaries of up to 1,500 areas.

    Returns
    -------
    Layout
        To pass as `hexes`.

    Examples
    --------
    >>> from mrp_ei import plot
    >>> hexes = plot.hexagons("boundaries.geojson")
    """
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".hexjson":
        return read_hexjson(source)
    shapes = outlines(source)
    if shapes.hexagonal:
        return shapes
    if len(shapes.areas) > MOST_DERIVED:
        problem = f"hexagons are derived for at most {MOST_DERIVED:,} areas"
        raise InputError(shapes.source, problem, "Give a HexJSON file.")
    return _layout(shapes.source, shapes.areas, _derived(shapes), True, shapes.names)


def read_hexjson(source: str | os.PathLike[str]) -> Layout:
    raw, name = read_bytes(Path(source)), str(source)
    try:
        file = json.loads(read_text(raw))
        kind, hexes = file["layout"], file["hexes"]
        q, r = np.array([[int(h["q"]), int(h["r"])] for h in hexes.values()]).T
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(name, f"cannot be read as hexagons ({cause})", _REMEDY) from None
    if kind not in _LAYOUTS:
        raise InputError(name, f"there is no layout '{kind}'", f"Use {listing(_LAYOUTS)}.")
    areas, places = [labels.tidy(area) for area in hexes], list(zip(q, r, strict=True))
    uses = Counter(places)
    if shared := [area for area, place in zip(areas, places, strict=True) if uses[place] > 1]:
        raise InputError(name, f"{listing(shared)} share hexagons", "Give each its own q and r.")
    pointy, shifted = kind.endswith("r"), int(kind.startswith("odd"))
    along, across = (q, r) if pointy else (r, q)
    centres = np.column_stack([along + 0.5 * (across % 2 == shifted), ROW * across])
    given: list[Any] = [h.get("n") or h.get("name") for h in hexes.values()]
    names = {area: labels.tidy(n) for area, n in zip(areas, given, strict=True) if n}
    return _layout(name, areas, centres if pointy else centres[:, ::-1], pointy, names)


def _layout(
    source: str, areas: list[str], centres: Floats, pointy: bool, names: dict[str, str]
) -> Layout:
    angles = np.radians(60 * np.arange(7) + 30 * pointy)
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / np.sqrt(3)
    paths = [path.Path(centre + corners, closed=True) for centre in centres]
    return Layout(source, areas, paths, centres, np.full(len(areas), ROW), names, hexagonal=True)


def _derived(shapes: Layout) -> Floats:
    """The hexagons that move the areas least, by squared distance, once empty space is closed."""
    points = shapes.centres / np.sqrt(CROWDING * shapes.sizes.mean() / ROW)
    for axis in points.T:
        order = np.argsort(axis)
        axis[order] = np.r_[0, np.diff(axis[order]).clip(max=1).cumsum()]
    margin = np.ceil(np.sqrt(len(points)) / 2) + 1
    width, height = points.max(axis=0) + margin
    q, r = np.meshgrid(np.arange(-margin, width), np.arange(-margin, height / ROW))
    grid = np.column_stack([(q + 0.5 * (r % 2)).ravel(), ROW * r.ravel()])
    return np.asarray(grid[linear_sum_assignment(cdist(points, grid, "sqeuclidean"))[1]])
