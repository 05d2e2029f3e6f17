"""What units' results say about the coefficients, linearised at a point.

A result is taken to have mean m = Σp and covariance V + VΣV, where V is the Poisson-binomial
covariance and Σ that of the unit effects. Arrays are in contrasts: (unit, contrast, ...).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mrp_ei.exitpoll.model import AVERAGED, Model, attenuation
from mrp_ei.exitpoll.passes import Passes
from mrp_ei.inference.arrow import inverse_cholesky
from mrp_ei.inference.logit import OFF_BALLOT, Quadratic, contrasts, directions
from mrp_ei.inference.terms import Layout
from mrp_ei.inputs.reconciling import Returns
from poststrat.arrays import Floats, Ints, divide, kernel, sum_by

MOST_JACOBIAN_ENTRIES = 150_000_000


@dataclass(frozen=True, eq=False)
class Totals:
    """The units: their results, `design` (unit, coefficient), mean voters (unit, column), and
    the make-up of the neighbourhoods `around` them.
    """

    model: Model
    passes: Passes
    returns: Returns
    design: sparse.csr_array
    means: Floats
    around: Floats

    @classmethod
    def of(cls, model: Model, passes: Passes, returns: Returns, means: Floats) -> "Totals":
        around = model.context.around(means, returns.people)
        design = model.place_design(model.coding.of_units, around)
        totals = cls(model, passes, returns, design, means, around)
        entries = len(means) * totals.layout.border * len(returns.options) ** 2
        if entries > MOST_JACOBIAN_ENTRIES:
            raise model.coding.formula.error(
                f"with {len(means):,} units and {len(returns.options)} options, each copy of its "
                f"Jacobian would need {entries * 8 / 1e9:,.1f} GB",
                "Merge small options or labels, or fit regions separately.",
            )
        return totals

    @cached_property
    def layout(self) -> Layout:
        return self.model.layout(self.model.assumptions.unit_sd)

    @cached_property
    def basis(self) -> Floats:
        return contrasts(len(self.returns.options))

    @cached_property
    def in_border(self) -> Floats:
        return self.design[:, : self.layout.border].toarray()

    @cached_property
    def in_blocks(self) -> tuple[Ints, Floats]:
        """Each unit's block, and its design (unit, place) there."""
        own, size = self.design[:, self.layout.border :].tocoo(), self.layout.block_size
        block, values = np.zeros(own.shape[0], dtype=np.int64), np.zeros((own.shape[0], size))
        block[own.row], place = np.divmod(own.col, max(size, 1))
        values[own.row, place] = own.data
        return block, values

    def logits(self, effects: Floats) -> tuple[Floats, Floats]:
        """Slopes and offsets, from `effects` (coefficient, option)."""
        closed = OFF_BALLOT * ~self.returns.standing
        return self.model.slopes(effects), self.design @ effects + closed

    def pooled_effects(self, point: Floats) -> Floats:
        """(unit, contrast): the random effects of places, and of terms that have many levels."""
        model, own = self.model, np.zeros(point.shape)
        for term in (term for term in model.coding.impersonal if term.factors):
            own[model.first + term.positions] = point[model.first + term.positions]
        slopes = model.slopes(point)
        slopes[model.coding.of_small_terms] = 0
        return np.asarray(self.design @ own + self.means @ slopes)

    def linearise(self, point: Floats, unit_sds: Floats) -> "Linearised":
        scale, returns = attenuation(unit_sds), self.returns
        means, information = self.passes.sums(*self.logits(point @ self.basis.T / scale), True)
        covariance = information[:, :, 0]
        # Fewer ballots than voters are a noisier view of those voters.
        thinning = divide(returns.people, returns.ballots)[:, None, None]
        if self.model.kind == AVERAGED:
            outer = means[:, :, None] * means[:, None] / returns.people[:, None, None]
            multinomial = means[:, :, None] * np.eye(len(self.basis)) - outer
            noise = thinning * (self.basis.T @ multinomial @ self.basis)
        else:
            noise = np.maximum(thinning, 1) * covariance
        noise = noise + self.model.assumptions.least_variance * np.eye(noise.shape[1])
        residual = (returns.targets - means) @ self.basis
        information /= scale
        return Linearised(self, point, scale, means, residual, noise, information)


