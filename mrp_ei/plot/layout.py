"""Where each area is drawn on a map."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.path import Path

from mrp_ei.plot.insets import with_insets
from poststrat import DataWarning, InputError, labels
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing, plural
from poststrat.geography import read_boundaries
from poststrat.geography.boundaries import Shapes, on_one_plane, table_of
from poststrat.table import Table

# Detail finer than this fraction of the map cannot be seen.
DETAIL = 1 / 2000
# As in NAMELSAD, pcon-name and PCON24NM.
_NAME = re.compile("name|nm$", re.I)


@dataclass(frozen=True, eq=False)
class Layout:
    """A shape for each area, ready to draw. `names` are for people, where areas are codes.

    `centres` and `sizes` are true to the ground. Each of the `insets` is a box's left, bottom,
    width and height.
    """

    source: str
    areas: list[str]
    paths: list[Path]
    centres: Floats
    sizes: Floats
    names: dict[str, str] = field(default_factory=dict)
    hexagonal: bool = False
    insets: list[Floats] = field(default_factory=list)

    def missing(self, areas: Sequence[str]) -> str:
        """Which of these areas have no shape, in words. Refuses a layout that has none of them."""
        absent = labels.absent(areas, self.areas)
        if len(absent) == len(areas):
            problem = f"its areas, such as '{self.areas[0]}', are not those of the estimates"
            raise InputError(self.source, problem, f"Label them like '{areas[0]}'.")
        if not absent:
            return ""
        return f"The map has no shape for {plural(len(absent), 'area')}: {listing(absent)}."

    def rows(self, areas: Sequence[str]) -> Ints:
        """For each shape, its place in `areas`, or -1."""
        if absent := self.missing(areas):
            warnings.warn(f"{self.source}: {absent}", DataWarning, stacklevel=4)
        return labels.locate(self.areas, areas)


def outlines(boundaries: "Shapes | Layout") -> Layout:
    """Boundaries on an equal-area projection. Make this once to draw several maps quickly.

    Parameters
    ----------
    boundaries
        A GeoDataFrame or a file of shapes, with an `area` column and perhaps a `name`.

    Returns
    -------
    Layout
        To pass as `boundaries`.

    Examples
    --------
    >>> from mrp_ei import plot
    >>> shapes = plot.outlines("boundaries.geojson")
    """
    if isinstance(boundaries, Layout):
        return boundaries
    shapes = read_boundaries(boundaries)
    # Shapes with no coordinate system may be a cartogram, so they are drawn as they are.
    plane = shapes if shapes.crs is None else on_one_plane(shapes)[0]
    drawn, insets = with_insets(plane.geometry)
    left, bottom, right, top = drawn.total_bounds
    simple = drawn.simplify(DETAIL * max(right - left, top - bottom), preserve_topology=True)
    return Layout(
        shapes.attrs["source"],
        shapes["area"].tolist(),
        [_path(shape) for shape in simple],
        plane.centroid.get_coordinates().to_numpy(),
        plane.area.to_numpy(),
        names_in(table_of(shapes)),
        insets=insets,
    )


def names_in(table: Table) -> dict[str, str]:
    """Each area's name, if a column holds them."""
    named = [name for name in table.rows if _NAME.search(str(name)) and table.rows[name].is_unique]
    if not (column := table.find("name") or next(map(str, named), None)):
        return {}
    pairs = zip(table.labels("area"), table.rows[column].fillna("").map(labels.tidy), strict=True)
    return {area: name for area, name in pairs if name}


def _path(shape: Any) -> Path:
    import shapely

    # Holes are left unfilled only if they wind against their shell.
    rings = shapely.get_rings(shapely.get_parts(shapely.normalize(shape)))
    return Path.make_compound_path(*(Path(shapely.get_coordinates(r), closed=True) for r in rings))
