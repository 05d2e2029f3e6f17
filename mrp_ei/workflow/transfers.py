"""The step that estimates transfer tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mrp_ei.results.bounds import Bounds
from mrp_ei.results.transfer_draws import TransferDraws, with_draws
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.api import prepare, transfers
from mrp_ei.rxc.comparison import Comparison, Contests, each_contest, each_method
from mrp_ei.specs.transfers import TransfersJob, TransfersSpec
from mrp_ei.workflow.step import ModelStep, Outcome
from poststrat import InputError
from poststrat.io import Source
from poststrat.io.files import by_name


class TransfersStep(ModelStep[TransfersJob]):
    name, command, spec = "transfers", "transfers", TransfersJob

    @property
    def compares_groups(self) -> bool:
        return self.job.polarisation or self.job.abstain or len(self.job.after) > 1

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"contests": list(self._contests())}

    def check(self) -> None:
        for spec in self._specs().values():
            prepare(spec)

    def fit(self) -> dict[str, Transfers]:
        return {part: transfers(**dict(spec)) for part, spec in self._specs().items()}

    def together(self, made: dict[str, Transfers]) -> tuple[str, dict[str, pd.DataFrame]]:
        if len(self.job.method) > 1:
            return "comparison", {"comparison.csv": Comparison(made).summary()}
        return "polarisation", {"polarisation.csv": Contests(made).polarisation()}

    def added(self, earlier: Outcome, made: dict[str, Transfers], folder: Path) -> Outcome:
        return replace(earlier, transfers=made, compares_groups=self.compares_groups)

    def _specs(self) -> dict[str, TransfersSpec]:
        after, methods = self.job.after, self.job.method or ["auto"]
        spec = TransfersSpec.taken_from(self.job, after=after[0], method=methods[0])
        if len(after) > 1 and len(methods) > 1:
            raise InputError("method", "several were given for several contests", "Give one.")
        if len(methods) > 1:
            return each_method(spec, methods)
        return each_contest(spec, self._contests()) if len(after) > 1 else {"": spec}

    def _contests(self) -> dict[str, Source]:
        return by_name(self.job.after, "contest")

    def extras(self, result: Transfers) -> dict[str, pd.DataFrame]:
        """The tables asked for. In a comparison, each method gives those that it can."""
        extra, strict = {}, len(self.job.method) < 2
        if self.job.units:
            extra["residuals.csv"] = result.residuals
            if result.units is not None:
                extra["unit_transfers.csv"] = result.unit_summary()
        if self.compares_groups and (
            isinstance(result, TransferDraws) or (strict and self.job.polarisation)
        ):
            extra["preferred.csv"] = with_draws(result).preferred()
            extra["polarisation.csv"] = with_draws(result).polarisation()
        if self.job.extreme_cases is not None and (strict or isinstance(result, Bounds)):
            extra["extreme_cases.csv"] = result.extreme_cases(self.job.extreme_cases)
        return extra
