"""Context: the part of a unit's shift that goes with its mix, and so causes aggregation bias."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.rxc import geography
from mrp_ei.rxc.assumptions import Assumptions, KindPriors
from poststrat.arrays import Floats, divide

# Units seldom differ in more ways than this, and each adds a row of parameters.
MOST_DIRECTIONS = 8


@dataclass(frozen=True, eq=False)
class Context:
    """Each row's `strength` (unit, row), and the `directions` (unit, any) in which mixes differ.

    Those have unit variance, and `sds` are the priors of their effects, in dispersions. `weight`
    (unit) is each unit's share of the voters.
    """

    strength: Floats
    directions: Floats
    sds: Floats
    weight: Floats
    assumed: Assumptions

    @classmethod
    def of(cls, x: Floats, priors: KindPriors, assumed: Assumptions) -> "Context":
        strength, weight = geography.strength(x, assumed), x.sum(axis=1) / x.sum()
        spread = strength * np.sqrt(x.sum(axis=0) / x.sum())
        variances, axes = np.linalg.eigh(spread.T @ (weight[:, None] * spread))
        main = np.flatnonzero(variances > 1e-9)[::-1][:MOST_DIRECTIONS]
        importance = (variances[main] / variances[main].sum() - assumed.minor_direction).clip(0)
        sds = np.hypot(priors.free_context, priors.main_context * np.sqrt(importance))
        main, sds = main[sds > 0], sds[sds > 0]
        return cls(
            strength, spread @ axes[:, main] / np.sqrt(variances[main]), sds, weight, assumed
        )

    def lean(self, table: Floats, variance: Floats, dispersion: Floats) -> Floats:
        """(column, unit): how strong each option's sources are there, capped at a dispersion.

        `table` has each cell's share of the voters, and `variance` is that of one voter's choice.
        """
        result = table.sum(axis=0)
        pull = self.strength @ divide(table, result)
        # Both are measured by the votes that they move, with small options counting for less.
        worth = 1 / (result + self.assumed.small_share)
        size = self.weight @ (pull @ variance) ** 2 @ worth
        fade = 1 / (1 + (self.assumed.context_fades_below / dispersion) ** 4)
        noise = variance**2 @ (fade * dispersion**2) @ worth
        return np.ascontiguousarray(pull.T * np.sqrt(noise / (size + noise + 1e-300)))