@dataclass(frozen=True, eq=False)
class Linearised:
    """`information` is the Jacobian of `means` in a unit's own offset, then in the slopes."""

    totals: Totals
    point: Floats
    scale: float
    means: Floats
    residual: Floats
    noise: Floats
    information: Floats

    @property
    def response(self) -> Floats:
        return self.information[:, :, 0]

    def variance(self, unit_sds: Floats) -> Floats:
        spread = self.response @ (directions(self.means.shape[1]).T * unit_sds)
        return np.asarray(self.noise + spread @ spread.mT)

    def whitening(self, unit_sds: Floats) -> Floats:
        return (
            inverse_cholesky(self.variance(unit_sds)) * self.totals.returns.counted[:, None, None]
        )

    def unit_sds(self, start: Floats, fitted: float) -> Floats:
        """The unit effects' sds, given that the fit used up `fitted` units' worth of freedom."""
        along, units = directions(self.means.shape[1]), self.totals.returns.counted.sum()
        assumed = self.totals.model.assumptions
        sds, left = start, max(1 - fitted / units, 0.0)
        for _ in range(5):
            white = self.whitening(sds)
            reach = white @ self.response @ along.T
            seen = np.square((white @ self.residual[..., None] * reach).sum(axis=1)).sum(axis=0)
            expected = left * np.square(reach).sum(axis=(0, 1))
            squares = sds**4 * seen + assumed.unit_sd_weight * assumed.unit_sd**2
            sds = np.sqrt(squares / (sds**2 * expected + assumed.unit_sd_weight))
        return np.asarray(sds)

    def weighed(self, unit_sds: Floats) -> "Weighed":
        totals, model, white = self.totals, self.totals.model, self.whitening(unit_sds)
        (units, free), response = self.residual.shape, white @ self.response

        def through_offsets(design: Floats) -> Floats:
            return (response[:, :, None] * design[:, None, :, None]).reshape(units * free, -1)

        border: Floats = np.empty((units, free, totals.layout.border, free))
        loading = model.loading.tocoo()
        entries = loading.row.astype(np.int64), loading.col.astype(np.int64), loading.data
        _whitened(white, self.information, totals.in_border, *entries, border)
        blocks = through_offsets(totals.in_blocks[1]).reshape(units, free, -1)
        border, few = border.reshape(units * free, -1, free), model.coding.of_small_terms
        own = white @ self.information[:, :, 1 + few].reshape(units, free, -1)
        curved: Floats = own.reshape(units * free, -1) - through_offsets(totals.means[:, few])
        if len(few) and (pooled := totals.pooled_effects(self.point)).any():
            # Steeper slopes flatten every other effect. Seen as a line, that would let a wild slope
            # stand in for the very random effects at which the line was drawn, so it is left out.
            along = through_offsets(np.column_stack([np.ones(units), pooled]))
            flattening = along[:, free:] @ np.linalg.lstsq(along, curved)[0][free:]
            curved, moved = curved - flattening, model.loading[few].toarray()
            used = np.flatnonzero(moved.any(axis=0))
            border[:, used] -= moved[:, used].T @ flattening.reshape(units * free, -1, free)
        bend: Floats = np.zeros((units * free, 0))
        trust = model.units_for_bend / totals.returns.counted.sum()
        if model.kind != AVERAGED and trust < 1 and len(few):
            plain = np.delete(np.arange(totals.layout.border), model.personal)[model.first :]
            straight: Floats = through_offsets(
                np.hstack([totals.in_border[:, plain], totals.means[:, few]])
            )
            # The blocks are not damped, so the bend must lie outside all that they can fit.
            straight, curved = (
                _beyond_blocks(part, blocks, totals.in_blocks[0]) for part in (straight, curved)
            )
            straight = _orthonormal(straight)
            bend = _orthonormal(curved - straight @ (straight.T @ curved))
        damping = 1 - np.sqrt(min(trust, 1))
        return Weighed(self, white, bend, damping, border.reshape(units * free, -1), blocks)


