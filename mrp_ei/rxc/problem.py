"""A district as the model sees it: its evidence, with the smallest options fitted as one."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mrp_ei.inputs.districts import District
from poststrat.arrays import Bools, Floats, Ints, divide

# However small they are, this many options on each side are fitted singly.
ALWAYS_FITTED = 6
# An option with no votes where this many were due was not on the unit's ballot. If that is so in
# fewer units than this, they are more likely miscounted, and are left to show as outliers.
ABSENT_ABOVE, FEWEST_ABSENCES = 100.0, 3
# These names cannot be labels, which have no leading space.
SMALL, INDEPENDENT = " small", " independent"


@dataclass(frozen=True, eq=False)
class Problem:
    """One district and what else is known of it.

    `identities` names what each to-option is across districts: its party, its label if that
    recurs, or INDEPENDENT. `allowed` and `known` (NaN where unknown) are (row, column), and
    `covariates` is (unit, covariate).
    """

    district: District
    identities: list[str]
    allowed: Bools
    known: Floats
    covariates: Floats

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(product(self.district.rows, self.identities))

    @property
    def same(self) -> Bools:
        return np.asarray(np.array(self.district.rows)[:, None] == np.array(self.identities))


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
        members = 1.0 * (group[:, None] == np.arange(len(kept) + lumped))
        return cls(
            group, divide(totals, (totals @ members)[group]), kept + [SMALL] * lumped, members
        )

    @property
    def lumped(self) -> Bools:
        return np.asarray(np.array(self.names)[self.group] == SMALL)


def on_ballot(y: Floats) -> Bools:
    """(unit, option)."""
    sizes = y.sum(axis=1, keepdims=True)
    where_chosen = divide(y.sum(axis=0), (sizes * (y > 0)).sum(axis=0))
    absent = (y == 0) & (sizes * where_chosen > ABSENT_ABOVE)
    return np.asarray(~absent | (absent.sum(axis=0) < FEWEST_ABSENCES))
