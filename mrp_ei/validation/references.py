"""A survey's national table, for scoring flows whose true table nobody knows."""

import numpy as np
import pandas as pd

from mrp_ei.inputs.options import kinds_of
from mrp_ei.results.transfers import Transfers
from poststrat import labels
from poststrat.arrays import divide
from poststrat.errors import listing
from poststrat.table import Table


def is_reference(known: Table) -> bool:
    """A known table has counts. A survey has only shares, often of only some cells."""
    return bool(known.find("share")) and not known.find("count")


def compare(result: Transfers, reference: Table) -> pd.DataFrame:
    """Each surveyed cell beside its estimate, as shares of those who voted both times."""
    cells = reference.labelled(["from", "to"])
    reference.refuse_repeats(cells)
    cells = cells.astype("str").assign(surveyed=reference.numbers("share"))
    if cells["surveyed"].max() > 1.5:
        raise reference.error("the shares look like percentages", "Give fractions of each row.")
    kinds = kinds_of([*cells["from"], *cells["to"]], reference.roles)[0]
    absent = cells["surveyed"].where(~kinds.votes(cells["to"]), 0).groupby(cells["from"])
    cells["surveyed"] /= 1 - absent.transform("sum")
    cells = cells[kinds.votes(cells["from"]) & kinds.votes(cells["to"])].reset_index(drop=True)

    counts = result.matrix(value="count")
    counts = counts.loc[:, result.kinds.votes(counts.columns)]
    places = []
    for side, options in (("from", counts.index), ("to", counts.columns)):
        places.append(labels.locate(cells[side], options))
        if len(lost := cells[side][places[-1] < 0].unique()):
            remedy = f"{labels.hint(lost[0], options)}Use the same labels, and merge no options."
            raise reference.error(f"{side} {listing(lost)} is not among the estimates", remedy)
    voters = counts.to_numpy().sum(axis=1)[places[0]]
    return cells.assign(share=divide(counts.to_numpy()[tuple(places)], voters), voters=voters)


def distance(cells: pd.DataFrame) -> float:
    """The percentage of voters whom the estimate and the survey put in different cells."""
    gaps = cells.assign(gap=(cells["share"] - cells["surveyed"]).abs()).groupby("from")
    return float(50 * np.average(gaps["gap"].sum(), weights=gaps["voters"].first()))
