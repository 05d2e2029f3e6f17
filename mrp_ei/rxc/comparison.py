"""Several runs of `transfers`: methods on one input, or the same groups in several contests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.districts import ABSTAINED, LEFT
from mrp_ei.results.result import stacked
from mrp_ei.results.transfer_draws import with_draws
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.api import transfers
from mrp_ei.rxc.methods import METHODS, refuse_unused, unused
from mrp_ei.rxc.planning import reader_of
from mrp_ei.specs.transfers import TransfersSpec
from poststrat import labels
from poststrat.io import Source
from poststrat.labels import choose


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each method's result, by name."""

    results: dict[str, Transfers]

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Every method's transfers.csv, in one table."""
        return stacked({name: r.summary(level) for name, r in self.results.items()}, "method")


def each_method(spec: TransfersSpec, methods: Sequence[str]) -> dict[str, TransfersSpec]:
    """A setting goes to those methods that take it."""
    methods = [choose("method", "method", name, METHODS) for name in methods]
    refuse_unused(methods, spec)
    return {name: spec.without(unused([name])).replace(method=name) for name in methods}


def compare(before: Source, after: Source, methods: Sequence[str], **options: Any) -> Comparison:
    """Run `transfers` by each method. An option goes to those methods that take it.

    Parameters
    ----------
    before, after
        As for `transfers`.
    methods
        Their names.
    **options
        Any of those of `transfers`.

    Returns
    -------
    Comparison
        Its `results` by method, and a `summary()` of them all.

    Examples
    --------
    >>> both = compare("first_election.csv", "second_election.csv", ["goodman", "bounds"])
    """
    specs = each_method(TransfersSpec.parse(before=before, after=after, **options), methods)
    return Comparison({name: transfers(**dict(spec)) for name, spec in specs.items()})


@dataclass(frozen=True, eq=False)
class Contests:
    """Each contest's result, by name."""

    results: dict[str, Transfers]

    def polarisation(self, level: float | None = None) -> pd.DataFrame:
        """For each contest and pair of groups: preferred candidates, gap, and polarisation."""
        tables = {name: with_draws(own).polarisation(level) for name, own in self.results.items()}
        return stacked(tables, "contest")


def each_contest(spec: TransfersSpec, results: Mapping[str, Source]) -> dict[str, TransfersSpec]:
    """An excluded option need only be in one of the contests."""
    reader, chosen = reader_of(spec), spec.to_columns
    people = reader.table(spec.before, "from", ["unit"])
    tables = {name: reader.table(table, "to", ["unit"]) for name, table in results.items()}
    # A setting need only apply to one of the contests.
    people = reader.vouched(people)
    ballots = {name: read_counts(own, chosen, spec.seats).options for name, own in tables.items()}
    known = sorted({ABSTAINED, LEFT}.union(*ballots.values()))
    exclude = [choose("the contests", "option", name, known) for name in spec.exclude]

    def own(name: str) -> TransfersSpec:
        here = [o for o in exclude if labels.locate([o], [ABSTAINED, LEFT, *ballots[name]]) >= 0]
        return spec.replace(before=people, after=tables[name], exclude=here)

    return {name: own(name) for name in tables}


def contests(groups: Source, results: Mapping[str, Source], **options: Any) -> Contests:
    """Run `transfers` from the same groups to each contest's results, with the same options.

    An excluded option need only be in one of the contests.

    Parameters
    ----------
    groups
        Each unit's people, by group.
    results
        Each contest's votes, by its name.
    **options
        Any of those of `transfers`.

    Returns
    -------
    Contests
        Its `results` by contest, and the `polarisation()` in them all.

    Examples
    --------
    >>> found = contests("first_election.csv", {"General": "second_election.csv"})
    >>> table = found.polarisation()
    """
    specs = each_contest(TransfersSpec.parse(before=groups, after=results, **options), results)
    return Contests({name: transfers(**dict(spec)) for name, spec in specs.items()})
