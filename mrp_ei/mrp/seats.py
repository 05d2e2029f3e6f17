"""From draws of each area's votes to seats: totals, majorities, gains, holds and losses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mrp_ei.results.cells import option_column
from mrp_ei.results.draws import Draws
from mrp_ei.specs.estimate import SeatSettings
from poststrat import InputError, labels
from poststrat.arrays import Bools, Floats, Ints, blocks, sum_by
from poststrat.errors import listing
from poststrat.labels import choose


def leads(votes: Floats, contenders: Bools) -> Floats:
    """(group, option, draw): 1 for the contender with most `votes`, shared if there is a tie."""
    most = votes.max(axis=1, keepdims=True, where=contenders[:, None], initial=0)
    # A known tie is shared, whichever way rounding falls.
    first = (votes >= (1 - 1e-9) * most) & contenders[:, None]
    return np.asarray(first * (1 / first.sum(axis=1, keepdims=True, dtype=np.int16).clip(1)))


@dataclass(frozen=True, eq=False)
class Chamber:
    """Each area's `seats` go to its leader. The `others` are not modelled, and are taken as won."""

    seats: Floats
    others: Mapping[str, int]
    size: int

    @classmethod
    def of(cls, areas: pd.DataFrame, options: Sequence[str], spec: SeatSettings) -> "Chamber":
        seats, size, others = np.ones(len(areas)), spec.chamber, spec.other_seats
        if column := spec.area_seats:
            own = areas[choose("area-seats", "column", column, list(areas.columns))]
            seats = pd.to_numeric(own.astype(object), errors="coerce").to_numpy(float)
            if odd := areas["area"][~((seats >= 0) & (seats % 1 == 0))].tolist():
                problem = f"'{column}' is not a whole number for area {listing(odd)}"
                raise InputError("area-seats", problem, "Give every area's seats.")
        least = round(seats.sum()) + sum(others.values())
        if size is not None and size < least:
            problem = f"{size:,} seats are fewer than the {least:,} that are modelled or stated"
            raise InputError("chamber", problem, "Give the size of the whole chamber.")
        found = zip(others, labels.locate(list(others), options), strict=True)
        return cls(seats, {options[i] if i >= 0 else o: others[o] for o, i in found}, size or least)


@dataclass(frozen=True, eq=False)
class Contests:
    """The `areas` that have people, with their `votes` (area, option, draw)."""

    areas: list[str]
    options: list[str]
    contenders: Bools
    votes: Floats
    chamber: Chamber

    def won(self, group: Ints) -> Floats:
        """Seats (group, option, draw), by each area's `group`."""
        found = np.zeros((group.max() + 1, *self.votes.shape[1:]))
        for block in blocks(self.votes):
            seats = leads(self.votes[block], self.contenders)
            seats *= self.chamber.seats[block, None, None]
            found += sum_by(group[block], seats, len(found))
        return found

    def draws(self) -> Draws:
        """Seats by option: the contenders', and then those that have only seats not modelled."""
        others = self.chamber.others
        won = dict(zip(self.options, self.won(np.zeros(len(self.areas), int))[0], strict=True))
        names = list(dict.fromkeys([*np.array(self.options)[self.contenders].tolist(), *others]))
        none = np.zeros(self.votes.shape[2])
        values = np.array([won.get(name, none) + others.get(name, 0) for name in names])
        return Draws.around_mean(option_column(names), values)

    def gains(self, holders: Sequence[str], level: float) -> pd.DataFrame:
        """`holders` won each area last time. A seat that had no winner is anyone's gain."""
        contenders = np.array(self.options)[self.contenders].tolist()
        names = list(dict.fromkeys([*contenders, *filter(None, holders)]))
        holder = pd.Index(names).get_indexer(pd.Index(holders)) + 1
        won = np.zeros((len(names) + 1, len(names), self.votes.shape[2]))
        won[: holder.max() + 1, : len(contenders)] = self.won(holder)[:, self.contenders]
        before = np.bincount(holder, self.chamber.seats, len(names) + 1)[1:]
        holds, now = np.diagonal(won[1:]).mean(axis=0), won.sum(axis=0)
        change = whole(
            Draws.around_mean(option_column(names), now - before[:, None]), level, "change"
        )
        counts = {"past_seats": before.round().astype(int), "holds": holds}
        counts |= {"gains": now.mean(axis=1) - holds, "losses": before - holds}
        return pd.concat([change[["option"]].assign(**counts), change.iloc[:, 1:]], axis=1)

    def winners(self, holders: Sequence[str]) -> pd.DataFrame:
        chances = np.concatenate(
            [leads(self.votes[block], self.contenders).mean(axis=2) for block in blocks(self.votes)]
        )
        winner = np.array(self.options)[chances.argmax(axis=1)]
        held = np.array(holders)[:, None] == np.array(self.options)
        return pd.DataFrame(
            {
                "area": self.areas,
                "holder": list(holders),
                "winner": winner,
                "outcome": np.where(winner == np.array(holders), "hold", "gain"),
                "p_win": chances.max(axis=1),
                "p_hold": (chances * held).sum(axis=1),
            }
        )


def whole(seats: Draws, level: float, name: str) -> pd.DataFrame:
    """A summary whose intervals end on whole seats."""
    table = seats.summary(level, name)
    # Adding zero turns -0 into 0.
    ends = np.floor(table["lower"] + 1e-9) + 0.0, np.ceil(table["upper"] - 1e-9) + 0.0
    return table.assign(lower=ends[0], upper=ends[1])


def totals(seats: Draws, size: int, level: float) -> pd.DataFrame:
    """Each option's seats, and its chances of the most and of over half of a chamber's `size`."""
    most = seats.values == seats.values.max(axis=0)
    return whole(seats, level, "seats").assign(
        p_win=(most / most.sum(axis=0)).mean(axis=1),
        p_majority=(seats.values > size / 2).mean(axis=1),
    )


def distribution(seats: Draws) -> pd.DataFrame:
    wide = pd.DataFrame(seats.values.T.round().astype(int), columns=list(seats.labels["option"]))
    chances = wide.melt(var_name="option", value_name="seats").groupby("option", sort=False)
    return chances["seats"].value_counts(normalize=True).sort_index().reset_index(name="chance")
