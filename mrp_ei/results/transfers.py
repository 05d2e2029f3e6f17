"""The result of ecological inference: who moved from which option to which."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mrp_ei.inputs.settings import choose
from mrp_ei.results import quantities
from mrp_ei.results.draws import Draws
from mrp_ei.results.record import Record
from mrp_ei.results.result import Result
from mrp_ei.results.units import UnitTables
from mrp_ei.runtime import progress
from poststrat import InputError, labels
from poststrat.arrays import Bools
from poststrat.io import Source, read_table

ALL = "all"
# Enough for the ends of a unit's interval, of which there can be millions.
UNIT_DRAWS = 200
_FRAMES = ("parties", "narrowing", "outliers", "context")


@dataclass(frozen=True, eq=False, repr=False)
class Transfers(Result):
    """How many people in each district went from each option to each other.

    `counts` has every modelled cell, excluded options too. `parties` ties to-options to
    from-options. `narrowing`, `outliers` and `context` are the diagnostics in tables.
    """

    units: UnitTables | None
    parties: pd.DataFrame
    narrowing: pd.DataFrame
    outliers: pd.DataFrame
    context: pd.DataFrame

    @property
    def districts(self) -> list[str]:
        return list(self.counts.labels["district"].cat.categories)

    def _known(self, column: str, names: str | Sequence[str]) -> list[str]:
        kind = column if column == "district" else f"{column}-option"
        known = list(self.counts.labels[column].cat.categories)
        return [choose("the result", kind, n, known) for n in _listed(names)]

    def _target(self, name: str) -> str:
        known = {*self.counts.labels["to"].cat.categories, *self.parties["party"]}
        return choose("the result", "to-option or party", name, sorted(known))

    def _reported(self, cells: Draws) -> Draws:
        excluded = cells.labels["to"].isin(self.record.settings["exclude"]).to_numpy()
        cells = cells.where(~excluded) if excluded.any() else cells
        # A row with nobody in it has no shares.
        rows = cells.labels.drop(columns="to")
        occupied = pd.Series(cells.point).groupby([rows[c] for c in rows]).transform("sum") > 0
        return cells if occupied.all() else cells.where(occupied.to_numpy())

    def _shares(self, cells: Draws, level: float | None, of: str = "from") -> pd.DataFrame:
        within = [column for column in cells.labels.columns if column not in {"from", "to"} - {of}]
        whole = bool(self.record.diagnostics["whole_votes"])
        return quantities.share_table(cells, within, self._level(level), whole)

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Each cell's count, and its share of the from-option."""
        return self._shares(self._reported(self.counts), level)

    def sources(self, level: float | None = None) -> pd.DataFrame:
        """The reverse table: where each to-option's votes came from, as shares of it."""
        cells = self._reported(self.counts)
        table = self._shares(cells, level, of="to")
        return table[table.groupby(["district", "to"])["count"].transform("sum") > 0]

    def matrix(self, district: str | None = None, value: str = "share") -> pd.DataFrame:
        """One column of the summary as a from × to table, for a district or the whole."""
        table = self.total(district, by_party=district is None).summary()
        value = choose("the summary", "column", value, list(table.columns[3:]))
        grid = table.pivot(index="from", columns="to", values=value)
        return grid.reindex(index=table["from"].unique(), columns=table["to"].unique())

    def among(self, options: Sequence[str]) -> Self:
        """Shares within these to-options or parties only, such as the two-party vote."""
        named = [self._target(option) for option in _listed(options)]
        kept = {*named, *self.parties["to"][self.parties["party"].isin(named)]}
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
        """
        cells = self.counts
        if units is not None:
            batches = self._unit_batches(self._chosen(units), cells.values.shape[1])
            cells = Draws.stacked([batch.sum(["district", "from", "to"]) for batch in batches])
        if districts is not None:
            inside = cells.labels["district"].isin(self._known("district", districts))
            cells = cells.where(inside.to_numpy())
        names, ties = cells.labels.astype("str"), self.parties
        ties = ties[ties["district"].isin(names["district"])]
        if by_party and names["district"].nunique() > 1:
            party = names.merge(ties.astype("str"), how="left", on=["district", "to"])["party"]
            kept = names["to"].isin(self.record.settings["exclude"]) | party.isna()
            names, ties = (
                names.assign(to=names["to"].where(kept, party)),
                ties.assign(to=ties["party"]),
            )
        names = labels.encode_columns(names.assign(district=ALL))
        counts = Draws(names, cells.point, cells.values).sum(["district", "from", "to"])
        ties = ties.assign(district=ALL).drop_duplicates(["to", "party"])
        ties = ties[~ties["to"].duplicated(keep=False)].reset_index(drop=True)
        return replace(self, counts=counts, units=None, parties=ties)

    def national(self, level: float | None = None) -> pd.DataFrame:
        return self.total().summary(level)

    def _unit_tables(self) -> UnitTables:
        if self.units is None:
            raise InputError("the result", "it has no units", "Ask the result that it came from.")
        return self.units

    def _chosen(self, units: Sequence[str | tuple[str, str]]) -> Bools:
        rows = self._unit_tables().units.to_numpy().tolist()
        known = [unit if len(self.districts) == 1 else f"{d}: {unit}" for d, unit in rows]
        names = [
            ": ".join(map(labels.tidy, u)) if isinstance(u, tuple) else u for u in _listed(units)
        ]
        found = labels.locate(names, known)
        for name in np.array(names, dtype=object)[found < 0]:
            choose("the result", "unit", name, known)
        return np.isin(np.arange(len(known)), found)

    def _unit_batches(self, chosen: Bools | None, draws: int) -> Iterator[Draws]:
        tables = self._unit_tables()
        chosen = np.ones(len(tables.units), dtype=bool) if chosen is None else chosen
        draws = min(draws, self.counts.values.shape[1])
        with progress("Drawing unit tables", len(tables.tables)) as advance:
            for batch in tables.batches(self.counts, chosen, draws, self.record.seed):
                yield batch
                advance(len(batch.point))

    def unit_summary(self, level: float | None = None) -> pd.DataFrame:
        """The summary for every unit. A from-option with nobody in a unit has no rows there."""
        batches = self._unit_batches(None, UNIT_DRAWS)
        tables = [self._shares(self._reported(batch), level) for batch in batches]
        return pd.concat(tables, ignore_index=True)

    def loyalty(
        self, by: Sequence[str] = ("district", "from"), level: float | None = None
    ) -> pd.DataFrame:
        """The shares who were `loyal` to their own party, and who `split`, where it stood.

        `by` may hold `district` and `from`; `[]` gives one national rate.
        """
        by = [choose("the result", "column", name, ["district", "from"]) for name in _listed(by)]
        return quantities.loyalty(self._reported(self.counts), self.parties, by, self._level(level))

    def preferred(self, level: float | None = None) -> pd.DataFrame:
        """Each from-option's most popular to-option, and the chance that it is."""
        return quantities.preferred(self._reported(self.counts), self._level(level))

    def gap(self, first: str, second: str, level: float | None = None) -> pd.DataFrame:
        """Each to-option's share among `first` less its share among `second`."""
        first, second = self._known("from", [first, second])
        return quantities.gap(self._reported(self.counts), first, second, self._level(level))

    def polarisation(self, level: float | None = None) -> pd.DataFrame:
        """For each pair of groups: their preferred options, the gap, and the chance they differ."""
        return quantities.polarisation(self._reported(self.counts), self._level(level))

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

        `data` has a row for each district, or for each unit if it has a `unit` column.
        """
        (source,) = self._known("from", source)
        target = self._target(target)
        table = read_table(data, "predictors", ["district", "unit"], columns)
        batches = self._unit_batches(None, UNIT_DRAWS) if table.find("unit") else [self.counts]
        rates = [quantities.rate(self._reported(b), self.parties, source, target) for b in batches]
        settings = self._level(level), self.record.seed
        return quantities.regress(Draws.stacked(rates), formula, table, *settings)

    @property
    def diagnostics(self) -> list[str]:
        """How far to trust the tables, in words."""
        return list(self.record.diagnostics.get("findings", []))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "transfers.csv": self.summary(),
            "national.csv": self.national(),
            "sources.csv": self.sources(),
            "narrowing.csv": self.narrowing,
            "outliers.csv": self.outliers,
            "context.csv": self.context,
        }
        if len(self.parties):
            ties = self.parties.rename(columns={"to": "option"})
            tables |= {"loyalty.csv": self.loyalty(), "party_links.csv": ties}
        return tables

    def _parts(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in _FRAMES}
        return parts | ({} if self.units is None else vars(self.units))

    @classmethod
    def _from_parts(cls, counts: Draws, record: Record, parts: dict[str, Any]) -> Self:
        units = None
        if "units" in parts:
            units = UnitTables(parts["units"], parts["tables"], parts["dispersion"])
        return cls(counts, record, units, *(parts[name] for name in _FRAMES))

    def __repr__(self) -> str:
        heading = f"Transfers in {len(self.districts):,} district(s). Shares of each from-option:"
        return f"{heading}\n{self.matrix().round(3)}"


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)
