"""Read and check the inputs of `exit_poll`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path

from mrp_ei.exitpoll import sampled_likelihood
from mrp_ei.exitpoll.assumptions import Assumptions
from mrp_ei.exitpoll.coding import Coding, keys_of, learn
from mrp_ei.exitpoll.context import Context, unsorted
from mrp_ei.exitpoll.fit import Answers
from mrp_ei.exitpoll.likelihood import Totals
from mrp_ei.exitpoll.model import AVERAGED, FULL, Model
from mrp_ei.exitpoll.mrp_prior import answers_of
from mrp_ei.exitpoll.outsiders import Placer
from mrp_ei.exitpoll.passes import Passes, connected
from mrp_ei.exitpoll.tabulation import labelled_cells
from mrp_ei.inference.formula import parse
from mrp_ei.inference.terms import Term
from mrp_ei.inputs.columns import MOST_MIXED_LABELS
from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.reconciling import reconcile
from mrp_ei.inputs.voters import PLACE, read_voters
from mrp_ei.results.assumptions import SHARED
from mrp_ei.results.evidence import Poll
from mrp_ei.results.result import OUTPUT_COLUMNS, check_groups
from mrp_ei.runtime import (
    Scratch,
    single_threaded_blas,
)
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.specs.shared import ENGINES
from mrp_ei.storage.record import Record, fingerprints
from poststrat.arrays import Floats
from poststrat.errors import plural
from poststrat.io import Reader
from poststrat.labels import choose, listed


@dataclass(frozen=True, eq=False)
class Prepared:
    """A coded voter file beside its results, and any `answers` from a survey or an estimate.

    `spread` is the covariance of the personal columns over all voters. `unidentified` are the
    terms that hardly vary between units. `wanted` are the columns to tabulate.
    """

    spec: ExitPollSpec
    wanted: list[str]
    totals: Totals
    spread: Floats
    unidentified: list[Term]
    folder: Path
    record: Record
    answers: Answers | None = None

    @property
    def placer(self) -> Placer:
        return Placer(self.totals.model, self.totals.returns, self.totals.means)


def _labels_of(coding: Coding) -> list[str]:
    """The columns to tabulate when the user names none."""
    columns = [name for name, is_number in coding.keys if not is_number]
    few = [name for name in columns if coding.example[name].nunique() <= MOST_MIXED_LABELS]
    return [name for name in few if name not in OUTPUT_COLUMNS]


@contextmanager
def prepare(spec: ExitPollSpec) -> Iterator[Prepared]:
    """Check the settings, and read and code the inputs. The voters are on disk meanwhile."""
    spec = spec.replace(
        engine=choose("engine", "engine", spec.engine, ENGINES),
        model=choose("model", "model", spec.model, [FULL, AVERAGED]),
        by=check_groups(spec.by, "the voter file"),
    )
    poll = None if spec.opinion is None else Poll.of(spec.opinion, spec.survey is not None)
    reader = Reader(spec)
    with _coded(spec, poll, reader) as ready:
        record, answers, left_out = ready.record, None, dict[str, int]()
        if spec.survey is not None:
            answers, file, left_out = ready.placer.answers(
                spec.survey, ready.folder / "survey", reader
            )
            lost = [f"Left out {plural(n, 'respondent')} with {k}." for k, n in left_out.items()]
            record = record.adding(
                inputs=fingerprints(survey=file), notes=file.notes, warnings=lost
            )
        if poll:
            answers = answers_of(poll, ready.totals)
            record = record.adding(inputs=fingerprints(opinion=poll), notes=[poll.note])
        found = {"respondents_left_out": sum(left_out.values())}
        record = record.adding(notes=reader.check(), diagnostics=found)
        yield replace(ready, record=record, answers=answers)


@contextmanager
def _coded(spec: ExitPollSpec, poll: Poll | None, reader: Reader) -> Iterator[Prepared]:
    by = check_groups([*spec.by, *listed(spec.transfers)], "the voter file")
    optional, parsed = list(poll.levels()) if poll else [], parse(spec.formula)
    # These columns hold labels, even if those look like numbers.
    given = poll and poll.model.given
    choices = [*listed(spec.transfers), *([given.name] if given else [])]
    parsed = replace(parsed, categorical=parsed.categorical | set(choices))
    table = reader.table(spec.results, "results", ["unit"])
    counts = read_counts(table)
    keys = [*keys_of(parsed), *((name, False) for name in (*by, *optional) if name not in PLACE)]
    optional = [name for name in optional if name not in (*parsed.variables, *by, *PLACE)]
    with (
        connected(spec.scheduler) as client,
        Scratch(spec.scratch) as folder,
        single_threaded_blas(),
    ):
        file = read_voters(spec.voters, "voters", keys, folder / "voters", reader, optional)
        returns, notes, warnings = reconcile(file, counts, spec.abstain)
        coding, blanks = learn(parsed, file, returns.places)
        passes = Passes(file, client)
        means, within = passes.encode(coding)
        assumed = Assumptions()
        context = Context.learn(means, within, returns.people, coding.spans, assumed)
        totals = Totals.of(Model(coding, context, spec.model, assumed), passes, returns, means)
        spec = spec.replace(by=spec.by or _labels_of(coding))
        if spec.engine == "nuts":
            sampled_likelihood.check_size(totals)
        by = list(dict.fromkeys([*spec.by, *by]))
        for name in by:
            labelled_cells(passes, returns, [name], spec.draws)  # Refuses too many.
        inputs = fingerprints(voters=file, results=table)
        apart = means - context.centre
        spread = within + (apart.T * returns.people) @ apart / returns.people.sum()
        counted = returns.counted
        weak = unsorted(means[counted], within, returns.people[counted], coding.spans)
        unidentified = list(compress(coding.personal, weak))
        settings = spec.recorded() | {"assumptions": asdict(assumed) | asdict(SHARED)}
        notes = file.notes + notes + blanks
        record = Record("exit-poll", settings, spec.seed, inputs, {}, notes, warnings)
        yield Prepared(spec, by, totals, spread, unidentified, folder, record)
