"""Match rows of labels between tables."""

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, Ints


def match_rows(rows: pd.DataFrame, among: pd.DataFrame) -> Ints:
    """Each row's position among distinct rows with the same columns in order, or -1."""
    if not among.shape[1]:
        return np.zeros(len(rows), dtype=np.int64)
    theirs = [pd.Categorical(column) for _, column in among.items()]
    ours = [
        labels.locate_rows(pd.Categorical(column), known.categories)
        for (_, column), known in zip(rows.items(), theirs, strict=True)
    ]
    if len(ours) == 1:
        return np.asarray(pd.Index(theirs[0].codes).get_indexer(pd.Index(ours[0])))
    index = pd.MultiIndex.from_arrays([known.codes for known in theirs])
    return index.get_indexer(pd.MultiIndex.from_arrays(ours))


def describe(rows: pd.DataFrame, row: int | np.integer) -> str:
    """`age '16-19', sex 'Male'`."""
    return ", ".join(f"{column} '{label}'" for column, label in rows.iloc[int(row)].items())


def components(one: Ints, other: Ints, size: int) -> Ints:
    """The connected part that each of `size` things is in, given links from `one` to `other`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(one)), (one, other)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1])


def common_classes(one: Ints, other: Ints, sizes: tuple[int, int]) -> tuple[Ints, Ints]:
    """The finest classes into which two groupings of the same things both nest.

    `one` and `other` give each thing's group. Returns the class of every group in each.
    """
    classes = components(one, other.astype(np.int64) + sizes[0], sum(sizes))
    return classes[: sizes[0]], classes[sizes[0] :]


def tally(codes: Ints, amounts: Floats, size: int = 0) -> Floats:
    """The sum of the amounts that share each code."""
    return np.bincount(codes, amounts, size).astype(float, copy=False)


def index_like(source: object, rows: int) -> pd.Index:
    """The index of a user's DataFrame, so that a result of as many rows lines up with it."""
    if isinstance(source, pd.DataFrame) and len(source) == rows:
        return source.index
    return pd.RangeIndex(rows)
