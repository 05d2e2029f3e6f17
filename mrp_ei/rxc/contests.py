"""Racially polarised voting: the same groups in several contests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.districts import ABSTAINED, LEFT
from mrp_ei.inputs.settings import choose
from mrp_ei.results.transfers import Transfers, stacked
from mrp_ei.rxc.api import transfers
from poststrat import labels
from poststrat.io import Source, read_table


@dataclass(frozen=True, eq=False)
class Contests:
    """Each contest's result, by name."""

    results: dict[str, Transfers]

    def polarisation(self, level: float | None = None) -> pd.DataFrame:
        """For each contest and pair of groups: preferred candidates, gap, and polarisation."""
        return stacked({n: r.polarisation(level) for n, r in self.results.items()}, "contest")


def contests(groups: Source, results: Mapping[str, Source], **options: Any) -> Contests:
    """Run `transfers` from the same groups to each contest's results, with the same options.

    An excluded option need only be in one of the contests.
    """
    columns, exclude = options.get("columns"), options.pop("exclude", ())
    chosen = options.get("to_columns", ())
    people = read_table(groups, "from", ["unit"], columns)
    tables = {name: read_table(table, name, ["unit"], columns) for name, table in results.items()}
    ballots = {
        name: {
            option
            for tally in read_counts(table, chosen).districts.values()
            for option in tally.options
        }
        for name, table in tables.items()
    }
    known = sorted({ABSTAINED, LEFT}.union(*ballots.values()))
    exclude = [choose("the contests", "option", name, known) for name in labels.listed(exclude)]

    def run(name: str) -> Transfers:
        here = [o for o in exclude if labels.locate([o], [ABSTAINED, LEFT, *ballots[name]]) >= 0]
        return transfers(people, tables[name], exclude=here, **options)

    return Contests({name: run(name) for name in tables})
