"""Match rows of labels between tables."""

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Ints


def match_rows(rows: pd.DataFrame, among: pd.DataFrame) -> Ints:
    """Each row's position among distinct rows with the same columns in order, or -1."""
    if not among.shape[1]:
        return np.zeros(len(rows), dtype=np.int64)
    theirs = [pd.Categorical(column) for _, column in among.items()]
    ours = [
        labels.locate_rows(pd.Categorical(column), known.categories)
        for (_, column), known in zip(rows.items(), theirs, strict=True)
    ]
    index = pd.MultiIndex.from_arrays([known.codes for known in theirs])
    return index.get_indexer(pd.MultiIndex.from_arrays(ours))


def describe(rows: pd.DataFrame, row: int | np.integer) -> str:
    """`age '16-19', sex 'Male'`."""
    return ", ".join(f"{column} '{label}'" for column, label in rows.iloc[int(row)].items())
