"""Several questions from one survey."""

from collections.abc import Sequence
from typing import Any

from mrp_ei.inference.formula import parse
from mrp_ei.mrp.api import estimate
from mrp_ei.mrp.result import Opinion
from poststrat import Frame, InputError, labels
from poststrat.io import Source, read_table

# These describe the options of an election, so they go to the first question alone.
OF_THE_VOTE = ("past_results", "past_vote", "calibrate", "standing", "exclude", "priors")


def questions(
    formulas: Sequence[str], survey: Source, frame: Source | Frame, **settings: Any
) -> dict[str, Opinion]:
    """`estimate` for each formula, by outcome.

    Results, ballots, excluded options and priors apply to the first. If that is calibrated, the
    others are estimated given it, so that its correction carries over to them.
    """
    formulas, columns = labels.listed(formulas), settings.get("columns")
    names = [parse(formula).outcome or "" for formula in formulas]
    if len({labels.key(name) for name in names}) < len(names) or not names:
        raise InputError("formula", "each must have an outcome of its own", "Run them separately.")
    survey = read_table(survey, "survey", ["area", names[0]], columns)
    orders, found = settings.pop("order", None) or {}, dict[str, Opinion]()
    for name, formula in zip(names, formulas, strict=True):
        others = [labels.key(other) for other in names if other != name]
        order = {column: own for column, own in orders.items() if labels.key(column) not in others}
        found[name] = opinion = estimate(formula, survey, frame, order=order, **settings)
        if len(found) == 1:
            recalled = labels.key(settings.get("past_vote"))
            settings["by"] = [
                v for v in labels.listed(settings.get("by")) if labels.key(v) != recalled
            ]
            settings = {key: value for key, value in settings.items() if key not in OF_THE_VOTE}
            if opinion.record.settings["calibrated"]:
                settings["given"] = opinion
    return found
