"""An exit poll's vote, added to a frame."""

import numpy as np

from mrp_ei.inputs.reconciling import Returns
from mrp_ei.results.cells import option_column
from mrp_ei.results.draws import Draws
from poststrat import Frame, InputError, labels
from poststrat.arrays import normalised, sum_by
from poststrat.cells import cross
from poststrat.errors import listing
from poststrat.matching import match_rows


def with_vote(frame: Frame, name: str, groups: Draws, returns: Returns) -> Frame:
    """`groups` has the poll's ballots by some of the frame's variables, and by option."""
    options, by = returns.options, list(groups.labels.columns[:-1])
    types = labels.distinct_rows(frame.cells, by)[1]
    polled = groups.labels.iloc[:: len(options)]
    for variable in by:
        if absent := labels.absent(types[variable].cat.categories, polled[variable].unique()):
            problem = f"no voter has {variable} {listing(absent)}, which the frame has"
            raise InputError("the voter file", problem, "Recode one to the other's labels.")
    row, votes = match_rows(polled[by], types), groups.point.reshape(len(polled), -1)
    # One average voter stands in where the file has nobody of a type.
    votes = sum_by(row[row >= 0], votes[row >= 0], len(types)) + votes.sum(axis=0) / votes.sum()
    chances = cross(types, option_column(options, name)).assign(count=votes.ravel())

    areas = frame.areas["area"]
    found = [labels.locate(returns.places[kind], areas) for kind in ("district", "unit")]
    area = max(found, key=lambda own: (own >= 0).sum())
    results = sum_by(area[area >= 0], returns.votes[area >= 0], len(areas))
    # An area with no result keeps what its people's chances give.
    people = sum_by(labels.distinct_rows(frame.cells, by)[0], frame.counts.T, len(types))
    expected = people.T @ normalised(votes)
    results = np.where(results.any(axis=1, keepdims=True), results, expected)
    totals = cross(frame.areas[["area"]], option_column(options)).assign(votes=results.ravel())
    return frame.with_variable(name, chances, totals)
