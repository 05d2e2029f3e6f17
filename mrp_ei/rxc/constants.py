"""The default estimator's constants. scripts/choose_constants.py tests them out of sample."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Priors are on logits. "Tight" data follow their from-options closely, as split tickets do;
    "loose" data vary widely between like units, as race and vote do.

    A constant with a `_general` twin was learnt from pooled party-to-party tables, and holds for
    such tables. Groups, and districts fitted alone, get the more cautious twin.
    """

    # Options below this share carry too little evidence to fit singly.
    smallest_fitted: float = 0.007

    # People lean towards the choices of the rows that are common in their unit, by this much.
    context: float = 0.35
    context_general: float = 0.23
    # A unit's mix is shrunk to the district's by this many voters, or this share of its own.
    context_voters: float = 100.0
    context_share: float = 0.1
    # Context that the lean does not explain. Tight data can tell it from choice; loose cannot.
    free_context: float = 1.6
    free_context_general: float = 0.33
    # Per sd of a user's covariate.
    covariate_sd: float = 0.3

    # A party's voters favour its own candidate, by an amount that may vary with its size.
    loyalty: float = 2.2
    loyalty_sd: float = 1.5
    loyalty_by_size_sd: float = 0.3
    # A party too small to fit has few other supporters, so the log odds ratio is far larger.
    unfitted_loyalty: float = 4.5
    # Voters whose party has no candidate favour small candidates more than loyal voters do.
    orphan_by_size: float = -0.5
    # Options that are strong in the same units share voters. Party labels say most of this.
    geography_labelled: float = 0.3
    geography_unlabelled: float = 1.0

    # Affinity between two parties, in all districts: one way, both ways, and with itself.
    pair_sd: float = 0.35
    mutual_sd: float = 0.6
    own_pair_sd: float = 0.6
    # A district's departure from that, and a cell's whole sd when it has nothing to share.
    local_sd: float = 0.2
    local_sd_general: float = 0.45
    # A large party with no candidate leaves its voters a choice that is particular to the district.
    large_orphan_sd: float = 0.8
    alone_labelled_sd: float = 0.7
    alone_unlabelled_sd: float = 1.1
    # How far another election's affinities may have moved.
    drift_sd: float = 0.2

    # The model is never exact, and its errors repeat across districts, so totals count for less.
    power_alone: float = 0.8
    power_pooled: float = 0.375
    # A survey of this size halves the power of the totals.
    survey_halving: float = 3000.0

    # Dispersion is the sd of a unit's logits. Data pass from tight to loose between these.
    tight_below: float = 0.2
    loose_above: float = 0.3
    # In tight data, the more voters split, the more units can vary. This fraction of the
    # dispersion is kept, and moves with the table. In loose data it is all held fixed.
    floating_fraction: float = 0.6
    floating_fraction_general: float = 0.75
    # Units that hardly differ have no context effect either: it fades out below this.
    context_fades_below: float = 0.1

    # Lowering the power widens the fit's own uncertainty; this much of it is kept.
    fit_uncertainty: float = 0.8
    fit_uncertainty_general: float = 1.0
    # Error that the fit cannot see: in each district, shared by all, and in the context strength.
    discrepancy: float = 0.0
    discrepancy_general: float = 0.2
    shared_discrepancy: float = 0.22
    context_uncertainty: float = 0.15
    context_uncertainty_general: float = 0.6
    # Small cells are less predictable: this sd at one voter, falling with the fourth root.
    small_cell_discrepancy: float = 0.5
    # Further error, shared by all districts, in the cells of options too small to fit.
    unfitted_discrepancy: float = 0.7

    def blended(self, name: str, weight: float) -> float:
        """A constant at this weight, and its general twin at the rest."""
        return float(weight * getattr(self, name) + (1 - weight) * getattr(self, f"{name}_general"))
