"""The step that estimates transfer tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mrp_ei.results.transfers import Bounds, TransferDraws, Transfers, with_draws
from mrp_ei.rxc.api import prepare, transfers
from mrp_ei.rxc.comparison import Comparison, each_method
from mrp_ei.rxc.contests import Contests, each_contest
from mrp_ei.specs.transfers import TransfersJob, TransfersSpec
from mrp_ei.storage.folder import check_folder, publishing
from mrp_ei.storage.record import Record
from mrp_ei.workflow.step import Outcome, Step, folder_name
from poststrat import InputError
from poststrat.io import write_table


class TransfersStep(Step[TransfersJob]):
    name = "transfers"

    @property
    def compares_groups(self) -> bool:
        return self.job.polarisation or self.job.abstain or len(self.job.after) > 1

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"contests": list(self._contests())}

    def check(self, earlier: Outcome) -> Outcome:
        for spec in self._specs().values():
            prepare(spec)
        return earlier

    def run(self, out: Path) -> dict[str, Transfers]:
        """One result is written to `out`; several go in folders, beside one table of them all."""
        check_folder(out, "transfers")
        results: dict[str, Transfers] = {
            part: transfers(**dict(spec)) for part, spec in self._specs().items()
        }
        if "" in results:
            results[""].save(out, self._extras(results[""], strict=True))
            return results
        if compared := len(self.job.method) > 1:
            name, table = "comparison", Comparison(results).summary()
        else:
            name, table = "polarisation", Contests(results).polarisation()
        with publishing(out, name, self.reads) as scratch:
            for part, result in results.items():
                result.save(scratch / folder_name(part), self._extras(result, strict=not compared))
            write_table(table, scratch / f"{name}.csv")
            records = self.records(results)
            Record.of_parts(name, self.described(), self.job.seed, records).write(scratch)
        return results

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

    def _contests(self) -> dict[str, Path]:
        return _by_name([path for name, path in self.job.files() if name == "after"])

    def _extras(self, result: Transfers, strict: bool) -> dict[str, pd.DataFrame]:
        """The tables asked for. In a comparison, each method gives those that it can."""
        extra = {}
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


def _by_name(paths: list[Path]) -> dict[str, Path]:
    """Name contests by their files, or by their folders if the files share a name."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    for names in (stems, [path.resolve().parent.name for path in paths]):
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    raise InputError(", ".join(map(str, paths)), "contests share a name", "Rename the files.")
