"""What the sampled methods share: their standard, and turning rates into tables."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from mrp_ei.inference.sampler import Standard
from mrp_ei.inputs.districts import District
from mrp_ei.results.units import UNIT_DRAWS
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat import InputError
from poststrat.arrays import Floats

# An ESS of 100 puts a cell's mean within a tenth of its sd.
STANDARD = Standard(
    1.05, 100, 0.01, ((400, 400, 0.87, 8), (600, 1200, 0.94, 9), (1000, 3000, 0.98, 10))
)
# The longest attempt then holds 5 GB of draws.
MOST_UNIT_CELLS = 25_000


def check_size(district: District) -> None:
    if (size := district.x.size * int(district.y.any(axis=0).sum())) > MOST_UNIT_CELLS:
        problem = f"its units have {size:,} cells in all; samplers take {MOST_UNIT_CELLS:,}"
        remedy = "Merge small options, split the district, or use the default method."
        raise InputError(f"district '{district.name}'", problem, remedy)


def sampled(fit: Callable[[Task], Estimate]) -> Callable[[Task], Estimate]:
    """Spare a sampler the options with no votes, and tables that their totals determine."""

    @wraps(fit)
    def guarded(task: Task) -> Estimate:
        district, chosen = task.district, task.district.y.sum(axis=0) > 0
        check_size(district)
        if len(district.rows) == 1 or chosen.sum() == 1:
            rates = task.shares()[1][:, None, :, None]
            report = {"r_hat": 1.0, "ess": task.spec.draws, "divergences": 0, "iterations": 0}
            return from_rates(task, np.repeat(rates, task.spec.draws, axis=3), report)
        names = [name for name, keep in zip(district.columns, chosen, strict=True) if keep]
        prior = None if task.prior is None else task.prior[:, chosen]
        narrow = replace(district, columns=names, y=district.y[:, chosen])
        found = fit(replace(task, district=narrow, prior=prior))

        def widened(part: Floats, axis: int) -> Floats:
            place = np.where(chosen, np.cumsum(chosen) - 1, 0)
            mask = chosen.reshape(-1, *[1] * (part.ndim - axis - 1))
            return np.asarray(np.take(part, place, axis=axis) * mask)

        parts = {"table": 1, "draws": 1, "expected": 1, "units": 1, "unit_draws": 2, "learnt": 1}
        given = {name: axis for name, axis in parts.items() if getattr(found, name) is not None}
        wide: dict[str, Any] = {n: widened(getattr(found, n), axis) for n, axis in given.items()}
        return replace(found, **wide)

    return guarded


def from_rates(task: Task, rates: Floats, report: dict[str, float]) -> Estimate:
    """`rates` is (unit, row, column, draw)."""
    x = task.district.x
    cells = x[:, :, None, None] * rates
    units, draws = cells.mean(axis=3), cells.sum(axis=0)
    table = units.sum(axis=0)
    expected = x @ (table / x.sum(axis=0)[:, None])
    kept = cells[..., :UNIT_DRAWS].astype(np.float32)
    return Estimate(table, draws, expected, units.transpose(1, 2, 0), kept, report=report)
