"""Fit a seed to margins at every level of geography, and tabulate how well it went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from poststrat.arrays import Bools, Floats, Ints, divide
from poststrat.errors import InputError
from poststrat.ipf import AIM, allowed_miss, sweep_margins
from poststrat.margins import Margin
from poststrat.matching import tally
from poststrat.newton import nearest_table
from poststrat.seeds import Seed

# Frames have many more cells than transfer tables, and gain from wider blocks of areas.
LANES = 64
# Newton's method costs about this many sweeps, so slower areas are handed over to it.
MOST_SWEEPS = 100
# Sweeps that came this near, as a share of the population, are a good start for it.
NEAR = 1e-3
# Its cost grows with the cube of the categories outside the largest margin.
MOST_CATEGORIES = 2000
# Wider margins are given up when this many rounds fail to cut their miss by this factor.
STALL_ROUNDS, STALL_FACTOR, MOST_ROUNDS = 5, 0.99, 5000


@dataclass(frozen=True, eq=False)
class Fit:
    """`counts` (area, cell) and the work that each area took. The first margin is by area."""

    seed: Seed
    margins: list[Margin]
    counts: Floats
    sweeps: Ints
    steps: Ints
    misses: list[Floats]

    @cached_property
    def missed(self) -> list[Bools]:
        """For each margin, the places where it is not met."""
        return [
            ~(np.abs(miss).max(axis=0) <= allowed_miss(margin.totals))
            for margin, miss in zip(self.margins, self.misses, strict=True)
        ]

    def by_area(self) -> pd.DataFrame:
        local = [i for i, margin in enumerate(self.margins) if margin.level == "area"]
        largest = np.array([np.abs(self.misses[i]).max(axis=0) for i in local])
        names = np.array([self.margins[i].name for i in local])
        population = self.counts.sum(axis=1)
        shares = divide(self.seed.weights, self.seed.weights.sum(axis=0)).T[self.seed.group_of]
        ratios = pd.DataFrame(divide(self.counts, shares * population[:, None], otherwise=np.inf))
        return pd.DataFrame(
            {
                "area": self.margins[0].places,
                "population": population,
                "largest_miss": largest.max(axis=0),
                "worst_margin": np.where(largest.max(axis=0) > 0.01, names[largest.argmax(0)], ""),
                "sweeps": self.sweeps,
                "newton_steps": self.steps,
                "lowest_ratio": ratios.min(axis=1).replace(np.inf, 1.0),
                "highest_ratio": ratios.replace(np.inf, np.nan).max(axis=1).fillna(1.0),
            }
        )

    def by_category(self) -> pd.DataFrame:
        parts = []
        for margin, miss in zip(self.margins, self.misses, strict=True):
            kinds = [":".join(row) for row in margin.categories.to_numpy().tolist()]
            names = [[margin.name], margin.places, kinds]
            values = {"given": margin.given, "target": margin.counts}
            values |= {"fitted": np.maximum(margin.counts + miss, 0), "miss": miss}
            index = pd.MultiIndex.from_product(names, names=["margin", "place", "category"])
            parts.append(pd.DataFrame({name: v.T.ravel() for name, v in values.items()}, index))
        return pd.concat(parts).reset_index()


def fit(seed: Seed, margins: Sequence[Margin], ranked: int, settle: bool) -> Fit:
    """Meet the margins, or come as near as can be, with the first `ranked` in turn coming first.

    Unless asked to `settle` for that, a conflict within areas ends the fitting.
    """
    local = [margin for margin in margins if margin.level == "area"]
    wide = [margin for margin in margins if margin.level != "area"]
    ranked = sum(margin.level == "area" for margin in margins[:ranked])
    counts = np.ascontiguousarray(seed.weights.T)[seed.group_of]
    sweeps, steps = np.zeros((2, len(counts)), dtype=np.int64)
    misses = _fit_areas(counts, local, ranked, AIM, sweeps, steps)
    found = Fit(seed, local, counts, sweeps, steps, misses)
    if not wide or (np.any(found.missed) and not settle):
        return found

    reachable = [replace(m, counts=m.found_in(counts)) for m in local]
    history = [np.inf] * STALL_ROUNDS
    for _ in range(MOST_ROUNDS):
        history.append(_scale_to_wider(counts, wide))
        done = history[-1] < AIM or history[-1] > STALL_FACTOR * history[-1 - STALL_ROUNDS]
        _fit_areas(counts, reachable, 0, AIM if done else history[-1] / 10, sweeps, steps)
        if done:
            break
    else:
        _fit_areas(counts, reachable, 0, AIM, sweeps, steps)
    misses = [margin.found_in(counts) - margin.counts for margin in (*local, *wide)]
    return Fit(seed, [*local, *wide], counts, sweeps, steps, misses)


def _scale_to_wider(counts: Floats, margins: list[Margin]) -> float:
    """Scale `counts` in place. Returns the largest miss before it, as a share of its place."""
    worst = 0.0
    for margin in margins:
        found = margin.found_in(counts)
        worst = max(worst, divide(np.abs(found - margin.counts), margin.totals).max())
        counts *= divide(margin.counts, found).T[:, margin.category_of][margin.place_of]
    return worst


def _fit_areas(
    counts: Floats, margins: list[Margin], ranked: int, aim: float, sweeps: Ints, steps: Ints
) -> list[Floats]:
    """Fit `counts` in place, adding to `sweeps` and `steps`. Returns each margin's misses."""
    codes, totals = [margin.category_of for margin in margins], margins[0].totals
    misses = [np.empty_like(margin.counts) for margin in margins]
    sizes = [len(margin.counts) for margin in margins]
    for first in range(0, len(counts), LANES):
        block = slice(first, first + LANES)
        targets = [margin.counts[:, block] for margin in margins]
        tables, missed, made = sweep_margins(
            counts[block].T, codes, targets, aim, MOST_SWEEPS, LANES
        )
        sweeps[block] += made
        worst = divide(np.abs(np.concatenate(missed)).max(axis=0), totals[block])
        for lane in np.flatnonzero(~(worst <= aim)).tolist():
            if sum(sizes) - max(sizes) > MOST_CATEGORIES:
                raise InputError(
                    margins[0].source,
                    f"the margins are not met in {margins[0].where(first + lane)}, and have too "
                    f"many categories to diagnose (over {MOST_CATEGORIES:,} beside the largest)",
                    "Merge categories, or leave a cross-table out.",
                )
            wanted = [target[:, lane] for target in targets]
            start = tables[:, lane] if worst[lane] < NEAR else None
            tables[:, lane], taken = _finish(
                counts[first + lane], start, codes, wanted, ranked, aim
            )
            steps[first + lane] += taken
            for miss, own in zip(missed, _misses(tables[:, lane], codes, wanted), strict=True):
                miss[:, lane] = own
        counts[block] = tables.T
        for miss, own in zip(misses, missed, strict=True):
            miss[:, block] = own
    return misses


