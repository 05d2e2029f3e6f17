"""Precincts, which are named by `unit` and perhaps `district`, in the tables of an analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import ONE_DISTRICT, Tally, districts_of
from mrp_ei.inputs.voters import find_places
from poststrat import labels
from poststrat.arrays import Floats, Ints
from poststrat.table import Table


def stacked(tallies: Mapping[str, Tally]) -> tuple[pd.DataFrame, list[str], Floats]:
    """Several districts as one: the precincts, the options, and counts (precinct, option)."""
    options = sorted({o for tally in tallies.values() for o in tally.options}, key=labels.natural)
    rows = [(district, unit) for district, tally in tallies.items() for unit in tally.units]
    parts = (pd.DataFrame(tally.votes, columns=tally.options) for tally in tallies.values())
    counts = np.vstack([part.reindex(columns=options, fill_value=0.0) for part in parts])
    return pd.DataFrame(rows, columns=["district", "unit"]), options, counts


def of_rows(table: Table) -> tuple[Ints, pd.DataFrame]:
    """Each row's precinct, and the precincts."""
    keys = pd.DataFrame({"district": districts_of(table), "unit": table.labels("unit")})
    row, places = labels.distinct_rows(keys, ["district", "unit"])
    return row, places.astype("str")


def located(places: pd.DataFrame, among: pd.DataFrame, source: str) -> Ints:
    """Each precinct's row in `among`, or -1.

    Districts count only where a unit's label needs them: a contest's are seldom the census's.
    """
    if among["unit"].is_unique:
        return labels.locate(places["unit"], among["unit"])
    return find_places(places, among, source)


def names(places: pd.DataFrame) -> list[str]:
    if places["unit"].is_unique:
        return places["unit"].astype("str").tolist()
    joined = places["district"].astype("str") + ": " + places["unit"].astype("str")
    return joined.str.removeprefix(f"{ONE_DISTRICT}: ").tolist()
