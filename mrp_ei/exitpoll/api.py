"""`exit_poll`: from a voter file and units' results to who chose what."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.coding import Coding, keys_of, learn
from mrp_ei.exitpoll.context import Context, unsorted
from mrp_ei.exitpoll.fit import FREE_PASSES, fit
from mrp_ei.exitpoll.groups import Tabulator
from mrp_ei.exitpoll.model import AVERAGED, FULL, Model, attenuation
from mrp_ei.exitpoll.mrp_prior import answers_of
from mrp_ei.exitpoll.passes import Passes, connected
from mrp_ei.exitpoll.people import Placer
from mrp_ei.exitpoll.result import SCORES_FILE, ExitPoll
from mrp_ei.exitpoll.totals import Totals
from mrp_ei.inference.formula import parse
from mrp_ei.inference.terms import Term
from mrp_ei.inputs.columns import MOST_MIXED_LABELS
from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.reconciling import Returns, reconcile
from mrp_ei.inputs.settings import DEFAULT_DRAWS, ENGINES, check_sampling, choose
from mrp_ei.inputs.voters import PLACE, read_voters
from mrp_ei.results.cells import option_column
from mrp_ei.results.draws import Draws
from mrp_ei.results.evidence import OpinionSource, Poll
from mrp_ei.results.record import Record, fingerprints
from mrp_ei.results.result import OUTPUT_COLUMNS, check_groups
from mrp_ei.runtime import (
    DEFAULT_LEVEL,
    DEFAULT_SEED,
    Scratch,
    inputs_accepted,
    single_threaded_blas,
)
from poststrat.arrays import Floats
from poststrat.errors import listing, plural
from poststrat.frame import cross
from poststrat.io import Source, read_table, write_numbers
from poststrat.labels import listed


@dataclass(frozen=True, eq=False)
class Prepared:
    """A coded voter file beside its results.

    `spread` is the covariance of the personal columns over all voters. `unidentified` are the
    terms that hardly vary between units.
    """

    totals: Totals
    spread: Floats
    unidentified: list[Term]
    folder: Path
    inputs: dict[str, dict[str, str]]
    notes: list[str]
    warnings: list[str]


@contextmanager
def prepared(
    formula: str,
    voters: Source,
    results: Source,
    by: Sequence[str] = (),
    model: str = FULL,
    abstain: bool = False,
    columns: Mapping[str, str] | None = None,
    scheduler: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    optional: Sequence[str] = (),
    choices: Sequence[str] = (),
) -> Iterator[Prepared]:
    """Read and code the inputs, and any `optional` columns. The voters are on disk meanwhile.

    `choices` are columns that hold labels, even if those look like numbers.
    """
    parsed, model = parse(formula), choose("model", "model", model, [FULL, AVERAGED])
    parsed = replace(parsed, categorical=parsed.categorical | set(choices))
    table = read_table(results, "results", ["unit"], columns)
    counts = read_counts(table)
    keys = [*keys_of(parsed), *((name, False) for name in (*by, *optional) if name not in PLACE)]
    optional = [name for name in optional if name not in (*parsed.variables, *by, *PLACE)]
    with connected(scheduler) as client, Scratch(scratch) as folder, single_threaded_blas():
        file = read_voters(voters, "voters", keys, folder / "voters", columns, optional)
        returns, notes, warnings = reconcile(file, counts, abstain)
        coding, blanks = learn(parsed, file, returns.places)
        passes = Passes(file, client)
        means, within = passes.encode(coding)
        context = Context.learn(means, within, returns.people, coding.spans)
        totals = Totals.of(Model(coding, context, model), passes, returns, means)
        inputs = {"voters": {"name": file.name, "sha256": file.sha256}} | fingerprints(
            results=table
        )
        apart = means - context.centre
        spread = within + (apart.T * returns.people) @ apart / returns.people.sum()
        counted = returns.counted
        weak = unsorted(means[counted], within, returns.people[counted], coding.spans)
        unidentified = list(compress(coding.personal, weak))
        yield Prepared(totals, spread, unidentified, folder, inputs, notes + blanks, warnings)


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
    columns: Mapping[str, str] | None = None,
) -> ExitPoll:
    """Estimate which kinds of voter chose what, and score every voter.

    `formula` is like `~ bs(age, df=4) + race + (1|county)`. `survey` adds individual answers;
    or `opinion`, a result of `estimate` or its folder, gives a prior through the frame's variables.
    `by` lists the columns to tabulate (default: the formula's labels), and `transfers` names one
    to save as a transfer table. `model` is `full` or `averaged-binomial`; `engine` is `laplace`
    or `nuts`. With `abstain`, the file also lists people who did not vote. `scheduler` is the
    address of a Dask cluster, whose workers must see the folder `scratch`.
    """
    check_sampling(draws, seed, level)
    engine = choose("engine", "engine", engine, ENGINES)
    by = check_groups(listed(by), "the voter file")
    wanted = check_groups([*by, *listed(transfers)], "the voter file")
    poll = None if opinion is None else Poll.of(opinion, survey is not None)
    optional = list(poll.levels()) if poll else []
    given = poll and poll.model.given
    choices = [*listed(transfers), *([given.name] if given else [])]
    with prepared(
        formula,
        voters,
        results,
        wanted,
        model,
        abstain,
        columns,
        scheduler,
        scratch,
        optional,
        choices,
    ) as ready:
        totals, inputs, warnings = ready.totals, ready.inputs, ready.warnings
        passes, returns, coding = totals.passes, totals.returns, totals.model.coding
        placer, answers = Placer(totals.model, returns, totals.means), None
        left_out: dict[str, int] = {}
        if survey is not None:
            answers, file, left_out = placer.answers(survey, ready.folder / "survey", columns)
            inputs["survey"] = {"name": file.name, "sha256": file.sha256}
            warnings += [
                f"Left out {plural(n, 'respondent')} with {r}." for r, n in left_out.items()
            ]
        if poll:
            answers, inputs["opinion"] = answers_of(poll, totals), poll.fingerprint
            ready.notes.append(poll.note)
        inputs_accepted()
        fitted = fit(totals, answers, engine, draws, seed)

        tabulator = Tabulator.of(totals, fitted, ready.spread, seed)
        mean, offsets, kept = fitted.effects.mean(axis=2), tabulator.offsets, Scratch(scratch)
        slopes = tabulator.slopes.mean(axis=2)
        task = partial(chunks.scores, folder=passes.voters.folder, slopes=slopes, offsets=offsets)
        write_numbers(passes.map(task), returns.options, kept.path / SCORES_FILE)
        typical = mean / attenuation(fitted.unit_sds)
        expected = passes.sums(*totals.logits(typical), False)[0] / returns.people[:, None]
        by = by or labels_of(coding)
        tabulated: dict[tuple[str, ...], Draws] = {
            (name,): tabulator.counts([name])
            for name in dict.fromkeys([*by, *wanted])
            if name != "district"
        }

    rests_on = "the prior" if answers is None else "the survey"
    for name in (" × ".join(t.factors) or t.name for t in ready.unidentified):
        warnings.append(
            f"'{name}' hardly varies between units, so their results cannot identify its effect. "
            f"Its estimate rests on {rests_on}."
        )
    if fitted.diagnostics["passes"] > FREE_PASSES:
        warnings.append(
            "The results fit two readings about equally: that people differ, or that their "
            "neighbourhoods do. The intervals may cover only one. A survey would settle it."
        )
    if unmodelled := [name for name in wanted if name not in (*coding.formula.variables, *PLACE)]:
        ready.notes.append(
            f"The formula lacks {listing(unmodelled)}, so those groups differ only through what "
            "it has. Their intervals allow for an effect of their own."
        )
    settings: dict[str, Any] = {"formula": formula, "by": by, "transfers": transfers}
    settings |= {
        "model": totals.model.kind,
        "engine": engine,
        "abstain": abstain,
        "draws": draws,
        "level": level,
    }
    diagnostics = {
        "voters": int(returns.people.sum()),
        "ballots": float(returns.ballots.sum()),
        "units": len(returns.people),
        "units_with_results": int(returns.counted.sum()),
        "respondents": len(answers.counts) if answers and not poll else 0,
        "respondents_left_out": sum(left_out.values()),
        "unit_sds": fitted.unit_sds.tolist(),
        "unidentified": [term.name for term in ready.unidentified],
        **fitted.diagnostics,
    }
    reading_settings = {"columns": dict(columns or {}), "scratch": scratch and str(scratch)}
    record = Record(
        "exit-poll", settings | reading_settings, seed, inputs, diagnostics, ready.notes, warnings
    )
    record.warn()
    arrays = (fitted.effects, fitted.unit_sds, offsets, expected, ready.spread)
    held = voters.copy(deep=False) if isinstance(voters, pd.DataFrame) else voters
    return ExitPoll(_results(returns, draws), record, placer, *arrays, tabulated, kept, held)


def labels_of(coding: Coding) -> list[str]:
    """The columns to tabulate when the user names none."""
    columns = [name for name, is_number in coding.keys if not is_number]
    few = [name for name in columns if coding.example[name].nunique() <= MOST_MIXED_LABELS]
    return [name for name in few if name not in OUTPUT_COLUMNS]


def _results(returns: Returns, draws: int) -> Draws:
    options = option_column(returns.options)
    votes = returns.votes[returns.counted].ravel()
    cells = Draws(cross(returns.places[returns.counted], options), votes, votes[:, None])
    totals = cells.sum(["district", "option"])
    return Draws(totals.labels, totals.point, np.tile(totals.values, draws))
