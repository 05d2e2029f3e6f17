"""The result of ecological inference: who moved from which option to which."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import ONE_DISTRICT
from mrp_ei.results import limits, merging
from mrp_ei.results.draws import Cells
from mrp_ei.results.limits import Limits
from mrp_ei.results.result import Result, built, draws_from, facts_as, parts_of, settings_as
from mrp_ei.results.units import UNIT_DRAWS, UnitTables
from mrp_ei.runtime import parallel_map
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.storage.record import Record
from poststrat import InputError, labels
from poststrat.arrays import Bools
from poststrat.frozen import FrozenDict
from poststrat.labels import choose, choose_each

_Out = TypeVar("_Out")
_Cells = TypeVar("_Cells", bound=Cells)


class TransferFacts(NamedTuple):
    """What the fit met. With `whole_votes`, every count in the input was a whole number.

    A `classical` estimate need not have its units' totals, and an `unbounded` one can be below 0.
    """

    districts: int
    units: int
    whole_votes: bool
    findings: Sequence[str] = ()
    districts_left_out: Mapping[str, str] = FrozenDict()
    classical: bool = False
    unbounded: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Transfers(Result):
    """How many people in each district went from each option to each other.

    `counts` has every modelled cell, excluded options too. `parties` ties to-options to
    from-options. `residuals` compares each unit with what the method expected of it, and `checks`
    holds the method's diagnostic tables by name. `unmerged` has the counts before small options
    were merged, if any were.

    Examples
    --------
    >>> flows = mrp_ei.transfers("first_election.csv", "second_election.csv")
    >>> table = flows.matrix("Seat 01")
    """

    units: UnitTables | None
    parties: pd.DataFrame
    residuals: pd.DataFrame
    checks: dict[str, pd.DataFrame]
    unmerged: Cells | None = None

    settings, facts = settings_as(TransfersSpec), facts_as(TransferFacts)

    @property
    def districts(self) -> list[str]:
        return list(self.counts.labels["district"].cat.categories)

    @property
    def left_out(self) -> dict[str, str]:
        """The districts that have no table, and why."""
        return dict(self.facts.districts_left_out)

    @property
    def method(self) -> str:
        return self.settings.method

    def _known(self, column: str, names: str | Sequence[str]) -> list[str]:
        kind = column if column == "district" else f"{column}-option"
        return choose_each("the result", kind, names, self.counts.labels[column].cat.categories)

    def _target(self, name: str) -> str:
        known = {*self.counts.labels["to"].cat.categories, *self.parties["party"]}
        return choose("the result", "to-option or party", name, sorted(known))

    def _reported(self, cells: _Cells) -> _Cells:
        excluded = cells.labels["to"].isin(self.settings.exclude).to_numpy()
        cells = cells.where(~excluded) if excluded.any() else cells
        # A row with nobody in it has no shares.
        rows = cells.labels.drop(columns="to")
        occupied = pd.Series(cells.point).groupby([rows[c] for c in rows]).transform("sum") > 0
        return cells if occupied.all() else cells.where(occupied.to_numpy())

    @abstractmethod
    def _table(self, cells: Any, within: list[str], level: float | None) -> pd.DataFrame:
        """Cells of its own kind, as shares of those that agree on `within`."""

    def _shares(self, cells: Cells, level: float | None, of: str = "from") -> pd.DataFrame:
        within = [column for column in cells.labels.columns if column not in {"from", "to"} - {of}]
        return self._table(cells, within, level)

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Each cell's count, and its share of the from-option.

        Parameters
        ----------
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame
            `district`, `from`, `to`, `count`, `share`, `sd`, `lower` and `upper`.

        Examples
        --------
        >>> table = flows.summary(level=0.8)
        """
        return self._shares(self._reported(self.counts), level)

    def sources(self, level: float | None = None) -> pd.DataFrame:
        """The reverse table: where each to-option's votes came from, as shares of it."""
        cells = self._reported(self.counts)
        table = self._shares(cells, level, of="to")
        return table[table.groupby(["district", "to"])["count"].transform("sum") > 0]

    def matrix(self, district: str | None = None, value: str = "share") -> pd.DataFrame:
        """One column of the summary as a from × to table, for a district or the whole.

        Parameters
        ----------
        district
            By default, all together.
        value
            Such as `share`, `count`, `lower` or `upper`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> table = flows.matrix("Seat 01", value="count")
        """
        table = self.total(district, by_party=district is None).summary()
        value = choose("the summary", "column", value, list(table.columns[3:]))
        grid = table.set_index(["from", "to"])[value].unstack(fill_value=0)
        return grid.reindex(index=table["from"].unique(), columns=table["to"].unique())

    def among(self, options: Sequence[str]) -> Self:
        """Shares within these to-options or parties only, such as the two-party vote.

        Parameters
        ----------
        options
            The to-options or parties to keep.

        Returns
        -------
        Transfers

        Examples
        --------
        >>> table = flows.among(["Anchor", "Beacon"]).national()
        """
        named = [self._target(option) for option in labels.listed(options)]
        kept = {*named, *self.parties["to"][self.parties["party"].isin(named)]}
        ties = self.parties
        for name in ties["to"][ties["to"].isin(kept - {*named}) & ~ties["party"].isin(named)]:
            problem = f"'{name}' stands for different parties in different districts"
            raise InputError("the result", problem, "Take total() first, or rename one of them.")
        if self.unmerged and (counts := merging.restored(self.unmerged, self.counts, kept)):
            self = replace(self, counts=counts, units=None, checks={})
        excluded = [o for o in self.counts.labels["to"].cat.categories if o not in kept]
        return replace(self, record=self.record.adding(settings={"exclude": excluded}))

    def total(
        self,
        districts: str | Sequence[str] | None = None,
        *,
        units: Sequence[str | tuple[str, str]] | None = None,
        by_party: bool = True,
    ) -> Self:
        """The sum of some districts, or of some units (named `(district, unit)`), or of all.

        Candidates from different districts are added up under their party, unless not `by_party`.
        An option that only some of the districts merged has its votes from all of them.

        Parameters
        ----------
        districts
            One or several. By default, all.
        units
            Units to add up in place of districts.
        by_party
            Whether candidates are added up under their party.

        Returns
        -------
        Transfers
            With one district, `all`.

        Examples
        --------
        >>> table = flows.total(["Seat 01", "Seat 02"]).summary()
        """
        counts, unmerged, names = self.counts, self.unmerged, self.districts
        if units is not None:
            summed = self._by_unit(
                lambda b: b.sum(merging.CELL), counts.values.shape[1], self._chosen(units)
            )
            counts, unmerged = counts.stacked(summed), None
        if districts is not None:
            names = self._known("district", districts)
            counts, unmerged = _inside(counts, names), unmerged and _inside(unmerged, names)
        ties = self.parties[self.parties["district"].isin(counts.labels["district"])]
        several = counts.labels["district"].nunique() > 1
        unmerged, tied = unmerged if len(names) > 1 else None, ties if by_party else ties[:0]
        counts = merging.total(counts, unmerged, tied, self.settings.exclude)
        ties = ties.assign(to=ties["party"]) if by_party and several else ties
        ties = ties.assign(district=ONE_DISTRICT).drop_duplicates(["to", "party"])
        ties = ties[~ties["to"].duplicated(keep=False)].reset_index(drop=True)
        return replace(self, counts=counts, units=None, parties=ties, checks={}, unmerged=None)

    def national(self, level: float | None = None) -> pd.DataFrame:
        """The summary of all the districts together, with candidates under their parties."""
        return self.total().summary(level)

    def _unit_tables(self) -> UnitTables:
        if self.units is None:
            problem = (
                "it has no tables for units: sums do not, and regressions do not estimate them"
            )
            raise InputError("the result", problem, "Use the unsummed result of another method.")
        return self.units

    def _chosen(self, units: Sequence[str | tuple[str, str]]) -> Bools:
        rows = self._unit_tables().units.to_numpy().tolist()
        known = [unit if len(self.districts) == 1 else f"{d}: {unit}" for d, unit in rows]
        names = [
            ": ".join(map(labels.tidy, u)) if isinstance(u, tuple) else u
            for u in labels.listed(units)
        ]
        found = labels.locate(names, known)
        if not names:
            raise InputError("units", "none were named", "Name at least one.")
        for name in np.array(names, dtype=object)[found < 0]:
            choose("the result", "unit", name, known)
        return np.isin(np.arange(len(known)), found)

    def _by_unit(
        self, use: Callable[[Any], _Out], draws: int = UNIT_DRAWS, chosen: Bools | None = None
    ) -> list[_Out]:
        """Apply `use` to draws of the units' tables, which are too many to hold at once."""
        tables = self._unit_tables()
        chosen = np.ones(len(tables.units), dtype=bool) if chosen is None else chosen
        draws = min(draws, tables.kept.shape[1] or self.counts.values.shape[1])
        batches = tables.drawers(self.counts, chosen, draws, self.record.seed)
        return parallel_map(lambda draw: use(draw()), batches, "Drawing unit tables")

    def unit_summary(self, level: float | None = None) -> pd.DataFrame:
        """The summary for every unit. A from-option with nobody in a unit has no rows there."""
        tables = self._by_unit(lambda batch: self._shares(self._reported(batch), level))
        return pd.concat(tables, ignore_index=True)

    def extreme_cases(self, threshold: float = 0.9) -> pd.DataFrame:
        """Bounds for each row, in just the units where it has `threshold` of the people.

        Parameters
        ----------
        threshold
            From 0 to 1.

        Returns
        -------
        DataFrame
            Each cell's bounds, and the number of `units` behind them.

        Examples
        --------
        >>> table = flows.extreme_cases(0.6)
        """
        if self.units is None or self.facts.classical or not 0 < threshold <= 1:
            problem = "they need the method 'bounds' or 'auto', and a threshold from 0 to 1"
            raise InputError("extreme cases", problem, "For 90%, give 0.9.")
        cases = Limits.stacked(self._by_unit(lambda b: limits.extreme_cases(b, threshold), draws=0))
        cases, keys = self._reported(cases), ["district", "from", "to"]
        table = cases.sum(keys).share_table(keys[:2], not self.settings.exclude)
        units = np.bincount(labels.distinct_rows(cases.labels, keys)[0])
        return table.drop(columns=["count", "sd"]).assign(units=units)

    @property
    def diagnostics(self) -> list[str]:
        """How far to trust the tables, in words."""
        return list(self.facts.findings)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "transfers.csv": self.summary(),
            "national.csv": self.national(),
            "sources.csv": self.sources(),
            **{f"{name}.csv": table for name, table in self.checks.items()},
        }
        if len(self.parties):
            tables["party_links.csv"] = self.parties.rename(columns={"to": "option"})
        return tables

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"parties": self.parties, "residuals": self.residuals}
        parts |= {f"check_{name}": table for name, table in self.checks.items()}
        parts |= parts_of("unmerged", self.unmerged) if self.unmerged else {}
        return parts | ({} if self.units is None else vars(self.units))

    @classmethod
    def _from_parts(cls, counts: Cells, record: Record, parts: dict[str, Any]) -> Self:
        units = built(UnitTables, parts) if "units" in parts else None
        checks = {n.removeprefix("check_"): t for n, t in parts.items() if n.startswith("check_")}
        unmerged = draws_from("unmerged", parts, cls.cells) if "unmerged" in parts else None
        return cls(counts, record, units, parts["parties"], parts["residuals"], checks, unmerged)

    def __repr__(self) -> str:
        heading = f"Transfers in {len(self.districts):,} district(s). Shares of each from-option:"
        return f"{heading}\n{self.matrix().round(3)}"


def _inside(cells: Cells, districts: Sequence[str]) -> Cells:
    return cells.where(cells.labels["district"].isin(districts).to_numpy())
