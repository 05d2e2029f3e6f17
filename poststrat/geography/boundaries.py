"""Read boundaries, mend their shapes, and lay several sets on one equal-area plane."""

import os
import warnings
import zipfile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from poststrat import labels
from poststrat.errors import DataWarning, InputError, listing
from poststrat.io import read_bytes
from poststrat.table import Table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Shapes: TypeAlias = "str | os.PathLike[str] | GeoDataFrame"

# Edges are cut to this many degrees before they are projected, so that they bend together.
LONGEST_EDGE = 0.02
SHAPE_FILES = (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".kml", ".gml")


def read_boundaries(
    source: Shapes, *, area: str = "area", crs: Any = None, layer: str | None = None
) -> "GeoDataFrame":
    """One valid shape for each area, sorted by label. Rows with one label are merged.

    Parameters
    ----------
    source
        A GeoDataFrame, or a file of shapes, which may be zipped.
    area
        The source's column of labels.
    crs
        What the coordinates are, such as `"EPSG:27700"`, where the source lacks or misstates it.
    layer
        Which map to read, of a GeoPackage or a zip file in which several have that column.

    Returns
    -------
    GeoDataFrame
        The source's columns, with the labels first, as `area`.

    Examples
    --------
    >>> from poststrat.geography import read_boundaries
    >>> len(read_boundaries("boundaries.geojson"))
    18
    """
    shapes = read_shapes(source, "boundaries", crs, layer, area)
    table = table_of(shapes)
    area = table.find(area) or table.find("area") or area
    names = np.asarray(table.labels(area), dtype=object)
    shapes = shapes.drop(columns=[own for own in {table.find(area), table.find("area")} if own])
    shapes.insert(0, "area", names)
    shapes = mended(shapes, ~shapes.is_valid | ~shapes.geom_type.isin(["Polygon", "MultiPolygon"]))
    if not shapes["area"].is_unique:
        shapes = shapes.dissolve("area", as_index=False)
    if flat := shapes["area"][shapes.geometry.isna() | shapes.is_empty].tolist():
        raise table.error(f"area {listing(flat)} has no polygon", "Give it one, or delete the row.")
    shapes = shapes.sort_values("area", key=lambda area: area.map(labels.natural))
    shapes.attrs["source"] = table.name
    return shapes.reset_index(drop=True)


def read_shapes(
    source: Shapes, role: str, crs: Any = None, layer: str | None = None, column: str = ""
) -> "GeoDataFrame":
    """Any shapes, with coordinates that suit their system, and their name in `attrs["source"]`."""
    import geopandas

    if isinstance(source, geopandas.GeoDataFrame):
        name, shapes = source.attrs.get("source", f"the {role}"), source
    elif isinstance(source, str | os.PathLike):
        name, shapes = str(source), _read_file(Path(source), layer, column)
    else:
        raise InputError(f"the {role}", "there are no shapes", "Give a file or a GeoDataFrame.")
    if shapes.empty or shapes.active_geometry_name is None:
        raise InputError(name, "there are no shapes", "Give a file with geometry in it.")
    if shapes.active_geometry_name != "geometry":
        shapes = shapes.drop(columns="geometry", errors="ignore").rename_geometry("geometry")
    shapes = shapes.reset_index(drop=shapes.index.name in (None, *shapes.columns))
    if crs is not None:
        shapes = shapes.set_crs(_coordinate_system(crs), allow_override=True)
    if shapes.crs and shapes.crs.is_geographic and not _could_be_degrees(shapes):
        raise InputError(
            name,
            f"the coordinates are said to be degrees, but reach {max(abs(shapes.total_bounds)):g}",
            "Say what they are, as in crs='EPSG:27700', or check that x and y are not swapped.",
        )
    shapes.attrs["source"] = name
    return shapes


def table_of(shapes: "GeoDataFrame") -> Table:
    """The shapes' columns, for checked reading."""
    return Table(shapes.attrs["source"], shapes.set_axis(range(1, len(shapes) + 1)))


def mended(shapes: "GeoDataFrame", broken: Any) -> "GeoDataFrame":
    """The shapes, with the `broken` ones made into valid polygons."""
    shapes = shapes.copy()
    # Rings are kept whole, so parts that overlap are merged and not cut out of each other.
    whole = shapes.geometry[broken].make_valid(method="structure", keep_collapsed=False)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        # A buffer of 0 drops points and lines. geopandas warns of any buffer in degrees.
        shapes.loc[broken, "geometry"] = whole.buffer(0)
    return shapes


