"""Every number that moves an exit poll's estimates. They are recorded with each result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    """Priors are on log-odds. scripts/measure_exit_polls.py scores them on real voter files."""

    # Each term's sd is half-t with this scale, per label or per two sds of a number. Most
    # covariates move the log-odds by a few tenths; the heavy tail leaves room for race or party.
    effect_scale: float = 0.5
    effect_degrees: float = 4.0
    # The averaged binomial has this vague, fixed sd instead.
    vague_sd: float = 2.5
    # How far a survey's overall log-odds may be from the voters'. The results correct it.
    survey_bias_sd: float = 0.3

    # Whatever makes units differ also follows their make-up: one sd of a unit mean moves the
    # logits by about this fraction of the unit effects' sd.
    confounding: float = 0.12
    # People lean towards their neighbours, by this fraction of the neighbours' own effects.
    lean: float = 0.1
    lean_sd: float = 0.15
    # Even a column that looks unsorted is taken to have this much of its variance between units:
    # couples, for one, make units' sexes more even than chance, and that hides real differences.
    assumed_sorting: float = 0.003

    # Before any evidence, unit effects have this sd, with the weight of this many units.
    unit_sd: float = 0.3
    unit_sd_weight: float = 2.0
    # The bend of the logit also identifies effects, but only if the formula is exactly right, and
    # its errors do not average out. So the bend counts for no more than this many units.
    units_for_bend: float = 100.0
    # Added to each variance, in votes², so that one stray vote for a hopeless option is no shock.
    least_variance: float = 0.02

    # How far a group departs from the formula: one that the formula names, one that it knows
    # nothing of, and any group in one district of several.
    named_sd: float = 0.03
    unnamed_sd: float = 0.3
    district_sd: float = 0.15
