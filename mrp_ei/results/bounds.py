"""Transfer tables as the limits that the totals set."""

import pandas as pd

from mrp_ei.results.limits import Limits
from mrp_ei.results.transfers import Transfers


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
