"""Duncan and Davis's method of bounds."""

import numpy as np

from mrp_ei.results.limits import cell_bounds
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate


def fit(task: Task) -> Estimate:
    """The two "draws" are the bounds. The estimate has all of a unit's rows choosing alike."""
    x, y = task.district.x, task.district.y
    limits = np.stack(cell_bounds(x, y), axis=3)
    units = x[:, :, None] * task.shares()[1][:, None]
    expected = np.outer(task.sizes, y.sum(axis=0) / y.sum())
    return Estimate(
        units.sum(axis=0), limits.sum(axis=0), expected, units.transpose(1, 2, 0), limits
    )
