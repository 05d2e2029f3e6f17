"""The commands that work on boundaries."""

from pathlib import Path
from typing import Annotated, Any

from mrp_ei.cli.options import file, from_spec
from mrp_ei.specs.geography import AssignJob, MoveJob

Table = Annotated[Path, file("The table to write: .csv, .csv.gz, .tsv or .parquet.")]


@from_spec(MoveJob, "counts")
def move(out: Table, **settings: Any) -> None:
    """Move a frame, margins or votes to other boundaries, keeping every total."""
    from mrp_ei.workflow.geography import MoveStep

    _run(MoveStep(MoveJob.parse(**settings)), out)


@from_spec(AssignJob, "places", "boundaries")
def assign(out: Table, **settings: Any) -> None:
    """Find the area that holds each polling station, address or precinct."""
    from mrp_ei.workflow.geography import AssignStep

    _run(AssignStep(AssignJob.parse(**settings)), out)


def _run(step: Any, out: Path) -> None:
    from mrp_ei.cli import display

    for note in step.run(out)[""]:
        display.say(note)
    display.written(out)
