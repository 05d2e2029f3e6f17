"""The voting-rights step."""

from dataclasses import replace
from pathlib import Path

from mrp_ei.rights.api import voting_rights
from mrp_ei.rights.planning import prepare
from mrp_ei.rights.result import VotingRights
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.workflow.step import ModelStep, Outcome


class VotingRightsStep(ModelStep[VotingRightsSpec]):
    name, command, spec = "voting_rights", "voting-rights", VotingRightsSpec

    def check(self) -> None:
        prepare(self.job)

    def fit(self) -> dict[str, VotingRights]:
        return {"": voting_rights(**dict(self.job))}

    def added(self, earlier: Outcome, made: dict[str, VotingRights], folder: Path) -> Outcome:
        return replace(earlier, voting_rights=made[""])
