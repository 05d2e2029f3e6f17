"""The default estimator, from validated districts to their estimates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mrp_ei.inputs.districts import District
from mrp_ei.inputs.evidence import Pairs, Parties
from mrp_ei.runtime import parallel_map, progress
from mrp_ei.rxc import tables
from mrp_ei.rxc.constants import Constants
from mrp_ei.rxc.estimate import Estimate
from mrp_ei.rxc.failures import attempt
from mrp_ei.rxc.fit import fit
from mrp_ei.rxc.problem import INDEPENDENT, Problem
from poststrat.arrays import Bools, Floats, Ints

Outcome = tuple[Estimate, tables.Checks] | Exception


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known besides the totals. Lists have an entry for each district."""

    parties: Parties
    survey: Pairs | None
    known: Pairs | None
    allowed: list[Bools] | None
    covariates: list[Floats] | None


def _problems(districts: Sequence[District], evidence: Evidence) -> list[Problem]:
    seen = Counter(column for district in districts for column in district.columns)
    problems = []
    for i, (district, parties) in enumerate(zip(districts, evidence.parties, strict=True)):
        shape = (len(district.rows), len(district.columns))
        identities = [
            party or (column if seen[column] > 1 else INDEPENDENT)
            for column, party in zip(district.columns, parties, strict=True)
        ]
        allowed = evidence.allowed[i] if evidence.allowed else np.ones(shape, dtype=bool)
        known = evidence.known.on_cells(i, np.nan) if evidence.known else np.full(shape, np.nan)
        covariates = evidence.covariates[i] if evidence.covariates else district.x[:, :0]
        problems.append(Problem(district, identities, allowed, known, covariates))
    return problems


def estimate(
    districts: Sequence[District],
    evidence: Evidence,
    merges: Sequence[tuple[Ints, Ints]],
    pool: bool,
    draws: int,
    seed: int,
    constants: Constants,
    context: float,
) -> tuple[list[Outcome], bool]:
    """Each district's estimate or error, and whether the districts could be pooled.

    A district that fails is taken out of the pool, so that it cannot sway the others.
    """
    problems, survey = _problems(districts, evidence), evidence.survey

    def together(members: list[int]) -> list[Outcome]:
        asked = survey and Pairs([survey.cells[i] for i in members], survey.weight)
        with progress("Fitting the districts together") as advance:
            joint = fit([problems[i] for i in members], asked, constants, context, advance)
        shared = tables.SharedErrors(joint, draws, seed)
        return parallel_map(
            lambda i: attempt(tables.estimate, joint, i, merges[members[i]], shared, seed),
            range(len(members)),
            "Drawing tables",
        )

    @cache
    def apart() -> list[Outcome]:
        surveys = _divided(survey, districts) if survey else [None] * len(districts)

        def alone(i: int) -> tuple[Estimate, tables.Checks]:
            single = fit([problems[i]], surveys[i], constants, context)
            shared = tables.SharedErrors(single, draws, seed)
            return tables.estimate(single, 0, merges[i], shared, seed)

        return parallel_map(partial(attempt, alone), range(len(problems)), "Fitting each district")

    everyone, failed = range(len(problems)), dict[int, Outcome]()
    while pool and (members := [i for i in everyone if i not in failed]):
        pooled = attempt(together, members)
        # A pool that fails does not say whose fault it was. Fitting each district alone does.
        found = [apart()[i] for i in members] if isinstance(pooled, Exception) else pooled
        outcomes = dict(zip(members, found, strict=True))
        culprits: dict[int, Outcome] = {
            i: o for i, o in outcomes.items() if isinstance(o, Exception)
        }
        failed |= culprits
        if not culprits or len(failed) == len(problems):
            return [(failed.get(i) or outcomes[i]) for i in everyone], found is pooled
    return apart(), False


def _divided(survey: Pairs, districts: Sequence[District]) -> list[Pairs]:
    """Share national pairs among districts, by the voters that their cells would have by chance."""
    voters = np.zeros((len(districts), len(survey.weight) + 1))
    for own, district, cells in zip(voters, districts, survey.cells, strict=True):
        np.add.at(own, cells, np.outer(district.x.sum(0), district.y.sum(0)) / district.x.sum())
    shares = voters[:, :-1] / np.maximum(voters[:, :-1].sum(axis=0), 1e-300)
    return [Pairs([c], survey.weight * s) for c, s in zip(survey.cells, shares, strict=True)]
