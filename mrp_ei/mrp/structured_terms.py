"""Terms beyond the formula's: smooth bands, space and pollsters."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference.terms import GROUP_SD_SCALE
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.runtime import stream
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing

# Rougher patterns than the first few dozen are independent effects in all but name.
MOST_PATTERNS = 50
MOST_IN_DENSE_GRAPH = 700


@dataclass(frozen=True, eq=False)
class Extra:
    """Columns (row, level) for areas, for the levels of a `variable`, or for respondents alone.

    Their sd is learnt with this `scale`, or else is the scale. `own` ties columns to options.
    """

    name: str
    of: Literal["areas", "levels", "respondents"]
    values: Floats
    levels: list[str]
    scale: float
    learnt: bool = True
    own: Ints | None = None
    variable: str = ""


def _patterns(neighbours: sparse.csr_array, part: Ints) -> Floats:
    """Columns whose independent effects give an intrinsic autoregression with variance near 1.

    They are the smoothest patterns, and have mean 0 in each connected `part` of the graph.
    """
    size, sizes = len(part), np.bincount(part)
    laplacian = sparse.csc_array(sparse.diags_array(neighbours.sum(axis=1)) - neighbours)
    kept = min(MOST_PATTERNS, size - len(sizes))
    if not kept:
        return np.zeros((size, 0))
    if size <= MOST_IN_DENSE_GRAPH:
        roughness, patterns = np.linalg.eigh(laplacian.toarray())
        columns = patterns[:, len(sizes) :][:, :kept] / np.sqrt(roughness[len(sizes) :][:kept])
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh, splu

        solve = splu(sparse.csc_array(laplacian + 1e-9 * sparse.eye_array(size))).solve

        def centred(values: Floats) -> Floats:
            return np.asarray(values - (np.bincount(part, values) / sizes)[part])

        covariance = LinearOperator(
            laplacian.shape, lambda x: centred(solve(centred(x))), dtype=float
        )
        variances, patterns = eigsh(covariance, kept, v0=np.sin(np.arange(size)), tol=1e-6)
        columns = (patterns * np.sqrt(variances))[:, ::-1]
    variance = np.square(columns).sum(axis=1)
    return np.asarray(columns / np.exp(np.log(variance[variance > 1e-9]).mean() / 2))


def walk(times: Floats) -> Floats:
    """The patterns (time, pattern) of a random walk that is seen at these increasing times."""
    links = np.diag(np.diff(times).mean() / np.diff(times), k=1) if len(times) > 1 else np.eye(1)
    return _patterns(sparse.csr_array(links + links.T), np.zeros(len(times), dtype=np.int64))


def numbered(values: Floats) -> list[str]:
    return [f"pattern {i + 1}" for i in range(values.shape[1])]


def smooth(variable: str, rank: Ints) -> Extra:
    """A random walk along ordered bands. `rank` is each level's place in the order."""
    values = walk(np.arange(float(len(rank))))[rank]
    name = f"smooth({variable})"
    return Extra(name, "levels", values, numbered(values), GROUP_SD_SCALE, variable=variable)


def spatial(pairs: pd.DataFrame, areas: pd.Series, source: str, scale: float) -> list[Extra]:
    """The structured part of BYM2, from `area` and `neighbour` pairs. (1|area) is the rest."""

    from scipy.sparse.csgraph import connected_components

    first, second = (labels.locate(pairs[side], areas) for side in ("area", "neighbour"))
    if missing := areas[~np.isin(np.arange(len(areas)), first)].tolist():
        remedy = f"{labels.hint(missing[0], pairs['area'])}Give a shape for every area."
        raise InputError(source, f"the frame's area {listing(missing)} has no shape", remedy)
    inside = (first >= 0) & (second >= 0)
    links = np.ones(inside.sum()), (first[inside], second[inside])
    neighbours = sparse.csr_array(links, shape=(len(areas), len(areas)))
    parts, part = connected_components(neighbours, directed=False)
    # Areas whose way to the rest lies outside the frame cannot borrow from it, so each such part
    # has a level of its own. Past the limit, nearly orthogonal columns stand in for that.
    levels = np.delete(np.eye(min(parts, MOST_PATTERNS)), 0, axis=1)
    if parts > MOST_PATTERNS:
        levels = stream(0, "parts").choice([-1, 1], (parts, MOST_PATTERNS)) / MOST_PATTERNS**0.5
    by_size = np.argsort(np.argsort(-np.bincount(part), kind="stable"))
    columns = {"spatial": _patterns(neighbours, part.astype(int)), "cut off": levels[by_size[part]]}
    return [Extra(name, "areas", c, numbered(c), scale) for name, c in columns.items() if c.size]


def pollsters(poll: pd.Categorical, reference: int | None) -> Extra:
    """House effects, measured from the `reference` poll or else from the average one."""
    each = np.eye(len(poll.categories))
    values = each - (each.mean(axis=0) if reference is None else each[reference])
    return Extra(
        "poll", "respondents", values[poll.codes], list(poll.categories), ASSUMED.poll_scale
    )
