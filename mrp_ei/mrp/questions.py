"""Several questions from one survey."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mrp_ei.inference.formula import parse
from mrp_ei.mrp import borrowing
from mrp_ei.mrp.api import fit, prepare
from mrp_ei.mrp.planning import opened
from mrp_ei.mrp.result import Opinion
from mrp_ei.runtime import single_threaded_blas
from mrp_ei.specs.estimate import EstimateSpec
from poststrat import Frame, InputError, labels
from poststrat.io import Source

# These describe the options of an election, so they go to the first question alone.
OF_THE_VOTE = ("calibrate", "standing", "exclude", "priors", "chamber", "other_seats")


def each_question(spec: EstimateSpec, formulas: Sequence[str]) -> dict[str, EstimateSpec]:
    """By outcome."""
    names = [parse(formula).outcome or "" for formula in formulas]
    if len({labels.key(name) for name in names}) < len(names) or not names:
        raise InputError("formula", "each must have an outcome of its own", "Run them separately.")
    spec, specs = opened(spec, parse(formulas[0])), dict[str, EstimateSpec]()
    # Past vote is a predictor of every question, and needs the results to be matched to.
    later = spec.without(OF_THE_VOTE if spec.past_vote else (*OF_THE_VOTE, "past_results"))
    apart = {name: _among_answers(spec.off_scale, spec.survey, name) for name in names}
    unmet = [answer for answer in spec.off_scale if not any(answer in a for a in apart.values())]
    for name, formula in zip(names, formulas, strict=True):
        others = [labels.key(other) for other in names if other != name]
        order = {k: own for k, own in spec.order.items() if labels.key(k) not in others}
        own = {"formula": formula, "order": order, "off_scale": apart[name] + unmet}
        specs[name] = (later if specs else spec).replace(**own)
    return specs


def _among_answers(wanted: Sequence[str], survey: Any, column: str) -> list[str]:
    answers = survey.encoded(column).categories if wanted and survey.find(column) else []
    return [name for name, i in zip(wanted, labels.locate(wanted, answers), strict=True) if i >= 0]


def questions(
    formulas: Sequence[str],
    survey: Source,
    frame: Source | Frame,
    *,
    borrow: bool = True,
    **settings: Any,
) -> dict[str, Opinion]:
    """Estimate several questions of one survey, each gaining from the others' answers.

    Parameters
    ----------
    formulas
        One for each question. Put the vote first, if it is one of them.
    survey, frame
        As in `estimate`.
    borrow
        Whether the questions share latent factors.
    **settings
        Those of `estimate`. Calibration, ballots, excluded options and priors apply to the first
        question. Past vote predicts them all; without it, a calibrated first question predicts
        the others, so that its correction carries over.

    Returns
    -------
    dict
        An `Opinion` for each outcome's name.

    Examples
    --------
    >>> terms = "sex + (1|age) + (1|area)"
    >>> found = questions([f"vote ~ {terms}", f"past_vote ~ {terms}"], "survey.csv", "frame.csv")
    >>> table = found["vote"].summary()
    """
    spec = EstimateSpec.parse(formula="", survey=survey, frame=frame, **settings)
    specs, found = each_question(spec, labels.listed(formulas)), dict[str, Opinion]()
    name, *later = specs
    first, given = prepare(specs[name]), spec.given
    if first.study.known and not spec.past_vote:
        found[name] = given = fit(first)
    ready = {} if found else {name: first}
    for name in later:
        own = prepare(specs[name].replace(given=given))
        if first.study.past and borrow and not own.study.plan.anchored:
            own = replace(own, study=borrowing.with_past(own.study, first.study.past))
        ready[name] = own
    studies = [own.study for own in ready.values()]
    if borrow:
        with single_threaded_blas():
            studies = borrowing.together(studies)
    for name, study in zip(list(ready), studies, strict=True):
        found[name] = fit(replace(ready.pop(name), study=study))
    for opinion in found.values():
        opinion.record.warn()
    return found
