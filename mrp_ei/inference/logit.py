"""The multilevel multinomial logit that both engines fit.

Coefficients live on K − 1 contrasts that treat all K options alike, so no option is a reference.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from mrp_ei.inference.terms import INTERCEPT_SD, Layout
from poststrat.arrays import Floats, Ints, kernel, sum_by

# Added to the logit of an option that is not on the ballot: its chance is then nil, yet finite.
OFF_BALLOT = -60.0
# As fractions of a prior's sd: its effect on the options that it is not tied to, and its
# departures from a trend along ordered options.
CROSS_SD, UNORDERED_SD = 0.3, 0.3


def contrasts(options: int) -> Floats:
    """(option, contrast). Unit-variance contrasts give any two options unit-variance log-odds."""
    return np.asarray(-helmert(options).T / np.sqrt(2))


def directions(options: int) -> Floats:
    """(learnt sd, contrast): a batch's prior covariance is Σ sd² d dᵀ over these rows d.

    Each option has its own sd, as some parties vary far more than others. Two options share one.
    """
    return np.ones((1, 1)) if options == 2 else contrasts(options) * np.sqrt(2)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of `coefficients` (coefficient, option, draw) and learnt `sds` (batch, sd, draw)."""

    coefficients: Floats
    sds: Floats
    diagnostics: dict[str, float]


@dataclass(frozen=True, eq=False)
class Quadratic:
    """A Gaussian log likelihood: its `slope` (coefficient, contrast) at `centre`, and its
    information, laid out as `Logit.information` gives it.
    """

    centre: Floats
    slope: Floats
    wide: Floats
    narrow: Floats

    def times(self, move: Floats) -> Floats:
        """The information times `move` (coefficient, contrast)."""
        border, rest = np.split(move.ravel(), [self.wide.shape[1]])
        product = self.wide @ border
        product[: len(border)] += rest @ self.wide[len(border) :]
        product[len(border) :] += (self.narrow @ rest.reshape(*self.narrow.shape[:2], 1)).ravel()
        return np.asarray(product).reshape(move.shape)

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        move = point - self.centre
        pull = self.times(move)
        return float(np.vdot(move, self.slope - pull / 2)), self.slope - pull


