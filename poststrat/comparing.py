"""List the categories that do not line up between two tables."""

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.bands import locate_bands
from poststrat.errors import InputError, listing
from poststrat.frame import Frame
from poststrat.io import Settings, Source, read_table
from poststrat.table import AMOUNTS, is_long


def mismatches(
    survey: Source | Frame, census: Source | Frame, *, columns: Settings = None
) -> pd.DataFrame:
    """The labels that only one of two tables or frames has, in the variables that both have.

    Parameters
    ----------
    survey, census
        Two tables or frames.
    columns
        Your names for standard columns, as in `{"unit": "precinct"}`.

    Returns
    -------
    DataFrame
        `variable`, `category`, `only_in` (`survey` or `census`) and `nearest`: the other's band
        that holds the label, or its most similar label, or blank.

    Examples
    --------
    >>> table = mismatches("survey.csv", frame)
    """
    source, asked = _categories(survey, "survey", columns)
    counted = _categories(census, "census", columns)[1]
    if not (shared := [name for name in asked if labels.among(name, counted)]):
        problem = f"it shares no variable with the census, which has {listing(counted, 12)}"
        raise InputError(source, problem, "Give the columns the same names.")
    rows = []
    for variable, position in zip(shared, labels.locate(shared, counted), strict=True):
        sides = [asked[variable], list(counted.values())[position]]
        for name, (ours, theirs) in (("survey", sides), ("census", sides[::-1])):
            lone = labels.absent(ours, theirs)
            # A label that already has its match is not a likely match for another.
            spare = labels.absent(theirs, ours) or theirs
            for label, at in zip(lone, locate_bands(lone, theirs), strict=True):
                rows.append((variable, label, name, theirs[at] if at >= 0 else _near(label, spare)))
    return pd.DataFrame(rows, columns=["variable", "category", "only_in", "nearest"])


def _categories(
    source: Source | Frame, role: str, columns: Settings
) -> tuple[str, dict[str, list[str]]]:
    """The table's name, and each variable's labels."""
    if isinstance(source, Frame):
        source = pd.concat([source.areas, source.cells], axis=1)
    table = read_table(source, role, ["area"], columns)
    values = {name: table.rows[name] for name in table.others(*AMOUNTS, "weight")}
    if is_long(table):
        category = values.pop(table.require("category"))
        variable = np.asarray(labels.encode(values.pop(table.require("variable"))))
        values |= {str(name): part for name, part in category.groupby(variable)}
    return table.name, {name: list(labels.encode(v).categories) for name, v in values.items()}


def _near(label: str, among: list[str]) -> str:
    """The one label that this abbreviates or spells out, or else the most like it."""
    key = labels.key(label)
    starts = [o for o in among if labels.key(o).startswith(key) or key.startswith(labels.key(o))]
    hint = labels.hint(label, among)
    return starts[0] if len(starts) == 1 else hint[hint.find("'") + 1 : hint.rfind("'")]
