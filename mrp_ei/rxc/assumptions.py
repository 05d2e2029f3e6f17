"""Every number that moves the default model's estimates. Effects are on logits."""

import json
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class KindPriors:
    """What is known of one kind of table before its totals. A zero turns an effect off."""

    # People stay with their own option, and by more for each factor of e by which it is smaller.
    loyalty: float = 0.0
    small_loyalty: float = 0.0
    # Those who chose nobody, or one of several pooled options, do the same again.
    blank_loyalty: float = 0.0
    # Doubt about each loyalty, as a fraction of it.
    loyalty_doubt: float = 0.0
    # People whose own option stands avoid those that stood against it.
    rivalry: float = 0.0
    # As if so many of each finalist's voters had been seen to stay, and so many to cross over.
    stayers: float = 0.0
    crossers: float = 0.0
    # People whose own option does not stand favour small ones, for each factor of e.
    protest: float = 0.0
    # Options share voters as their maps correlate, both plainly and given all the other maps.
    affinity: float = 0.0
    # Untied options with one map and one size are likely to be one party.
    likeness: float = 0.0
    # What remains: between two options in all districts, one way and both, and in one district.
    pair_sd: float = 0.0
    mutual_sd: float = 0.0
    local_sd: float = 0.0

    # People lean towards the choices of the rows that are common in their unit, by this many
    # dispersions. The totals cannot measure that, so draws average over it.
    context: float = 0.0
    context_sd: float = 0.0
    # Other context, in dispersions: along each direction in which units' mixes differ, and shared
    # among those directions by how much they differ.
    free_context: float = 0.0
    main_context: float = 0.0
    # Where split tickets drive it, units vary more as more voters split. This fraction of the
    # overdispersion moves with the table; otherwise it is held, and cannot bend the table.
    moving: float = 0.0
    # The model's errors repeat across units, so this many of them halve the weight of each.
    units_halving: float = 0.0
    # Tails heavy enough that one odd unit, such as the postal votes, cannot steer a district.
    degrees_of_freedom: float = 0.0

    # Error that the fit cannot see: in each district, and shared by all.
    discrepancy: float = 0.0
    shared_discrepancy: float = 0.0
    # Small cells are less predictable: this sd at one voter, falling with the fourth root.
    small_cell_discrepancy: float = 0.0

    def towards(self, other: "KindPriors", weight: float) -> "KindPriors":
        theirs = vars(other)
        return KindPriors(**{k: v + weight * (theirs[k] - v) for k, v in vars(self).items()})


def _learnt() -> dict[str, KindPriors]:
    """Written by scripts/learn_priors.py."""
    table = json.loads(files(__package__).joinpath("priors.json").read_text())
    return {name: KindPriors(**values) for name, values in table.items()}


@dataclass(frozen=True)
class Assumptions:
    """`kinds` has the priors by name. `rxc.kinds.priors` says which a district blends."""

    kinds: dict[str, KindPriors] = field(default_factory=_learnt)

    # Two contests between the same parties have about this likeness, or more.
    partisan_likeness: float = 0.5
    # Groups with this segregation are halfway between mixed and apart.
    mixed_segregation: float = 0.12

    # Options below this share carry too little evidence to fit singly.
    smallest_fitted: float = 0.007
    # Such a party has few other supporters, so its odds ratio is large, and its cells are vague.
    unfitted_loyalty: float = 4.5
    unfitted_discrepancy: float = 0.7
    # The effects of an option's size are zero at the one share, and stop growing below the other.
    typical_share: float = 0.135
    small_share: float = 0.02
    # An option with no votes where this many were due was not on the unit's ballot.
    absent_above: float = 100.0
    # A net change in the totals is fitted in part above this fraction, and in full at twice that.
    turnout_change: float = 0.15

    # A unit's mix is shrunk to its district's by this many voters, or this share of its own.
    steadying_voters: float = 100.0
    steadying_share: float = 0.1
    # Correlations between maps are halved at this many units, being mostly noise.
    few_units: float = 4.0
    # The share of a map that is taken to be its own, so that partial correlations are steady.
    map_noise: float = 0.3
    # A unit counts half in them if it is this many times further out on one map than the other.
    odd_unit: float = 3.0

    # What a unit may say of its own mix against all the others: this much, and this many times
    # what is usual.
    leverage: float = 0.1
    relative_leverage: float = 16.0
    # A survey of this size halves the weight of the totals.
    survey_halving: float = 3000.0

    # How far an option's level strays from that at which the district's mix gives its result.
    level_sd: float = 3.0
    # Per sd of a user's covariate.
    covariate_sd: float = 0.3
    # How far another election's affinities may have moved.
    drift_sd: float = 0.2
    # Main context goes to directions with more than this share of the differences between units.
    minor_direction: float = 0.05
    # Free context, in dispersions, where many boxes share places and so can measure it.
    measured_context: float = 2.0

    # Dispersion is the sd of the logits between like units. This is usual for votes.
    usual_dispersion: float = 0.15
    # A smaller dispersion can hardly be told from none, so the lean fades out.
    context_fades_below: float = 0.08
    # An option's dispersion is shrunk to its district's, and that to the election's, by this many
    # units' worth of evidence.
    dispersion_pooling: float = 15.0
    # What the overdispersion that moves with the table is, against that of a first fit, which
    # credits too much to loyalty.
    moving_scale: float = 0.5

    def recorded(self, kind: str) -> dict[str, Any]:
        """Without the priors that tables of this kind cannot use. Turnout uses those of groups."""
        untied = ["unrelated", "partisan", "groups", "mixed-groups"]
        names = {
            "same-ballot": ["split-tickets", "same-voters", *untied],
            "elections": [kind, "same-voters", *untied],
            "run-off": [kind, *untied],
            "groups": [kind, "mixed-groups"],
        }.get(kind, [kind])
        numbers = {name: value for name, value in vars(self).items() if name != "kinds"}
        return {name: dict(vars(self.kinds[name])) for name in names} | numbers
