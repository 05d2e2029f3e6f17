"""What every result is: draws of a table of counts, and the record of how they were made."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar, cast

import pandas as pd

from mrp_ei.inputs.districts import ENTERED, LEFT
from mrp_ei.inputs.options import OptionKinds, kinds_of
from mrp_ei.results.draws import Cells, Draws
from mrp_ei.runtime import displays
from mrp_ei.specs.shared import Shared
from mrp_ei.storage import netcdf
from mrp_ei.storage.folder import earlier_outputs, saving
from mrp_ei.storage.record import RECORD_FILE, Record
from poststrat import InputError
from poststrat.arrays import Floats
from poststrat.cells import cross
from poststrat.frozen import Frozen, FrozenDict, frozen

if TYPE_CHECKING:
    import xarray

DRAWS_FILE = "draws.nc"
OUTPUT_COLUMNS = ("option", "share", "sd", "lower", "upper", "p_win", "count")
_Spec = TypeVar("_Spec", bound=Shared)
_Named = TypeVar("_Named")


class Common(NamedTuple):
    """What any fit may record. The first three say how a sampler's chains mixed."""

    r_hat: float | None = None
    ess: float = 0.0
    divergences: int = 0
    units_with_unequal_totals: int = 0
    option_kinds: Mapping[str, Sequence[str]] = FrozenDict()


def settings_of(record: Record, spec: type[_Spec]) -> _Spec:
    given = record.settings | {"seed": record.seed}
    defaults = {k: None if f.is_required() else f.default for k, f in spec.model_fields.items()}
    return spec.model_construct(**{k: frozen(given.get(k, v)) for k, v in defaults.items()})


def settings_as(spec: type[_Spec]) -> _Spec:
    """The property that says how a result was made. Its files are in `record.inputs`."""

    return cast(
        _Spec, property(lambda result: settings_of(result.record, spec), doc="How it was made.")
    )


def facts_as(kind: type[_Named]) -> _Named:
    """The property that gives these fields of a result's record."""

    def facts(result: "Result") -> _Named:
        found = result.record.settings | result.record.diagnostics
        return kind(**{name: found[name] for name in kind.__annotations__ if name in found})

    return cast(_Named, property(facts, doc="What the fit met."))


@dataclass(frozen=True, eq=False, repr=False)
class Result(Frozen, ABC):
    """Its `kind` is saved, and says which class loads it."""

    counts: Cells
    record: Record
    kind: ClassVar[str]
    cells: ClassVar[type[Cells]] = Draws
    settings, common = settings_as(Shared), facts_as(Common)

    def __post_init__(self) -> None:
        object.__setattr__(self, "record", replace(self.record, kind=self.kind))
        super().__post_init__()

    @property
    def kinds(self) -> OptionKinds:
        """Which options are non-voters, catch-alls or bookkeeping."""
        if recorded := self.common.option_kinds:
            return OptionKinds(**{kind: tuple(own) for kind, own in recorded.items()})
        # Estimates, and results saved before format 3, have only their labels to go by.
        sides = self.counts.labels.iloc[:, 1:].items()
        found = kinds_of((o for _, side in sides for o in side.unique()), self.settings.roles)[0]
        return replace(
            found, bookkeeping=(ENTERED, LEFT) * bool(self.common.units_with_unequal_totals)
        )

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
    def _from_parts(cls, counts: Any, record: Record, parts: dict[str, Any]) -> Self:
        """`parts` also has the `folder` that they were read from."""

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
        folder, command = Path(folder), self.record.command
        with saving(folder, self.record, {**self.tables(), **(extra or {})}) as scratch:
            # Tables that were asked of this same result still hold.
            if (folder / RECORD_FILE).exists() and Record.read(folder) == self.record:
                for path in earlier_outputs(folder, command):
                    shutil.copy(path, scratch)
            parts = parts_of("count", self.counts) | self._parts()
            netcdf.write(scratch / DRAWS_FILE, parts, self._drawn(parts))
            self._write_files(scratch)

    def _drawn(self, parts: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        """The labels of the parts that were drawn together with the counts."""
        labelled = {name: parts[f"{name}_cells"] for name in parts if f"{name}_point" in parts}
        draws = self.counts.values.shape[1] if isinstance(self.counts, Draws) else None
        return {k: v for k, v in labelled.items() if v.size and parts[k].shape[1] == draws}

    @classmethod
    def _load(cls, folder: Path, record: Record) -> Self:
        parts = netcdf.read(folder / DRAWS_FILE) | {"folder": folder.resolve()}
        return cls._from_parts(draws_from("count", parts, cls.cells), record, parts)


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


def stacked(tables: Mapping[Any, pd.DataFrame], column: str) -> pd.DataFrame:
    """Several results' tables as one, with their names in a first column."""
    table: pd.DataFrame = pd.concat(tables, names=[column, None])
    return table.reset_index(level=0, allow_duplicates=True).reset_index(drop=True)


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


def built(kind: type[_Named], parts: Mapping[str, Any], prefix: str = "") -> _Named:
    """A dataclass whose fields were saved as parts."""
    return kind(*(parts[prefix + name] for name in kind.__annotations__))
