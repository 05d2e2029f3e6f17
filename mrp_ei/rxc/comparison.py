"""Several methods on one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mrp_ei.inputs.settings import choose
from mrp_ei.results.result import stacked
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.api import transfers
from mrp_ei.rxc.methods import METHODS, refuse_unused, unused
from mrp_ei.specs.transfers import TransfersSpec
from poststrat.io import Source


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
