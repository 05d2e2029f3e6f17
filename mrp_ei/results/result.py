"""What every result is: draws of a table of counts, and the record of how they were made."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import pandas as pd

from mrp_ei.results.draws import Cells, Draws
from mrp_ei.runtime import displays
from mrp_ei.specs.shared import Shared
from mrp_ei.storage import netcdf
from mrp_ei.storage.folder import earlier_outputs, publishing
from mrp_ei.storage.record import RECORD_FILE, Record
from poststrat import InputError
from poststrat.arrays import Floats
from poststrat.cells import cross
from poststrat.frozen import Frozen, frozen
from poststrat.io import write_table

if TYPE_CHECKING:
    import xarray

DRAWS_FILE = "draws.nc"
OUTPUT_COLUMNS = ("option", "share", "sd", "lower", "upper", "p_win", "count")
_Spec = TypeVar("_Spec", bound=Shared)
_Facts = TypeVar("_Facts")


@dataclass(frozen=True, eq=False, repr=False)
class Result(Frozen, ABC):
    """Its `kind` is saved, and says which class loads it."""

    counts: Cells
    record: Record
    kind: ClassVar[str]
    cells: ClassVar[type[Cells]] = Draws

    def __post_init__(self) -> None:
        object.__setattr__(self, "record", replace(self.record, kind=self.kind))
        super().__post_init__()

    @property
    def settings(self) -> Shared:
        """How it was made. The files that it was made from are in `record.inputs`."""
        return self._settings(Shared)

    def _settings(self, spec: type[_Spec]) -> _Spec:
        recorded = self.record.settings | {"seed": self.record.seed}
        defaults = {k: None if f.is_required() else f.default for k, f in spec.model_fields.items()}
        return spec.model_construct(**{k: frozen(recorded.get(k, v)) for k, v in defaults.items()})

    def _facts(self, kind: type[_Facts]) -> _Facts:
        found = self.record.diagnostics
        return kind(**{name: found[name] for name in kind.__annotations__ if name in found})

    @property
    def draws(self) -> "xarray.DataArray":
        """Draws of the number of people in each cell."""
        return self.counts.to_xarray("count")

    def _repr_html_(self) -> str:
        return displays["text/html"](self)

    def _level(self, level: float | None) -> float:
        return float(self.settings.level if level is None else level)

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tidy tables that `save` writes, by file name."""

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """All that must be saved besides the counts."""

    @classmethod
    @abstractmethod
    def _from_parts(
        cls, counts: Any, record: Record, parts: dict[str, Any], folder: Path
    ) -> Self: ...

    def _write_files(self, folder: Path) -> None:
        """Write whatever is too large to be a table or a part."""

    def save(
        self, folder: str | os.PathLike[str], extra: Mapping[str, pd.DataFrame] | None = None
    ) -> None:
        """Write the tables, the draws and run.json.

        Parameters
        ----------
        folder
            Made if need be. An earlier run's files there are replaced.
        extra
            Further tables, by file name.

        Examples
        --------
        >>> flows.save("flows")
        """
        inputs = [source["name"] for source in self.record.inputs.values()]
        folder, command = Path(folder), self.record.command
        with publishing(folder, command, inputs) as scratch:
            # Tables that were asked of this same result still hold.
            if (folder / RECORD_FILE).exists() and Record.read(folder) == self.record:
                for path in earlier_outputs(folder, command):
                    shutil.copy(path, scratch)
            for name, table in {**self.tables(), **(extra or {})}.items():
                write_table(table, scratch / name)
            parts = parts_of("count", self.counts) | self._parts()
            netcdf.write(scratch / DRAWS_FILE, parts, self._drawn(parts))
            self._write_files(scratch)
            self.record.write(scratch)

    def _drawn(self, parts: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        """The labels of the parts that were drawn together with the counts."""
        labelled = {name: parts[f"{name}_cells"] for name in parts if f"{name}_point" in parts}
        draws = self.counts.values.shape[1] if isinstance(self.counts, Draws) else None
        return {k: v for k, v in labelled.items() if v.size and parts[k].shape[1] == draws}

    @classmethod
    def _load(cls, folder: Path, record: Record) -> Self:
        parts = netcdf.read(folder / DRAWS_FILE)
        return cls._from_parts(draws_from("count", parts, cls.cells), record, parts, folder)


def check_groups(names: Sequence[str], source: str) -> list[str]:
    """The distinct names of variables to report by."""
    for name in (name for name in names if name in OUTPUT_COLUMNS):
        raise InputError(source, f"'{name}' is also the name of an output column", "Rename it.")
    return list(dict.fromkeys(names))


def by_each(summaries: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Summaries by several variables, as one table with `variable` and `group` columns."""
    tables = []
    for name, summary in summaries.items():
        place = list(summary.columns).index(name)
        table = summary.set_axis(
            [*summary.columns[:place], "group", *summary.columns[place + 1 :]], axis=1
        )
        table.insert(place, "variable", name, allow_duplicates=True)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def effects_table(
    terms: pd.DataFrame, options: Sequence[str], values: Floats, level: float
) -> pd.DataFrame:
    """A summary of `values` (coefficient, option, draw), by `term`, `level` and option.

    Of two options, each is measured against the other, as in a logistic regression.
    """
    if len(options) == 2:
        values = values - values[:, ::-1]
    cells = cross(terms[["term", "level"]], pd.DataFrame({"option": options}))
    return Draws.around_mean(cells, values.reshape(len(cells), -1)).summary(level, "effect")


def parts_of(name: str, draws: Cells) -> dict[str, Any]:
    return {f"{name}_cells": draws.labels, f"{name}_point": draws.point, name: draws.values}


def draws_from(name: str, parts: Mapping[str, Any], kind: type[Cells] = Draws) -> Any:
    return kind(parts[f"{name}_cells"], parts[f"{name}_point"], parts[name])
