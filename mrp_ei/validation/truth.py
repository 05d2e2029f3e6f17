"""Known tables, and estimates of them, brought to the same cells."""

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import districts_of
from mrp_ei.inputs.districts import OTHER, merged
from mrp_ei.results.merging import CELL
from poststrat import labels
from poststrat.errors import listing
from poststrat.table import Table


def read_cells(table: Table, by_unit: bool = False) -> pd.DataFrame:
    """The labels of a long table of cells, as text."""
    cells = table.labelled(["unit"] * by_unit + ["from", "to"])
    cells.insert(0, "district", pd.Series(districts_of(table)))
    table.refuse_repeats(cells)
    return cells.astype("str")


def merge_small(cells: pd.DataFrame, below: float) -> pd.DataFrame:
    """Merge compared cells as `--merge-below` does. Intervals cannot be merged, and are lost."""
    renamed = cells[CELL].copy()
    for side in ("from", "to"):
        names: dict[tuple[object, str], str] = {}
        totals = cells.groupby(["district", side])["true_count"].sum()
        for district, own in totals.groupby(level="district"):
            options = own.index.get_level_values(side).tolist()
            codes, kept = merged(options, own.to_numpy(), below, [], [])
            names |= {(district, o): kept[code] for o, code in zip(options, codes, strict=True)}
        renamed[side] = [names[key] for key in zip(cells["district"], cells[side], strict=True)]
    if renamed.equals(cells[CELL]):
        return cells
    sums = cells[["count", "true_count"]].groupby([renamed[key] for key in CELL]).sum()
    sums = _with_true_shares(sums.reset_index(), CELL)
    return sums.assign(share=sums["count"] / sums["voters"])


def _with_true_shares(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    cells = cells.assign(voters=cells.groupby(keys[:-1])["true_count"].transform("sum"))
    cells = cells[cells["voters"] > 0].reset_index(drop=True)
    return cells.assign(true_share=cells["true_count"] / cells["voters"])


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

    if OTHER in excluded:
        # The options that were merged into it are excluded with it.
        truth = truth[truth["to"].isin(estimates["to"])]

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

    truth = truth.groupby(keys)["count"].sum().reset_index(name="true_count")
    cells = estimates.merge(truth[truth["true_count"] > 0], "outer", keys, indicator=True)
    if len(lost := cells[cells.pop("_merge") == "right_only"]):
        problem = f"the estimates lack the cell {listing(lost[keys].iloc[0])}"
        raise known.error(problem, "Give an estimate for every cell, with 0 for an empty one.")
    return _with_true_shares(cells.fillna({"true_count": 0.0}), keys)
