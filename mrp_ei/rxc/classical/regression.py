"""Least squares on unit shares: Goodman's regression, and Rosen and others' moment estimator."""

import numpy as np
import scipy
from scipy.special import softmax

from mrp_ei.inference.arrow import Factor, inverse_cholesky
from mrp_ei.inference.newton import maximise
from mrp_ei.rxc.classical.assumptions import ASSUMED
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat.arrays import Floats, normalised

# Settles shares that the units leave open, and is too weak to move the others.
RIDGE = 1e-12


class _Units:
    """The occupied units' shares and weights."""

    def __init__(self, task: Task) -> None:
        self.used = task.sizes > 0
        self.x, self.y = (shares[self.used] for shares in task.shares())
        sizes = task.sizes[self.used]
        self.weight = sizes / sizes.mean() if task.spec.weighted else np.ones(len(sizes))
        self.overall = task.district.y.sum(axis=0) / sizes.sum()
        self.rank = int(np.linalg.matrix_rank(self.x))
        self.spare = len(self.x) - self.rank
        self.warnings = []
        if self.rank < self.x.shape[1] or not self.spare:
            self.warnings = ["the units are too few or too alike to identify every share"]

    def resamples(self, task: Task) -> Floats:
        """Bootstrap weights (draw, unit)."""
        count = len(self.x)
        return self.weight * task.rng().multinomial(
            count, np.full(count, 1 / count), task.spec.draws
        )


def _from_rates(task: Task, rates: Floats, drawn: Floats, warnings: list[str]) -> Estimate:
    x = task.district.x
    totals = x.sum(axis=0)[:, None]
    return Estimate(totals * rates, totals[..., None] * drawn, x @ rates, warnings=warnings)


def _least_squares(units: _Units) -> tuple[Floats, Floats, Floats, Floats]:
    """Rates, roots of (XᵀX)⁻¹ and of the residuals' cross product, and X's null space."""
    root = np.sqrt(units.weight)[:, None]
    x, y = root * units.x, root * units.y
    _, sizes, axes = np.linalg.svd(x, full_matrices=len(x) < x.shape[1])
    by_rows = np.zeros((x.shape[1],) * 2)
    by_rows[:, : units.rank] = axes[: units.rank].T / sizes[: units.rank]
    rates = units.overall + by_rows @ by_rows.T @ x.T @ (y - root * units.overall)
    residuals = y - x @ rates
    if not units.spare:
        residuals = np.sqrt(ASSUMED.unknown_variance) * (np.eye(y.shape[1]) - 1 / y.shape[1])
    spreads, directions = np.linalg.eigh(residuals.T @ residuals)
    return rates, by_rows, directions * np.sqrt(spreads.clip(0)), axes[units.rank :].T


def _exact_normals(rng: np.random.Generator, size: int, draws: int) -> Floats:
    """Normals whose sample mean and covariance are exact, if there are enough draws for that."""
    normals = rng.standard_normal((size, draws))
    normals -= normals.mean(axis=1, keepdims=True)
    if draws < size + 10:
        return normals
    return np.asarray(inverse_cholesky((normals @ normals.T / (draws - 1))[None])[0] @ normals)


def goodman(task: Task, bayesian: bool = False) -> Estimate:
    """With flat priors on the rates and the log of the error's sd, the posterior is a t."""
    if task.spec.constrained:
        return constrained(task)
    units, rng = _Units(task), task.rng()
    rates, by_rows, by_columns, unknown = _least_squares(units)
    normals = _exact_normals(rng, rates.size, task.spec.draws).reshape(*rates.shape, -1)
    spare = max(units.spare, 1)
    errors = np.einsum("rs,cd,sdn->rcn", by_rows, by_columns, normals, optimize=True)
    errors /= np.sqrt(rng.chisquare(spare, task.spec.draws) if bayesian else spare)
    open_ended = np.tensordot(unknown, normals[units.rank :], axes=1) * np.sqrt(
        ASSUMED.unknown_variance
    )
    errors += open_ended - open_ended.mean(axis=1, keepdims=True)
    return _from_rates(task, rates, rates[..., None] + errors, units.warnings)


