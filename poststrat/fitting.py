"""Fit a seed to margins at every level of geography, and tabulate how well it went."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from poststrat.arrays import Bools, Floats, Ints, divide
from poststrat.errors import InputError
from poststrat.ipf import AIM, allowed_miss, sweep_margins
from poststrat.margins import Margin
from poststrat.newton import Target, nearest_tables
from poststrat.seeds import Seed

# Areas raked together: enough to fill vector registers, few enough to stay in cache.
LANES = 64
# Newton's method costs about this many sweeps, so slower areas are handed over to it.
MOST_SWEEPS = 100
# Sweeps that came this near, as a share of the population, are a good start for it.
NEAR = 1e-3
# It holds a number for each pair of categories, outside the largest margin, in each area solved
# at once. Problems with more have only sweeps, and are allowed this many times as many.
MOST_PAIRS, PATIENCE = 20_000_000, 100
# Sweeps of the areas' margins between one scaling to the wider margins and the next.
SWEEPS_IN_ROUND = 2


@dataclass(frozen=True, eq=False)
class Fit:
    """`counts` (area, cell) and the work that each area took."""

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
                "area": self.margins[local[0]].places,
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
    seeds = np.ascontiguousarray(seed.weights.T)
    if len(local) == len(margins) or not settle:
        found = _fit_areas(seed, local, ranked)
        if len(local) == len(margins) or np.any(found.missed):
            return found

    targets = [Target(m.category_of, m.place_of, m.counts) for m in margins]
    wide = [target for target, m in zip(targets, margins, strict=True) if m.level != "area"]
    counts, sweeps, steps = seeds[seed.group_of], 0, 0
    solvable = _pairs(margins) * len(counts) <= MOST_PAIRS
    while sweeps < MOST_SWEEPS * (1 if solvable else PATIENCE):
        for target in wide:
            factors = divide(target.counts, target.found_in(counts)).T[:, target.category_of]
            counts *= factors[target.place_of]
        misses = _sweep_areas(counts, local, SWEEPS_IN_ROUND)[0]
        sweeps += SWEEPS_IN_ROUND
        worst = max(_worst(misses, local[0].totals).max(), _worst_miss(counts, wide))
        if worst <= AIM:
            break
    else:
        _refuse_unless(solvable, margins[0])
        start = counts if worst < NEAR else None
        counts, steps = _finish(seeds[seed.group_of], start, local[0].totals, targets, ranked)
    misses = [target.found_in(counts) - target.counts for target in targets]
    work = np.full(len(counts), sweeps), np.full(len(counts), steps)
    return Fit(seed, list(margins), counts, *work, misses)


def _fit_areas(seed: Seed, margins: list[Margin], ranked: int) -> Fit:
    """Fit each area to its own margins."""
    seeds, totals = np.ascontiguousarray(seed.weights.T), margins[0].totals
    counts, solvable = seeds[seed.group_of], _pairs(margins) <= MOST_PAIRS
    misses, sweeps = _sweep_areas(counts, margins, MOST_SWEEPS * (1 if solvable else PATIENCE))
    worst, steps = _worst(misses, totals), np.zeros_like(sweeps)
    for area in np.flatnonzero(~(worst <= AIM)).tolist():
        _refuse_unless(solvable, margins[0])
        one = slice(area, area + 1)
        targets = [Target(m.category_of, np.zeros(1, np.int64), m.counts[:, one]) for m in margins]
        start = counts[one] if worst[area] < NEAR else None
        own = seeds[seed.group_of[one]]
        counts[one], steps[area] = _finish(own, start, totals[one], targets, ranked)
        for miss, target in zip(misses, targets, strict=True):
            miss[:, one] = target.found_in(counts[one]) - target.counts
    return Fit(seed, margins, counts, sweeps, steps, misses)


def _sweep_areas(counts: Floats, margins: list[Margin], most: int) -> tuple[list[Floats], Ints]:
    """Rake `counts` in place, a block at a time. Returns the misses, and each area's sweeps."""
    codes, misses, sweeps = [margin.category_of for margin in margins], [], []
    for first in range(0, len(counts), LANES):
        block = slice(first, first + LANES)
        targets = [margin.counts[:, block] for margin in margins]
        tables, missed, made = sweep_margins(counts[block].T, codes, targets, AIM, most)
        counts[block] = tables.T
        misses.append(missed)
        sweeps.append(made)
    return [np.hstack(parts) for parts in zip(*misses, strict=True)], np.concatenate(sweeps)


def _finish(
    seeds: Floats, start: Floats | None, people: Floats, targets: list[Target], ranked: int
) -> tuple[Floats, int]:
    """Tables by Newton's method, from where the sweeps left off if that was near."""
    steps = 0
    if start is not None:
        tables, steps = nearest_tables(start, people, targets, 0, AIM)
        if _worst_miss(tables, targets) <= 10 * AIM:
            return tables, steps
    tables = seeds
    reached: list[Target] = []
    for end in sorted({*range(1, ranked + 1), len(targets)}):
        wanted = [*reached, *targets[len(reached) : end]]
        tables, taken = nearest_tables(tables, people, wanted, len(reached), AIM)
        steps += taken
        if reached:
            # Firm margins give very slightly under great strain, which this takes back.
            tables = nearest_tables(tables, people, reached, 0, AIM)[0]
        reached = [target._replace(counts=target.found_in(tables)) for target in wanted]
    # A target of zero is approached and never reached.
    for target, (_, _, found) in zip(targets, reached, strict=True):
        nobody = (target.counts == 0) & (found < 100 * AIM * found.sum(axis=0))
        tables[nobody.T[:, target.category_of][target.place_of]] = 0
    return tables, steps


def _worst(misses: Sequence[Floats], totals: Floats) -> Floats:
    """Each place's largest miss, as a share of its people."""
    return divide(np.abs(np.concatenate(misses)).max(axis=0), totals)


def _worst_miss(tables: Floats, targets: Sequence[Target]) -> float:
    each = (_worst([t.found_in(tables) - t.counts], t.counts.sum(axis=0)) for t in targets)
    return max(float(worst.max()) for worst in each)


def _pairs(margins: Sequence[Margin]) -> int:
    size = sum(len(margin.counts) for margin in margins)
    return size * (size - max(len(m.counts) for m in margins if m.level == "area"))


def _refuse_unless(solvable: bool, margin: Margin) -> None:
    if not solvable:
        problem = "raking did not meet the margins, which have too many categories to diagnose"
        raise InputError(margin.source, problem, "Merge categories, or leave a cross-table out.")
