"""Many runs in one call: the same one from different seeds, or a series of elections."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.results.result import stacked
from mrp_ei.results.transfers import Transfers
from mrp_ei.runtime import DEFAULT_SEED
from mrp_ei.rxc.api import transfers
from poststrat import InputError, labels
from poststrat.io import Source, read_table


@dataclass(frozen=True, eq=False)
class Replicates:
    """One analysis, run from several seeds. `replicate` makes it.

    Attributes
    ----------
    results
        Each run, in the order of the seeds.
    """

    results: list[Transfers]

    def spread(self) -> pd.DataFrame:
        """Each share's mean and range over the runs, and its sd between and within them."""
        tables = [result.summary() for result in self.results]
        shares, sds = (np.array([table[column] for table in tables]) for column in ("share", "sd"))
        return tables[0][["district", "from", "to"]].assign(
            mean=shares.mean(axis=0),
            least=shares.min(axis=0),
            most=shares.max(axis=0),
            sd_between=shares.std(axis=0, ddof=1),
            sd_within=sds.mean(axis=0),
        )

    @property
    def nearest(self) -> Transfers:
        """The run whose counts are closest to the mean of all the runs."""
        counts = np.array([result.counts.point for result in self.results])
        return self.results[int(np.abs(counts - counts.mean(axis=0)).sum(axis=1).argmin())]


def replicate(
    before: Source, after: Source, runs: int = 10, seed: int = DEFAULT_SEED, **options: Any
) -> Replicates:
    """Run `transfers` from `runs` consecutive seeds.

    Parameters
    ----------
    before, after
        The two tables of votes.
    runs
        2 or more.
    seed
        The first run's seed.
    **options
        Any of those of `transfers`.

    Returns
    -------
    Replicates

    Examples
    --------
    >>> from mrp_ei import history
    >>> runs = history.replicate("first_election.csv", "second_election.csv", runs=2)
    >>> spread = runs.spread()
    """
    if runs < 2:
        raise InputError("runs", f"{runs} cannot show a spread", "Give 2 or more.")
    return Replicates([transfers(before, after, seed=seed + i, **options) for i in range(runs)])


@dataclass(frozen=True, eq=False)
class Chain:
    """The result for each pair of consecutive elections, named like `1852-1854`."""

    results: dict[str, Transfers]

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Every period's transfer table, in one."""
        return stacked({name: r.summary(level) for name, r in self.results.items()}, "period")


def chain(votes: Source, **options: Any) -> Chain:
    """Run `transfers` from each election to the next, in a counts table that has a `year`.

    Parameters
    ----------
    votes
        [`district`,] `unit`, `year`, `option` and `votes`.
    **options
        Any of those of `transfers`.

    Returns
    -------
    Chain

    Examples
    --------
    >>> from mrp_ei import history
    >>> table = history.chain("towns/votes.csv").summary()
    """
    table = read_table(votes, "votes", ["unit", "year"], options.pop("columns", None))
    years = table.numbers("year")
    if len(np.unique(years)) < 2:
        raise table.error("it has only one year", "Give two elections or more.")
    counts = table.without("year")
    elections = {labels.tidy(year): counts.where(years == year) for year in np.unique(years)}
    pairs = pairwise(elections.items())
    return Chain(
        {f"{a}-{b}": transfers(first, second, **options) for (a, first), (b, second) in pairs}
    )
