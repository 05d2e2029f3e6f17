"""The settings of `move` and `assign`."""

from poststrat.spec import Reading, Source, file, setting


class MoveJob(Reading):
    counts: Source | None = file(None, "A frame, margins or votes, by area or unit.", "COUNTS")
    frame: Source | None = file(None, "The project's frame.", flag="", key="")
    lookup: Source | None = file(None, "Where each old area goes: from, to, weight if it is split.")
    old: Source | None = file(None, "The old areas' shapes, in place of a lookup.")
    new: Source | None = file(None, "The new areas' shapes.")
    population: Source | None = file(None, "Where people live, to share split areas by.")
    old_area: str = setting("area", "The old shapes' column of labels.", "COL")
    new_area: str = setting("area", "The new shapes' column of labels.", "COL")
    old_layer: str | None = setting(None, "The old shapes' layer, in a file of several.", "NAME")
    new_layer: str | None = setting(None, "The new shapes' layer, in a file of several.", "NAME")
    crs: str | None = setting(None, "Both sets' coordinate system, if they lack it: EPSG:27700.")


class AssignJob(Reading):
    places: Source = file(..., "Shapes, or a table of coordinates.", "PLACES")
    boundaries: Source = file(..., "The areas' shapes.", "BOUNDARIES")
    area: str = setting("area", "The boundaries' column of labels.", "COL")
    layer: str | None = setting(None, "The boundaries' layer, in a file of several.", "NAME")
    x: str = setting("longitude", "A table's column of eastings.", "COL")
    y: str = setting("latitude", "A table's column of northings.", "COL")
    crs: str | None = setting(None, "The places' coordinate system. A table's is degrees.")
    reach: float | None = setting(
        None, "A place outside every area goes to the nearest within this far (1000).", "METRES"
    )
