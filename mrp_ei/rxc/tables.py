"""From a fit to tables that honour every known total, and draws of them."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.results.limits import cell_bounds
from mrp_ei.runtime import stream
from mrp_ei.rxc import uncertainty
from mrp_ei.rxc.estimate import Estimate
from mrp_ei.rxc.fit import Fit
from mrp_ei.rxc.model import Model
from mrp_ei.rxc.uncertainty import EXACT, ROUGH, SharedErrors
from poststrat import InputError
from poststrat.arrays import Floats, Ints, divide, membership
from poststrat.errors import listing
from poststrat.shifting import shift_tables

PRIOR_DRAWS = 40


@dataclass(frozen=True, eq=False)
class Checks:
    """`prior_sd` (row, column) is the sd that the district's totals alone would leave, and `refits`
    (row, column, 2) the tables at each end of the range of context. `surprise` (unit) is the
    p-value of each unit's residual. An `erratic` district varies far more than the others.
    """

    prior_sd: Floats
    refits: Floats
    surprise: Floats
    erratic: bool
    unmerged_refits: Floats


def _own_odds(model: Model, odds: Floats) -> Floats:
    """Fitted odds, spread over the district's own options."""
    problem, rows, columns = model.problem, model.rows, model.columns
    odds = divide(odds, model.open)[np.ix_(rows.group, columns.group)] * columns.share
    unfitted = problem.same & (rows.lumped[:, None] | columns.lumped)
    odds *= np.exp(model.assumed.unfitted_loyalty * unfitted * bool(model.priors.loyalty))
    return np.asarray(odds * problem.openness)


def _expected(model: Model, odds: Floats, tilts: Floats) -> Floats:
    """(row, column, unit)."""
    seeds = _own_odds(model, odds)[..., None] * tilts[np.ix_(model.columns.group, model.unit_of)]
    seeds *= divide(model.problem.votes[0].T, seeds.sum(axis=1))[:, None]
    return np.asarray(seeds)


def _raked(model: Model, seeds: Floats, tolerance: float) -> Floats:
    (x, y), district = model.problem.votes, model.problem.district
    tables, misses = shift_tables(seeds, x.T, y.T, tolerance)
    if (failed := ~(misses <= max(1e-4, 100 * tolerance) * np.maximum(x.sum(axis=1), 1))).any():
        units = listing(district.unit_name(int(i)) for i in np.flatnonzero(failed))
        if model.problem.allowed.all():
            raise ConvergenceError(f"No table could be raked to the totals of unit {units}.")
        problem = f"no table with these cells empty has the totals of unit {units}"
        raise InputError("the zeros table", problem, "Allow more cells, or correct the counts.")
    return tables


def _balanced(model: Model, tables: Floats) -> Floats:
    """Add what was not fitted of the options that balance the totals: people like the rest."""
    district, (rows, columns) = model.problem.district, model.problem.fitted
    if (rows == 1).all() and (columns == 1).all():
        return tables
    x, y = district.x * rows, district.y * columns
    tables = tables * np.minimum(divide(x.sum(axis=1), y.sum(axis=1)), 1)
    tables += (district.x - x).T[:, None] * divide(y, y.sum(axis=1, keepdims=True)).T
    tables += divide(x, x.sum(axis=1, keepdims=True)).T[:, None] * (district.y - y).T
    return np.asarray(tables)


def estimate(
    fit: Fit, index: int, merges: tuple[Ints, Ints], shared: SharedErrors, seed: int
) -> tuple[Estimate, Checks]:
    """`merges` gives the reported option of each of the district's rows and columns."""
    model, district = fit.models[index], fit.models[index].problem.district
    rng, (odds, tilts) = stream(seed, "district", district.name), model.odds(fit.points[index])
    seeds = _expected(model, odds, tilts)
    real = _raked(model, seeds, EXACT)
    full = _balanced(model, real)
    refits = np.stack(
        [
            _balanced(model, _raked(model, _expected(model, *refit[index]), ROUGH)).sum(axis=2)
            for refit in (fit.weaker, fit.stronger)
        ],
        axis=2,
    )
    moved = uncertainty.moves(fit, index, full, refits[..., 1], shared, rng)

    units, margins = _merged(full, merges), (district.x.sum(axis=0), district.y.sum(axis=0))
    table = units.sum(axis=2)
    x, y = district.x @ membership(merges[0]), district.y @ membership(merges[1])
    lowest, highest = (bound.sum(axis=0) for bound in cell_bounds(x, y))
    draws = uncertainty.drawn(table, _merged(moved, merges), lowest, highest)
    unmerged = None
    if units is not full:
        # These serve only sums over districts, for which the units' bounds are far away.
        whole = full.sum(axis=2)
        apart = uncertainty.drawn(whole, moved, 0 * whole, np.minimum.outer(*margins))
        unmerged = whole, apart.astype(np.float32)

    expected = _merged(_balanced(model, seeds), merges).sum(axis=0).T
    spread = float(np.sqrt(model.result @ model.dispersion**2))
    found = Estimate(table, draws, expected, units, dispersion=spread, unmerged=unmerged)
    unseen = _merged(_prior_draws(model, full.sum(axis=2), rng), merges)
    prior_sd = shift_tables(unseen, x.sum(axis=0)[:, None], y.sum(axis=0)[:, None], 1e-3)[0].std(
        axis=2
    )
    surprise = fit.residuals[index].surprise[model.unit_of]
    return found, Checks(
        prior_sd, _merged(refits, merges), surprise, bool(fit.erratic[index]), refits
    )


def _prior_draws(model: Model, table: Floats, rng: np.random.Generator) -> Floats:
    """(row, column, draw), in the district's own options, before any raking."""
    prior, district = model.prior, model.problem.district
    cells = np.ix_(model.rows.group, model.columns.group)
    means = prior.loadings @ rng.standard_normal((len(prior.keys), PRIOR_DRAWS))
    means = (prior.mean[..., None] + means.reshape(*model.shape, -1))[cells]
    # What widens the draws must widen these too, or the totals would seem to have said less.
    unseen = np.hypot(*uncertainty.unseen_sds(model, table + 1)).reshape(table.shape)
    sds = np.hypot(prior.sd.reshape(model.shape)[cells], unseen)
    odds = np.exp(means + sds[..., None] * rng.standard_normal(means.shape, dtype=np.float32))
    sizes = np.outer(district.x.sum(axis=0), model.columns.share + ~model.problem.real[1])
    return np.asarray(odds * (sizes * model.problem.allowed)[..., None])


def _merged(cells: Floats, merges: tuple[Ints, Ints]) -> Floats:
    """Sum (row, column, any) to the reported options."""
    if all((codes == np.arange(len(codes))).all() for codes in merges):
        return cells
    rows, columns = map(membership, merges)
    return np.asarray(columns.T @ np.tensordot(rows.T, cells, 1))
