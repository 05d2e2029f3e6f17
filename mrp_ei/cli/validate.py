"""The command that checks estimates against known answers."""

from pathlib import Path
from typing import Annotated, Any

import typer

import mrp_ei
from mrp_ei.cli.options import Out, argument, from_spec, option
from mrp_ei.specs.validation import PollTests, TransferTests, ValidationJob


@from_spec(ValidationJob)
def validate(
    out: Out,
    data: Annotated[
        list[Path] | None,
        argument("[DATA]...", "Folders with from, to and truth tables, or ei.Datasets' files."),
    ] = None,
    download: Annotated[bool, option("Fetch ei.Datasets from CRAN.", "--download")] = False,
    **settings: Any,
) -> None:
    """Score transfer estimates against known tables, or test an exit poll on its voter file."""
    from mrp_ei.cli import display
    from mrp_ei.storage.folder import check_folder

    job = ValidationJob.parse(**settings)
    poll, methods = PollTests.taken_from(job), TransferTests.taken_from(job)
    if poll.without(["seed", "level"]).changed():
        if not (poll.voters and poll.results and poll.formula):
            raise typer.BadParameter("an exit poll needs --voters, --results and --formula")
        if data or download or methods.changed():
            raise typer.BadParameter("options for transfers do not apply", param_hint="--voters")
        check_folder(out, "validate")
        tested = mrp_ei.validate_exit_poll(**dict(poll))
        tested.save(out)
        display.say(repr(tested))
        display.remarks(tested.record)
        return display.written(out)
    if not (data or download):
        raise typer.BadParameter("give a folder or file, --download or --voters", param_hint="DATA")
    data = [*(data or []), *([mrp_ei.datasets.download(out)] if download else [])]
    found = mrp_ei.validate(
        data, **dict(methods), resume=out / "finished", seed=job.seed, level=job.level
    )
    found.save(out)
    if len(scores := found.scores()):
        display.scores(scores)
    if len(families := found.families()) > families["family"].eq("all").sum():
        display.say(families.round(3).to_string(index=False))
    display.remarks(found.record)
    display.written(out)
