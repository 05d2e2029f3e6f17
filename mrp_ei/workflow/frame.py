"""The step that builds a frame."""

from pathlib import Path

from pydantic import Field

from mrp_ei.workflow.settings import File, Files, Names, Settings, Shared
from poststrat import Frame, InputError, rake


class FrameStep(Settings):
    seed: File
    margins: Files
    use: Names = Field(default_factory=list)
    keep: Names = Field(default_factory=list)
    population: str | None = None

    def run(self, shared: Shared, out: Path) -> Frame:
        if out.resolve() in {Path(name).resolve() for name in self.files()}:
            raise InputError(str(out), "is an input", "Choose another name for the frame.")
        frame = rake(**self._options(), columns=shared.columns)
        frame.save(out)
        return frame
