"""Learn the transfer model's priors for each kind of table, and write mrp_ei/rxc/priors.json.

True tables give each kind's odds ratios and context. The maps inform both the prior and the
likelihood, and the model is never exact, so a cautious search on error and interval score then
adjusts them. Both steps are repeated without each source, to score it. About ten minutes.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import true_logits
from transfer_cases import all_cases

from mrp_ei.rxc import assumptions
from mrp_ei.rxc.assumptions import Assumptions, KindPriors

USUAL = KindPriors(
    loyalty=2.2,
    blank_loyalty=2.2,
    loyalty_doubt=0.8,
    affinity=0.4,
    pair_sd=0.3,
    local_sd=0.2,
    context=0.5,
    context_sd=0.3,
    free_context=0.2,
    units_halving=500,
    discrepancy=0.1,
    shared_discrepancy=0.1,
    small_cell_discrepancy=0.8,
)
RANKED = replace(USUAL, loyalty=0, blank_loyalty=0)
# The known tables are of party and turnout. Race and vote can be far more polarised.
GROUPS = replace(USUAL, blank_loyalty=1, likeness=1, pair_sd=0.45, local_sd=0.1, free_context=0.12)
MIXED = replace(GROUPS, affinity=0.05, likeness=0, pair_sd=0.1, free_context=0.4, discrepancy=0)
# No true table follows voters between elections, so these start from what surveys show.
ELECTIONS = replace(
    USUAL,
    small_loyalty=0.4,
    loyalty_doubt=0.35,
    mutual_sd=0.4,
    context=0.45,
    context_sd=0.45,
    units_halving=300,
    discrepancy=0.2,
)
# Without turnover, units differ less by chance events, and context is more as on one ballot.
SAME_VOTERS = replace(ELECTIONS, context=0.75, context_sd=0.55, units_halving=1000)
RUN_OFF = replace(
    USUAL,
    small_loyalty=0.4,
    loyalty_doubt=0.1,
    rivalry=1.2,
    stayers=300,
    crossers=3,
    affinity=1,
    context=0.25,
    free_context=0.05,
    units_halving=100,
    discrepancy=0.2,
    shared_discrepancy=0.2,
)
SPREAD = ["affinity", "pair_sd", "local_sd", "context", "context_sd"]
TRUST = ["free_context", "context", "affinity", "pair_sd", "units_halving"]
# For each kind: where it starts, what true tables then replace, and what the search adjusts.
PLAN = {
    "final-round": (RANKED, SPREAD, TRUST),
    "second-choice": (replace(RANKED, mutual_sd=0.3, main_context=1), SPREAD, TRUST),
    "groups": (GROUPS, ["affinity", "context"], ["context", "affinity", "units_halving"]),
    "mixed-groups": (MIXED, [], ["affinity", "context"]),
    "unrelated": (USUAL, [*SPREAD, "likeness"], ["blank_loyalty", *TRUST[:4]]),
    "partisan": (replace(USUAL, main_context=0.7), [*SPREAD, "likeness"], TRUST[:3]),
    "elections": (ELECTIONS, [], ["affinity", "free_context"]),
    "same-voters": (SAME_VOTERS, [], []),
    "run-off": (RUN_OFF, [], ["units_halving", "affinity"]),
    "split-tickets": (
        replace(
            USUAL,
            affinity=0.3,
            shared_discrepancy=0.16,
            pair_sd=0.35,
            protest=0.3,
            mutual_sd=0.6,
            main_context=2,
            free_context=0,
            moving=1,
            units_halving=6000,
            discrepancy=0,
            small_cell_discrepancy=0.2,
        ),
        ["context"],
        ["context"],
    ),
}
# A step multiplies a prior by this, and must cut the loss by this fraction to be taken.
STEP, GAIN = 1.5, 0.005
# Any more, and the lean could outweigh the pattern that it is part of, and reverse a table.
MOST_CONTEXT = 1.2
# An interval score of 0.1, or coverage short by that much, is as bad as an error of one point.
INTERVAL_WEIGHT = 10
START = {name: start for name, (start, _, _) in PLAN.items()}


@cache
def reliance(case):
    shares = {name: case.reliance(name) for name in PLAN}
    return {name: own for name, own in shares.items() if own.any()}


@cache
def measurements(case):
    return true_logits.measurements(case, Assumptions(START))


@cache
def _scores(case, used):
    return case.scores(Assumptions(START | dict(used)))


def scores(case, kinds):
    return _scores(case, tuple((name, kinds[name]) for name in reliance(case)))


def measured(name, cases):
    start, wanted, _ = PLAN[name]
    known = [case for case in cases if not case.surveyed]
    if not (wanted and known):
        return start
    districts = [district for case in known for district in measurements(case)]
    weights = [w / len(reliance(case)[name]) for case in known for w in reliance(case)[name]]
    features = ["affinity", "likeness", "loyalty", "blank_loyalty"]
    found = true_logits.priors(districts, weights, features)
    # Two digits are all that a few elections can give, and let the folds share their fits.
    found["context"] = min(found["context"], MOST_CONTEXT)
    return replace(start, **{key: max(round(found[key] * 20) / 20, 0.05) for key in wanted})


def _loss(error, interval_score=0, coverage=1):
    return error + INTERVAL_WEIGHT * (interval_score + max(0.95 - coverage, 0))


def searched(name, cases, kinds):
    def loss(priors):
        found = [scores(case, kinds | {name: priors}) for case in cases]
        # The root keeps the hardest cases from deciding everything.
        return np.sqrt([_loss(**own) for own in found]).sum()

    best = kinds[name]
    for key in PLAN[name][2]:
        for factor in (1 / STEP, STEP):
            before = best
            for _ in range(3):
                trial = replace(best, **{key: float(f"{getattr(best, key) * factor:.2g}")})
                if trial.context > MOST_CONTEXT or not loss(trial) < (1 - GAIN) * loss(best):
                    break
                best = trial
            if best is not before:
                break
    return best


def learn(cases):
    own = {n: [c for c in cases if n in reliance(c) and reliance(c)[n].mean() > 0.1] for n in PLAN}
    kinds = {name: measured(name, own[name]) for name in PLAN}
    for name in PLAN:
        kinds[name] = searched(name, own[name], kinds)
    return kinds


def main():
    cases = all_cases()
    kinds = learn(cases)
    table = {name: {k: v for k, v in vars(own).items() if v} for name, own in kinds.items()}
    Path(assumptions.__file__).with_name("priors.json").write_text(
        json.dumps(table, indent=1) + "\n"
    )
    print(pd.DataFrame(table).fillna(0))

    def report(title, priors):
        found = pd.DataFrame([scores(case, priors(case)) for case in cases])
        print(f"\n{title}\n", found.groupby([case.family for case in cases]).mean().round(3))
        print(found[[case.name.startswith("tables") for case in cases]].mean().round(3), flush=True)

    report("With every source", lambda case: kinds)
    folds = {s: learn([c for c in cases if c.source != s]) for s in {c.source for c in cases}}
    report("Each source left out", lambda case: folds[case.source])


if __name__ == "__main__":
    main()
