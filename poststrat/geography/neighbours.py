"""Which areas border which."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from poststrat.arrays import Ints
from poststrat.geography.boundaries import Shapes, on_one_plane, read_boundaries
from poststrat.matching import components

# Shapes that were cut at the antimeridian end within this many degrees of it.
SEAM = 1e-6


def adjacency(
    boundaries: Shapes, *, area: str = "area", gap: float = 0.0, connect: bool = True
) -> pd.DataFrame:
    """Which areas touch, if only at a corner.

    Parameters
    ----------
    boundaries
        A GeoDataFrame, or a file of shapes.
    area
        Its column of labels.
    gap
        Areas within this many metres count as touching.
    connect
        Join each island or separate group to the area nearest to it, until all are connected.

    Returns
    -------
    DataFrame
        `area` and `neighbour`, with every pair in both directions.

    Examples
    --------
    >>> from poststrat.geography import adjacency
    >>> pairs = adjacency("boundaries.geojson", gap=50)
    """
    shapes = read_boundaries(boundaries, area=area)
    plane = cache(lambda: on_one_plane(shapes)[0])
    # Projecting rounds the coordinates, so touching is judged on the shapes as they were drawn.
    pairs = shapes.sindex.query(shapes.geometry, predicate="intersects")
    if shapes.crs is None or shapes.crs.is_geographic:
        pairs = np.hstack([pairs, _across_the_antimeridian(shapes)])
    if gap > 0:
        near = plane().sindex.query(plane().geometry, predicate="dwithin", distance=gap)
        pairs = np.hstack([pairs, near])
    if connect:
        pairs = np.hstack([pairs, _bridges(plane, pairs, len(shapes))])
    pairs = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1)
    one, other = shapes["area"].to_numpy()[pairs[:, pairs[0] != pairs[1]]]
    return pd.DataFrame({"area": one, "neighbour": other}, dtype="str")


def _across_the_antimeridian(shapes: Any) -> Ints:
    """The pairs (2, pair) that meet once the map is wrapped around the globe."""
    west, _, east, _ = shapes.total_bounds
    if abs(east - west - 360) > 2 * SEAM:
        return np.zeros((2, 0), dtype=np.int64)
    return np.asarray(shapes.sindex.query(shapes.translate(360), "dwithin", distance=2 * SEAM))


def _bridges(plane: Callable[[], Any], pairs: Ints, areas: int) -> Ints:
    """The shortest links (2, link) that connect the graph, from the smallest part upwards."""
    import shapely

    part = components(pairs[0], pairs[1], areas)
    parts = part.max() + 1
    links = np.zeros((2, parts - 1), dtype=np.int64)
    for link in range(parts - 1):
        shapes = plane().geometry.to_numpy()
        names, sizes = np.unique(part, return_counts=True)
        apart = part == names[sizes.argmin()]
        inside, outside = np.flatnonzero(apart), np.flatnonzero(~apart)
        found, distances = shapely.STRtree(shapes[outside]).query_nearest(
            shapes[inside], return_distance=True
        )
        one, other = found[:, distances.argmin()]
        links[:, link] = inside[one], outside[other]
        part[apart] = part[outside[other]]
    return links
