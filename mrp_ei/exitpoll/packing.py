"""Voters' rows of the design, stored without the zeros of their group terms."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from poststrat.arrays import Floats, Ints, blocks, sum_by


@dataclass(frozen=True, eq=False)
class Design:
    """(person, `width`): the columns in `dense`, then zeros but for `values` at `columns`.

    It is stored in single precision, and summed in double a block at a time.
    """

    dense: Floats
    values: Floats
    columns: Ints
    width: int

    def _rest(self) -> sparse.csr_array:
        (people, each), first = self.values.shape, self.dense.shape[1]
        parts = self.values.ravel().astype(float), self.columns.ravel() - first
        starts = np.arange(people + 1) * each
        return sparse.csr_array((*parts, starts), shape=(people, self.width - first))

    def whole(self) -> Floats:
        return np.hstack([self.dense, self._rest().astype(np.float32).toarray()])

    def sums(self, codes: Ints, count: int) -> Floats:
        """(code, column). A person whose code is -1 is in no sum."""
        people = np.flatnonzero(codes >= 0)
        shape = (count, len(codes))
        members = sparse.csr_array((np.ones(len(people)), (codes[people], people)), shape=shape)
        dense = sum(
            sum_by(codes[rows] + 1, self.dense[rows], count + 1)[1:] for rows in blocks(self.dense)
        )
        return np.hstack([dense, (members @ self._rest()).toarray()])

    def squares(self) -> Floats:
        """(column, column): its cross-products."""
        rest, first = self._rest(), self.dense.shape[1]
        out = np.zeros((self.width, self.width))
        for rows in blocks(self.dense):
            part = self.dense[rows].astype(float)
            out[:, :first] += np.vstack([part.T @ part, rest[rows].T @ part])
        out[:first, first:], out[first:, first:] = out[first:, :first].T, (rest.T @ rest).toarray()
        return out
