"""Precincts, which are named by `unit` and perhaps `district`, in the tables of an analysis."""

import pandas as pd

from mrp_ei.inputs.counts import districts_of, place_names
from mrp_ei.inputs.voters import find_places
from poststrat import labels
from poststrat.arrays import Ints
from poststrat.table import Table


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
    return place_names(places[["district", "unit"]].to_numpy())
