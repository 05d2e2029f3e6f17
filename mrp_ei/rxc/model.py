"""One district's log posterior and curvature, as the solver needs them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from mrp_ei.inference.arrow import Blocks
from mrp_ei.rxc import dispersion, geography, information, places, prior
from mrp_ei.rxc.context import Context
from mrp_ei.rxc.likelihood import Observations, choice_variance, expected_tables
from mrp_ei.rxc.problem import LEAK, Problem, on_ballot
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.shifting import shift_tables

LARGEST_LOGIT = 30.0


def _bounded_exp(logits: Floats) -> Floats:
    return np.asarray(np.exp(logits.clip(-LARGEST_LOGIT, LARGEST_LOGIT)))


class Model:
    """The parameters are (R + J, C): each row's logits, then the effects of J unit covariates.

    The logits give only odds ratios: α is what they become when raked to the district's totals.
    Otherwise the posterior is a narrow, curved valley, and takes four times the steps to climb.
    The covariates are a constant, the user's, and the directions of free context; their effects
    are standard normal a priori. Boxes that share a place are one unit: `unit_of` gives each box's.
    """

    def __init__(self, problem: Problem) -> None:
        assumed = problem.assumed
        self.problem, self.priors, self.assumed = problem, problem.priors, assumed
        self.rows, self.columns = problem.sides()
        self._boxes = problem.votes[0] @ self.rows.members, problem.votes[1] @ self.columns.members
        shared = problem.district.places
        self.unit_of: Ints = np.arange(len(problem.district.units))
        x: Floats = self._boxes[0]
        y: Floats = self._boxes[1]
        covariates = problem.covariates
        if shared is not None:
            self.unit_of = np.unique(shared, return_inverse=True)[1]
            sizes, count = y.sum(axis=1, keepdims=True), int(self.unit_of.max()) + 1
            x, y, summed = (sum_by(self.unit_of, v, count) for v in (x, y, sizes * covariates))
            covariates = divide(summed, y.sum(axis=1, keepdims=True))
        self.shape = (x.shape[1], y.shape[1])
        self.mix, self.result = x.sum(axis=0) / x.sum(), y.sum(axis=0) / y.sum()
        # Raising all the columns alike changes nothing, so the product settles on one such level.
        self._totals = np.diag(self.result + 1e-9) + np.outer(self.result, self.result)
        self.sizes = y.sum(axis=1)
        weight = self.sizes[:, None] / self.sizes.sum()
        covariates = covariates - (weight * covariates).sum(axis=0)
        covariates = covariates[:, np.ptp(covariates, axis=0) > 1e-9]

        openness = problem.openness * self.columns.share
        self.open = self.gathered(openness * self.rows.share[:, None])
        self.options = prior.Options(
            self.rows.names,
            self.columns.names,
            self.mix,
            self.result,
            (problem.blank * self.rows.share) @ self.rows.members > 0.5,
            geography.Maps.of(x, y, assumed, covariates),
            self.open > 2 * LEAK,
            assumed,
        )
        self.own_effects = self.options.effects(self.priors)

        self._on_ballot = np.ascontiguousarray(on_ballot(y, assumed).T, dtype=float)
        self._standing = geography.standing(x, assumed) * (self.sizes > 0)
        self._context = Context.of(x, self.priors, assumed)
        self.design = np.column_stack([np.ones(len(x)), covariates, self._context.directions])
        self.size = (self.shape[0] + self.design.shape[1]) * self.shape[1]
        self.size_without_context = self.size - len(self._context.sds) * self.shape[1]

        self.dispersion: Floats = np.full(self.shape[1], assumed.usual_dispersion)
        self.seen = Observations(
            np.ascontiguousarray(x.T),
            np.ascontiguousarray(y.T),
            1.0 * (self.sizes > 0),
            1.0,
            np.zeros(self.shape[1]),
            np.empty((0, 0, 0)),
            self.priors.degrees_of_freedom,
        )
        self._within: tuple[Observations, Floats] | None = None
        self._scales: Floats = np.zeros((self.design.shape[1], self.shape[1]))
        self._offset: Floats = np.zeros(self.seen.y.shape)
        self._lean: Floats = np.zeros(self.seen.y.shape)
        self.survey: tuple[Floats, Floats] | None = None
        self._staying = self.options.staying(self.priors)

    def join(self, shared: Collection[prior.Key], places: dict[prior.Key, int]) -> None:
        """Make the prior, and give its `shared` effects `places` among all districts'."""
        problem = self.problem
        known = self.gathered(np.nan_to_num(problem.known))
        known[self.gathered(1.0 * np.isfinite(problem.known)) == 0] = np.nan
        self.prior = prior.build(self.options, self.own_effects, shared, known, self.priors)
        self.effects: Ints = np.array(
            [places.setdefault(key, len(places)) for key in self.prior.keys], dtype=np.int64
        )
        self._coupling = self.prior.precision @ self.prior.loadings

    def gathered(self, cells: Floats) -> Floats:
        """Sum a table of the district's own options to the fitted ones."""
        rows, columns = self.problem.real
        return np.asarray(
            self.rows.members.T @ (cells * np.outer(rows, columns)) @ self.columns.members
        )

    def shared_curvature(self) -> Floats:
        return np.asarray(self.prior.loadings.T @ self._coupling)

    def start(self) -> Floats:
        return np.pad(self.prior.mean.ravel(), (0, self.size - self.prior.mean.size))

    def hold(self, point: Floats, variance: Floats, power: float, fitted: bool) -> None:
        """Take the overdispersion from this choice `variance`, and weight the units by `power`.

        If `point` has been `fitted`, it also gives the direction in which people lean.
        """
        odds, tilts = self.odds(point)
        self._held, self._settled = dispersion.held_variance(variance, self.dispersion), fitted
        self.seen = replace(self.seen, weight=power * self._standing)
        if self.problem.district.places is not None:
            free = float(np.hypot(self.priors.free_context, self.priors.main_context))
            given = *self._boxes, self.unit_of, odds, tilts
            self._within = places.differences(*given, free, self.seen.freedom)
        if fitted:
            each = variance.sum(axis=0) / self.sizes.sum()
            self._lean = self._context.lean(odds * self.mix[:, None], each, self.dispersion)

    def set_context(self, context: float) -> None:
        """Multiply the context effect. Under 1, all else that credits place falls with it."""
        priors, kept = self.priors, min(context, 1)
        self._offset = context * priors.context * self._lean
        free = self._context.sds
        if self._within:
            # Differences within places can measure context, so the more there are, the freer it is.
            boxes = self._within[0].weight.sum()
            free = np.hypot(
                free, self.assumed.measured_context * boxes / (boxes + priors.units_halving)
            )
        given = len(self._scales) - len(free)
        self._scales[0], self._scales[1:given] = self.assumed.level_sd, self.assumed.covariate_sd
        self._scales[given:] = kept * np.outer(free, self.dispersion)
        moving = kept * priors.moving * self._settled
        scale = self.assumed.moving_scale * self.dispersion
        self.seen = replace(self.seen, moving=moving * scale**2, held=(1 - moving) * self._held)

    def odds(self, point: Floats) -> tuple[Floats, Floats]:
        """exp α (row, column), whose rows add to 1, and exp of each unit's shift (column, unit)."""
        logits = point.reshape(-1, self.shape[1])
        alpha, effects = logits[: self.shape[0]], logits[self.shape[0] :] * self._scales
        shifts = effects.T @ self.design.T + self._offset
        seeds = (_bounded_exp(alpha) * self.open)[..., None]
        table = shift_tables(seeds, self.mix[:, None], self.result[:, None], 1e-10)[0][..., 0]
        return table / self.mix[:, None], _bounded_exp(shifts) * self._on_ballot

    def _levels(self, odds: Floats, changes: Floats) -> Floats:
        """The shifts of α's columns that would make these `changes` (column, ...) in its totals."""
        return np.asarray(lapack.dposv(self._totals - (self.mix * odds.T) @ odds, changes)[1])

    def _raking(self, odds: Floats) -> Floats:
        """(column, cell): how far raking lowers each column of α as one of the logits rises."""
        moves = odds * self.mix[:, None] * (np.eye(self.shape[1])[:, None] - odds.T[..., None])
        return self._levels(odds, moves.reshape(len(moves), -1))

    def raked(self, odds: Floats, errors: Floats) -> Floats:
        """Small `errors` (cell, draw) in the logits, as errors (row, column, draw) in α."""
        errors = errors.reshape(*self.shape, -1) - self._raking(odds) @ errors
        # A row's level means nothing, and must not tilt it against the options that are not fitted.
        return np.asarray(errors - odds[:, None] @ errors)

    def expected(self, point: Floats) -> Floats:
        """Each unit's expected table (unit, row, column)."""
        return expected_tables(self.seen.x, *self.odds(point))

    def choice_variance(self, point: Floats) -> Floats:
        (odds, tilts), x = self.odds(point), self.seen.x
        parts = information.batches(x.shape[1], *self.shape)
        return np.concatenate(
            [choice_variance(expected_tables(x[:, part], odds, tilts[:, part])) for part in parts]
        )

    def _answers(self, odds: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Counts (row, column) of people whose choices are seen singly, and their chances."""
        for counts, tilts in (own for own in (self.survey, self._staying) if own):
            yield counts, divide(odds * tilts, (odds * tilts).sum(axis=1, keepdims=True))

    def evaluate(self, point: Floats, shared: Floats) -> tuple[float, Floats, Floats]:
        """The log posterior, and its gradients in `point` and in this district's shared effects."""
        odds, tilts = self.odds(point)
        value, by_row, by_shift = self.seen.terms(odds, tilts)
        if self._within:
            more, by_more, _ = self._within[0].terms(odds, self._within[1])
            value, by_row = value + more, by_row + by_more
        for counts, chances in self._answers(odds):
            value += float((counts * np.log(chances + 1e-300)).sum())
            by_row += counts - counts.sum(axis=1)[:, None] * chances
        alpha, rest = point[: odds.size], point[odds.size :]
        gap = alpha - self.prior.mean.ravel() - self.prior.loadings @ shared[self.effects]
        pull = self.prior.precision @ gap
        by_effect = ((by_shift @ self.design).T * self._scales).ravel() - rest
        levels = self._levels(odds, by_row.sum(axis=0))
        by_row -= odds * self.mix[:, None] * (levels - (odds @ levels)[:, None])
        gradient = np.concatenate([by_row.ravel() - pull, by_effect])
        return value - float(gap @ pull + rest @ rest) / 2, gradient, pull @ self.prior.loadings

    def curvature(self, point: Floats) -> Blocks:
        """The Fisher information plus the prior precision, eliminated."""
        (odds, tilts), cells = self.odds(point), self.prior.mean.size
        matrix = np.zeros((self.size, self.size))
        terms = [(self.seen, tilts, self.design)]
        if self._within:
            terms.append((*self._within, np.empty((len(self._within[0].weight), 0))))
        for seen, its_tilts, design in terms:
            precisions, distances = seen.precisions(odds, its_tilts)
            precisions *= (seen.weight * seen.robust_weights(distances))[:, None, None]
            for part in information.batches(len(distances), *self.shape):
                tables = expected_tables(seen.x[:, part], odds, its_tilts[:, part])
                information.add_means(matrix, tables, precisions[part], design[part])
                if seen.moving.any():
                    slopes = information.in_variance(tables, seen, part)
                    matrix[:cells, :cells] += slopes.T @ slopes
        information.mirror(matrix)
        for counts, chances in self._answers(odds):
            asked = counts.sum(axis=1, keepdims=True) * chances
            matrix[:cells, :cells] += information.of_choices(asked[None])
        raking, scales = self._raking(odds), self._scales.reshape(-1, 1)
        matrix[:cells] -= raking.T @ matrix[:cells].reshape(*self.shape, -1).sum(axis=0)
        matrix[:, :cells] -= matrix[:, :cells].reshape(-1, *self.shape).sum(axis=1) @ raking
        matrix[cells:] *= scales
        matrix[:, cells:] *= scales.T
        matrix[cells:, cells:] += np.eye(len(scales))
        precision = self.prior.precision
        rows = np.repeat(np.arange(cells), np.diff(precision.indptr))
        matrix[rows, precision.indices] += precision.data
        coupling = np.zeros((self.size, len(self.effects)))
        coupling[:cells] = -self._coupling
        return Blocks.eliminate(matrix[None], coupling[None], self.effects)
