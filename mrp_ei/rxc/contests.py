"""Racially polarised voting: the same groups in several contests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.districts import ABSTAINED, LEFT
from mrp_ei.inputs.settings import choose
from mrp_ei.results.result import stacked
from mrp_ei.results.transfer_draws import with_draws
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.api import transfers
from mrp_ei.rxc.planning import reader_of
from mrp_ei.specs.transfers import TransfersSpec
from poststrat import labels
from poststrat.io import Source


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
