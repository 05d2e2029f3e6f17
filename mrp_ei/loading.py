"""Open a saved result."""

import os
from pathlib import Path

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.mrp.average import Average
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.result import DRAWS_FILE
from mrp_ei.results.transfers import Transfers
from mrp_ei.storage.record import Record
from poststrat import InputError


def load(folder: str | os.PathLike[str]) -> Opinion | Transfers | ExitPoll:
    """The result that `save` or a command wrote to `folder`, with its draws."""
    record = Record.read(Path(folder))
    if record.command == "estimate" and isinstance(record.settings["formula"], str):
        kind = Average if record.settings.get("family") == "continuous" else Opinion
        return kind._load(Path(folder), record)
    if record.command == "transfers":
        return Transfers._load(Path(folder), record)
    if record.command == "exit-poll":
        return ExitPoll._load(Path(folder), record)
    problem = f"holds the output of '{record.command}', not one result"
    raise InputError(str(folder), problem, "Load one of the folders inside it.")


def load_all(folder: Path) -> dict[str, Opinion | Transfers | ExitPoll]:
    """Every result in an output folder, by its place there."""
    Record.read(folder)
    inside = [Path(name).parent for name in Record.files(folder) if name.endswith(DRAWS_FILE)]
    return {str(place): load(folder / place) for place in inside or [Path()]}
