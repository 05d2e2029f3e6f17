"""The fast engine: a mixture of Gaussians over the learnt sds, corrected for skew."""

from dataclasses import dataclass, replace

import numpy as np

from mrp_ei.inference.arrow import Blocks, Factor
from mrp_ei.inference.logit import Logit, Posterior
from mrp_ei.inference.newton import ConvergenceError, Mode, maximise
from mrp_ei.inference.terms import GROUP_SD_SCALE
from mrp_ei.runtime import parallel_map, progress
from poststrat.arrays import Floats, Ints, empty_draws

# Each set of sds costs one factorisation. Stratified, this many span their posterior well.
SD_SETS = 50
# With many blocks, they are the cost, and their sds are well known. Fewer sets serve, among which
# the blocks' sds are of still fewer kinds.
MANY_BLOCKS, FEWER_SD_SETS, BLOCK_SD_SETS = 1_000, 20, 4
MOST_BINS = 700
# Mirrored pairs of draws behind the skew correction while the sds are being found.
SKEW_PAIRS = 24
SD_GRID = GROUP_SD_SCALE * np.geomspace(1e-3, 12, 400)
# The sds have settled when none moves by this fraction, far less than their uncertainty.
SETTLED = 0.02
MOST_ROUNDS = 100
TAIL = 1 / SD_SETS


@dataclass(frozen=True, eq=False)
class _Conditional:
    """The posterior of the coefficients at given sds."""

    logit: Logit
    precision: Floats

    @classmethod
    def at(cls, logit: Logit, sds: Floats) -> "_Conditional":
        along, precision = logit.along, logit.fixed_precision.copy()
        for batch, sd in zip(logit.layout.batches, sds, strict=True):
            precision[batch] = np.linalg.inv((along.T * sd**2) @ along)
        return cls(logit, precision)

    def factor(self, information: tuple[Floats, Floats]) -> Factor:
        layout, (wide, narrow) = self.logit.layout, information
        edge = wide.shape[1]
        border = _plus_diagonal(wide[None, :edge], self.precision[None, : layout.border])[0]
        if not layout.blocks:
            return Factor(border)
        priors = self.precision[layout.border :]
        narrow = _plus_diagonal(narrow, priors.reshape(layout.blocks, -1, *priors.shape[1:]))
        coupling = wide[edge:].reshape(*narrow.shape[:2], edge)
        return Factor(border, [Blocks.eliminate(narrow, coupling, np.arange(edge))])

    def pull(self, point: Floats) -> Floats:
        return np.asarray(np.einsum("pab,pb->pa", self.precision, point))

    def mode(self, start: Floats, offset: Floats, factor: Factor | None = None) -> Mode:
        """Climb with the true curvature, or more cheaply with `factor` if that is near enough."""

        def evaluate(point: Floats) -> tuple[float, Floats]:
            value, gradient = self.logit.evaluate(point, offset)
            pull = self.pull(point)
            return value - float(np.vdot(point, pull)) / 2, gradient - pull

        def curvature(point: Floats) -> Factor:
            return factor or self.factor(self.logit.information(point, offset))

        return maximise(evaluate, curvature, start, tolerance=0.02, renew_every=30 if factor else 1)


def _plus_diagonal(matrices: Floats, squares: Floats) -> Floats:
    """Add `squares` (matrix, n, d, d) along the diagonals of `matrices` (matrix, n·d, n·d)."""
    count, n, d, _ = squares.shape
    out = matrices.copy().reshape(count, n, d, n, d)
    out[:, np.arange(n), :, np.arange(n), :] += squares.transpose(1, 0, 2, 3)
    return out.reshape(matrices.shape)


@dataclass(frozen=True, eq=False)
class Settled:
    """The coefficients' mode at typical `sds` (batch, sd), and each sd's `chances` on `SD_GRID`."""

    mode: Mode
    offset: Floats
    sds: Floats
    chances: Floats
    rounds: int


