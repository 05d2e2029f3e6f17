"""The transfer model's draws against Hamiltonian Monte Carlo on the same posterior. Three minutes.

Each case is fitted as one district. Model discrepancy and doubt about the lean are left out of
both: they are not part of the posterior, and are added to its draws.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from transfer_cases import all_cases

from mrp_ei.inference import hamiltonian
from mrp_ei.inference.sampler import Standard
from mrp_ei.rxc import tables
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.fit import Joint, fit
from mrp_ei.rxc.uncertainty import SharedErrors

DRAWS = 2000
STANDARD = Standard(1.02, 400, 0.01, ((300, 500, 0.8, 6), (600, 2000, 0.95, 8)))
UNSEEN = dict.fromkeys(["discrepancy", "shared_discrepancy", "small_cell_discrepancy"], 0.0)


def sampled(found, rng):
    """Tables (row, column, draw), from the exact likelihood and exact raking of every unit."""
    (model,), (mode,) = found.models, found.points
    root, shared = found.factor.colour(np.eye(found.factor.size)), found.factor.border
    centre = np.concatenate([np.zeros(shared), mode])
    joint = Joint([model.problem])
    joint.models = [model]

    def leapfrog(point, gradient, momentum, steps, most, turning):
        start = point.copy()
        for taken in range(1, most + 1):  # noqa: B007
            momentum += steps * gradient / 2
            point += steps * momentum
            density, slope = joint.evaluate(centre + root @ point)
            gradient[:] = slope @ root
            momentum += steps * gradient / 2
            if turning and not (point - start) @ momentum > 0:
                break
        return density, taken

    def table(point):
        seeds = tables._expected(model, *model.odds((centre + root @ point)[shared:]))
        # Chance: which voters happened to choose what.
        voters = seeds.sum(axis=2, keepdims=True) + 1e-3
        seeds *= rng.gamma(voters, 1 / voters).clip(1e-3)
        return {"table": tables._balanced(model, tables._raked(model, seeds, 1e-5)).sum(axis=2)}

    draws, _ = hamiltonian.sample(
        leapfrog, len(centre), lambda p: table(p) | {"p": p}, STANDARD, DRAWS, rng, "p", "it"
    )
    return draws["table"]


def compared(case):
    (problem,) = case.problems(Assumptions(unfitted_discrepancy=0))
    found = fit([replace(problem, priors=replace(problem.priors, **UNSEEN))], None, 1.0)
    exact = sampled(found, np.random.default_rng(0))
    found.models[0].priors = replace(found.models[0].priors, context=0)
    merges = tuple(map(np.arange, exact.shape[:2]))
    ours = tables.estimate(found, 0, merges, SharedErrors(found, DRAWS, 0), 0)[0].draws
    voters = ours[..., 0].sum(axis=1, keepdims=True)
    ends = [np.quantile(own, [0.025, 0.975], axis=2) / voters for own in (ours, exact)]
    weight = 100 * voters / voters.sum() / ours.shape[1]
    return {
        "voters placed differently, %": 50
        * np.abs((ours - exact).mean(axis=2)).sum()
        / voters.sum(),
        "gap between ends": (np.abs(ends[0] - ends[1]).mean(axis=0) * weight).sum(),
        "width": (np.diff(ends[0], axis=0) * weight).sum(),
        "sampled width": (np.diff(ends[1], axis=0) * weight).sum(),
    }


cases = [case for case in all_cases() if len(case.prepared.districts) == 1 and not case.part]
table = pd.DataFrame({case.name: compared(case) for case in cases}).T
print(table.round(2), table.agg(["mean", "max"]).round(2), len(table), sep="\n")
