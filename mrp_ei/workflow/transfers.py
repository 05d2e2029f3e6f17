"""The step that estimates transfer tables."""

from pathlib import Path

import pandas as pd
from pydantic import Field

import mrp_ei
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.folder import check_folder, publishing
from mrp_ei.results.record import Record
from mrp_ei.results.transfers import Transfers
from mrp_ei.workflow.settings import (
    File,
    Files,
    Names,
    Settings,
    Shared,
    chosen_opinion,
    folder_name,
)
from poststrat import InputError
from poststrat.io import write_table


class TransfersStep(Settings):
    before: File = Field(alias="from")
    after: Files = Field(alias="to")
    method: Names = Field(default_factory=list)
    from_columns: Names = Field(default_factory=list)
    to_columns: Names = Field(default_factory=list)
    parties: File | None = None
    survey: File | None = None
    opinion: bool | File = False
    known: File | None = None
    zeros: File | None = None
    covariates: File | None = None
    electorate: File | None = None
    prior: File | None = None
    weighted: bool = False
    constrained: bool = False
    pool: bool = True
    merge_below: float | None = None
    abstain: bool = False
    exclude: Names = Field(default_factory=list)
    unequal: str | None = None
    context: float | None = None
    draws: int | None = None
    units: bool = False
    polarisation: bool = False
    extreme_cases: float | None = None

    def run(
        self, shared: Shared, out: Path, opinion: Opinion | None = None
    ) -> dict[str, Transfers]:
        """One result is written to `out`; several go in folders, beside one table of them all."""
        apart = ("opinion", "before", "after", "method", "units", "polarisation", "extreme_cases")
        options, methods = self._options(*apart) | shared._options(), self.method or ["auto"]
        options |= chosen_opinion(self.opinion, opinion)
        if len(self.after) > 1 and len(methods) > 1:
            raise InputError("method", "several were given for several contests", "Give one.")
        check_folder(out, "transfers")
        if len(methods) > 1:
            compared = mrp_ei.compare(self.before, self.after[0], methods, **options)
            results, name, table = compared.results, "comparison", compared.summary()
        elif len(self.after) > 1:
            fitted = mrp_ei.contests(
                self.before, _by_name(self.after), method=methods[0], **options
            )
            results, name, table = fitted.results, "polarisation", fitted.polarisation()
        else:
            result = mrp_ei.transfers(self.before, self.after[0], method=methods[0], **options)
            result.save(out, self._extras(result, strict=True))
            return {"": result}
        with publishing(out, name, self.files()) as scratch:
            for part, result in results.items():
                result.save(
                    scratch / folder_name(part), self._extras(result, strict=len(methods) == 1)
                )
            write_table(table, scratch / f"{name}.csv")
            records = {part: result.record for part, result in results.items()}
            Record.of_parts(name, self.recorded(), shared.seed, records).write(scratch)
        return results

    @property
    def compares_groups(self) -> bool:
        return self.polarisation or self.abstain or len(self.after) > 1

    def _extras(self, result: Transfers, strict: bool) -> dict[str, pd.DataFrame]:
        """The tables asked for. In a comparison, each method gives those that it can."""
        extra = {}
        if self.units:
            extra["residuals.csv"] = result.residuals
            if result.units is not None:
                extra["unit_transfers.csv"] = result.unit_summary()
        if self.compares_groups and (result.method != "bounds" or (strict and self.polarisation)):
            extra["preferred.csv"] = result.preferred()
            extra["polarisation.csv"] = result.polarisation()
        if self.extreme_cases is not None and (strict or result.method == "bounds"):
            extra["extreme_cases.csv"] = result.extreme_cases(self.extreme_cases)
        return extra


def _by_name(paths: list[Path]) -> dict[str, Path]:
    """Name contests by their files, or by their folders if the files share a name."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    for names in (stems, [path.resolve().parent.name for path in paths]):
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    raise InputError(", ".join(map(str, paths)), "contests share a name", "Rename the files.")