def fit(logit: Logit, draws: int, seed: int, start: Settled | None = None) -> Posterior:
    rng = np.random.default_rng(seed)
    settled = find_sds(logit, rng, start)
    centre, offset = settled.mode.point, settled.offset
    information = logit.information(centre, offset)
    layout = logit.layout
    sets, kinds = (FEWER_SD_SETS, BLOCK_SD_SETS) if layout.blocks > MANY_BLOCKS else [SD_SETS] * 2
    pairs, streams = -(-draws // (2 * sets)), rng.spawn(sets)
    sd_sets = _stratified(settled.chances, sets, rng)
    if kinds < sets:
        in_blocks = [batch[0] >= layout.border for batch in layout.batches]
        few = _stratified(settled.chances[in_blocks], kinds, rng)
        sd_sets[in_blocks] = np.tile(few, sets // kinds)
    slope = logit.evaluate(centre, offset)[1]
    coefficients = empty_draws((layout.size, len(logit.basis), draws))

    def draw_set(i: int, conditional: _Conditional, factor: Factor) -> None:
        deviations = factor.colour(streams[i].standard_normal((factor.size, pairs)))
        deviations = deviations.reshape(*centre.shape, pairs)
        near = centre + factor.solve(slope - conditional.pull(centre))
        # A posterior's mean score is zero. Holding the draws to that corrects them for skew.
        mean = conditional.mode(near, logit.averaging_offset(near, deviations), factor).point
        values = mean[..., None] + np.concatenate([deviations, -deviations], axis=2)
        # Interleaved, so that any run of draws spans the sets.
        own = coefficients[..., i::sets]
        own[:] = logit.basis @ values[..., : own.shape[2]]

    def draw_kind(kind: int) -> None:
        first = _Conditional.at(logit, sd_sets[..., kind])
        factor = first.factor(information)
        draw_set(kind, first, factor)
        for i in range(kind + kinds, sets, kinds):
            conditional = _Conditional.at(logit, sd_sets[..., i])
            more = (conditional.precision - first.precision)[None, : layout.border]
            border = _plus_diagonal(np.zeros((1, factor.border, factor.border)), more)[0]
            draw_set(i, conditional, factor.plus(border))

    parallel_map(draw_kind, range(kinds), "Drawing from the posterior")
    sds = np.tile(sd_sets, 2 * pairs)[..., :draws]
    return Posterior(coefficients, sds, {"rounds": settled.rounds})


def find_sds(logit: Logit, rng: np.random.Generator, start: Settled | None = None) -> Settled:
    """Alternate between the coefficients and the root mean square of each sd's posterior."""
    cells, options = logit.counts.shape
    sds: Floats = np.outer(logit.layout.sd_scales / 3, np.ones(len(logit.along)))
    point: Floats = np.zeros((logit.layout.size, options - 1))
    offset: Floats = np.zeros((options, cells))
    if start:
        sds, point, offset = start.sds, start.mode.point, start.offset.copy()
    normals = rng.standard_normal((point.size, SKEW_PAIRS))
    stride, last = np.ones_like(sds), np.zeros_like(sds)
    mode: Mode | None = None
    with progress("Fitting the model") as advance:
        for rounds in range(1, MOST_ROUNDS):
            conditional = _Conditional.at(logit, sds)
            if mode and rounds > 2:
                # The last round's curvature is near enough to climb by, and costs nothing.
                point = conditional.mode(point, offset, mode.factor).point
            mode = conditional.mode(point, offset)
            # The last step is too small to matter to the coefficients, but weak sds feel it.
            point = mode.point + mode.factor.solve(mode.gradient)
            mode = replace(mode, point=point)
            chances = _sd_posteriors(conditional, mode, sds)
            change = np.log(_typical(chances) / sds)
            if (start or rounds > 2) and np.abs(change).max(initial=0) < SETTLED:
                return Settled(mode, offset, sds, chances, rounds)
            # Terms that explain the same thing overshoot together, or else trade places slowly.
            stride = np.clip(stride * np.where(change * last < 0, 0.5, 1.2), 0.02, 1)
            sds, last, damping = sds * np.exp(stride * change), change, min(1.0, 3 / rounds**0.75)
            deviations = mode.factor.colour(normals).reshape(*point.shape, -1)
            offset += damping * (logit.averaging_offset(point, deviations) - offset)
            advance()
    raise ConvergenceError("The group sds did not settle. Simplify the formula, or use NUTS.")


def _typical(chances: Floats) -> Floats:
    """Each sd's root mean square, less the far tail, which a heavy-tailed prior would rule."""
    body = np.diff(np.minimum(chances.cumsum(axis=-1), 1 - TAIL), prepend=0) / (1 - TAIL)
    return np.asarray(np.sqrt(body @ SD_GRID**2))


def _sd_posteriors(conditional: _Conditional, mode: Mode, sds: Floats) -> Floats:
    """Each sd's posterior (batch, sd, SD_GRID), with the other sds held where they are.

    Changing one sd adds a low-rank term to the prior covariance, so under the Gaussian
    approximation its marginal likelihood has a closed form.
    """
    layout, free = conditional.logit.layout, mode.point.shape[1]
    along = conditional.logit.along
    border = mode.factor.border_covariance().reshape(layout.border, free, layout.border, free)
    if layout.blocks:
        shape = (layout.blocks, layout.block_size, free, layout.block_size, free)
        blocks = mode.factor.block_covariances(0).reshape(shape)
        own = np.einsum("nkakb->nkab", blocks).reshape(-1, free, free)

    def spectrum(batch: Ints) -> tuple[Floats, Floats]:
        weighted = along @ conditional.precision[batch[0]]
        scores = weighted @ mode.point[batch].T
        prior = (weighted * along).sum(axis=1)[:, None]
        if batch[0] >= layout.border:
            # Areas are many and nearly independent, so their diagonal is enough.
            left = np.einsum("sa,lab,sb->sl", weighted, own[batch - layout.border], weighted)
            return prior - left, scores
        covariance = np.tensordot(weighted, border[batch][:, :, batch], axes=(1, 1))
        left, axes = np.linalg.eigh(np.einsum("slmb,sb->slm", covariance, weighted))
        return prior - left, np.einsum("slm,sl->sm", axes, scores)

    log_chances = np.empty((*sds.shape, len(SD_GRID)))
    for i, batch in enumerate(layout.batches):
        known, squares, count = _binned(*spectrum(batch))
        added = SD_GRID**2 - sds[i, :, None] ** 2
        growth = np.maximum(1 + added[..., None] * known[:, None], 1e-12)
        fit = added * (1 / growth @ squares[..., None])[..., 0] - np.log(growth) @ count
        log_chances[i] = fit / 2
    scales, degrees = layout.sd_scales[:, None, None], layout.sd_degrees[:, None, None]
    log_chances += np.log(SD_GRID) - (degrees + 1) / 2 * np.log1p((SD_GRID / scales) ** 2 / degrees)
    chances = np.exp(log_chances - log_chances.max(axis=2, keepdims=True))
    return np.asarray(chances / chances.sum(axis=2, keepdims=True))


def _binned(information: Floats, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Levels (sd, level) of like information as one: its mean, their squared scores, and number."""
    each, levels = np.array([np.maximum(information, 0), scores**2]), information.shape[1]
    starts = np.arange(bins := min(levels, MOST_BINS)) * levels // bins
    each = np.take_along_axis(each, np.argsort(information)[None], axis=2)
    (total, squares), count = np.add.reduceat(each, starts, axis=2), np.diff(starts, append=levels)
    return total / count, squares, count.astype(float)


def _stratified(chances: Floats, count: int, rng: np.random.Generator) -> Floats:
    """A Latin hypercube (batch, sd, set) of the sds' posteriors."""
    sets = np.empty((*chances.shape[:2], count))
    for index in np.ndindex(chances.shape[:2]):
        quantiles = (rng.permutation(count) + 0.5) / count
        sets[index] = np.interp(quantiles, chances[index].cumsum() - chances[index] / 2, SD_GRID)
    return sets
