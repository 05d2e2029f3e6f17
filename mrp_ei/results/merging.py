"""Small options are merged district by district. Sums and comparisons undo that where they must."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import ONE_DISTRICT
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


def total(
    counts: _Cells, unmerged: _Cells | None, ties: pd.DataFrame, excluded: Collection[str]
) -> _Cells:
    """The sum over districts, with candidates under the parties in `ties` unless `excluded`.

    It is made of the `unmerged` cells if there are any. An option that any district reports then
    keeps all its votes, and only the rest are `Other`.
    """
    cells = unmerged or counts
    names = cells.labels.astype("str")
    if names["district"].nunique() > 1:
        party = names.merge(ties.astype("str"), how="left", on=["district", "to"])["party"]
        names["to"] = names["to"].where(names["to"].isin(excluded) | party.isna(), party)
    for side in ("from", "to") if unmerged else ():
        shown = names[side][_reported(cells.labels, counts.labels, side)].unique()
        names[side] = names[side].where(names[side].isin(shown), OTHER)
    return summed(cells, names.assign(district=ONE_DISTRICT))


def restored(unmerged: Cells, merged: Cells, options: Collection[str]) -> Cells | None:
    """`merged` with its to-options apart again, if any of these is merged in some district."""
    names = unmerged.labels.astype("str")
    hidden = ~_reported(unmerged.labels, merged.labels, "to")
    if OTHER in options or not names["to"][hidden].isin(options).any():
        return None
    rows = names["from"].where(_reported(unmerged.labels, merged.labels, "from"), OTHER)
    return summed(unmerged, names.assign(**{"from": rows}))
