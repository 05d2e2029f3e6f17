"""The step that writes report.html."""

from pathlib import Path
from typing import Any

from mrp_ei.results.record import RECORD_FILE, Record
from mrp_ei.workflow.settings import File, Settings
from poststrat import Frame

REPORT_FILE = "report.html"


class ReportStep(Settings):
    title: str | None = None
    boundaries: File | None = None
    hexes: File | None = None
    colours: dict[str, str] | None = None

    def run(self, folder: Path, *results: Any, frame: Frame | None = None) -> Path:
        """Write the report into a folder of results, as one of its outputs."""
        from mrp_ei import report

        path = report.write(folder / REPORT_FILE, *results, frame=frame, **self._options())
        if (folder / RECORD_FILE).exists():
            Record.add_file(path)
        return path


def with_transfers(opinions: dict[str, Any]) -> list[Any]:
    """Opinions, each followed by its transfer tables if it has past vote."""
    found = []
    for opinion in opinions.values():
        found += (
            [opinion, opinion.transfers()]
            if opinion.record.settings.get("past_vote")
            else [opinion]
        )
    return found
