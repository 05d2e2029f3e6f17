"""Open a saved result."""

import os
from pathlib import Path

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.mrp.average import Average
from mrp_ei.mrp.choices import Choices
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.bounds import Bounds
from mrp_ei.results.transfer_draws import TransferDraws
from mrp_ei.results.transfers import Transfers
from mrp_ei.rights.result import VotingRights
from mrp_ei.storage.record import Record
from poststrat import InputError

KINDS: dict[str | None, type[Opinion | Transfers | ExitPoll | VotingRights]] = {
    kind.kind: kind for kind in (Choices, Average, TransferDraws, Bounds, ExitPoll, VotingRights)
}


def load(folder: str | os.PathLike[str]) -> Opinion | Transfers | ExitPoll | VotingRights:
    """The result that `save` or a command wrote to `folder`, with its draws.

    Parameters
    ----------
    folder
        Of one result. A project keeps each in a folder of its own.

    Returns
    -------
    Result
        An `Opinion`, `Transfers`, `ExitPoll` or `VotingRights`.

    Examples
    --------
    >>> flows.save("flows")
    >>> table = load("flows").summary()
    """
    record = Record.read(Path(folder))
    if record.kind in KINDS:
        return KINDS[record.kind]._load(Path(folder), record)
    problem = f"holds the output of '{record.command}', not one result"
    raise InputError(str(folder), problem, "Load one of the folders inside it.")
