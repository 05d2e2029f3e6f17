"""Far-off areas, such as Alaska and Hawaii, moved to boxes below the rest of a map."""

from typing import TYPE_CHECKING

import numpy as np

from poststrat.arrays import Floats
from poststrat.matching import components

if TYPE_CHECKING:
    from geopandas import GeoSeries

# Areas are apart if the gap between them is this fraction of the map.
APART = 0.05
# They are moved only if the mainland has most of the areas, yet fills less than this of the map.
MOST_AREAS, CRAMPED = 0.8, 0.5
MOST_INSETS = 6
# The side of a box, as a fraction of the mainland's width.
SIDE = 0.16


def _box(shapes: "GeoSeries") -> tuple[Floats, Floats]:
    corner, far = np.reshape(shapes.total_bounds, (2, 2))
    return corner, far - corner


def with_insets(shapes: "GeoSeries") -> tuple["GeoSeries", list[Floats]]:
    """The shapes as they should be drawn, and each box's left, bottom, width and height."""
    extent, hulls = _box(shapes)[1], shapes.convex_hull
    near = hulls.sindex.query(hulls, predicate="dwithin", distance=APART * extent.max())
    part = components(near[0], near[1], len(shapes))
    main, count = np.bincount(part).argmax(), part.max() + 1
    origin, size = _box(shapes[part == main])
    cramped = size.prod() < CRAMPED * extent.prod() and (part == main).mean() >= MOST_AREAS
    if not cramped or count > MOST_INSETS + 1:
        return shapes, []
    moved, side, boxes = shapes.copy(), SIDE * size[0], list[Floats]()
    for far in (part == other for other in range(count) if other != main):
        place = origin + side * np.array([1.04 * len(boxes), -1.04])
        corner, span = _box(shapes[far])
        zoom = 0.9 * side / span.max()
        shift = place + side / 2 - zoom * (corner + span / 2)
        moved[far] = shapes[far].affine_transform([zoom, 0, 0, zoom, *shift])
        boxes.append(np.array([*place, side, side]))
    return moved, boxes
