"""Which areas border which."""

from typing import Any

import numpy as np
import pandas as pd

from poststrat.arrays import Ints
from poststrat.geography.boundaries import Shapes, on_one_plane, read_boundaries


def adjacency(
    boundaries: Shapes, *, area: str = "area", gap: float = 0.0, connect: bool = True
) -> pd.DataFrame:
    """Each `area` and `neighbour` that touch, if only at a corner, in both directions.

    Areas within `gap` metres count as touching. With `connect`, each island or separate group of
    areas is joined to the area nearest to it, until all are connected.
    """
    shapes = read_boundaries(boundaries, area=area)
    [plane] = on_one_plane(shapes)
    # Projecting rounds the coordinates, so touching is judged on the shapes as they were drawn.
    pairs = shapes.sindex.query(shapes.geometry, predicate="intersects")
    if gap > 0:
        near = plane.sindex.query(plane.geometry, predicate="dwithin", distance=gap)
        pairs = np.hstack([pairs, near])
    if connect:
        pairs = np.hstack([pairs, _bridges(plane.geometry.to_numpy(), pairs)])
    pairs = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1)
    one, other = shapes["area"].to_numpy()[pairs[:, pairs[0] != pairs[1]]]
    return pd.DataFrame({"area": one, "neighbour": other}, dtype="str")


def _bridges(shapes: Any, pairs: Ints) -> Ints:
    """The shortest links (2, link) that connect the graph, from the smallest part upwards."""
    import shapely
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1]), (pairs[0], pairs[1])), shape=(len(shapes),) * 2)
    parts, part = connected_components(graph, directed=False)
    links = np.zeros((2, parts - 1), dtype=np.int64)
    for link in range(parts - 1):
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
