"""From a fitted exit poll to its result: scores, tables and the record."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.fit import FREE_PASSES, Fit
from mrp_ei.exitpoll.model import attenuation
from mrp_ei.exitpoll.planning import Prepared
from mrp_ei.exitpoll.result import SCORES_FILE, ExitPoll
from mrp_ei.exitpoll.tabulation import Tabulator
from mrp_ei.inputs.reconciling import Returns
from mrp_ei.inputs.voters import PLACE
from mrp_ei.results.cells import option_column
from mrp_ei.results.draws import Draws
from mrp_ei.runtime import (
    Scratch,
)
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.storage.record import Record
from poststrat.cells import cross
from poststrat.errors import listing
from poststrat.io import write_numbers


def result_of(ready: Prepared, fitted: Fit) -> ExitPoll:
    spec, totals = ready.spec, ready.totals
    passes, returns = totals.passes, totals.returns
    tabulator = Tabulator.of(totals, fitted, ready.spread, spec.seed)
    mean, offsets, kept = fitted.effects.mean(axis=2), tabulator.offsets, Scratch(spec.scratch)
    slopes = tabulator.slopes.mean(axis=2)
    task = partial(chunks.scores, folder=passes.voters.folder, slopes=slopes, offsets=offsets)
    write_numbers(passes.map(task), returns.options, kept.path / SCORES_FILE)
    typical = mean / attenuation(fitted.unit_sds)
    expected = passes.sums(*totals.logits(typical), False)[0] / returns.people[:, None]
    names = [name for name in ready.wanted if name != "district"]
    tabulated: dict[tuple[str, ...], Draws] = {(n,): tabulator.counts([n]) for n in names}
    record, voters = _record(ready, spec, fitted), spec.voters
    arrays = (fitted.effects, fitted.unit_sds, offsets, expected, ready.spread)
    held = voters.copy(deep=False) if isinstance(voters, pd.DataFrame) else voters
    counts = _results(returns, spec.draws)
    return ExitPoll(counts, record, ready.placer, *arrays, tabulated, kept, held)


def _record(ready: Prepared, spec: ExitPollSpec, fitted: Fit) -> Record:
    wanted, answers, returns = ready.wanted, ready.answers, ready.totals.returns
    notes, warnings, coding = list[str](), list[str](), ready.totals.model.coding
    # Such effects are what a survey is given for.
    rests_on, said = ("the prior", warnings) if answers is None else ("the survey", notes)
    for name in (" × ".join(t.factors) or t.name for t in ready.unidentified):
        said.append(
            f"'{name}' hardly varies between units, so their results cannot identify its effect. "
            f"Its estimate rests on {rests_on}."
        )
    if fitted.diagnostics["passes"] > FREE_PASSES:
        warnings.append(
            "The results fit two readings about equally: that people differ, or that their "
            "neighbourhoods do. The intervals may cover only one. A survey would settle it."
        )
    if unmodelled := [name for name in wanted if name not in (*coding.formula.variables, *PLACE)]:
        notes.append(
            f"The formula lacks {listing(unmodelled)}, so those groups differ only through what "
            "it has. Their intervals allow for an effect of their own."
        )
    diagnostics = {
        "voters": int(returns.people.sum()),
        "ballots": float(returns.ballots.sum()),
        "whole_votes": not (returns.votes % 1).any(),
        "units": len(returns.people),
        "units_with_results": int(returns.counted.sum()),
        "respondents": len(answers.counts) if answers and spec.opinion is None else 0,
        "unit_sds": fitted.unit_sds.tolist(),
        "unidentified": [term.name for term in ready.unidentified],
        "option_kinds": {kind: list(own) for kind, own in asdict(returns.kinds).items()},
        **fitted.diagnostics,
    }
    return ready.record.adding(diagnostics=diagnostics, notes=notes, warnings=warnings)


def _results(returns: Returns, draws: int) -> Draws:
    options = option_column(returns.options)
    votes = returns.votes[returns.counted].ravel()
    cells = Draws(cross(returns.places[returns.counted], options), votes, votes[:, None])
    totals = cells.sum(["district", "option"])
    return Draws(totals.labels, totals.point, np.tile(totals.values, draws))
