"""A district as the model sees it: its evidence, with the smallest options fitted as one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from mrp_ei.inputs.districts import District
from mrp_ei.rxc.assumptions import Assumptions, KindPriors
from poststrat.arrays import Bools, Floats, Ints, divide, membership

# However small they are, this many options on each side are fitted singly.
ALWAYS_FITTED = 6
# An option that is absent from fewer units than this was more likely miscounted there.
FEWEST_ABSENCES = 3
# The odds of a cell that should be empty, where some unit's totals say that it is not.
LEAK = 1e-6
# These names cannot be labels, which have no leading space.
SMALL, INDEPENDENT = "  small", "  independent"


@dataclass(frozen=True, eq=False)
class Problem:
    """One district and what else is known of it.

    `identities` names what each to-option is across districts: its party, a space and its label
    if that recurs, or INDEPENDENT. `allowed` and `known` (NaN where unknown) are (row, column),
    and `covariates` is (unit, covariate). `leaky` cells are ruled out by the kind of table, though
    some unit's totals need them. `blank` rows are not one candidate or party, and `added` options
    only balance the totals.
    """

    district: District
    identities: list[str]
    priors: KindPriors
    assumed: Assumptions
    allowed: Bools
    leaky: Bools
    known: Floats
    covariates: Floats
    blank: Bools
    added: tuple[str, ...] = ()

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(product(self.district.rows, self.identities))

    @cached_property
    def same(self) -> Bools:
        return np.asarray(np.array(self.district.rows)[:, None] == np.array(self.identities))

    @property
    def openness(self) -> Floats:
        """(row, column): what each cell's odds are multiplied by."""
        return np.asarray(self.allowed * np.where(self.leaky, LEAK, 1.0))

    @cached_property
    def fitted(self) -> tuple[Floats, Floats]:
        """The fraction of each row and column that is fitted.

        An added option is noise while it is small. As it grows it becomes a change in turnout,
        which rows do not share alike. All is fitted if no unit has voters on both sides.
        """
        d, parts = self.district, []
        rows, columns = np.isin(d.rows, self.added), np.isin(d.columns, self.added)
        gain = ((d.x @ rows).sum() - (d.y @ columns).sum()) / d.x.sum()
        nobody = not (d.x @ ~rows) @ (d.y @ ~columns)
        for added, change in ((rows, gain), (columns, -gain)):
            part = np.clip(change / self.assumed.turnout_change - 1, 0, 1)
            parts.append(np.where(added & (not nobody), part, 1.0))
        return parts[0], parts[1]

    @cached_property
    def real(self) -> tuple[Bools, Bools]:
        return self.fitted[0] > 0, self.fitted[1] > 0

    @cached_property
    def votes(self) -> tuple[Floats, Floats]:
        """What is fitted of `x` and `y`, with `x` scaled to the totals of `y`."""
        x, y = self.district.x * self.fitted[0], self.district.y * self.fitted[1]
        y = y * x.any(axis=1, keepdims=True)
        return x * divide(y.sum(axis=1), x.sum(axis=1))[:, None], y

    def sides(self) -> tuple["Side", "Side"]:
        x, y = (votes.sum(axis=0) for votes in self.votes)
        banned, smallest = ~self.allowed | self.leaky, self.assumed.smallest_fitted
        # A small party is fitted with its candidate, if the candidate is large enough to be.
        tied = self.same @ (y >= smallest * y.sum())
        rows = Side.of(x, self.district.rows, smallest, banned.any(axis=1) | tied)
        # A row that has one column needs only that one apart.
        whole = (~banned).sum(axis=1, keepdims=True) == 1
        return rows, Side.of(y, self.identities, smallest, (banned ^ whole).any(axis=0))


@dataclass(frozen=True, eq=False)
class Side:
    """How one side's options are fitted: each one's `group`, and its `share` of that group."""

    group: Ints
    share: Floats
    names: list[str]
    members: Floats

    @classmethod
    def of(cls, totals: Floats, names: list[str], smallest: float, singly: Bools) -> "Side":
        rank = np.argsort(np.argsort(-totals, kind="stable"))
        single = ((totals >= smallest * totals.sum()) | (rank < ALWAYS_FITTED) | singly) & (
            totals > 0
        )
        if (~single & (totals > 0)).sum() == 1:
            single = totals > 0
        kept = [name for name, alone in zip(names, single, strict=True) if alone]
        lumped = bool((~single & (totals > 0)).any())
        # An option with no votes may join any group, as its share of the group is nothing.
        group = np.where(single, np.cumsum(single) - 1, len(kept) if lumped else 0)
        members = membership(group)
        return cls(
            group, divide(totals, (totals @ members)[group]), kept + [SMALL] * lumped, members
        )

    @cached_property
    def lumped(self) -> Bools:
        return np.asarray(np.array(self.names)[self.group] == SMALL)


def on_ballot(y: Floats, assumed: Assumptions) -> Bools:
    """(unit, option)."""
    sizes = y.sum(axis=1, keepdims=True)
    where_chosen = divide(y.sum(axis=0), (sizes * (y > 0)).sum(axis=0))
    absent = (y == 0) & (sizes * where_chosen > assumed.absent_above)
    return np.asarray(~absent | (absent.sum(axis=0) < FEWEST_ABSENCES))
