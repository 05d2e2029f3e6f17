"""Learn the transfer model's priors for each kind of table, and write mrp_ei/rxc/priors.json.

    python scripts/learn_priors.py [ROUNDS]

The priors are those that put the fewest voters in the wrong cell, and give the best intervals, in
tables whose answer is known. They are partially pooled: all kinds share one departure from START,
and each kind has one of its own. A round refits every case once for each prior, to find how its
cells move, and solves that linear problem. The last is solved again without each source, and that
source's cases are refitted to score it. The first round starts from the present priors, and each
takes about three minutes.
"""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from transfer_cases import Case, all_cases

from mrp_ei.rxc import assumptions
from mrp_ei.rxc.assumptions import Assumptions, KindPriors

USUAL = KindPriors(
    loyalty=2.2,
    blank_loyalty=2.2,
    loyalty_doubt=0.6,
    affinity=0.4,
    pair_sd=0.3,
    local_sd=0.15,
    context=0.5,
    context_sd=0.4,
    free_context=0.2,
    units_halving=400,
    degrees_of_freedom=10,
    discrepancy=0.1,
    shared_discrepancy=0.1,
    small_cell_discrepancy=0.8,
)
# Few ballots are exhausted or leak, and those few are hard to place.
RANKED = replace(USUAL, loyalty=0, blank_loyalty=0, loyalty_doubt=0, small_cell_discrepancy=1.2)
MUTUAL = replace(USUAL, mutual_sd=USUAL.pair_sd)
# Between two counts of one ballot, an odd unit is often a miscount. Otherwise it is a real place.
APART = replace(USUAL, degrees_of_freedom=30)
# These serve turnout too, in which habit is weaker than loyalty to a party.
GROUPS = replace(APART, blank_loyalty=1)
WEAK_SD, POLARISED_SD, MAIN_CONTEXT = 0.1, 0.45, 1.0
# Options without ties go together more by place, and less by voter, than their maps suggest.
UNTIED = replace(USUAL, context=1.2)
START = {
    # The totals are so exact that one miscounted unit could steer the rest.
    "final-round": replace(RANKED, degrees_of_freedom=3, units_halving=150),
    "second-choice": replace(RANKED, mutual_sd=USUAL.pair_sd, main_context=MAIN_CONTEXT),
    "groups": replace(GROUPS, pair_sd=POLARISED_SD, likeness=1),
    "mixed-groups": replace(GROUPS, pair_sd=WEAK_SD, affinity=0),
    "unrelated": replace(UNTIED, pair_sd=WEAK_SD, affinity=0),
    "partisan": replace(UNTIED, pair_sd=POLARISED_SD, likeness=2, main_context=MAIN_CONTEXT),
    "elections": replace(APART, mutual_sd=USUAL.pair_sd),
    # No known table is of this kind. Without turnover, context should be as it is on one ballot.
    "same-voters": replace(MUTUAL, context=0.72),
    # Surveys find that about one in a hundred of a finalist's returning voters cross over.
    "run-off": replace(
        APART, stayers=300, crossers=3, rivalry=1.2, affinity=1, free_context=0, units_halving=100
    ),
    "split-tickets": replace(
        MUTUAL, moving=1, main_context=2, free_context=0, units_halving=4000, discrepancy=0
    ),
}
TIED = ["elections", "same-voters", "run-off", "split-tickets"]
MAPPED = [kind for kind in START if kind != "mixed-groups"]
# Slopes are added to, in these kinds.
SLOPES = {
    "affinity": MAPPED,
    "likeness": ["groups", "unrelated", "partisan", *TIED],
    "small_loyalty": TIED,
    "protest": TIED,
}
# Scales are multiplied, wherever they are not zero. Errors that the model cannot see look smaller
# in the cases that it was fitted to, so they are learnt only where there are hundreds of tables.
SCALES = {
    name: list(START)
    for name in [
        "loyalty",
        "blank_loyalty",
        "loyalty_doubt",
        "pair_sd",
        "mutual_sd",
        "local_sd",
        "context",
        "free_context",
        "main_context",
        "units_halving",
    ]
}
UNSEEN = ["context_sd", "shared_discrepancy", "small_cell_discrepancy"]
SCALES |= {name: ["split-tickets"] for name in UNSEEN}
# The known tables are of party and turnout. Race and vote can be far more polarised.
SCALES["pair_sd"].remove("groups")
# The two run-offs pull this opposite ways.
SCALES["units_halving"].remove("run-off")

# A case counts for 1, but these are the field's benchmarks, or hold many tables. Parts share their
# voters with other cases, and surveys have errors of their own.
WEIGHTS = {"split tickets": 4, "alone": 2, "north_carolina": 2, "southern_counties": 2}
PART_WEIGHT, SURVEY_WEIGHT = 0.25, 0.5
# An interval score of 0.1 is as bad as an error of one point.
INTERVAL_WEIGHT = 10
# Every cell counts in it for this much of the average, however few voters its row has.
SMALL_ROWS = 0.3
# A miss of much less than this, in a share or an interval's end, is luck, and not worth chasing.
LUCK = np.array([0.015, 0.005, 0.005])
NUDGE, LONGEST_STEP = 0.2, 0.6

LEARNT = SCALES | SLOPES
NAMES = list(LEARNT)
IS_SCALE = ~np.isin(NAMES, list(SLOPES))
STARTS = np.array([[getattr(own, name) for name in NAMES] for own in START.values()])
FREE = np.array([[k in LEARNT[name] for name in NAMES] for k in START]) & (~IS_SCALE | (STARTS > 0))
# The cost of a departure of 1 that all kinds share, and of one kind's own, chosen by the left-out
# scores. A slope that is let loose fits each source's accidents.
SHARED_COST, OWN_COST = np.where(IS_SCALE, 0.2, 2), np.where(IS_SCALE, 0.4, 6)


