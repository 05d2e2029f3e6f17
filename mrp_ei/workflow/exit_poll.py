"""The exit-poll step."""

from pathlib import Path

from pydantic import Field

import mrp_ei
from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.folder import check_folder
from mrp_ei.workflow.settings import File, Names, Settings, Shared, chosen_opinion


class ExitPollStep(Settings):
    formula: str
    voters: File
    results: File
    survey: File | None = None
    opinion: bool | File = False
    add_to_frame: str | None = None
    by: Names = Field(default_factory=list)
    transfers: str | None = None
    model: str | None = None
    engine: str | None = None
    abstain: bool = False
    scheduler: str | None = None
    scratch: str | None = None
    draws: int | None = None

    def run(self, shared: Shared, out: Path, opinion: Opinion | None = None) -> ExitPoll:
        check_folder(out, "exit-poll")
        options = self._options("opinion", "add_to_frame") | chosen_opinion(self.opinion, opinion)
        poll = mrp_ei.exit_poll(**options, **shared._options())
        poll.save(out)
        return poll
