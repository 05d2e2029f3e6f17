"""Several methods on one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mrp_ei.inputs.settings import choose
from mrp_ei.results.transfers import Transfers, stacked
from mrp_ei.rxc.api import refuse_unused, transfers
from mrp_ei.rxc.methods import METHODS, OPTIONS
from poststrat.io import Source


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each method's result, by name."""

    results: dict[str, Transfers]

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Every method's transfers.csv, in one table."""
        return stacked({name: r.summary(level) for name, r in self.results.items()}, "method")


def compare(before: Source, after: Source, methods: Sequence[str], **options: Any) -> Comparison:
    """Run `transfers` by each method. An option goes to those methods that take it."""
    methods = [choose("method", "method", name, METHODS) for name in methods]
    refuse_unused(methods, options)
    special = {option for taken in OPTIONS.values() for option in taken}

    def run(method: str) -> Transfers:
        own = {k: v for k, v in options.items() if k not in special or k in OPTIONS[method]}
        return transfers(before, after, method=method, **own)

    return Comparison({method: run(method) for method in methods})
