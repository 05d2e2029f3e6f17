"""The default estimator, from validated districts to their estimates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mrp_ei.inputs.districts import District
from mrp_ei.inputs.evidence import Pairs, Parties
from mrp_ei.inputs.options import OptionKinds
from mrp_ei.runtime import parallel_map, progress
from mrp_ei.rxc import kinds, tables
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.estimate import Estimate
from mrp_ei.rxc.failures import attempt
from mrp_ei.rxc.fit import fit
from mrp_ei.rxc.problem import INDEPENDENT, Problem
from mrp_ei.rxc.uncertainty import SharedErrors
from mrp_ei.specs.transfers import Kind, TransfersSpec
from poststrat.arrays import Bools, Floats, Ints

Outcome = tuple[Estimate, tables.Checks] | Exception


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known besides the totals. Lists have an entry for each district.

    `reason` says how the `kind` was inferred, if it was. `turnover` is the fraction by which a
    unit's two totals usually differ.
    """

    kind: Kind
    options: OptionKinds
    turnover: float
    parties: Parties
    survey: Pairs | None = None
    known: Pairs | None = None
    allowed: list[Bools] | None = None
    covariates: list[Floats] | None = None
    reason: str = ""


def problems_of(
    districts: Sequence[District], evidence: Evidence, assumed: Assumptions
) -> list[Problem]:
    seen = Counter(column for district in districts for column in district.columns)
    kind, options, problems = evidence.kind, evidence.options, []
    parties = [
        kinds.lasting(*own, kind, options) for own in zip(districts, evidence.parties, strict=True)
    ]
    for i, ties in enumerate(kinds.Ties.of_all(districts, parties, options)):
        district, shape = ties.district, ties.same.shape
        identities = [
            party or (f" {column}" if seen[column] > 1 or len(districts) == 1 else INDEPENDENT)
            for column, party in zip(district.columns, parties[i], strict=True)
        ]
        allowed = evidence.allowed[i] if evidence.allowed else np.ones(shape, dtype=bool)
        empty = kinds.ruled_out(ties, kind) & ~np.isin(district.columns, options.bookkeeping)
        certain = kinds.possible(ties, kind).all()
        problem = Problem(
            district,
            identities,
            kinds.priors(ties, kind, options, evidence.turnover, assumed),
            assumed,
            allowed & ~(empty & certain),
            empty & ~certain,
            evidence.known.on_cells(i, np.nan) if evidence.known else np.full(shape, np.nan),
            evidence.covariates[i] if evidence.covariates else district.x[:, :0],
            ~ties.single,
            options.bookkeeping,
        )
        problems.append(problem)
    return problems


def estimate(
    districts: Sequence[District],
    evidence: Evidence,
    merges: Sequence[tuple[Ints, Ints]],
    spec: TransfersSpec,
    assumed: Assumptions,
) -> tuple[list[Outcome], bool]:
    """Each district's estimate or error, and whether the districts could be pooled.

    A district that fails is taken out of the pool, so that it cannot sway the others.
    """
    problems, survey = problems_of(districts, evidence, assumed), evidence.survey
    draws, seed, context = spec.draws, spec.seed, spec.context

    def together(members: list[int]) -> list[Outcome]:
        asked = survey and Pairs([survey.cells[i] for i in members], survey.weight)
        with progress("Fitting the districts together") as advance:
            joint = fit([problems[i] for i in members], asked, context, advance)
        shared = SharedErrors(joint, draws, seed)
        return parallel_map(
            lambda i: attempt(tables.estimate, joint, i, merges[members[i]], shared, seed),
            range(len(members)),
            "Drawing tables",
            joint.threads,
        )

    @cache
    def apart() -> list[Outcome]:
        surveys = _divided(survey, districts) if survey else [None] * len(districts)

        def alone(i: int) -> tuple[Estimate, tables.Checks]:
            single = fit([problems[i]], surveys[i], context)
            shared = SharedErrors(single, draws, seed)
            return tables.estimate(single, 0, merges[i], shared, seed)

        return parallel_map(partial(attempt, alone), range(len(problems)), "Fitting each district")

    everyone, failed = range(len(problems)), dict[int, Outcome]()
    while spec.pool and (members := [i for i in everyone if i not in failed]):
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
