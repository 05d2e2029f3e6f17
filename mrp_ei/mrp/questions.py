"""Several questions from one survey."""

from collections.abc import Sequence
from typing import Any

from mrp_ei.inference.formula import parse
from mrp_ei.mrp.api import estimate
from mrp_ei.mrp.planning import opened
from mrp_ei.mrp.result import Opinion
from mrp_ei.specs.estimate import EstimateSpec
from poststrat import Frame, InputError, labels
from poststrat.io import Source

# These describe the options of an election, so they go to the first question alone.
OF_THE_VOTE = ("past_results", "past_vote", "calibrate", "standing", "exclude", "priors")


def each_question(spec: EstimateSpec, formulas: Sequence[str]) -> dict[str, EstimateSpec]:
    """By outcome."""
    names = [parse(formula).outcome or "" for formula in formulas]
    if len({labels.key(name) for name in names}) < len(names) or not names:
        raise InputError("formula", "each must have an outcome of its own", "Run them separately.")
    spec = opened(spec, names[0])
    by = [name for name in spec.by if labels.key(name) != labels.key(spec.past_vote)]
    later, specs = spec.without(OF_THE_VOTE).replace(by=by), dict[str, EstimateSpec]()
    for name, formula in zip(names, formulas, strict=True):
        others = [labels.key(other) for other in names if other != name]
        order = {k: own for k, own in spec.order.items() if labels.key(k) not in others}
        specs[name] = (later if specs else spec).replace(formula=formula, order=order)
    return specs


def questions(
    formulas: Sequence[str], survey: Source, frame: Source | Frame, **settings: Any
) -> dict[str, Opinion]:
    """`estimate` for each formula, by outcome.

    Results, ballots, excluded options and priors apply to the first. If that is calibrated, the
    others are estimated given it, so that its correction carries over to them.
    """
    spec = EstimateSpec.parse(formula="", survey=survey, frame=frame, **settings)
    found, given = dict[str, Opinion](), spec.given
    for name, own in each_question(spec, labels.listed(formulas)).items():
        found[name] = opinion = estimate(**dict(own.replace(given=given)))
        if len(found) == 1 and opinion.record.settings["calibrated"]:
            given = opinion
    return found