@kernel
def _whitened(
    white: Floats,
    information: Floats,
    design: Floats,
    columns: Ints,
    places: Ints,
    loads: Floats,
    out: Floats,
) -> None:
    """The whitened Jacobian (unit, contrast, coefficient, contrast): through the units' offsets by
    their `design`, and through the personal `columns`, on which coefficients have `loads`.
    """
    free = white.shape[1]
    own = np.empty(information.shape[2:])
    for unit in range(len(out)):
        for row in range(free):
            own[:] = 0.0
            for inner in range(free):
                for column in range(len(own)):
                    for contrast in range(free):
                        slope = information[unit, inner, column, contrast]
                        own[column, contrast] += white[unit, row, inner] * slope
            for place in range(design.shape[1]):
                for contrast in range(free):
                    out[unit, row, place, contrast] = own[0, contrast] * design[unit, place]
            for i in range(len(loads)):
                for contrast in range(free):
                    out[unit, row, places[i], contrast] += loads[i] * own[1 + columns[i], contrast]


def _beyond_blocks(columns: Floats, blocks: Floats, block: Ints) -> Floats:
    """The residuals of `columns` on each unit's `blocks` (unit, contrast, place) in its `block`."""
    if not blocks.size:
        return columns
    rows, count = columns.reshape(*blocks.shape[:2], -1), block.max() + 1
    squares, products = (sum_by(block, blocks.mT @ part, count) for part in (blocks, rows))
    slopes = np.linalg.pinv(squares, hermitian=True) @ products
    return np.asarray(rows - blocks @ slopes[block]).reshape(columns.shape)


def _orthonormal(columns: Floats) -> Floats:
    values, axes = np.linalg.eigh(columns.T @ columns)
    kept = values > max(1e-10 * values.max(), 1e-8)
    return np.asarray(columns @ (axes[:, kept] / np.sqrt(values[kept])))


@dataclass(frozen=True, eq=False)
class Weighed:
    """Whitened Jacobians: `border` (unit × contrast, ...) and `blocks` (unit, contrast, ...).

    Whatever lies along the orthonormal columns of `bend` is cut by the fraction `damping`.
    """

    at: Linearised
    white: Floats
    bend: Floats
    damping: float
    border: Floats
    blocks: Floats

    def damped(self, values: Floats) -> Floats:
        return np.asarray(values - self.damping * self.bend @ (self.bend.T @ values))

    def pull(self, residual: Floats) -> Floats:
        """The gradient (coefficient, contrast) that `residual` (unit, contrast) would give."""
        totals, white = self.at.totals, (self.white @ residual[..., None])[..., 0]
        border = self.damped(self.damped(white.ravel())) @ self.border
        each = (white[:, None] @ self.blocks)[:, 0]
        blocks = sum_by(totals.in_blocks[0], each, max(totals.layout.blocks, 1))
        return np.append(border, blocks).reshape(self.at.point.shape)

    def quadratic(self) -> Quadratic:
        layout, block = self.at.totals.layout, self.at.totals.in_blocks[0]
        border, size, bent = self.border, self.blocks.shape[2], self.bend.T @ self.border
        wide = border.T @ border - (1 - (1 - self.damping) ** 2) * bent.T @ bent
        narrow: Floats = np.zeros((layout.blocks, size, size))
        if layout.blocks:
            each = self.blocks.mT @ border.reshape(*self.blocks.shape[:2], -1)
            coupling = sum_by(block, each, layout.blocks).reshape(-1, len(wide))
            wide = np.vstack([wide, coupling])
            narrow = sum_by(block, self.blocks.mT @ self.blocks, layout.blocks)
        return Quadratic(self.at.point, self.pull(self.at.residual), wide, narrow)
