"""The settings of `report`."""

from pydantic import field_validator

from poststrat.spec import Source, Spec, file, setting


class ReportJob(Spec):
    title: str | None = setting(None, "The report's heading.")
    boundaries: Source | None = file(None, "Areas' shapes, for the report's maps.")
    hexes: Source | None = file(None, "A HexJSON layout of the areas.")
    colours: dict[str, str] | None = setting(None, "Each option's colour.", flag="")

    @field_validator("colours")
    @classmethod
    def _are_colours(cls, colours: dict[str, str]) -> dict[str, str]:
        from matplotlib.colors import is_color_like

        if not all(map(is_color_like, colours.values())):
            raise ValueError("write each colour as a name, or as #d50000")
        return colours
