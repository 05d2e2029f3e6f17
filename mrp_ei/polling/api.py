"""`exit_poll`: from a voter file and units' results to who chose what."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from mrp_ei.exitpoll.finishing import result_of
from mrp_ei.exitpoll.fit import fit
from mrp_ei.exitpoll.model import FULL
from mrp_ei.exitpoll.planning import prepare
from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.polling.one_label import Groups
from mrp_ei.results.evidence import OpinionSource
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.specs.shared import DEFAULT_DRAWS, documented
from poststrat.io import Source
from poststrat.spec import ReadingArguments


@documented(ExitPollSpec)
def exit_poll(
    formula: str,
    voters: Source,
    results: Source,
    *,
    survey: Source | None = None,
    opinion: OpinionSource | None = None,
    by: Sequence[str] = (),
    transfers: str | None = None,
    model: str = FULL,
    engine: str = "laplace",
    abstain: bool = False,
    scheduler: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    **reading: Unpack[ReadingArguments],
) -> ExitPoll:
    """Estimate which kinds of voter chose what, and score every voter.

    Returns
    -------
    ExitPoll

    Examples
    --------
    >>> poll = exit_poll("~ age + past_vote", "voters.csv", "precincts.csv")
    >>> table = poll.groups(["age"])
    """
    spec = ExitPollSpec.parse(
        formula=formula,
        voters=voters,
        results=results,
        survey=survey,
        opinion=opinion,
        by=by,
        transfers=transfers,
        model=model,
        engine=engine,
        abstain=abstain,
        scheduler=scheduler,
        scratch=scratch,
        draws=draws,
        seed=seed,
        level=level,
        **reading,
    )
    with prepare(spec) as ready:
        spec = ready.spec
        fitted = fit(ready.totals, ready.answers, spec.engine, spec.draws, spec.seed)
        alone = ready.answers is None and spec.engine == "laplace"
        if groups := Groups.of(ready.totals) if alone else None:
            fitted = groups.applied_to(fitted, spec.seed)
            note = (
                f"With '{groups.variable}' alone in the formula, its effects are those of "
                "transfers --kind groups."
            )
            ready = replace(ready, record=ready.record.adding(notes=[note]))
        result = result_of(ready, fitted)
    result.record.warn()
    return result
