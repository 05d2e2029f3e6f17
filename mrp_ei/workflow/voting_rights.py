"""The voting-rights step."""

from dataclasses import replace
from pathlib import Path

from mrp_ei.rights.api import voting_rights
from mrp_ei.rights.planning import prepare
from mrp_ei.rights.result import VotingRights
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.storage.folder import check_folder
from mrp_ei.workflow.step import Outcome, Step


class VotingRightsStep(Step[VotingRightsSpec]):
    name = "voting_rights"

    def check(self, earlier: Outcome) -> Outcome:
        prepare(self.job)
        return earlier

    def run(self, out: Path) -> dict[str, VotingRights]:
        check_folder(out, "voting-rights")
        found = voting_rights(**dict(self.job))
        found.save(out)
        return {"": found}

    def added(self, earlier: Outcome, made: dict[str, VotingRights], folder: Path) -> Outcome:
        return replace(earlier, voting_rights=made[""])
