"""The voting-rights step."""

from mrp_ei.rights.api import voting_rights
from mrp_ei.rights.planning import prepare
from mrp_ei.rights.result import VotingRights
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.workflow.step import ModelStep


class VotingRightsStep(ModelStep[VotingRightsSpec]):
    name, command, spec, fills = "voting_rights", "voting-rights", VotingRightsSpec, "voting_rights"

    def check(self) -> None:
        prepare(self.job)

    def fit(self) -> dict[str, VotingRights]:
        return {"": voting_rights(**dict(self.job))}
