"""Transfer tables as estimates with draws, and the quantities that need those."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import pandas as pd

from mrp_ei.results import limits, merging, quantities
from mrp_ei.results.draws import Draws
from mrp_ei.results.transfers import Transfers
from mrp_ei.storage.record import Record
from poststrat import InputError, labels
from poststrat.io import Source, read_table
from poststrat.labels import choose_each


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
        """Another model's draws by place, earlier choice and option. Equal labels are one party."""
        cells = counts.labels.set_axis(merging.CELL, axis=1)
        settings = source.settings | {"method": source.command, "exclude": list(exclude)}
        found = {"whole_votes": False, "districts": cells["district"].nunique(), "units": 0}
        record = replace(source, command="transfers", settings=settings, diagnostics=found)
        sources = cells["from"].cat.categories
        ties = cells[["district", "to"]].drop_duplicates()
        party = labels.locate_rows(pd.Categorical(ties["to"]), sources)
        ties = ties[party >= 0].assign(party=sources[party[party >= 0]], basis="stated")
        counts = replace(counts, labels=cells)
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
        by = choose_each("the result", "column", by, ["district", "from"])
        return quantities.loyalty(self._reported(self.counts), self.parties, by, self._level(level))

    def _votes_of_groups(self) -> Draws:
        """Non-voters and bookkeeping are no group, and nobody's candidate."""
        rows, columns = (self.kinds.votes(self.counts.labels[side]) for side in ("from", "to"))
        return self._reported(self.counts.where(rows & columns))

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
