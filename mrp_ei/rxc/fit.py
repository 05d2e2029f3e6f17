"""Fit districts together: their tables, the effects that they share, and the dispersion."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mrp_ei.inference.arrow import Factor
from mrp_ei.inference.newton import Mode, maximise
from mrp_ei.inputs.evidence import Pairs
from mrp_ei.runtime import parallel_map, thread_count
from mrp_ei.rxc import dispersion, prior
from mrp_ei.rxc.model import Model
from mrp_ei.rxc.problem import Problem
from poststrat.arrays import Bools, Floats, divide
from poststrat.shifting import shift_tables

# A squared step, in posterior sds, for each parameter.
ROUGH_TOLERANCE, TOLERANCE = 1e-2, 1e-4
# A rough fit with fewer parameters than this goes further, in proportion. That costs little, and
# its shared effects are loose enough for the step at which it stops to show in the table.
LARGE_FIT = 8000
# A refit stops when its squared step has fallen to this fraction of the first.
REFIT_LEFT = 0.01
# Curvature costs as much as twenty gradients.
RENEW_EVERY = 80
# The tolerance is for all districts together, and no one of them may be left with more than this.
MOST_LEFT = 1.0
# With fewer units × columns × parameters in a district, threads mostly wait for the interpreter.
WORTH_THREADS = 300_000
# The plausible range of the context effect, as multiples of the assumed one.
WEAKEST, STRONGEST = 0.0, 2.0

_Out = TypeVar("_Out")


@dataclass(frozen=True, eq=False)
class Fit:
    """Each district's mode, and the curvature there.

    `weaker` and `stronger` are the odds and tilts of refits at each end of the range of context.
    `threads` is how many are worth giving to districts of this size.
    """

    models: list[Model]
    points: list[Floats]
    factor: Factor
    weaker: list[tuple[Floats, Floats]]
    stronger: list[tuple[Floats, Floats]]
    residuals: list[dispersion.Evidence]
    erratic: Bools
    threads: int


class Joint:
    """The log posterior of the shared effects followed by each district's parameters."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.models = [Model(problem) for problem in problems]
        seen = Counter(key for model in self.models for key in model.own_effects)
        recurring, places = {key for key, n in seen.items() if n > 1}, dict[prior.Key, int]()
        for model in self.models:
            model.join(recurring, places)
        self.shared = len(places)
        self._border = np.eye(self.shared)
        for model in self.models:
            self._border[np.ix_(model.effects, model.effects)] += model.shared_curvature()
        work = np.mean([model.seen.y.size * model.size for model in self.models])
        self.threads = thread_count() if work > WORTH_THREADS else 1
        self._ends = np.cumsum([self.shared, *(model.size for model in self.models)])

    def start(self) -> Floats:
        return np.concatenate([np.zeros(self.shared), *(model.start() for model in self.models)])

    def split(self, point: Floats) -> list[Floats]:
        return np.split(point, self._ends[:-1])[1:]

    def each(self, function: Callable[[Model, Floats], _Out], point: Floats) -> list[_Out]:
        """Apply `function` to every district and its part of `point`, a run of them per thread."""
        work = list(zip(self.models, self.split(point), strict=True))
        length = -(-len(work) // self.threads)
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

    def set_context(self, context: float) -> None:
        for model in self.models:
            model.set_context(context)

    def climb(self, start: Floats, factor: Factor, tolerance: float, left: float = 0.0) -> Mode:
        """Curvature is dear, so the climb starts with a `factor` from somewhere near."""

        def curvature(point: Floats) -> Factor:
            return factor if point is start else self.curvature(point)

        return maximise(self.evaluate, curvature, start, tolerance, RENEW_EVERY, left)

    def refit(self, mode: Floats, context: float, factor: Factor) -> list[tuple[Floats, Floats]]:
        """Each district's odds and tilts at another context, from the `mode` and its `factor`."""
        self.set_context(context)
        if not context:
            pairs = zip(factor.blocks, self.models, strict=True)
            factor = Factor(self._border, [own.first(m.size_without_context) for own, m in pairs])
        return self.each(Model.odds, self.climb(mode, factor, TOLERANCE, REFIT_LEFT).point)


def fit(
    problems: Sequence[Problem],
    survey: Pairs | None,
    context: float,
    advance: Callable[[], None] = lambda: None,
) -> Fit:
    """Fit twice: the first fit measures the dispersion, and shows which way people would lean."""
    joint, assumed = Joint(problems), problems[0].assumed
    units, answers = sum(int(model.seen.weight.sum()) for model in joint.models), 0.0
    if survey is not None:
        answers = survey.weight[np.unique(np.concatenate([c[c >= 0] for c in survey.cells]))].sum()

    def measure(point: Floats, fitted: bool) -> tuple[list[dispersion.Evidence], Bools]:
        odds = dict(zip(joint.models, joint.each(Model.odds, point), strict=True))
        variances = dict(zip(joint.models, joint.each(Model.choice_variance, point), strict=True))
        for _ in range(3 if fitted else 1):
            evidence = joint.each(
                lambda m, _: dispersion.measure(m.seen, *odds[m], variances[m], m.dispersion),
                point,
            )
            found, erratic = dispersion.pooled(evidence, assumed)
            for model, own in zip(joint.models, found, strict=True):
                model.dispersion = own
        for model, own in zip(joint.models, joint.split(point), strict=True):
            doubt = (1 + units / model.priors.units_halving) * (
                1 + answers / assumed.survey_halving
            )
            model.hold(own, variances[model], 1 / doubt, fitted)
        if survey is not None:
            _attach(survey, joint, point)
        joint.set_context(context)
        advance()
        return evidence, erratic

    size = len(point := joint.start())
    rough = ROUGH_TOLERANCE * size * min(size / LARGE_FIT, 1)
    measure(point, fitted=False)
    mode = joint.climb(point, joint.curvature(point), rough)
    residuals, erratic = measure(mode.point, fitted=True)
    point = joint.climb(mode.point, mode.factor, ROUGH_TOLERANCE * size).point
    # Two curvatures at once would set the peak of memory. This one is all but that at the mode.
    del mode
    mode = joint.climb(point, joint.curvature(point), min(TOLERANCE * size, MOST_LEFT))
    point, factor = mode.point, mode.factor
    advance()
    weaker, stronger = (joint.refit(point, m * context, factor) for m in (WEAKEST, STRONGEST))
    joint.set_context(context)
    return Fit(
        joint.models,
        joint.split(point),
        factor,
        weaker,
        stronger,
        residuals,
        erratic,
        joint.threads,
    )


def _attach(survey: Pairs, joint: Joint, point: Floats) -> None:
    """Share each pair's respondents among its cells, in proportion to the present tables."""

    def table(model: Model, own: Floats) -> Floats:
        expected = model.expected(own).transpose(1, 2, 0)
        return np.asarray(shift_tables(expected, model.seen.x, model.seen.y, 1e-3)[0].sum(axis=2))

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
        # A row's share of the district is not softmax(α): its voters live in particular units.
        tilts = divide(fitted, model.odds(own)[0], 1.0)
        model.survey = model.gathered(people * sampled[cells]), tilts
