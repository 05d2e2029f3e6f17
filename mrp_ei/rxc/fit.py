"""Fit districts together: their tables, the effects that they share, and the dispersion."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

import numpy as np

from mrp_ei.inference.arrow import Factor
from mrp_ei.inference.newton import ConvergenceError, Mode, maximise
from mrp_ei.inputs.evidence import Pairs
from mrp_ei.runtime import parallel_map, thread_count
from mrp_ei.rxc import dispersion, prior
from mrp_ei.rxc.constants import Constants
from mrp_ei.rxc.model import Model, Regime, choice_variance, sides
from mrp_ei.rxc.problem import Problem
from poststrat.arrays import Bools, Floats, divide
from poststrat.ipf import fit_tables

MOST_ROUNDS = 30
# The dispersion has settled when a refit would move it by less than this fraction.
SETTLED = 0.2
# A squared step, in posterior sds, for each district.
ROUGH_TOLERANCE, TOLERANCE = 0.5, 0.02
UNITS_PER_TOLERANCE = 1000
# Curvature costs as much as ten gradients.
RENEW_EVERY = 24
# The tolerance is for all districts together, so one could hold all that is left. Any whose own
# squared step is above this climbs on alone.
LAGGING = 0.5

_Out = TypeVar("_Out")


@dataclass(frozen=True, eq=False)
class Fit:
    """The mode and curvature. `context_slopes` is how each mode moves as the context doubles."""

    models: list[Model]
    points: list[Floats]
    factor: Factor
    context_slopes: list[Floats]
    dispersions: list[float]
    surprises: list[Floats]
    erratic: Bools


class Joint:
    """The log posterior of the shared effects followed by each district's parameters."""

    def __init__(self, problems: Sequence[Problem], constants: Constants) -> None:
        fitted = [sides(problem, constants.smallest_fitted) for problem in problems]
        seen = Counter(p for rows, columns in fitted for p in {*product(rows.names, columns.names)})
        recurring = {pair for pair, districts in seen.items() if districts > 1}
        effects: dict[prior.Key, int] = {}
        self.models = [
            Model(problem, its_sides, recurring, effects, constants)
            for problem, its_sides in zip(problems, fitted, strict=True)
        ]
        self.shared = len(effects)
        self._border = np.eye(self.shared)
        for model in self.models:
            self._border[np.ix_(model.effects, model.effects)] += model.shared_curvature()
        # Many units make the posterior far narrower than the model's own error, so a very large
        # district is allowed the tolerance of several.
        self.weights = [max(1.0, len(model.x) / UNITS_PER_TOLERANCE) for model in self.models]
        self._ends = np.cumsum([self.shared, *(model.size for model in self.models)])

    def start(self) -> Floats:
        return np.concatenate([np.zeros(self.shared), *(model.start() for model in self.models)])

    def split(self, point: Floats) -> list[Floats]:
        return np.split(point, self._ends[:-1])[1:]

    def each(self, function: Callable[[Model, Floats], _Out], point: Floats) -> list[_Out]:
        """Apply `function` to every district and its part of `point`, a run of them per thread."""
        work = list(zip(self.models, self.split(point), strict=True))
        length = -(-len(work) // thread_count())
        runs = [work[first : first + length] for first in range(0, len(work), length)]
        done = parallel_map(lambda run: [function(*item) for item in run], runs)
        return [result for run in done for result in run]

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        shared = point[: self.shared]
        parts = self.each(lambda model, own: model.evaluate(own, shared), point)
        by_shared = -shared
        for model, (_, _, gradient) in zip(self.models, parts, strict=True):
            by_shared[model.effects] += gradient
        value = sum(part[0] for part in parts) - float(shared @ shared) / 2
        return value, np.concatenate([by_shared, *(part[1] for part in parts)])

    def curvature(self, point: Floats) -> Factor:
        return Factor(self._border, self.each(Model.curvature, point))


def fit(
    problems: Sequence[Problem],
    survey: Pairs | None,
    c: Constants,
    context: float,
    advance: Callable[[], None] = lambda: None,
) -> Fit:
    """Find the dispersion with the data treated as loose, then fit in the regime that it implies.

    A tight fit could not measure it: that regime explains excess variation by mixing the table.
    """
    joint = Joint(problems, c)
    pooling = 1 - len(problems) ** -0.75
    power = c.power_alone + pooling * (c.power_pooled - c.power_alone)
    if survey is not None:
        asked = np.unique(np.concatenate([cells[cells >= 0] for cells in survey.cells]))
        power /= 1 + survey.weight[asked].sum() / c.survey_halving
    point, overall = joint.start(), dispersion.TYPICAL
    local = [overall] * len(problems)
    variances = joint.each(lambda model, own: choice_variance(model.expected(own)), point)

    def climb(start: Floats, loose: float, tolerance: float) -> Mode:
        fade = min(1.0, overall / c.context_fades_below)
        for model, own, variance in zip(joint.models, local, variances, strict=True):
            fixed = loose * own**2 * variance @ variance
            model.set_regime(Regime(pooling, power, context, fade, loose, overall, fixed))
        if survey is not None:
            _attach(survey, joint, start)
        tolerance *= sum(joint.weights)
        mode = maximise(joint.evaluate, joint.curvature, start, tolerance, renew_every=RENEW_EVERY)
        advance()
        return mode

    for rounds in range(MOST_ROUNDS):
        point = climb(point, 1.0, ROUGH_TOLERANCE).point
        residuals = joint.each(lambda m, own: dispersion.Residuals(m.expected(own), m.y), point)
        curves = np.array([r.log_likelihood for r in residuals])
        erratic = dispersion.erratic(curves)
        found = dispersion.estimate(curves[~erratic].sum(axis=0))
        local = [
            dispersion.estimate(r.log_likelihood, found, dispersion.LOCAL_LOG_SD) for r in residuals
        ]
        variances = [residual.variance for residual in residuals]
        change, overall = abs(np.log(found / overall)), found
        if change < SETTLED * (1 + rounds / 4) and (survey is None or rounds > 0):
            break
    else:
        raise ConvergenceError("The dispersion did not settle. Try merging small options.")

    span = np.log(c.loose_above / c.tight_below)
    surprises = [r.surprise(own) for r, own in zip(residuals, local, strict=True)]
    del residuals
    mode = climb(point, float(np.clip(np.log(overall / c.tight_below) / span, 0, 1)), TOLERANCE)
    point = _caught_up(joint, mode)
    # A curvature renewed on the way is all but that at the mode.
    kept = mode.factor if mode.renewed and np.array_equal(point, mode.point) else None
    del mode
    factor = kept or joint.curvature(point)
    slopes = joint.split(_context_slope(joint, point, factor))
    return Fit(joint.models, joint.split(point), factor, slopes, local, surprises, erratic)


def _caught_up(joint: Joint, mode: Mode) -> Floats:
    """The mode, once each district that lags has climbed to its own."""
    shared, parts = mode.point[: joint.shared], joint.split(mode.point)

    def alone(model: Model, start: Floats) -> Floats:
        def curvature(own: Floats) -> Factor:
            blocks = model.curvature(own)
            apart = replace(blocks, reach=blocks.reach[..., :0], columns=blocks.columns[:0])
            return Factor(np.empty((0, 0)), [apart])

        return maximise(
            lambda own: model.evaluate(own, shared)[:2], curvature, start, TOLERANCE, RENEW_EVERY
        ).point

    for i, gradient in enumerate(joint.split(mode.gradient)):
        if (
            np.square(mode.factor.blocks[i].inverse_root @ gradient).sum()
            > LAGGING * joint.weights[i]
        ):
            parts[i] = alone(joint.models[i], parts[i])
    return np.concatenate([shared, *parts])


def _attach(survey: Pairs, joint: Joint, point: Floats) -> None:
    """Share each pair's respondents among its cells, in proportion to the present tables."""

    def table(model: Model, own: Floats) -> Floats:
        expected = model.expected(own).transpose(1, 2, 0)
        return np.asarray(fit_tables(expected, model.x.T, model.y.T, 1e-3)[0].sum(axis=2))

    tables = joint.each(table, point)
    voters = np.zeros(len(survey.weight) + 1)
    full = []
    for model, fitted, cells in zip(joint.models, tables, survey.cells, strict=True):
        within = np.outer(model.rows.share, model.columns.share)
        full.append(fitted[np.ix_(model.rows.group, model.columns.group)] * within)
        np.add.at(voters, cells, full[-1])
    sampled = divide(np.append(survey.weight, 0), voters)
    parts = zip(joint.models, joint.split(point), tables, full, survey.cells, strict=True)
    for model, own, fitted, people, cells in parts:
        model.survey = model.gathered(people * sampled[cells])
        # A row's share of the district is not softmax(α): its voters live in particular units.
        model.survey_offset = np.log(divide(fitted, model.odds(own)[0], 1.0) + 1e-300)


def _context_slope(joint: Joint, point: Floats, factor: Factor) -> Floats:
    """From a refit with half the context effect."""
    regimes = [model.regime for model in joint.models]
    for model in joint.models:
        model.set_regime(replace(model.regime, context=model.regime.context / 2))
    tolerance = TOLERANCE * sum(joint.weights)
    halved = maximise(joint.evaluate, lambda _: factor, point, 2 * tolerance, 4 * RENEW_EVERY).point
    for model, regime in zip(joint.models, regimes, strict=True):
        model.set_regime(regime)
    return 2 * (point - halved)
