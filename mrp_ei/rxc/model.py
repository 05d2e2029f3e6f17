"""One district's log posterior and curvature, as the solver needs them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.linalg import block_diag

from mrp_ei.inference.arrow import Blocks
from mrp_ei.runtime import parallel_map
from mrp_ei.rxc import geography, prior
from mrp_ei.rxc.constants import Constants
from mrp_ei.rxc.likelihood import unit_terms
from mrp_ei.rxc.problem import Problem, Side, on_ballot
from poststrat.arrays import Floats, Ints, divide

# Free context acts along this many of the main directions in which units differ.
CONTEXT_DIRECTIONS = 2
# Where units differ by more than this, free context is scaled down to stay as large in total.
TYPICAL_DIFFERENCE = 0.2
# Entries of the Jacobian held at once: 16 MB.
JACOBIAN_ENTRIES = 2_000_000
# A larger district is shared among the threads, in parts that do not depend on their number.
UNITS_AT_ONCE = 2000

_Out = TypeVar("_Out")


def sides(problem: Problem, smallest: float) -> tuple[Side, Side]:
    d, banned = problem.district, ~problem.allowed
    x, y = d.x.sum(axis=0), d.y.sum(axis=0)
    # A small party is fitted with its candidate, if the candidate is large enough to be.
    tied = problem.same @ (y >= smallest * y.sum())
    rows = Side.of(x, d.rows, smallest, banned.any(axis=1) | tied)
    return rows, Side.of(y, problem.identities, smallest, banned.sum(axis=0) > 0)


@dataclass(frozen=True, eq=False)
class Regime:
    """How the data are treated: see `Constants`. `fixed` is (unit, column, column).

    `pooling` runs from 0 for a district alone towards 1. `fade` falls from 1 where units hardly
    differ, and scales the context effect, as does the user's `context`.
    """

    pooling: float
    power: float
    context: float
    fade: float
    looseness: float
    dispersion: float
    fixed: Floats


class Model:
    """The parameters are (R + J, C): each row's logits α, then the effects of J unit covariates."""

    def __init__(
        self,
        problem: Problem,
        sides: tuple[Side, Side],
        recurring: Collection[tuple[str, str]],
        effects: dict[prior.Key, int],
        c: Constants,
    ) -> None:
        """Adds the shared effects that this district needs to `effects`."""
        self.problem, (self.rows, self.columns), self.constants = problem, sides, c
        self.x = problem.district.x @ self.rows.members
        self.y = problem.district.y @ self.columns.members
        self.shape = (self.x.shape[1], self.y.shape[1])
        self.allowed = self.gathered(1.0 * problem.allowed * (self.columns.share > 0)) > 0
        self.on_ballot = on_ballot(self.y)
        mix, result = self.x.sum(axis=0) / self.x.sum(), self.y.sum(axis=0) / self.y.sum()
        weight = self.x.sum(axis=1, keepdims=True) / self.x.sum()
        covariates = problem.covariates - (weight * problem.covariates).sum(axis=0)
        self.covariates = covariates[:, np.ptp(covariates, axis=0) > 1e-9]

        known = self.gathered(np.nan_to_num(problem.known))
        known[self.gathered(1.0 * np.isfinite(problem.known)) == 0] = np.nan
        alike = geography.correlations(self.x, self.y, self.covariates)
        names = self.rows.names, self.columns.names
        self.prior = prior.build(*names, mix, result, alike, known, recurring, c)
        self.effects: Ints = np.array(
            [effects.setdefault(key, len(effects)) for key in self.prior.keys], dtype=np.int64
        )

        context = geography.strength(self.x, c.context_voters, c.context_share) * np.sqrt(mix)
        self.lean = context - context.sum(axis=1, keepdims=True) * mix
        variances, axes = np.linalg.eigh(context.T @ (weight * context))
        free = context @ axes[:, ::-1][:, : min(CONTEXT_DIRECTIONS, self.shape[0] - 1)]
        self.free = free / np.sqrt(1 + abs(variances.sum()) / TYPICAL_DIFFERENCE**2)
        self.size = (self.shape[0] + self.free.shape[1] + self.covariates.shape[1]) * self.shape[1]
        self.unit_design = np.zeros((len(self.x), self.size // self.shape[1]))
        self._precision = self.prior.precision()
        self.survey: Floats = np.zeros(self.shape)
        self.survey_offset: Floats = np.zeros(self.shape)

    def gathered(self, cells: Floats) -> Floats:
        """Sum a table of the district's own options to the fitted ones."""
        return np.asarray(self.rows.members.T @ cells @ self.columns.members)

    def shared_curvature(self) -> Floats:
        return self.prior.loadings.T @ self._precision @ self.prior.loadings

    def start(self) -> Floats:
        return np.pad(self.prior.mean.ravel(), (0, self.size - self.prior.mean.size))

    @property
    def familiar(self) -> float:
        """How far this is a pooled table of parties, like those that set the constants."""
        return self.regime.pooling * self.prior.labelled

    def set_regime(self, regime: Regime) -> None:
        c, loose = self.constants, regime.looseness
        self.regime = regime
        # All three credit place rather than people, so less context means less of each.
        kept = min(regime.context, 1)
        fraction = 1 - kept * (1 - c.blended("floating_fraction", self.familiar))
        self._floating = (1 - loose) * (fraction * regime.dispersion) ** 2
        free_sd = kept * c.blended("free_context", self.familiar * (1 - loose) * regime.fade)
        lean = regime.context * regime.fade * c.blended("context", self.familiar)
        parts = [lean * self.lean, free_sd * self.free, c.covariate_sd * self.covariates]
        self.unit_design = np.hstack(parts)
        # The priors come from split tickets. Trust them less where units vary far more, or less.
        self.widen = 1 + loose / 2 + 1.5 * (1 - regime.fade)

    def odds(self, point: Floats) -> tuple[Floats, Floats]:
        """exp α (row, column), and exp of each unit's shift (unit, column)."""
        logits = point.reshape(-1, self.shape[1])
        alpha, shifts = logits[: self.shape[0]], self.unit_design @ logits
        odds = np.exp((alpha - alpha.max(axis=1, keepdims=True)).clip(-40)) * self.allowed
        return odds, np.exp((shifts - shifts.max(axis=1, keepdims=True)).clip(-40)) * self.on_ballot

    def expected(self, point: Floats) -> Floats:
        """Each unit's expected table (unit, row, column)."""
        odds, tilts = self.odds(point)
        chances = odds * tilts[:, None]
        return chances * divide(self.x, chances.sum(axis=2))[..., None]

    def _units(
        self, odds: Floats, tilts: Floats, part: range, whitened: Floats
    ) -> tuple[float, Floats, Floats]:
        units = slice(part.start, part.stop)
        by_row, by_shift = np.zeros(self.shape), np.empty_like(tilts[units])
        x, y, regime = self.x[units], self.y[units], self.regime
        dispersion = self._floating, regime.fixed[units]
        value = unit_terms(x, y, odds, tilts[units], *dispersion, by_row, by_shift, whitened)
        return value, by_row, by_shift

    def _in_parts(self, function: Callable[[range], _Out]) -> list[_Out]:
        units = range(len(self.x))
        if len(units) <= UNITS_AT_ONCE:
            return [function(units)]
        return parallel_map(
            function, [units[i : i + UNITS_AT_ONCE] for i in units[::UNITS_AT_ONCE]]
        )

    def _information(self, odds: Floats, tilts: Floats, part: range) -> Floats:
        (rows, columns), information = self.shape, np.zeros((self.size, self.size))
        batch = max(1, JACOBIAN_ENTRIES // (columns * self.size))
        for units in (part[first : first + batch] for first in range(0, len(part), batch)):
            whitened = np.zeros((len(units), columns, rows, columns))
            self._units(odds, tilts, units, whitened)
            design = self.unit_design[units.start : units.stop, None, :, None]
            jacobian = whitened.sum(axis=2)[:, :, None] * design
            jacobian[:, :, :rows] += whitened
            jacobian = jacobian.reshape(-1, self.size)
            information += jacobian.T @ jacobian
        return information

    def _survey_chances(self, odds: Floats) -> Floats:
        chances = odds * np.exp(self.survey_offset)
        return divide(chances, chances.sum(axis=1, keepdims=True))

    def evaluate(self, point: Floats, shared: Floats) -> tuple[float, Floats, Floats]:
        """The log posterior, and its gradients in `point` and in this district's shared effects."""
        odds, tilts = self.odds(point)
        parts = self._in_parts(
            lambda units: self._units(odds, tilts, units, np.empty((0, 0, 0, 0)))
        )
        value = sum(part[0] for part in parts)
        gradient = self.unit_design.T @ np.concatenate([part[2] for part in parts])
        gradient[: self.shape[0]] += sum(part[1] for part in parts)
        value, gradient = self.regime.power * value, self.regime.power * gradient
        if self.survey.any():
            chances = self._survey_chances(odds)
            value += float((self.survey * np.log(chances + 1e-300)).sum())
            gradient[: self.shape[0]] += self.survey - self.survey.sum(axis=1)[:, None] * chances
        alpha, rest = point[: odds.size], point[odds.size :]
        gap = (alpha - self.prior.mean.ravel()) / self.widen
        gap -= self.prior.loadings @ shared[self.effects]
        pull = self._precision @ gap
        value -= float(gap @ pull + rest @ rest) / 2
        by_prior = np.concatenate([pull / self.widen, rest])
        return value, gradient.ravel() - by_prior, pull @ self.prior.loadings

    def curvature(self, point: Floats) -> Blocks:
        """The Fisher information plus the prior precision, eliminated."""
        odds, tilts = self.odds(point)
        parts = self._in_parts(partial(self._information, odds, tilts))
        information = self.regime.power * np.sum(parts, axis=0)
        if self.survey.any():
            asked = self.survey.sum(axis=1, keepdims=True) * self._survey_chances(odds)
            information[: odds.size, : odds.size] += block_diag(*choice_variance(asked[:, None]))
        information[: odds.size, : odds.size] += self._precision / self.widen**2
        information[odds.size :, odds.size :] += np.eye(self.size - odds.size)
        coupling = np.zeros((self.size, len(self.effects)))
        coupling[: odds.size] = -self._precision @ self.prior.loadings / self.widen
        return Blocks.eliminate(information[None], coupling[None], self.effects)


def choice_variance(tables: Floats) -> Floats:
    """The variance (table, column, column) of the column totals, if rows choose independently."""
    chances = divide(tables, tables.sum(axis=2, keepdims=True))
    return np.asarray(tables.sum(axis=1)[..., None] * np.eye(tables.shape[2]) - tables.mT @ chances)