@dataclass(frozen=True, eq=False)
class SharedRows:
    """A dense part of the design that many cells share: cell i has `values[row[i]]` (border)."""

    row: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class Logit:
    """Choices (cell, option) of respondents collapsed to cells, and the cells' design.

    `fixed` (option, cell) is added to the logits: `OFF_BALLOT` closes an option. `other` is
    evidence on the same coefficients from elsewhere. Effects are expected to run along the
    first `ordered` options, as in an adjacent-categories logit.
    """

    design: sparse.csr_array
    counts: Floats
    layout: Layout
    fixed: Floats | float = 0.0
    other: Quadratic | None = None
    shared: SharedRows | None = None
    ordered: int = 0

    @cached_property
    def along(self) -> Floats:
        """As `directions`. For ordered options they are a trend, a bend and so on."""
        options, ordered = self.counts.shape[1], self.ordered
        if not ordered:
            return directions(options)
        steps = np.linspace(-1, 1, ordered)
        shapes = np.linalg.qr(np.polynomial.legendre.legvander(steps, ordered - 1))[0][:, 1:].T
        sizes = np.append(np.linalg.norm(steps), np.full(ordered - 2, UNORDERED_SD))
        on_scale = 2 * sizes[:, None] * shapes @ self.basis[:ordered]
        return np.vstack([on_scale, directions(options)[ordered:]])

    @cached_property
    def fixed_precision(self) -> Floats:
        """The prior precision (coefficient, contrast, contrast), NaN where it is learnt."""
        layout, along = self.layout, self.along
        shapes = np.tile(along.T @ along, (layout.size, 1, 1))
        # Intercepts are free, whatever the order.
        shapes[layout.prior_sd >= INTERCEPT_SD] = np.eye(along.shape[1])
        for coefficient, option in layout.own.items():
            alone = 2 * self.basis[option]
            shapes[coefficient] = np.outer(alone, alone) + CROSS_SD**2 * np.eye(len(alone))
        return np.asarray(np.linalg.inv(shapes) / np.square(layout.prior_sd)[:, None, None])

    def times(self, point: Floats) -> Floats:
        """The design times `point` (coefficient, ...)."""
        product = self.design @ point
        if self.shared:
            product += (self.shared.values @ point[: self.layout.border])[self.shared.row]
        return np.asarray(product)

    def back(self, values: Floats) -> Floats:
        """The design's transpose times `values` (cell, ...)."""
        product = self.design.T @ values
        if self.shared:
            sums = sum_by(self.shared.row, values, len(self.shared.values))
            product[: self.layout.border] += self.shared.values.T @ sums
        return np.asarray(product)

    @cached_property
    def _meetings(self) -> tuple[Ints, Ints, sparse.csr_array]:
        """Each shared row and coefficient that meet, and their design (meeting, cell)."""
        assert self.shared is not None
        entries, size = self.design.tocoo(), self.layout.size
        pairs, pair = np.unique(
            self.shared.row[entries.row] * size + entries.col, return_inverse=True
        )
        shape = (len(pairs), len(self.counts))
        return (
            pairs // size,
            pairs % size,
            sparse.csr_array((entries.data, (pair, entries.row)), shape),
        )

    def _add_shared(self, shared: SharedRows, weights: Floats, wide: Floats) -> None:
        (row, column, design), (rows, border) = self._meetings, shared.values.shape
        _accumulate_shared(np.ascontiguousarray(shared.values), row, column, design @ weights, wide)
        for pair, total in enumerate(sum_by(shared.row, weights, rows).T):
            wide[:border, :, pair] += (shared.values.T * total) @ shared.values / 2

    @cached_property
    def basis(self) -> Floats:
        return contrasts(self.counts.shape[1])

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    def _log_chances(self, point: Floats, offset: Floats) -> Floats:
        """(option, cell), an order in which sums over options are quick."""
        logits = self.basis @ self.times(point).T + offset + self.fixed
        logits -= logits.max(axis=0)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))

    def evaluate(self, point: Floats, offset: Floats) -> tuple[float, Floats]:
        """The log likelihood at `point` (coefficient, contrast), and its gradient."""
        log_chances = self._log_chances(point, offset)
        residual = self.counts.T - self.totals * np.exp(log_chances)
        value = float((self.counts.T * log_chances).sum())
        gradient = self.back(residual.T @ self.basis)
        more, slope = self.other.evaluate(point) if self.other else (0.0, 0.0)
        return value + more, gradient + slope

    def information(self, point: Floats, offset: Floats) -> tuple[Floats, Floats]:
        """Minus the Hessian: its border columns (all, border), and its blocks (block, k, k)."""
        layout, free = self.layout, self.basis.shape[1]
        chances = np.exp(self._log_chances(point, offset)).T
        # Both the pairs of contrasts and the border's square are symmetric, so half is summed.
        mean, (one, other) = chances @ self.basis, np.triu_indices(free)
        squares = chances @ (self.basis[:, one] * self.basis[:, other])
        weights = np.ascontiguousarray(squares - mean[:, one] * mean[:, other])
        weights *= self.totals[:, None]
        wide: Floats = np.zeros((layout.size, layout.border, len(one)))
        narrow: Floats = np.zeros((layout.size - layout.border, layout.block_size, len(one)))
        design = self.design.copy()
        design.sum_duplicates()
        indices, starts = design.indices.astype(np.int64), design.indptr.astype(np.int64)
        _accumulate(design.data, indices, starts, weights, wide, narrow)
        if self.shared:
            self._add_shared(self.shared, weights, wide)
        wide[: layout.border] += wide[: layout.border].transpose(1, 0, 2)
        pair = np.zeros((free, free), int)
        pair[one, other] = pair[other, one] = np.arange(len(one))

        def interleaved(part: Floats) -> Floats:
            rows, columns = part.shape[:2]
            out = np.empty((rows, free, columns, free))
            for contrast in range(free):
                out[:, contrast] = part.take(pair[contrast], axis=2)
            return out.reshape(rows * free, columns * free)

        k = layout.block_size * free
        wide, narrow = interleaved(wide), interleaved(narrow).reshape(layout.blocks, k, k)
        return (
            (wide + self.other.wide, narrow + self.other.narrow) if self.other else (wide, narrow)
        )

    def averaging_offset(self, point: Floats, deviations: Floats) -> Floats:
        """Logits (option, cell) that turn chances at `point` into their mean over `point` ± draws.

        `deviations` is (coefficient, contrast, draw).
        """
        against_first = self.basis[1:] - self.basis[0]
        logits = (self.basis @ self.times(point).T + self.fixed).T
        centre = np.clip(logits[:, 1:] - logits[:, :1], -100, 100, order="C")
        moves = self.times((against_first @ deviations).reshape(len(point), -1))
        ratios = np.exp(np.clip(moves, -100, 100, out=moves), out=moves)
        sums = np.zeros(self.counts.shape)
        _sum_mirrored(np.exp(centre), ratios.reshape(*centre.shape, deviations.shape[2]), sums)
        return np.asarray(np.log(sums).T)


