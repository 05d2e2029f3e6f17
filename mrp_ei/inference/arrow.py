"""Arrow matrices: independent blocks (areas, districts) tied together by one dense border.

Vectors hold the border first and then each block in turn, with any number of columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from poststrat.arrays import Floats, Ints

# Above this size LAPACK's triangular inverse, one block at a time, beats numpy's batched one.
LARGEST_BATCHED = 16


@dataclass(frozen=True, eq=False)
class Blocks:
    """Equal blocks of an arrow matrix, already eliminated.

    With a block's diagonal part L Lᵀ, `inverse_root` (block, k, k) is L⁻¹ and `reach`
    (block, k, m) is L⁻¹ times its coupling to the `columns` (m) of the border.
    """

    inverse_root: Floats
    reach: Floats
    columns: Ints

    @classmethod
    def eliminate(cls, diagonal: Floats, coupling: Floats, columns: Ints) -> "Blocks":
        inverse_root = inverse_cholesky(diagonal)
        return cls(inverse_root, inverse_root @ coupling, columns)

    def first(self, count: int) -> "Blocks":
        """With each block's parameters held still, but for the first `count`."""
        free = np.arange(self.reach.shape[1])[:, None] < count
        return Blocks(self.inverse_root * free, self.reach * free, self.columns)

    @property
    def size(self) -> int:
        return int(self.reach.shape[0] * self.reach.shape[1])

    @property
    def flat_reach(self) -> Floats:
        return self.reach.reshape(self.size, len(self.columns))


def inverse_cholesky(matrices: Floats) -> Floats:
    """L⁻¹ for each positive definite L Lᵀ in (matrix, k, k)."""
    if matrices.shape[-1] <= LARGEST_BATCHED:
        return np.linalg.inv(np.linalg.cholesky(matrices))
    roots = np.array(matrices, dtype=float, order="C")
    for root in roots:
        # LAPACK works in place on the transpose, which is in its own order.
        if lapack.dpotrf(root.T, overwrite_a=1)[1]:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        lapack.dtrtri(root.T, overwrite_c=1)
    return roots


class Factor:
    """A positive definite arrow matrix H, factorised: Newton steps and Laplace draws."""

    def __init__(self, border: Floats, blocks: Sequence[Blocks] = ()) -> None:
        schur = np.array(border, order="C")
        for batch in blocks:
            # Far quicker than indexing by rows and columns.
            places = (len(schur) * batch.columns[:, None] + batch.columns).ravel()
            np.subtract.at(schur.ravel(), places, (batch.flat_reach.T @ batch.flat_reach).ravel())
        self.blocks = blocks
        self.border = len(border)
        self.size = self.border + sum(batch.size for batch in blocks)
        self._schur, self._inverse_root = schur, inverse_cholesky(schur[None])[0]

    def plus(self, border: Floats) -> "Factor":
        """H with more added to its border, without eliminating the blocks again."""
        changed = Factor(self._schur + border)
        changed.blocks, changed.size = self.blocks, self.size
        return changed

    def _spans(self) -> Iterator[tuple[Blocks, slice]]:
        start = self.border
        for batch in self.blocks:
            yield batch, slice(start, start + batch.size)
            start += batch.size

    def solve(self, vector: Floats) -> Floats:
        """H⁻¹ `vector`."""
        white = np.array(vector).reshape(self.size, -1)
        for batch, span in self._spans():
            part = white[span].reshape(*batch.reach.shape[:2], -1)
            white[span] = (batch.inverse_root @ part).reshape(batch.size, -1)
            white[batch.columns] -= batch.flat_reach.T @ white[span]
        white[: self.border] = self._inverse_root @ white[: self.border]
        return self.colour(white).reshape(vector.shape)

    def colour(self, normals: Floats) -> Floats:
        """Turn standard normals (size, draw) into draws with covariance H⁻¹."""
        out = np.empty_like(normals)
        out[: self.border] = self.colour_border(normals[: self.border])
        for i, (_, span) in enumerate(self._spans()):
            out[span] = self.colour_blocks(i, normals[span], out[: self.border])
        return out

    def colour_border(self, normals: Floats) -> Floats:
        return np.asarray(self._inverse_root.T @ normals)

    def colour_blocks(self, index: int, normals: Floats, border: Floats) -> Floats:
        """Draws of one batch of blocks, given draws of the border."""
        batch = self.blocks[index]
        part = normals - batch.flat_reach @ border[batch.columns]
        part = batch.inverse_root.mT @ part.reshape(*batch.reach.shape[:2], -1)
        return np.asarray(part).reshape(batch.size, -1)

    def border_covariance(self) -> Floats:
        return np.asarray(self._inverse_root.T @ self._inverse_root)

    def block_covariances(self, index: int) -> Floats:
        """The diagonal blocks (block, k, k) of H⁻¹, for one batch."""
        batch = self.blocks[index]
        shared = batch.flat_reach @ self._inverse_root[:, batch.columns].T
        shared = shared.reshape(*batch.reach.shape[:2], self.border)
        inner = np.eye(shared.shape[1]) + shared @ shared.mT
        return np.asarray(batch.inverse_root.mT @ inner @ batch.inverse_root)
