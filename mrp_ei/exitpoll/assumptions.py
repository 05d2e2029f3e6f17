"""Every number that moves an exit poll's estimates. They are recorded with each result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    """Priors are on log-odds. scripts/measure_exit_polls.py scores them on real voter files."""

    # Each term's sd is half-t with this scale, per label or per two sds of a number. Most
    # covariates move the log-odds by a few tenths; the heavy tail leaves room for race or party.
    effect_scale: float = 0.68
    effect_degrees: float = 5.0
    # The same for a trait that several covariates measure, per sd and per unit of its strength
    # above 1. Strengths up to `weakest_trait` are chance.
    trait_scale: float = 0.15
    trait_degrees: float = 4.0
    weakest_trait: float = 1.05
    # The more that units differ unexplained, the less the covariates say of people: both scales are
    # halved at this sd of unit effects.
    halving_unit_sd: float = 0.48
    # Covariates that sort people into units matter more: a term's scale gains this multiple of the
    # share of its variance that lies between units.
    sorting_gain: float = 2.0
    # The averaged binomial has this vague, fixed sd instead.
    vague_sd: float = 2.5
    # How far a survey's overall log-odds may be from the voters'. The results correct it.
    survey_bias_sd: float = 0.3

    # Whatever makes units differ also follows their make-up: one sd of a unit mean moves the
    # logits by a fraction of the unit effects' sd, which is half-t with this scale.
    confounding: float = 0.15
    confounding_degrees: float = 2.5
    # A direction's variance goes with this power of how much units' make-up varies along it.
    stress: float = 0.5
    # A term of many levels has context and traits along only so many directions, its main ones.
    directions_per_term: int = 12
    # People lean towards their neighbours, by this fraction of the neighbours' own effects, and
    # by this much more for a term whose variance lies wholly between units.
    lean: float = 0.0
    sorted_lean: float = 0.2
    lean_sd: float = 0.3
    # Even a column that looks unsorted is taken to have this much of its variance between units:
    # couples, for one, make units' sexes more even than chance, and that hides real differences.
    assumed_sorting: float = 0.003

    # Before any evidence, unit effects have this sd, with the weight of this many units.
    unit_sd: float = 0.3
    unit_sd_weight: float = 2.0
    # The bend of the logit also identifies effects, but only if the formula is exactly right, and
    # its errors do not average out. So the bend counts for no more than this many units.
    units_for_bend: float = 500.0
    # It is halved if a term has this much of its variance between units: over a wide range of
    # make-ups, context has a bend of its own.
    halving_sorting: float = 0.2
    # Added to each variance, in votes², so that one stray vote for a hopeless option is no shock.
    least_variance: float = 0.02

    # How far a group departs from the formula: one that the formula names, one that it knows
    # nothing of, and any group in one district of several.
    named_sd: float = 0.07
    unnamed_sd: float = 0.3
    district_sd: float = 0.15
