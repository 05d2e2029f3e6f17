"""Known tables, and estimates of them, brought to the same cells."""

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import districts_of
from mrp_ei.inputs.districts import OTHER, merged
from poststrat import labels
from poststrat.errors import listing
from poststrat.table import Table

CELL = ["district", "from", "to"]


def read_cells(table: Table, by_unit: bool = False) -> pd.DataFrame:
    """The labels of a long table of cells, as text."""
    cells = table.labelled(["unit"] * by_unit + ["from", "to"])
    cells.insert(0, "district", districts_of(table))
    table.refuse_repeats(cells)
    return cells.astype("str")


def merge_small(truth: pd.DataFrame, below: float) -> pd.DataFrame:
    """Merge a known table's small options, as `--merge-below` does."""
    truth = truth.copy()
    for side in ("from", "to"):
        renamed = {}
        totals = truth.groupby(["district", side])["count"].sum()
        for district, own in totals.groupby(level="district"):
            options = own.index.get_level_values(side).tolist()
            codes, names = merged(options, own.to_numpy(), below, [], [])
            renamed |= {(district, o): names[c] for o, c in zip(options, codes, strict=True)}
        truth[side] = [renamed[key] for key in zip(truth["district"], truth[side], strict=True)]
    return _summed(truth)


def _summed(truth: pd.DataFrame) -> pd.DataFrame:
    return truth.groupby([c for c in truth if c != "count"], as_index=False)[["count"]].sum()


def aligned(estimates: pd.DataFrame, known: Table, excluded: list[str]) -> pd.DataFrame:
    """The estimates beside `true_count` and `true_share`, for rows that have voters.

    Options that a district's estimates report as `Other` are merged in the truth as well.
    """
    keys = [column for column in ("district", "unit", "from", "to") if column in estimates]
    truth = read_cells(known, "unit" in keys).assign(count=known.counts("count"))
    truth = truth[labels.locate(truth["to"], excluded) < 0] if excluded else truth
    for column in keys:
        own = estimates[column].unique()
        values = pd.Categorical(truth[column])
        found = labels.locate_rows(values, own)
        truth[column] = np.where(found < 0, truth[column], np.asarray(own)[found])
    if absent := sorted(set(estimates["district"]) - set(truth["district"])):
        raise known.error(f"district {listing(absent)} is missing", "Give every district's table.")
    truth = truth[truth["district"].isin(estimates["district"])]

    for side in ("from", "to"):
        reported = pd.MultiIndex.from_frame(estimates[["district", side]]).unique()
        unreported = ~pd.MultiIndex.from_frame(truth[["district", side]]).isin(reported)
        has_other = truth["district"].isin(estimates["district"][estimates[side] == OTHER])
        if len(lost := truth[unreported & ~has_other & (truth["count"] > 0)]):
            raise known.error(
                f"{side} {listing(lost[side].unique())} (district '{lost['district'].iloc[0]}') "
                "is not among the estimates",
                f"{labels.hint(lost[side].iloc[0], estimates[side].unique())}Use the same labels.",
            )
        truth = truth.assign(**{side: truth[side].mask(unreported, OTHER)})

    truth = _summed(truth).rename(columns={"count": "true_count"})
    cells = estimates.merge(truth[truth["true_count"] > 0], "outer", keys, indicator=True)
    if len(lost := cells[cells.pop("_merge") == "right_only"]):
        problem = f"the estimates lack the cell {listing(lost[keys].iloc[0])}"
        raise known.error(problem, "Give an estimate for every cell, with 0 for an empty one.")
    cells["true_count"] = cells["true_count"].fillna(0.0)
    cells["voters"] = cells.groupby(keys[:-1])["true_count"].transform("sum")
    cells = cells[cells["voters"] > 0].reset_index(drop=True)
    return cells.assign(true_share=cells["true_count"] / cells["voters"])
