"""Small options are merged district by district. Sums and comparisons undo that where they must."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import OTHER
from mrp_ei.results.draws import Cells
from poststrat import labels
from poststrat.arrays import Bools

CELL = ["district", "from", "to"]
_Cells = TypeVar("_Cells", bound=Cells)


def _reported(unmerged: pd.DataFrame, merged: pd.DataFrame, side: str) -> Bools:
    """Whether each unmerged cell's option on this side is reported under its own name."""
    own, shown = (pd.MultiIndex.from_frame(t[["district", side]]) for t in (unmerged, merged))
    return np.asarray(own.isin(shown.unique()))


def summed(cells: _Cells, names: pd.DataFrame) -> _Cells:
    """Add up the cells that have the same new `names`."""
    return replace(cells, labels=labels.encode_columns(names)).sum(CELL)


def names_in_sum(unmerged: pd.DataFrame, names: pd.DataFrame, merged: pd.DataFrame) -> pd.DataFrame:
    """An option that any district reports keeps all its votes. Only the rest are `Other`."""
    for side in ("from", "to"):
        shown = names[side].isin(names[side][_reported(unmerged, merged, side)].unique())
        names = names.assign(**{side: names[side].where(shown, OTHER)})
    return names


def restored(unmerged: Cells, merged: Cells, options: Collection[str]) -> Cells | None:
    """`merged` with its to-options apart again, if any of these is merged in some district."""
    names = unmerged.labels.astype("str")
    hidden = ~_reported(unmerged.labels, merged.labels, "to")
    if OTHER in options or not names["to"][hidden].isin(options).any():
        return None
    rows = names["from"].where(_reported(unmerged.labels, merged.labels, "from"), OTHER)
    return summed(unmerged, names.assign(**{"from": rows}))