def weight_of(case):
    usual = PART_WEIGHT if case.part else SURVEY_WEIGHT if case.surveyed else 1
    return WEIGHTS.get(case.family, usual)


def priors_at(departures):
    """From departures (kind, prior)."""
    departures = departures * FREE
    values = np.where(IS_SCALE, STARTS * np.exp(departures), STARTS + departures)
    return {
        kind: replace(start, **dict(zip(NAMES, own.tolist(), strict=True)))
        for (kind, start), own in zip(START.items(), values, strict=True)
    }


def departures_of(kinds):
    values = np.array([[getattr(kinds[kind], name) for name in NAMES] for kind in START])
    ratios = np.where(values * STARTS > 0, values / np.where(STARTS, STARTS, 1), 1)
    return np.where(IS_SCALE, np.log(ratios), values - STARTS) * FREE


@dataclass
class Line:
    """A case's `values` (cell, end), and their `slopes` (cell, end, prior), at `departures`.

    The ends are the share and, unless the answer is a survey, the two ends of its interval.
    `reliance` (kind, prior) is how much of each slope is owed to each kind.
    """

    case: Case
    cells: pd.DataFrame
    departures: np.ndarray
    values: np.ndarray
    slopes: np.ndarray
    reliance: np.ndarray

    @classmethod
    def of(cls, case, departures):
        def ends(moved):
            cells = case.cells(Assumptions(priors_at(moved)))
            return cells, cells.filter(["share", "lower", "upper"]).to_numpy()

        shares = np.array([case.reliance(kind).mean() for kind in START])
        reliance = (
            shares[:, None]
            * FREE
            * np.where(IS_SCALE, STARTS * np.exp(departures) / STARTS.max(axis=0).clip(1e-9), 1)
        )
        total = reliance.sum(axis=0)
        cells, values = ends(departures)
        slopes = np.zeros((*values.shape, len(NAMES)))
        for i in np.flatnonzero(total > 0.002):
            nudged = departures + NUDGE * (np.arange(len(NAMES)) == i)
            slopes[..., i] = (ends(nudged)[1] - values) / NUDGE
        return cls(case, cells, departures, values, slopes, reliance / np.maximum(total, 1e-9))

    def loss(self, departures):
        """And its gradient. The root keeps the hardest cases from deciding everything."""
        moves = (self.reliance * (departures - self.departures)).sum(axis=0)
        gaps = self.values + self.slopes @ moves - self.cells["true_share"].to_numpy()[:, None]
        sizes, weight = np.hypot(gaps, LUCK[: gaps.shape[1]]), self.cells["weight"].to_numpy()
        # The interval score is 20 times each end's miss, less 19 times the width.
        tested = self.cells["true_share"].between(0, 1, inclusive="neither").to_numpy()
        both = tested * (weight + SMALL_ROWS * weight.mean())
        both *= INTERVAL_WEIGHT / both.sum()
        far = np.column_stack([50 * weight, 20 * both, 20 * both])[:, : gaps.shape[1]]
        wide = np.column_stack([0 * both, 19 * both, -19 * both])[:, : gaps.shape[1]]
        root = np.sqrt(1 + (far * sizes + wide * gaps).sum())
        gradient = np.tensordot(far * gaps / sizes + wide, self.slopes, 2) * self.reliance
        weight = weight_of(self.case)
        return weight * root, weight * gradient / (2 * root)


def solved(lines, start, longest=None):
    def loss(flat):
        departures = flat.reshape(start.shape) * FREE
        shared = OWN_COST * departures.sum(axis=0) / (OWN_COST * FREE.sum(axis=0) + SHARED_COST)
        own = (departures - shared) * FREE
        parts = [line.loss(departures) for line in lines]
        value = (SHARED_COST * shared**2).sum() + (OWN_COST * own**2).sum()
        gradient = 2 * OWN_COST * own + sum(part[1] for part in parts)
        return value + sum(part[0] for part in parts), gradient.ravel()

    bounds = longest and [(value - longest, value + longest) for value in start.ravel()]
    found = minimize(loss, start.ravel(), jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-6)
    return found.x.reshape(start.shape) * FREE


def report(title, cases, departures):
    found = pd.DataFrame([case.scores(Assumptions(priors_at(departures(case)))) for case in cases])
    print(f"\n{title}\n", found.groupby([case.family for case in cases]).mean().round(3))
    print(found[[case.name.startswith("tables") for case in cases]].mean().round(3), flush=True)


def write(kinds):
    table = {
        kind: {name: float(f"{value:.2g}") for name, value in vars(own).items() if value}
        for kind, own in kinds.items()
    }
    path = Path(assumptions.__file__).with_name("priors.json")
    path.write_text(json.dumps(table, indent=1) + "\n")
    print(pd.DataFrame(table).fillna(0))


def main(rounds=1):
    cases, departures = all_cases(), departures_of(Assumptions().kinds)
    for _ in range(int(rounds)):
        lines = [Line.of(case, departures) for case in cases]
        # A whole step overshoots.
        departures = (departures + solved(lines, departures, LONGEST_STEP)) / 2
    write(priors_at(departures))
    report("With every source", cases, lambda case: departures)
    folds = {
        source: solved([line for line in lines if line.case.source != source], departures)
        for source in {case.source for case in cases}
    }
    report("Each source left out", cases, lambda case: folds[case.source])


if __name__ == "__main__":
    main(*sys.argv[1:])
