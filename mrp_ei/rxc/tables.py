"""From a fit to tables that honour every known total, and draws of them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from mrp_ei.inference.arrow import inverse_cholesky
from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.results.limits import cell_bounds
from mrp_ei.runtime import stream
from mrp_ei.rxc.estimate import Estimate
from mrp_ei.rxc.fit import Fit
from mrp_ei.rxc.model import JACOBIAN_ENTRIES, Model, choice_variance
from poststrat import InputError
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.errors import listing
from poststrat.ipf import fit_tables

# Margins are met to this fraction of the voters: a hundredth of a vote in ten million.
EXACT = 1e-9
MOST_NEWTON_STEPS = 50
PRIOR_DRAWS = 64
# No cell's log moves further than this in one draw.
LARGEST_MOVE = 8.0


@dataclass(frozen=True, eq=False)
class Checks:
    """`prior_sd` (row, column) is the sd that the district's totals alone would leave, and
    `context_slope` the change in each cell if the context effect were doubled. `surprise` (unit)
    is the p-value of each unit's residual. An `erratic` district varies far more than the others.
    """

    prior_sd: Floats
    context_slope: Floats
    surprise: Floats
    erratic: bool


class SharedErrors:
    """The parts of each draw that all districts have in common."""

    def __init__(self, fit: Fit, draws: int, seed: int) -> None:
        rng = stream(seed, "shared")
        self.effects = fit.factor.colour_border(rng.standard_normal((fit.factor.border, draws)))
        self.context = rng.standard_normal(draws)
        pairs = {p for m in fit.models for p in m.problem.pairs}
        self._place = {pair: i for i, pair in enumerate(sorted(pairs))}
        self._normals = rng.standard_normal((len(pairs), draws))

    def discrepancy(self, model: Model) -> Floats:
        return self._normals[[self._place[pair] for pair in model.problem.pairs]]


def unit_tables(model: Model, point: Floats) -> tuple[Floats, Floats]:
    """(row, column, unit) in the district's own options: as expected, and raked to the totals."""
    district, rows, columns = model.problem.district, model.rows, model.columns
    odds, tilts = model.odds(point)
    odds = odds[np.ix_(rows.group, columns.group)] * columns.share
    unfitted = model.problem.same & (rows.lumped[:, None] | columns.lumped)
    odds *= np.exp(model.constants.unfitted_loyalty * unfitted)
    seeds = odds[..., None] * tilts.T[columns.group]
    seeds *= divide(district.x.T, seeds.sum(axis=1))[:, None]
    tables, misses = fit_tables(seeds, district.x.T, district.y.T, EXACT)
    if (failed := ~(misses <= 1e-4 * np.maximum(district.x.sum(axis=1), 1))).any():
        units = listing(district.unit_name(int(i)) for i in np.flatnonzero(failed))
        if model.problem.allowed.all():
            raise ConvergenceError(f"No table could be raked to the totals of unit {units}.")
        problem = f"no table with these cells empty has the totals of unit {units}"
        raise InputError("the zeros table", problem, "Allow more cells, or correct the counts.")
    return seeds, tables


