"""Duncan and Davis's method of bounds."""

import numpy as np

from mrp_ei.inputs.districts import District
from mrp_ei.results.limits import Limits, cell_bounds
from mrp_ei.rxc.estimate import Estimate, Solution, counts
from mrp_ei.rxc.planning import Prepared
from poststrat.arrays import divide


class Deterministic:
    options, pools = (), False

    def check(self, prepared: Prepared) -> None:
        prepared.check_memory(2)

    def solve(self, prepared: Prepared) -> Solution:
        estimates = [_bounded(district) for district in prepared.reported]
        limits = Limits.stacked([counts(prepared.reported, estimates)])
        return Solution(estimates, limits, {}, {}, {"whole_votes": False}, [])


def _bounded(district: District) -> Estimate:
    """The estimate has all of a unit's rows choosing alike."""
    x, y, sizes = district.x, district.y, district.x.sum(axis=1)
    limits = np.stack(cell_bounds(x, y), axis=3)
    units = x[:, :, None] * divide(y, sizes[:, None])[:, None]
    expected = np.outer(sizes, y.sum(axis=0) / y.sum())
    return Estimate(
        units.sum(axis=0), limits.sum(axis=0), expected, units.transpose(1, 2, 0), limits
    )
