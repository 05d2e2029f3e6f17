"""The step that writes report.html."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import field_validator

from mrp_ei.mrp.result import Opinion
from mrp_ei.results.record import RECORD_FILE, Record
from mrp_ei.workflow.settings import File, Settings
from poststrat import Frame

REPORT_FILE = "report.html"


class ReportStep(Settings):
    title: str | None = None
    boundaries: File | None = None
    hexes: File | None = None
    colours: dict[str, str] | None = None

    @field_validator("colours")
    @classmethod
    def _are_colours(cls, colours: dict[str, str]) -> dict[str, str]:
        from matplotlib.colors import is_color_like

        if not all(map(is_color_like, colours.values())):
            raise ValueError("write each colour as a name, or as #d50000")
        return colours

    def shapes(self, columns: Mapping[str, str]) -> Any:
        from poststrat.geography import read_boundaries

        return self.boundaries and read_boundaries(
            self.boundaries, area=columns.get("area", "area")
        )

    def run(self, folder: Path, *results: Any, frame: Frame | None = None) -> Path:
        """Write the report into a folder of results, as one of its outputs."""
        from mrp_ei import report

        opinion = next((result for result in results if isinstance(result, Opinion)), None)
        options = self._options("boundaries")
        options["boundaries"] = self.shapes(opinion.record.settings["columns"] if opinion else {})
        path = report.write(folder / REPORT_FILE, *results, frame=frame, **options)
        if (folder / RECORD_FILE).exists():
            Record.add_file(path)
        return path


def with_transfers(opinions: dict[str, Any]) -> list[Any]:
    """Opinions, each followed by its transfer tables if it has past vote."""
    found = []
    for opinion in opinions.values():
        found.append(opinion)
        if opinion.record.settings.get("past_vote"):
            found.append(opinion.transfers())
    return found