def response(tables: Floats) -> Floats:
    """(cell, cell): how the sum of unit tables moves with its logits, if unit totals are kept.

    A unit that is nearly all one row fixes that row's choices, whatever the logits say. This is
    also the covariance of the summed table, given the logits and the totals.
    """
    rows, columns, count = tables.shape
    by_unit = tables.transpose(2, 0, 1)
    matrix = block_diag(*choice_variance(tables.transpose(0, 2, 1)))
    batch = max(1, JACOBIAN_ENTRIES // (rows * columns**2))
    for first in range(0, count, batch):
        units = by_unit[first : first + batch]
        chances = divide(units, units.sum(axis=2, keepdims=True))
        root = inverse_cholesky(choice_variance(units) + 1 + 1e-6 * np.eye(columns))
        whitened = (root[:, :, None] - (root @ chances.mT)[..., None]) * units[:, None]
        flat = whitened.reshape(-1, rows * columns)
        matrix -= flat.T @ flat
    return np.asarray(matrix)


def estimate(
    fit: Fit, index: int, merges: tuple[Ints, Ints], shared: SharedErrors, seed: int
) -> tuple[Estimate, Checks]:
    """`merges` gives the reported option of each of the district's rows and columns."""
    model, c = fit.models[index], fit.models[index].constants
    district, rows, columns = model.problem.district, model.rows, model.columns
    rng, draws = stream(seed, "district", district.name), len(shared.context)
    fitted = (rows.group[:, None] * model.shape[1] + columns.group).ravel()
    seeds, full = unit_tables(model, fit.points[index])
    matrix = response(full)

    cells = model.prior.mean.size
    normals = rng.standard_normal((model.size, draws))
    logits = fit.factor.colour_blocks(index, normals, shared.effects)[:cells]
    logits *= c.blended("fit_uncertainty", model.familiar)
    slope = fit.context_slopes[index][:cells]
    logits += c.blended("context_uncertainty", model.familiar) * np.outer(slope, shared.context)
    unfitted = (rows.lumped[:, None] | columns.lumped).ravel()
    # Chance: which voters happened to choose what.
    chance = 1 / (matrix.diagonal() + 1)
    own = (
        chance
        + c.blended("discrepancy", model.familiar) ** 2
        + c.small_cell_discrepancy**2 * np.sqrt(chance)
    )
    common = np.hypot(c.shared_discrepancy, unfitted * c.unfitted_discrepancy)
    errors = logits[fitted] + np.sqrt(own)[:, None] * rng.standard_normal((len(own), draws))
    errors += common[:, None] * shared.discrepancy(model)
    moved = (matrix @ errors).reshape(*full.shape[:2], -1)

    def report(cells: Floats) -> Floats:
        return _merged(cells if cells.ndim == 3 else cells.reshape(*full.shape[:2], -1), merges)

    units, (x, y) = report(full), (district.x.sum(axis=0), district.y.sum(axis=0))
    totals = (
        sum_by(merges[0], x[:, None], len(units)),
        sum_by(merges[1], y[:, None], units.shape[1]),
    )
    raked = _drawn(units, report(moved), totals)
    unmerged = None
    if units is not full:
        # These serve only sums over districts, for which the units' bounds are far away.
        table = full.sum(axis=2)
        unmerged = table, _moved(table, moved, (x[:, None], y[:, None]))

    spread = model.prior.sd.ravel()[:, None] * rng.standard_normal((cells, PRIOR_DRAWS))
    spread += model.prior.loadings @ rng.standard_normal((len(model.effects), PRIOR_DRAWS))
    unseen = np.exp(model.prior.mean.reshape(-1, 1) + model.widen * spread)[fitted]
    unseen *= (np.outer(x, y) * model.problem.allowed).reshape(-1, 1)
    prior_sd = fit_tables(report(unseen), *totals, 1e-4)[0].std(axis=2)
    shift = report(matrix @ slope[fitted])[..., 0]
    expected = report(seeds).sum(axis=0).T
    found = Estimate(
        units.sum(axis=2),
        raked,
        expected,
        units,
        dispersion=fit.dispersions[index],
        unmerged=unmerged,
    )
    return found, Checks(prior_sd, shift, fit.surprises[index], bool(fit.erratic[index]))


def _merged(cells: Floats, merges: tuple[Ints, Ints]) -> Floats:
    """Sum (row, column, ...) to the reported options."""
    height, width = (int(codes.max()) + 1 for codes in merges)
    reported = (merges[0][:, None] * width + merges[1]).ravel()
    if (reported == np.arange(len(reported))).all():
        return cells
    flat = cells.reshape(len(reported), -1)
    return sum_by(reported, flat, height * width).reshape(height, width, -1)


def _drawn(units: Floats, moved: Floats, totals: tuple[Floats, Floats]) -> Floats:
    """Draws of the sum of `units`, from the voters (row, column, draw) that errors would move."""
    table = units.sum(axis=2)
    tables = _moved(table, moved, totals)
    lowest, highest = (b.sum(axis=0) for b in cell_bounds(units.sum(axis=1).T, units.sum(axis=0).T))
    return _within(tables, table, lowest, highest, totals)


def _moved(table: Floats, moved: Floats, totals: tuple[Floats, Floats]) -> Floats:
    seeds = moved * divide(np.ones(1), table)[..., None]
    np.exp(seeds.clip(-LARGEST_MOVE, LARGEST_MOVE, out=seeds), out=seeds)
    seeds *= table[..., None]
    return _raked(seeds, totals)


def _raked(seeds: Floats, totals: tuple[Floats, Floats]) -> Floats:
    """Where almost nobody moves, raking crawls, so Newton steps on the columns finish it."""
    (rows, columns), allowed = totals, 10 * EXACT * totals[0].sum()
    tables, misses = fit_tables(seeds, rows, columns, EXACT)
    slow = ~(misses <= allowed)
    left = tables[..., slow].transpose(2, 0, 1)
    for _ in range(MOST_NEWTON_STEPS):
        left *= divide(rows, left.sum(axis=2, keepdims=True))
        gaps = columns - left.sum(axis=1)[..., None]
        if np.abs(gaps).max(initial=0) <= allowed:
            break
        ridge = allowed / 100 * np.eye(len(columns))
        left *= np.exp(np.linalg.solve(choice_variance(left) + ridge, gaps).mT.clip(-1, 1))
    if not np.abs(gaps).max(initial=0) <= 100 * allowed:
        raise ConvergenceError("A draw could not be raked to the district's totals.")
    tables[..., slow] = left.transpose(1, 2, 0)
    return tables


def _within(
    draws: Floats, table: Floats, lowest: Floats, highest: Floats, totals: tuple[Floats, Floats]
) -> Floats:
    """Bring back draws that the units' totals rule out, keeping the district's margins."""
    slack = 1e-7 * table.sum()
    lowest, highest = np.minimum(lowest, table)[..., None], np.maximum(highest, table)[..., None]
    outside = ((draws < lowest - slack) | (draws > highest + slack)).any(axis=(0, 1))
    if not outside.any():
        return draws
    centre, strays = table[..., None], draws[..., outside]
    for _ in range(2):
        inner = strays.clip(lowest + (centre - lowest) / 20, highest - (highest - centre) / 20)
        strays = _raked(inner, totals)
    # Whatever is still outside moves straight towards the estimate, which has the same margins.
    room = np.where(strays > centre, highest - centre, centre - lowest) + slack
    reach = np.maximum((np.abs(strays - centre) / room).max(axis=(0, 1)), 1)
    draws[..., outside] = centre + (strays - centre) / reach
    return draws
