"""Array types, and the one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a hot loop: cached on disk, free of the GIL, and allowed to vectorise its sums."""
    import numba

    from poststrat.compiling import cached

    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(_Function, cached(function, options))
    # With nowhere to write, as in a read-only install with no home folder, each run compiles.
    except RuntimeError:
        return cast(_Function, numba.njit(**options)(function))


def sum_by(codes: Ints, values: Floats, groups: int) -> Floats:
    """Sum the rows of `values` (row, ...) that share a code, giving (group, ...)."""
    from scipy.sparse import csr_array

    rows = len(codes)
    members = csr_array((np.ones(rows), (codes, np.arange(rows))), shape=(groups, rows))
    flat = values.reshape(rows, int(np.prod(values.shape[1:])))
    if flat.dtype == np.float32:
        # The product is in double precision, and would copy all the values at once.
        sums = np.hstack([members @ flat[:, i : i + 64] for i in range(0, flat.shape[1], 64)])
    else:
        sums = members @ flat
    return np.asarray(sums).reshape(groups, *values.shape[1:])


def membership(groups: Ints) -> Floats:
    """(option, group): multiplying by this adds up each group's options."""
    return np.asarray(1.0 * (groups[:, None] == np.arange(groups.max() + 1)))


def divide(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is zero."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    np.divide(top, bottom, out=out, where=bottom != 0)
    return out


def normalised(values: Floats, axis: int = 1) -> Floats:
    """Shares of the sum along an axis, and zeros where that is zero."""
    return divide(values, values.sum(axis=axis, keepdims=True))


def empty_draws(shape: tuple[int, ...]) -> Floats:
    """Room for draws. Past 64 MB they keep seven digits, far more than their Monte Carlo error."""
    return np.empty(shape, np.float32 if np.prod(shape) > 8_000_000 else np.float64)


def blocks(values: Floats) -> list[slice]:
    """Runs of the first axis that are small enough to copy: about 4 MB each."""
    step = max(500_000 * len(values) // max(values.size, 1), 1)
    return [slice(first, first + step) for first in range(0, max(len(values), 1), step)]
