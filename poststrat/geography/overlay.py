"""Lay one set of shapes over another: which area each is in, and how they share their people."""

import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from poststrat.arrays import Floats, Ints
from poststrat.errors import DataWarning, InputError, listing, plural
from poststrat.geography.boundaries import (
    SHAPE_FILES,
    Shapes,
    mended,
    on_one_plane,
    read_boundaries,
    read_shapes,
    table_of,
)
from poststrat.io import Reader, Settings
from poststrat.matching import index_like

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# A piece under this share of both areas that it lies in comes from a line drawn twice.
SLIVER = 0.001
# An area with less than this share under the new boundaries is outside them.
LEAST_COVERED = 0.5
# Simplified coasts leave some points at sea. They go to the nearest area within these metres.
REACH = 1000.0


def overlaps(old: Shapes, new: Shapes, population: "Shapes | None" = None) -> pd.DataFrame:
    """The share of each old area that is in each new one.

    Parameters
    ----------
    old, new
        Boundaries, each with an `area` column.
    population
        Points or small polygons with a `population` column. Without them, shares are of land.

    Returns
    -------
    DataFrame
        A lookup for `move`: `from`, `to` and `weight`.

    Examples
    --------
    >>> from poststrat.geography import overlaps
    >>> lookup = overlaps("boundaries.geojson", "boundaries.geojson")
    """
    layers = [read_boundaries(old), read_boundaries(new)]
    layers += [] if population is None else [located(population, "population")]
    before, after, *people = on_one_plane(*layers)
    source, target, pieces = _pieces(before.geometry.to_numpy(), after.geometry.to_numpy())
    sizes = _area(pieces)
    covered = np.bincount(source, sizes, len(before)) / before.area
    if outside := before["area"][covered < LEAST_COVERED].tolist():
        raise InputError(
            layers[0].attrs["source"],
            f"area {listing(outside)} lies mostly outside {layers[1].attrs['source']}",
            "Leave those areas out, or check that both coordinate systems are stated rightly.",
        )
    real = sizes > SLIVER * np.minimum(
        before.area.to_numpy()[source], after.area.to_numpy()[target]
    )
    source, target, pieces, weights = source[real], target[real], pieces[real], sizes[real]
    if people:
        table = table_of(layers[2])
        counts = table.counts("count" if table.find("count") else "population")
        counted = _people_in(pieces, people[0].geometry.to_numpy(), counts)
        if not counted.any():
            remedy = "Check its coordinate system, and the order of x and y."
            raise InputError(layers[2].attrs["source"], "nobody lives in the old areas", remedy)
        nobody = np.bincount(source, counted)[source] == 0
        if split := before["area"][np.bincount(source, nobody, len(before)) > 1].tolist():
            message = f"Nobody is counted in area {listing(split)}, so it is shared out by land."
            warnings.warn(message, DataWarning, stacklevel=2)
        weights = np.where(nobody, weights, counted)
    shares = weights / np.bincount(source, weights)[source]
    names = {"from": before["area"].to_numpy()[source], "to": after["area"].to_numpy()[target]}
    return pd.DataFrame(names | {"weight": shares}).query("weight > 0").reset_index(drop=True)


def assign(
    places: Shapes,
    boundaries: Shapes,
    *,
    x: str = "longitude",
    y: str = "latitude",
    crs: Any = None,
    reach: float = REACH,
) -> pd.Series:
    """The area that holds each point, or most of each polygon.

    Parameters
    ----------
    places
        Shapes, or a table of coordinates.
    boundaries
        The areas' shapes.
    x, y
        A table's columns of coordinates.
    crs
        The places' coordinate system. A table's is degrees, by default.
    reach
        A place outside every area goes to the nearest, if that is within this many metres.

    Returns
    -------
    Series
        The areas, in the order of `places`.

    Examples
    --------
    >>> import pandas as pd
    >>> from poststrat.geography import assign
    >>> stations = pd.DataFrame({"longitude": [0.1, 1.3], "latitude": [0.1, 0.6]})
    >>> stations["area"] = assign(stations, "boundaries.geojson")
    """
    layers = read_boundaries(boundaries), located(places, "places", x, y, crs)
    areas, shapes = (layer.geometry.to_numpy() for layer in on_one_plane(*layers))
    found = _holding(shapes, areas, reach)
    if (lost := found < 0).any():
        raise InputError(
            layers[1].attrs["source"],
            f"no area is within {reach:,g} m of {lost.sum():,} of {plural(len(lost), 'place')} "
            f"(the first is number {lost.argmax() + 1:,})",
            "Check the coordinate system and the order of x and y, delete them, or raise `reach`.",
        )
    index = index_like(places, len(found))
    return pd.Series(layers[0]["area"].to_numpy()[found], index=index, name="area", dtype="str")