def _on_simplex(units: _Units, weight: Floats, open_rates: Floats | None = None) -> Floats:
    """The least-squares rates that are non-negative and sum to one in each row.

    Of those that fit equally well, it takes the nearest to `open_rates` or the overall result.
    """
    rows, columns = units.x.shape[1], units.y.shape[1]
    gram = (units.x.T * weight) @ units.x + RIDGE * np.eye(rows)
    nearest = units.overall if open_rates is None else open_rates
    moments = (units.x.T * weight) @ units.y + RIDGE * nearest
    root = np.linalg.cholesky(gram)
    # Heavy extra rows hold each row's sum to one.
    heavy = 1e3 * np.sqrt(gram.diagonal())
    matrix = np.vstack(
        [np.kron(root.T, np.eye(columns)), np.kron(np.diag(heavy), np.ones(columns))]
    )
    target = np.concatenate([np.linalg.solve(root, moments).ravel(), heavy])
    scale = np.linalg.norm(matrix, axis=0)
    rates = scipy.optimize.nnls(matrix / scale, target, maxiter=50 * len(scale))[0] / scale
    return normalised(rates.reshape(rows, columns))


def constrained(task: Task) -> Estimate:
    units = _Units(task)
    # Resampling cannot show what the units leave open, so each draw settles that at random.
    chosen, rng = units.overall > 0, task.rng()
    anywhere = rng.dirichlet(np.where(chosen, 0.5, 0), (task.spec.draws, units.x.shape[1]))
    pairs = zip(units.resamples(task), anywhere, strict=True)
    drawn = np.stack(
        [_on_simplex(units, w, a if units.warnings else None) for w, a in pairs], axis=2
    )
    return _from_rates(task, _on_simplex(units, units.weight), drawn, units.warnings)


def rosen(task: Task) -> Estimate:
    """Rates are softmax(γ + δ z). Without covariates that is any point of the simplex."""
    covariates = task.standard_covariates()
    if not covariates.size:
        return constrained(task)
    units = _Units(task)
    design = np.column_stack([np.ones(len(covariates)), covariates])
    plain = _on_simplex(units, units.weight)
    variance = max(np.square(units.y - units.x @ plain).mean(), 1e-8)
    start = np.zeros((design.shape[1], *plain.shape))
    start[0] = np.log(plain + 0.01)
    best = _logistic(units, design[units.used], units.weight / variance, start)

    def tables(point: Floats) -> Floats:
        return np.asarray(
            task.district.x[..., None] * softmax(np.tensordot(design, point, 1), axis=2)
        )

    refits = (
        _logistic(units, design[units.used], w / variance, best) for w in units.resamples(task)
    )
    drawn = np.stack([tables(point).sum(axis=0) for point in refits], axis=2)
    return Estimate(
        tables(best).sum(axis=0), drawn, tables(best).sum(axis=1), warnings=units.warnings
    )


def _logistic(units: _Units, design: Floats, weight: Floats, start: Floats) -> Floats:
    """Gauss–Newton for the logits (covariate, row, column)."""
    columns = units.y.shape[1]

    def parts(point: Floats) -> tuple[Floats, Floats]:
        rates = softmax(np.tensordot(design, point, 1), axis=2)
        return rates, units.x[..., None] * rates

    def evaluate(point: Floats) -> tuple[float, Floats]:
        rates, cells = parts(point)
        residuals = units.y - cells.sum(axis=1)
        pull = (weight[:, None] * residuals)[:, None]
        by_logit = cells * (pull - (pull * rates).sum(axis=2, keepdims=True))
        value = (
            weight @ np.square(residuals).sum(axis=1) + np.square(point / ASSUMED.logit_sd).sum()
        )
        return -float(value) / 2, np.tensordot(design.T, by_logit, 1) - point / ASSUMED.logit_sd**2

    def curvature(point: Floats) -> Factor:
        rates, cells = parts(point)
        slopes = cells[:, None] * (np.eye(columns)[:, None] - rates.transpose(0, 2, 1)[..., None])
        scaled = np.sqrt(weight)[:, None] * design
        jacobian = (slopes[:, :, None] * scaled[:, None, :, None, None]).reshape(-1, point.size)
        return Factor(jacobian.T @ jacobian + np.eye(point.size) / ASSUMED.logit_sd**2)

    return maximise(evaluate, curvature, start, tolerance=0.01, renew_every=8).point