@kernel
def _accumulate(
    data: Floats, indices: Ints, starts: Ints, weights: Floats, wide: Floats, narrow: Floats
) -> None:
    """The border's square gets what lies below its diagonal, and half of the diagonal."""
    (_, border, pairs), block_size, flat = wide.shape, narrow.shape[1], wide.reshape(-1)
    weighted, run_end = np.empty(border * pairs), np.empty(border, np.int64)
    for cell in range(len(weights)):
        first, last = starts[cell], starts[cell + 1]
        columns, values, weight = indices[first:last], data[first:last], weights[cell]
        edge = int((columns < border).sum())
        for j in range(edge - 1, -1, -1):
            follows = j + 1 < edge and columns[j + 1] == columns[j] + 1
            run_end[j] = run_end[j + 1] if follows else j + 1
            for pair in range(pairs):
                weighted[j * pairs + pair] = values[j] * weight[pair]
        for i, row in enumerate(columns):
            # Neighbouring columns, such as a trend's, are added in one sweep.
            j, value = 0, values[i]
            while j < min(i, edge):
                end, target = min(run_end[j], i), np.uint64((row * border + columns[j]) * pairs)
                for k in range(np.uint64((end - j) * pairs)):
                    flat[target + k] += value * weighted[np.uint64(j * pairs) + k]
                j = end
            if i < edge:
                for pair in range(pairs):
                    wide[row, row, pair] += value * value / 2 * weight[pair]
                continue
            for j in range(edge, len(columns)):
                within, product = (columns[j] - border) % block_size, value * values[j]
                for pair in range(pairs):
                    narrow[row - border, within, pair] += product * weight[pair]


@kernel
def _accumulate_shared(values: Floats, row: Ints, column: Ints, sums: Floats, wide: Floats) -> None:
    for meeting in range(len(row)):
        out, own = wide[column[meeting]], sums[meeting]
        for i in range(values.shape[1]):
            value = values[row[meeting], i]
            if value != 0:
                for pair in range(len(own)):
                    out[i, pair] += value * own[pair]


@kernel
def _sum_mirrored(odds: Floats, ratios: Floats, sums: Floats) -> None:
    """Sum each option's chance, less its central odds, over odds × ratios and odds ÷ ratios."""
    cells, others, draws = ratios.shape
    up, down = np.empty(draws), np.empty(draws)
    for cell in range(cells):
        for draw in range(draws):
            up[draw] = down[draw] = 1.0
        for other in range(others):
            for draw in range(draws):
                up[draw] += odds[cell, other] * ratios[cell, other, draw]
                down[draw] += odds[cell, other] / ratios[cell, other, draw]
        for draw in range(draws):
            up[draw], down[draw] = 1 / up[draw], 1 / down[draw]
            sums[cell, 0] += up[draw] + down[draw]
        for other in range(others):
            total = 0.0
            for draw in range(draws):
                ratio = ratios[cell, other, draw]
                total += ratio * up[draw] + down[draw] / ratio
            sums[cell, other + 1] = total