def located(
    source: Shapes,
    role: str,
    x: str = "longitude",
    y: str = "latitude",
    crs: Any = None,
    reading: Settings = None,
) -> "GeoDataFrame":
    """Shapes, or points from a table of coordinates."""
    import geopandas

    reader = Reader.of(reading)
    layer = reader.opening(source, role).sheet
    if not has_shapes(source):
        table = reader.table(source, role, [x, y])
        points = geopandas.points_from_xy(table.numbers(x), table.numbers(y))
        source = geopandas.GeoDataFrame(table.rows, geometry=points)
        source.attrs["source"], crs = table.name, crs or "EPSG:4326"
    reader.check()
    shapes = read_shapes(source, role, crs, layer)
    blank = (shapes.geometry.isna() | shapes.is_empty).to_numpy()
    table_of(shapes).refuse(blank, "geometry", "is empty", "Give it a place, or delete the row.")
    return mended(shapes, ~shapes.is_valid)


def has_shapes(source: object) -> bool:
    from pyarrow.parquet import read_schema

    if not isinstance(source, str | PathLike):
        return hasattr(type(source), "crs")
    if (path := Path(source)).suffix.lower() == ".parquet":
        # A file that cannot be opened is left for the table reader to explain.
        with suppress(OSError, ValueError):
            return b"geo" in (read_schema(path).metadata or {})
    return path.suffix.lower() in (*SHAPE_FILES, ".zip")


def _area(shapes: Any) -> Floats:
    import shapely

    return np.asarray(shapely.area(shapes))


def _pieces(one: Any, other: Any) -> tuple[Ints, Ints, Any]:
    """Each pair of shapes that meet, and what they share."""
    import shapely

    pairs = shapely.STRtree(other).query(one, predicate="intersects")
    left, right = pairs[:, np.lexsort(pairs[::-1])]
    shapely.prepare(other)
    # Most small shapes lie within one large one, and need no cutting.
    pieces, cut = one[left], ~shapely.contains_properly(other[right], one[left])
    pieces[cut] = shapely.intersection(pieces[cut], other[right[cut]])
    return left, right, pieces


def _holding(shapes: Any, areas: Any, reach: float) -> Ints:
    """The area with most of each shape, or else the nearest within `reach`, or -1."""
    import shapely

    flat, found = _area(shapes) == 0, np.full(len(shapes), -1)
    area, point = shapely.STRtree(shapes[flat]).query(areas, predicate="intersects")
    found[np.flatnonzero(flat)[point]] = area
    shape, area, pieces = _pieces(shapes[~flat], areas)
    largest_last = np.argsort(_area(pieces), kind="stable")
    found[np.flatnonzero(~flat)[shape[largest_last]]] = area[largest_last]
    if reach > 0 and len(lost := np.flatnonzero(found < 0)):
        shape, area = shapely.STRtree(areas).query_nearest(shapes[lost], reach, all_matches=False)
        found[lost[shape]] = area
    return found


def _people_in(pieces: Any, places: Any, people: Floats) -> Floats:
    """The people in each piece. Those of a polygon are spread evenly over it."""
    flat = _area(places) == 0
    holder = _holding(places[flat], pieces, REACH)
    place, piece, parts = _pieces(places[~flat], pieces)
    spread = (people[~flat] / _area(places[~flat]))[place] * _area(parts)
    at_points = np.bincount(holder[holder >= 0], people[flat][holder >= 0], len(pieces))
    return np.asarray(at_points + np.bincount(piece, spread, len(pieces)))
