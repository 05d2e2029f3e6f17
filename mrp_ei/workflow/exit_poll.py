"""The exit-poll step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

import mrp_ei
from mrp_ei.exitpoll.planning import prepare
from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.polling.api import exit_poll
from mrp_ei.specs.exit_poll import ExitPollJob, ExitPollSpec
from mrp_ei.storage.folder import refuse_overwriting, save_table
from mrp_ei.workflow.step import ModelStep, Outcome
from poststrat import Frame, InputError

FRAME_WITH_VOTE_FILE = "frame_with_vote.csv"
PREDICTIONS_FILE = "predictions.csv"


class ExitPollStep(ModelStep[ExitPollJob]):
    name, command, spec = "exit_poll", "exit-poll", ExitPollJob
    writes = (name, FRAME_WITH_VOTE_FILE)

    @property
    def takes(self) -> list[str]:
        return [*super().takes, *self.gives]

    @property
    def gives(self) -> list[str]:
        return ["frame"] if self.job.add_to_frame else []

    def check(self) -> None:
        with prepare(ExitPollSpec.taken_from(self.job)):
            pass

    def fit(self) -> dict[str, ExitPoll]:
        return {"": exit_poll(**dict(ExitPollSpec.taken_from(self.job)))}

    def extras(self, result: ExitPoll) -> dict[str, pd.DataFrame]:
        people = self.job.predict
        return {PREDICTIONS_FILE: result.predict(people, self.job.keep)} if people else {}

    def added(self, earlier: Outcome, made: dict[str, ExitPoll], folder: Path) -> Outcome:
        poll, frame, path = made[""], earlier.frame, folder / FRAME_WITH_VOTE_FILE
        if frame and self.job.add_to_frame:
            if not path.exists():
                poll.add_to(frame, self.job.add_to_frame).save(path)
            frame = Frame.read(path)
        return replace(earlier, exit_poll=poll, frame=frame)


def predict(
    folder: Path, people: Path, out: Path, keep: Sequence[str], columns: Mapping[str, str]
) -> int:
    """Write the scores that a saved exit poll gives to other people. Returns their number."""
    poll = mrp_ei.load(folder)
    if not isinstance(poll, ExitPoll):
        raise InputError(str(folder), "it is not an exit poll", "Give a folder of exit-poll's.")
    refuse_overwriting([out], [people, *folder.iterdir()])
    scores = poll.predict(people, keep, columns)
    save_table(scores, out)
    return len(scores)
