"""Draws of how each group voted in each district, which add up to the districts' results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.assumptions import Assumptions
from mrp_ei.exitpoll.fit import Fit
from mrp_ei.exitpoll.likelihood import Totals
from mrp_ei.exitpoll.passes import Passes, as_information, pair_directions
from mrp_ei.inference.logit import contrasts
from mrp_ei.inputs.reconciling import Returns
from mrp_ei.inputs.voters import PLACE, VoterFile
from mrp_ei.results.cells import option_column
from mrp_ei.results.draws import MOST_VALUES, Draws
from mrp_ei.results.quantities import share_table
from mrp_ei.runtime import stream
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.cells import cross
from poststrat.shifting import raked_to


def slopes_given_results(slopes: Floats, returns: Returns) -> Floats:
    """Once their total is known, n voters differ n / (n − 1) times as much as a shift implies."""
    people = returns.people[returns.counted & (returns.people > 1)]
    return slopes * (people.sum() / (people - 1).sum() if len(people) else 1.0)


def shares_table(counts: Draws, level: float, whole: bool = True) -> pd.DataFrame:
    """Each option's share of its group. The last label of `counts` is the option."""
    table = share_table(counts, list(counts.labels.columns[:-1]), level, whole)
    return table[[*table.columns.drop("count"), "count"]]


def _cells(chunk: int, voters: VoterFile, of_units: Ints, by: Sequence[str]) -> Ints:
    """A number for each voter's place and labels."""
    cell = of_units[voters.units(chunk)]
    for _, column in voters.rows(chunk, [(name, False) for name in by]).items():
        cell = cell * len(column.cat.categories) + column.cat.codes.to_numpy()
    return cell


def _distinct(chunk: int, cells_of: Any) -> Ints:
    return np.asarray(pd.unique(cells_of(chunk)))


def _group_sums(chunk: int, cells_of: Any, cells: Ints, **state: Any) -> list[Any]:
    group = pd.Index(cells).get_indexer(cells_of(chunk))
    return chunks.group_sums(chunk, group, len(cells), **state)


def labelled_cells(
    passes: Passes, returns: Returns, by: Sequence[str], draws: int
) -> tuple[Any, Ints, pd.DataFrame]:
    """How to number each voter's group, the numbers that occur, and their labels."""
    voters, own = passes.voters, [name for name in by if name not in PLACE]
    of_units, table = labels.distinct_rows(returns.places, PLACE[: 1 + ("unit" in by)])
    cells_of = partial(_cells, voters=voters, of_units=of_units, by=own)
    cells, each = np.zeros(0, dtype=np.int64), len(returns.options) * draws
    for found in passes.map(partial(_distinct, cells_of=cells_of)):
        if len(cells := np.union1d(cells, found)) * each > MOST_VALUES / 4:
            problem = f"draws for these groups would need over {MOST_VALUES * 8 / 1e9:.0f} GB"
            raise InputError(" × ".join(by), problem, "Band the column, or draw less.")
    kinds = [pd.Categorical(voters.columns[name, False].lookup).dtype for name in own]
    place, *codes = np.unravel_index(cells, [len(table), *(len(k.categories) for k in kinds)])
    named = {
        name: pd.Categorical.from_codes(code, dtype=kind)
        for name, code, kind in zip(own, codes, kinds, strict=True)
    }
    table = table.iloc[place].reset_index(drop=True).assign(**named)
    return cells_of, cells, table[list(dict.fromkeys(["district", *by]))]


