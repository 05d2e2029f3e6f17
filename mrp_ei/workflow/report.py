"""The step that writes report.html."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrp_ei.mrp.result import Opinion
from mrp_ei.specs.report import ReportJob
from mrp_ei.storage.record import RECORD_FILE, Record
from poststrat import Frame

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class ReportStep:
    job: ReportJob

    def shapes(self, columns: Mapping[str, str]) -> Any:
        from poststrat.geography import read_boundaries

        return self.job.boundaries and read_boundaries(
            self.job.boundaries, area=columns.get("area", "area")
        )

    def run(self, folder: Path, *results: Any, frame: Frame | None = None) -> Path:
        """Write the report into a folder of results, as one of its outputs."""
        from mrp_ei import report

        opinion = next((result for result in results if isinstance(result, Opinion)), None)
        options = {name: value for name, value in self.job if value is not None}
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
