"""The default estimator's constants. scripts/choose_constants.py tests them out of sample."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Priors are on logits. "Tight" data follow their from-options closely, as split tickets do;
    "loose" data vary widely between like units, as race and vote do.
    """

    # Options below this share carry too little evidence to fit singly.
    smallest_fitted: float = 0.007

    # People lean towards the choices of the rows that are common in their unit, by this much.
    context: float = 0.33
    # A unit's mix is shrunk to the district's by this many voters, or this share of its own.
    context_voters: float = 100.0
    context_share: float = 0.1
    # Context that the lean does not explain. Tight data can tell it from choice; loose cannot.
    free_context_tight: float = 0.7
    free_context_loose: float = 0.33
    # Per sd of a user's covariate.
    covariate_sd: float = 0.3

    # A party's voters favour its own candidate, and small parties more so.
    loyalty: float = 2.2
    loyalty_sd: float = 1.5
    loyalty_by_size: float = -0.7
    loyalty_by_size_sd: float = 0.3
    # Voters whose party has no candidate favour small candidates more than loyal voters do.
    orphan_by_size: float = -0.35
    # Options that are strong in the same units share voters. Party labels say most of this.
    geography_labelled: float = 0.2
    geography_unlabelled: float = 1.0

    # Affinity between two parties, in all districts: one way, both ways, and with itself.
    pair_sd: float = 0.45
    mutual_sd: float = 0.55
    own_pair_sd: float = 0.7
    # A district's departure from that, and a cell's whole sd when it has nothing to share.
    local_sd: float = 0.3
    alone_labelled_sd: float = 0.7
    alone_unlabelled_sd: float = 1.1
    # How far another election's affinities may have moved.
    drift_sd: float = 0.2

    # The model is never exact, and its errors repeat across districts, so totals count for less.
    power_alone: float = 0.8
    power_pooled: float = 0.35
    # A survey of this size halves the power of the totals.
    survey_halving: float = 3000.0

    # Dispersion is the sd of a unit's logits. Data pass from tight to loose between these.
    tight_below: float = 0.2
    loose_above: float = 0.3
    # The part of tight data's dispersion that is credited to voters who split.
    floating_dispersion: float = 0.11
    # Units that hardly differ have no context effect either: it fades out below this.
    context_fades_below: float = 0.1

    # Lowering the power widens the fit's own uncertainty; this much of it is kept.
    fit_uncertainty: float = 1.0
    # Error that the fit cannot see: in each district, shared by all, and in the context strength.
    discrepancy: float = 0.25
    shared_discrepancy: float = 0.15
    context_uncertainty: float = 0.25
    # Further error in the cells of options too small to fit.
    unfitted_discrepancy: float = 0.6
