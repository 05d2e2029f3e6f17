"""Draws of a district's table: what moves its voters, and the shape of each cell's error."""

from functools import cache

import numpy as np
from scipy.special import gammaincinv, ndtr

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.runtime import stream
from mrp_ei.rxc.fit import STRONGEST, Fit
from mrp_ei.rxc.information import response
from mrp_ei.rxc.model import Model
from poststrat.arrays import Floats, divide, kernel
from poststrat.shifting import shift_tables

# Margins are met to this fraction of the voters: a hundredth of a vote in ten million.
EXACT = 1e-9
# Enough for a table that is only compared with another, or raked again.
ROUGH = 1e-4
# The gamma quantiles are tabulated out to this many sds, and this coefficient of variation.
FARTHEST, WIDEST = 4.0, 8.0
# No draw of a cell is a smaller fraction of its estimate, so that every draw can be raked.
SMALLEST_RATIO = 1e-4


def context_draws(seed: int, draws: int) -> Floats:
    """The standard normals by which each draw's context effect departs from the assumed one."""
    return stream(seed, "context").standard_normal(draws)


class SharedErrors:
    """The parts of each draw that all districts have in common.

    The later half of the draws mirror the normal errors of the earlier, so only half are made.
    """

    def __init__(self, fit: Fit, draws: int, seed: int) -> None:
        rng = stream(seed, "shared")
        self.half = (draws + 1) // 2
        self.effects = fit.factor.colour_border(rng.standard_normal((fit.factor.border, self.half)))
        self.context = context_draws(seed, draws)
        # The context effect is a multiple of the dispersion, so it shares the error in that.
        units = sum(float(found.units.sum()) for found in fit.residuals)
        self.dispersion = np.exp(rng.standard_normal(draws) / np.sqrt(2 * (units + 1)))
        pairs = {p for m in fit.models for p in m.problem.pairs}
        self._place = {pair: i for i, pair in enumerate(sorted(pairs))}
        self._normals = rng.standard_normal((len(pairs), self.half), dtype=np.float32)

    def discrepancy(self, pairs: list[tuple[str, str]]) -> Floats:
        return self._normals[[self._place[pair] for pair in pairs]]


def unseen_sds(model: Model, table: Floats) -> tuple[Floats, Floats]:
    """(cell): the sds of the errors that no fit can see, in this district and shared by all."""
    priors, cells = model.priors, table.ravel()
    # Chance: which voters happened to choose what.
    chance = divide(np.ones(1), cells)
    small = priors.small_cell_discrepancy**2 / np.sqrt(cells + 1)
    unfitted = model.rows.lumped[:, None] | model.columns.lumped | ~np.outer(*model.problem.real)
    return (
        np.sqrt(chance + priors.discrepancy**2 + small),
        np.hypot(priors.shared_discrepancy, unfitted.ravel() * model.assumed.unfitted_discrepancy),
    )


def moves(
    fit: Fit,
    index: int,
    units: Floats,
    stronger: Floats,
    shared: SharedErrors,
    rng: np.random.Generator,
) -> Floats:
    """(row, column, draw): the voters that each draw's errors would move, to first order.

    `units` (row, column, unit) are the estimates, and `stronger` their sum with more context.
    """
    model, draws, table = fit.models[index], shared.half, units.sum(axis=2)
    priors, rows, columns = model.priors, model.rows, model.columns
    normals = rng.standard_normal((model.size, draws), dtype=np.float32)
    logits = fit.factor.colour_blocks(index, normals, shared.effects)[: model.prior.mean.size]
    logits = model.raked(model.odds(fit.points[index])[0], logits)
    # Single precision is twice as fast, and the draws are raked to the totals afterwards.
    errors = logits.astype(np.float32)[np.ix_(rows.group, columns.group)].reshape(-1, draws)
    errors[~np.outer(*model.problem.real).ravel()] = 0
    own, common = np.array(unseen_sds(model, table), dtype=np.float32)[..., None]
    errors += own * rng.standard_normal(errors.shape, dtype=np.float32)
    errors += common * shared.discrepancy(model.problem.pairs)
    half = response(units.transpose(2, 0, 1)).astype(np.float32) @ errors

    moved = np.zeros((table.size, len(shared.context)))
    if priors.context:
        multiple = (1 + priors.context_sd / priors.context * shared.context) * shared.dispersion
        moved = np.outer((stronger - table) / (STRONGEST - 1), multiple - 1)
    moved[:, :draws] += half
    moved[:, draws:] -= half[:, : len(shared.context) - draws]
    return moved.reshape(*table.shape, -1)


