"""A historian's workflow: eligible voters, pilot priors, covariates, replicates and chains."""

from mrp_ei.history.electorate import eligible_voters, with_abstention
from mrp_ei.history.refining import screen_covariates, widened_prior
from mrp_ei.history.runs import Chain, Replicates, chain, replicate

__all__ = [
    "Chain",
    "Replicates",
    "chain",
    "eligible_voters",
    "replicate",
    "screen_covariates",
    "widened_prior",
    "with_abstention",
]