def _could_be_degrees(shapes: "GeoDataFrame") -> bool:
    return not (abs(shapes.total_bounds) > [360, 90] * 2).any()


def _coordinate_system(crs: Any) -> Any:
    import pyproj

    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        remedy = "Give a code such as 'EPSG:27700'."
        raise InputError("crs", f"'{crs}' is not a coordinate system", remedy) from None


def _read_file(path: Path, layer: str | None, column: str) -> "GeoDataFrame":
    import geopandas

    if not path.exists():
        read_bytes(path)
    try:
        # GDAL warns of each oddity that it gets past, such as a ring left open.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if path.suffix.lower() == ".parquet":
                return geopandas.read_parquet(path)
            address, own = _chosen_layer(path, layer, column)
            return geopandas.GeoDataFrame(geopandas.read_file(address, layer=own))
    except InputError:
        raise
    # Each format's driver has exceptions of its own.
    except Exception as error:
        remedy = "Give GeoJSON, a GeoPackage, GeoParquet, or a shapefile with its other files."
        problem = f"cannot be read as shapes ({str(error).partition(';')[0].rstrip('.')})"
        raise InputError(str(path), problem, remedy) from None


def _chosen_layer(path: Path, wanted: str | None, column: str) -> tuple[str, str]:
    """GDAL's address and layer for the map that is `wanted`, or the only one with the `column`."""
    import geopandas
    from pyogrio import read_info

    addresses = [str(path)]
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [PurePosixPath(name) for name in archive.namelist()]
        members = [m for m in members if m.suffix.lower() in SHAPE_FILES and m.name[0] != "."]
        # Beside other maps, plain .json is their metadata.
        members = [m for m in members if m.suffix.lower() != ".json"] or members
        addresses = [f"/vsizip/{path.resolve()}/{member}" for member in members] or addresses
    found = [
        (address, own)
        for address in addresses
        for own in geopandas.list_layers(address).dropna()["name"]
    ]
    names = [own for _, own in found]
    if len(set(names)) < len(names):
        names = [f"{address.partition(f'{path.name}/')[2]}/{own}" for address, own in found]
    if not found:
        raise InputError(str(path), "there are no shapes", "Give a file with geometry in it.")
    if wanted is None and len(found) == 1:
        return found[0]
    if wanted is None:
        labelled = [m for m in found if labels.among(column, read_info(*m)["fields"])]
        if len(possible := labelled or found) == 1:
            return possible[0]
    if wanted is None or (place := labels.locate([wanted], names)[0]) < 0:
        problem = "it holds several maps" if wanted is None else f"there is no layer '{wanted}'"
        remedy = f"Set `layer` (or --read spatial:sheet=NAME) to one of {listing(names, 20)}."
        raise InputError(str(path), problem, remedy)
    return found[int(place)]


def on_one_plane(*layers: "GeoDataFrame") -> list["GeoDataFrame"]:
    """The layers in metres, on an equal-area projection centred on the first.

    Layers that all lack a coordinate system are taken to share one: degrees if their coordinates
    allow it, since no set of areas is under 400 metres across, and otherwise metres.
    """
    unknown = [layer for layer in layers if layer.crs is None]
    if unknown:
        name, remedy = unknown[0].attrs["source"], "Say what it is, as in crs='EPSG:27700'."
        if len(unknown) < len(layers):
            raise InputError(name, "the coordinate system is not stated", remedy)
        if not all(map(_could_be_degrees, layers)):
            return list(layers)
        message = f"{name}: the coordinate system is not stated, and was taken to be degrees."
        warnings.warn(message, DataWarning, stacklevel=3)
        layers = tuple(layer.set_crs(4326) for layer in layers)
    inside = layers[0].representative_point().to_crs(4326)
    # A mean of directions is right across the date line too.
    east = np.angle(np.exp(1j * np.radians(inside.x)).sum(), deg=True)
    plane = f"+proj=laea +lon_0={east} +lat_0={inside.y.mean()} +datum=WGS84 +units=m"
    projected = []
    for layer in layers:
        edges = layer.segmentize(LONGEST_EDGE) if layer.crs.is_geographic else layer.geometry
        flat = layer.set_geometry(edges).to_crs(plane)
        # Rounding can make edges cross that only came close.
        projected.append(mended(flat, ~flat.is_valid & (flat.area > 0)))
    return projected