def drawn(table: Floats, moved: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Draws that have the margins of `table`, lie within the bounds, and average to it.

    Where the totals speak of a small cell, its posterior is gamma, not log-normal: they say that
    it cannot be large, but hardly how small it is. The mode of its log is then the log of its mean.
    """
    margins = table.sum(axis=1, keepdims=True), table.sum(axis=0)[:, None]
    draws: Floats = np.empty(moved.shape)
    flat = (part.reshape(table.size, -1) for part in (moved, draws))
    _as_gamma(table.ravel(), _gamma_quantiles(), *flat)
    draws = shift_tables(draws, *margins, 30 * ROUGH)[0]
    draws *= divide(table, draws.mean(axis=2))[..., None]
    lowest, highest = np.minimum(lowest, table), np.maximum(highest, table)
    return _centred(
        _within(_raked(draws, margins), table, lowest, highest, margins), table, lowest, highest
    )


@cache
def _gamma_quantiles() -> Floats:
    """(root of the coefficient of variation, normal score): quantiles of gammas whose mean is 1."""
    shapes = np.linspace(0, np.sqrt(WIDEST), 48)[1:, None] ** -4.0
    chances = ndtr(np.linspace(-FARTHEST, FARTHEST, 65))
    quantiles = np.maximum(gammaincinv(shapes, chances) / shapes, SMALLEST_RATIO)
    return np.vstack([np.ones(len(chances)), quantiles])


@kernel
def _as_gamma(means: Floats, quantiles: Floats, moved: Floats, draws: Floats) -> None:
    """Give each cell's normal `moved` (cell, draw) a gamma distribution with its mean and sd."""
    levels, scores, count = quantiles.shape[0] - 1, quantiles.shape[1] - 1, moved.shape[1]
    own = np.empty(scores + 1)
    for cell in range(len(means)):
        centre, squares = moved[cell].mean(), 1e-300
        for draw in range(count):
            squares += (moved[cell, draw] - centre) ** 2
        sd = np.sqrt(squares / count)
        root = min(np.sqrt(sd / (means[cell] + 1e-300) / WIDEST), 1 - 1e-9) * levels
        level = int(root)
        part = (root**2 - level**2) / (2 * level + 1)
        own[:] = (1 - part) * quantiles[level] + part * quantiles[level + 1]
        total, step = 0.0, scores / (2 * FARTHEST * sd)
        for draw in range(count):
            place = min(max((moved[cell, draw] - centre) * step + scores / 2, 0.0), scores - 1e-9)
            below = int(place)
            draws[cell, draw] = own[below] + (place - below) * (own[below + 1] - own[below])
            total += draws[cell, draw]
        draws[cell] *= means[cell] * count / total


def _raked(seeds: Floats, margins: tuple[Floats, Floats]) -> Floats:
    tables, misses = shift_tables(seeds, *margins, EXACT)
    if not misses.max(initial=0) <= 1000 * EXACT * margins[0].sum():
        raise ConvergenceError("A draw could not be raked to the district's totals.")
    return tables


def _within(
    draws: Floats, table: Floats, lowest: Floats, highest: Floats, margins: tuple[Floats, Floats]
) -> Floats:
    """Bring back draws that the units' totals rule out, keeping the district's margins."""
    slack = 1e-7 * table.sum()
    centre, lowest, highest = table[..., None], lowest[..., None], highest[..., None]
    outside = ((draws < lowest - slack) | (draws > highest + slack)).any(axis=(0, 1))
    if not outside.any():
        return draws
    strays = draws[..., outside]
    # Only a bound that is not zero needs room for the raking that follows.
    floor, ceiling = (
        lowest + (lowest > 0) * (centre - lowest) / 20,
        highest - (highest - centre) / 20,
    )
    for _ in range(2):
        strays = _raked(strays.clip(floor, ceiling), margins)
    # Whatever is still outside moves straight towards the estimate, which has the same margins.
    room = np.where(strays > centre, highest - centre, centre - lowest) + slack
    reach = np.maximum((np.abs(strays - centre) / room).max(axis=(0, 1)), 1)
    draws[..., outside] = centre + (strays - centre) / reach
    return draws


def _centred(draws: Floats, table: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Mix in as little as possible of one table within the bounds, so that the mean is `table`."""
    mean = draws.mean(axis=2)
    room = np.where(mean > table, mean - lowest, highest - mean)
    weight = min(float((np.abs(mean - table) / (np.abs(room) + 1e-7 * table.sum())).max()), 1.0)
    draws *= 1 - weight
    draws += (table - (1 - weight) * mean).clip(0)[..., None]
    return draws