@dataclass(frozen=True, eq=False)
class Tabulator:
    """`slopes` (personal column, option, draw); `offsets` that meet the results at their mean;
    and `spread`, the covariance of the personal columns over all voters.
    """

    passes: Passes
    returns: Returns
    slopes: Floats
    offsets: Floats
    spread: Floats
    assumptions: Assumptions
    seed: int

    @classmethod
    def of(cls, totals: Totals, fitted: Fit, spread: Floats, seed: int) -> "Tabulator":
        passes, returns, mean = totals.passes, totals.returns, fitted.effects.mean(axis=2)
        slopes = slopes_given_results(totals.model.slopes(fitted.effects), returns)
        offsets = passes.shifted(slopes.mean(axis=2), totals.logits(mean)[1], returns.targets)
        return cls(passes, returns, slopes, offsets, spread, totals.model.assumptions, seed)

    @cached_property
    def _units(self) -> tuple[Floats, Floats]:
        """Each unit's total variance, and how its offsets must move as the slopes do."""
        information = self.passes.sums(self.slopes.mean(axis=2), self.offsets, True)[1]
        units, free = information.shape[:2]
        covariance, jacobian = information[:, :, 0], information[:, :, 1:].reshape(units, free, -1)
        moves = np.linalg.solve(covariance + 1e-9 * np.eye(free), jacobian)
        return np.trace(covariance, axis1=1, axis2=2), moves

    def counts(self, by: Sequence[str]) -> Draws:
        """Ballots for each option, by district and by every combination of `by`."""
        returns, (_, options, draws) = self.returns, self.slopes.shape
        cells_of, cells, table = labelled_cells(self.passes, returns, by, draws)
        weights, mean = divide(returns.ballots, returns.people), self.slopes.mean(axis=2)
        state = {"folder": self.passes.voters.folder, "slopes": mean, "offsets": self.offsets}
        task = partial(_group_sums, cells_of=cells_of, cells=cells, **state, by=weights)
        sums: list[Any] = []
        for part in self.passes.map(task):
            sums = [a + b for a, b in zip(sums, part, strict=True)] if sums else part
        base, pairs, columns, *by_unit = sums

        # The slopes move a group's votes, and the units' shifts then take part of that back.
        unit_variance, unit_moves = self._units
        jacobian = as_information(pairs, options)[:, :, 1:].reshape(len(base), options - 1, -1)
        for along, products in zip(pair_directions(options), by_unit, strict=True):
            back = products @ (weights[:, None] * (along @ unit_moves))
            jacobian = jacobian - along[:, None] * back[:, None]
        basis = contrasts(options)
        deviations = (2 * basis.T @ (self.slopes - mean[..., None])).reshape(-1, draws)
        moves = divide(2 * basis @ jacobian @ deviations, base[..., None])

        # A group's result is uncertain only as far as it shares its units with other groups.
        district = table["district"].cat.codes.to_numpy()
        in_units = sum(by_unit[1:], by_unit[0])
        variance = in_units @ weights
        unknown = variance - in_units.power(2) @ divide(weights, unit_variance)
        pooled = variance * (
            1 - divide(variance, sum_by(district, variance, district.max() + 1)[district])
        )
        mixing = divide(unknown, pooled * (pooled > 1e-9)).clip(0, 1)[:, None, None]
        size = base.sum(axis=1)
        if_alike = divide(size**2 - np.square(base).sum(axis=1), 2 * size)
        chance = divide(divide(variance, if_alike)[:, None], base)[..., None]
        several = table["district"].nunique() > 1
        rng = stream(self.seed, "groups")
        local = (
            mixing * chance.clip(0, 4) + several * (mixing * self.assumptions.district_sd) ** 2 / 2
        )
        moves += np.sqrt(local) * rng.standard_normal(moves.shape)
        group, groups = labels.distinct_rows(table, list(by))
        sds = self._departures(sum_by(group, columns, len(groups)))[:, None, None] / np.sqrt(2)
        moves += mixing * (sds * rng.standard_normal((len(groups), options, draws)))[group]

        values = base[..., None] * np.exp(moves.clip(-8, 8))
        for rows in (np.flatnonzero(district == d) for d in np.unique(district[size > 0])):
            values[rows] = raked_to(values[rows], size[rows], base[rows].sum(axis=0), 1e-9)
        named = option_column(returns.options)
        everything = Draws(cross(table, named), base.ravel(), values.reshape(-1, draws))
        return everything.where(np.repeat(size > 0, options))

    def _departures(self, sums: Floats) -> Floats:
        """Each group's sd, by how much of membership the formula's columns explain."""
        assumed, people, means = self.assumptions, sums[:, 0], sums[:, 1:] / sums[:, :1]
        share = people / people.sum()
        apart = means - share @ means
        distance = (apart @ np.linalg.pinv(self.spread, 1e-6, True) * apart).sum(axis=1)
        explained = divide(distance * share, 1 - share).clip(0, 1)
        return np.asarray(np.hypot(assumed.named_sd, assumed.unnamed_sd * (1 - explained)))
