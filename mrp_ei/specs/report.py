"""The settings of `report`."""

from typing import Annotated, Literal

from pydantic import field_validator

from poststrat.spec import Source, Spec, file, pairs, setting


class ReportJob(Spec):
    title: str | None = setting(None, "The report's heading.")
    boundaries: Source | None = file(None, "Areas' shapes, for the report's maps.")
    area: str | None = setting(None, "The boundaries' column of labels, if not `area`.", "COL")
    layer: str | None = setting(None, "The boundaries' layer, in a file of several.", "NAME")
    crs: str | None = setting(None, "The boundaries' coordinate system, if they lack it.")
    hexes: Source | None = file(None, "A HexJSON layout of the areas.")
    names: Source | None = file(None, "Names to show for area codes: area, name.", header=["area"])
    colours: Annotated[dict[str, str], pairs("Labour=red")] | None = setting(
        None, "An option's colour: Labour=#d50000.", "OPTION=COLOUR", flag="--colour"
    )
    front: Literal["seats", "issue"] | None = setting(
        None, "Open opinion as a forecast of seats, or a poll on an issue.", "seats|issue"
    )

    @field_validator("colours")
    @classmethod
    def _are_colours(cls, colours: dict[str, str]) -> dict[str, str]:
        from matplotlib.colors import is_color_like

        if not all(map(is_color_like, colours.values())):
            raise ValueError("write each colour as a name, or as #d50000")
        return colours
