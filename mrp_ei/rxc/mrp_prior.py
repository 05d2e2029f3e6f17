"""MRP's predictions as the prior of each district's table."""

from collections.abc import Sequence

import numpy as np

from mrp_ei.inputs.districts import District
from mrp_ei.inputs.evidence import Pairs, Parties
from mrp_ei.results.evidence import Poll
from poststrat import InputError, labels
from poststrat.arrays import divide, sum_by
from poststrat.errors import listing
from poststrat.shifting import shift_tables

# The survey may lack options with up to this share of the votes.
MOST_UNASKED = 0.05


def _variable(poll: Poll, districts: Sequence[District]) -> str:
    """The variable whose labels are the from-options: past vote, say, or race."""
    rows = sorted({row for district in districts for row in district.rows})
    matches = {v: (labels.locate(rows, own) >= 0).sum() for v, own in poll.levels().items()}
    if max(matches.values(), default=0) < 2:
        raise InputError(
            poll.name,
            f"none of its variables has the from-options ({listing(rows)}) as labels",
            "Estimate it with --past-vote, or on a frame with those groups.",
        )
    return max(matches, key=matches.__getitem__)


def pairs_of(poll: Poll, districts: Sequence[District], parties: Parties) -> Pairs:
    """Imagined respondents. Each area's table is raked to its district's totals first, so that
    only its pattern speaks, and not the survey's bias towards an option.
    """
    variable, options = _variable(poll, districts), poll.model.options
    levels, (groups, people) = poll.levels()[variable], poll.people(["area", variable])
    areas = groups["area"].cat
    cell = areas.codes.to_numpy(int) * len(levels) + labels.locate(groups[variable], levels)
    tables = sum_by(cell, people, len(areas.categories) * len(levels))
    tables = tables.reshape(-1, len(levels), len(options))
    # The last table, the nation's, serves districts that are not areas. A little of it fills gaps.
    tables = np.concatenate([tables + 1e-6 * tables.mean(axis=0), tables.sum(axis=0)[None]])
    area = labels.locate([district.name for district in districts], areas.categories)
    cells, weights, used, unasked = [], [], 0, dict[str, float]()
    for district, ties, own in zip(districts, parties, area, strict=True):
        row, column = labels.locate(district.rows, levels), labels.locate(district.columns, options)
        column = np.where(column < 0, labels.locate([p or "" for p in ties], options), column)
        x, y = district.x.sum(axis=0), district.y.sum(axis=0)
        for i in np.flatnonzero(column < 0):
            unasked[district.columns[i]] = unasked.get(district.columns[i], 0) + y[i]
        chances = divide(tables[own], tables[own].sum(axis=1, keepdims=True))[np.ix_(row, column)]
        asked = (row >= 0)[:, None] & (column >= 0)
        seed = np.where(asked, chances, y / y.sum()) + 1e-6
        raked = shift_tables(seed[..., None], x[:, None], y[:, None], 1e-6)[0][..., 0]
        index = used + np.arange(raked.size).reshape(raked.shape)
        cells.append(np.where((row >= 0)[:, None], index, -1))
        weights.append(raked.ravel())
        used += raked.size
    weight = np.concatenate(weights)
    if sum(unasked.values()) > MOST_UNASKED * weight.sum():
        problem = f"it lacks the to-option {listing(sorted(unasked, key=lambda o: -unasked[o]))}"
        raise InputError(poll.name, problem, "Use the same labels in both, or give --parties.")
    return Pairs(cells, weight * poll.worth / weight.sum())
