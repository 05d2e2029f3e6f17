"""The result of ecological inference: who moved from which option to which."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import ENTERED, LEFT
from mrp_ei.inputs.options import OptionKinds, kinds_of
from mrp_ei.inputs.settings import choose
from mrp_ei.results import limits, merging, quantities
from mrp_ei.results.draws import Cells, Draws
from mrp_ei.results.limits import Limits
from mrp_ei.results.result import Result, draws_from, parts_of
from mrp_ei.results.units import UNIT_DRAWS, UnitTables
from mrp_ei.runtime import parallel_map
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.storage.record import Record
from poststrat import InputError, labels
from poststrat.arrays import Bools
from poststrat.frozen import FrozenDict
from poststrat.io import Source, read_table

ALL = "all"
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
    units_with_unequal_totals: int = 0
    option_kinds: Mapping[str, Sequence[str]] = FrozenDict()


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

    @property
    def settings(self) -> TransfersSpec:
        return self._settings(TransfersSpec)

    @property
    def facts(self) -> TransferFacts:
        return self._facts(TransferFacts)

    @property
    def kinds(self) -> OptionKinds:
        """Which options are non-voters, catch-alls or bookkeeping."""
        if self.facts.option_kinds:
            return OptionKinds(**{k: tuple(v) for k, v in self.facts.option_kinds.items()})
        # Another model's tables, and those saved before format 3, have only their labels to go by.
        options = (name for side in ("from", "to") for name in self.counts.labels[side].unique())
        added = (ENTERED, LEFT) if self.facts.units_with_unequal_totals else ()
        return replace(kinds_of(options, self.settings.roles)[0], bookkeeping=added)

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
        known = list(self.counts.labels[column].cat.categories)
        return [choose("the result", kind, n, known) for n in labels.listed(names)]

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
        settings = self.record.settings | {"exclude": excluded}
        return replace(self, record=replace(self.record, settings=settings))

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
        unmerged = (
            None
            if units is not None or len(labels.listed(districts) or self.districts) == 1
            else self.unmerged
        )
        cells = unmerged or self.counts
        if units is not None:
            draws, chosen = cells.values.shape[1], self._chosen(units)
            cells = cells.stacked(
                self._by_unit(lambda batch: batch.sum(merging.CELL), draws, chosen)
            )
        if districts is not None:
            inside = cells.labels["district"].isin(self._known("district", districts))
            cells = cells.where(inside.to_numpy())
        names, ties = cells.labels.astype("str"), self.parties
        ties = ties[ties["district"].isin(names["district"])]
        if by_party and names["district"].nunique() > 1:
            party = names.merge(ties.astype("str"), how="left", on=["district", "to"])["party"]
            kept = names["to"].isin(self.settings.exclude) | party.isna()
            names, ties = (
                names.assign(to=names["to"].where(kept, party)),
                ties.assign(to=ties["party"]),
            )
        if unmerged:
            names = merging.names_in_sum(cells.labels, names, self.counts.labels)
        counts = merging.summed(cells, names.assign(district=ALL))
        ties = ties.assign(district=ALL).drop_duplicates(["to", "party"])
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
    def _from_parts(
        cls, counts: Cells, record: Record, parts: dict[str, Any], folder: Path
    ) -> Self:
        units = (
            UnitTables(*(parts[f.name] for f in fields(UnitTables))) if "units" in parts else None
        )
        checks = {n.removeprefix("check_"): t for n, t in parts.items() if n.startswith("check_")}
        unmerged = draws_from("unmerged", parts, cls.cells) if "unmerged" in parts else None
        return cls(counts, record, units, parts["parties"], parts["residuals"], checks, unmerged)

    def __repr__(self) -> str:
        heading = f"Transfers in {len(self.districts):,} district(s). Shares of each from-option:"
        return f"{heading}\n{self.matrix().round(3)}"


class Bounds(Transfers):
    """The least and most that the totals allow. They have no probabilities.

    Examples
    --------
    >>> bounds = mrp_ei.transfers("first_election.csv", "second_election.csv", method="bounds")
    """

    counts: Limits
    kind, cells = "bounds", Limits

    def _table(self, cells: Limits, within: list[str], level: float | None) -> pd.DataFrame:
        return cells.share_table(within, "to" in within or not self.settings.exclude)


class TransferDraws(Transfers):
    """Estimated tables, with draws, and the quantities that need them.

    Examples
    --------
    >>> table = flows.loyalty(by=[])
    """

    counts: Draws
    kind = "transfers"

    @classmethod
    def of(cls, counts: Draws, source: Record, exclude: Sequence[str] = ()) -> Self:
        """Another model's draws by `district`, `from` and `to`. Equal labels are one party."""
        cells = counts.labels
        settings = source.settings | {"method": source.command, "exclude": list(exclude)}
        found = {"whole_votes": False, "districts": cells["district"].nunique(), "units": 0}
        record = replace(source, command="transfers", settings=settings, diagnostics=found)
        sources = cells["from"].cat.categories
        ties = cells[["district", "to"]].drop_duplicates()
        party = labels.locate_rows(pd.Categorical(ties["to"]), sources)
        ties = ties[party >= 0].assign(party=sources[party[party >= 0]], basis="stated")
        return cls(counts, record, None, ties.reset_index(drop=True), pd.DataFrame(), {})

    def _table(self, cells: Draws, within: list[str], level: float | None) -> pd.DataFrame:
        table = quantities.share_table(cells, within, self._level(level), self.facts.whole_votes)
        if self.facts.unbounded:
            table["impossible"] = limits.impossible(table["share"].to_numpy())
        return table

    def loyalty(
        self, by: Sequence[str] = ("district", "from"), level: float | None = None
    ) -> pd.DataFrame:
        """The shares who were `loyal` to their own party, and who `split`, where it stood.

        Parameters
        ----------
        by
            Any of `district` and `from`. `[]` gives one national rate.
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> table = flows.loyalty(["from"])
        """
        by = [
            choose("the result", "column", name, ["district", "from"]) for name in labels.listed(by)
        ]
        return quantities.loyalty(self._reported(self.counts), self.parties, by, self._level(level))

    def _votes_of_groups(self) -> Draws:
        """Non-voters and bookkeeping are no group, and nobody's candidate."""
        cells = self.counts.labels
        return self._reported(
            self.counts.where(self.kinds.votes(cells["from"]) & self.kinds.votes(cells["to"]))
        )

    def preferred(self, level: float | None = None) -> pd.DataFrame:
        """Each from-option's most popular to-option among its voters, and the chance that it is."""
        return quantities.preferred(self._votes_of_groups(), self._level(level))

    def gap(self, first: str, second: str, level: float | None = None) -> pd.DataFrame:
        """Each to-option's share among `first` less its share among `second`.

        Parameters
        ----------
        first, second
            Two from-options or groups.
        level
            The probability that an interval holds. By default, the fit's.

        Returns
        -------
        DataFrame
            `district`, `to`, the `gap` with its interval, and `p_positive`.

        Examples
        --------
        >>> table = flows.total().gap("Anchor", "Beacon")
        """
        first, second = self._known("from", [first, second])
        return quantities.gap(self._reported(self.counts), first, second, self._level(level))

    def polarisation(self, level: float | None = None) -> pd.DataFrame:
        """For each pair of groups: their preferred options, the gap, and the chance they differ."""
        return quantities.polarisation(self._votes_of_groups(), self._level(level))

    def regress(
        self,
        source: str,
        target: str,
        formula: str,
        data: Source,
        level: float | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Regress the share of `source` going to `target` (an option or party) on `data`.

        Parameters
        ----------
        source, target
            The row, and the column.
        formula
            The predictors, such as `~ income + urban`.
        data
            A row for each district, or for each unit if it has a `unit` column.
        level
            The probability that an interval holds. By default, the fit's.
        columns
            Your names for standard columns, as in `{"unit": "precinct"}`.

        Returns
        -------
        DataFrame
            Each term's `effect` with its interval, and `p_positive`.

        Examples
        --------
        >>> seats = pd.read_csv("areas.csv").rename(columns={"area": "district"})
        >>> table = flows.regress("Anchor", "Beacon", "~ past_anchor", seats)
        """
        (source,) = self._known("from", source)
        target = self._target(target)
        table = read_table(data, "predictors", ["district", "unit"], columns)

        def rate(cells: Draws) -> Draws:
            return quantities.rate(self._reported(cells), self.parties, source, target)

        rates = self._by_unit(rate) if table.find("unit") else [rate(self.counts)]
        settings = self._level(level), self.record.seed
        return quantities.regress(Draws.stacked(rates), formula, table, *settings)

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | ({"loyalty.csv": self.loyalty()} if len(self.parties) else {})


def with_draws(result: Transfers) -> TransferDraws:
    """The same result, for a use that needs estimates or their distribution."""
    if not isinstance(result, TransferDraws):
        problem = "bounds have no estimates, and no probabilities"
        raise InputError("the result", problem, "Use their summary, or another method.")
    return result


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Several results' tables as one, with their names in a first column."""
    return pd.concat(tables, names=[column]).reset_index(column).reset_index(drop=True)