def _finish(
    seed: Floats,
    start: Floats | None,
    codes: list[Ints],
    targets: list[Floats],
    ranked: int,
    aim: float,
) -> tuple[Floats, int]:
    """One area's table by Newton's method, from where the sweeps left off if that was near."""
    steps, total = 0, targets[0].sum()
    if start is not None:
        table, steps = nearest_table(start, codes, targets, 0, aim)
        if np.abs(np.concatenate(_misses(table, codes, targets))).max() <= 10 * aim * total:
            return table, steps
    table = seed
    reached: list[Floats] = []
    for end in sorted({*range(1, ranked + 1), len(codes)}):
        wanted = [*reached, *targets[len(reached) : end]]
        table, taken = nearest_table(table, codes[:end], wanted, len(reached), aim)
        steps += taken
        if reached:
            # Firm margins give very slightly under great strain, which this takes back.
            table = nearest_table(table, codes[: len(reached)], reached, 0, aim)[0]
        reached = [tally(codes[i], table, len(wanted[i])) for i in range(end)]
    # A target of zero is approached and never reached.
    for code, target, people in zip(codes, targets, reached, strict=True):
        table[((target == 0) & (people < 100 * aim * total))[code]] = 0
    return table, steps


def _misses(table: Floats, codes: list[Ints], targets: list[Floats]) -> list[Floats]:
    return [tally(c, table, len(t)) - t for c, t in zip(codes, targets, strict=True)]
