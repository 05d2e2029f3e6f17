"""`voting_rights`: from precincts' people and votes to how groups voted, and who can win."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import pandas as pd

from mrp_ei.rights import precincts as places
from mrp_ei.rights.estimation import Estimation
from mrp_ei.rights.planning import Prepared, prepare
from mrp_ei.rights.result import VotingRights
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from mrp_ei.specs.shared import documented
from mrp_ei.specs.transfers import DEFAULT_DRAWS
from mrp_ei.specs.voting_rights import VotingRightsSpec
from poststrat.io import Source
from poststrat.spec import ReadingArguments

Tables = Source | Sequence[Source] | Mapping[str, Source]


@documented(VotingRightsSpec)
def voting_rights(
    groups: Source,
    results: Tables,
    *,
    group_columns: Sequence[str] = (),
    contests: Mapping[str, Sequence[str]] | None = None,
    abstain: bool | None = None,
    seats: int | Mapping[str, int] | None = None,
    ballots: str | Mapping[str, str] | None = None,
    probabilities: str = "auto",
    margins_of_error: Mapping[str, str] | None = None,
    methods: Sequence[str] = (),
    plans: Tables = (),
    plan_columns: Sequence[str] = (),
    precincts: Source | None = None,
    blocks: Source | None = None,
    cohesion: float = 0.6,
    homogeneous: float = 0.9,
    context: float = 1.0,
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    **reading: Unpack[ReadingArguments],
) -> VotingRights:
    """Estimate how groups voted in many contests, and how district plans would perform.

    Returns
    -------
    VotingRights

    Examples
    --------
    >>> where = {"groups": {"where": "year=1850"}, "results": {"where": "year=1854"}}
    >>> found = voting_rights("towns/census.csv", "towns/votes.csv", read=where)
    >>> table = found.polarisation()
    """
    spec = VotingRightsSpec.parse(
        groups=groups,
        results=results,
        group_columns=group_columns,
        contests=contests,
        abstain=abstain,
        seats=seats,
        ballots=ballots,
        probabilities=probabilities,
        margins_of_error=margins_of_error,
        methods=methods,
        plans=plans,
        plan_columns=plan_columns,
        precincts=precincts,
        blocks=blocks,
        cohesion=cohesion,
        homogeneous=homogeneous,
        context=context,
        draws=draws,
        seed=seed,
        level=level,
        **reading,
    )
    result = fit(prepare(spec))
    result.record.warn()
    return result


def fit(ready: Prepared) -> VotingRights:
    population, estimation = ready.population, Estimation(ready)
    with single_threaded_blas():
        votes, voters = estimation.principal()
        compared = estimation.compared()
    record = ready.record.adding(notes=estimation.notes, warnings=estimation.warnings)
    units = pd.DataFrame({"unit": places.names(population.places)})
    known = units, population.people, ready.pieces
    return VotingRights(votes, record, voters, ready.contests, *known, compared)
