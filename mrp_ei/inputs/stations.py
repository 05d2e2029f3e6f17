"""Polling stations that changed between two counts, pooled into units that both can fill."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mrp_ei.inputs.comparing import positions
from mrp_ei.inputs.counts import PLACE, Tally
from poststrat import signs
from poststrat.arrays import Bools, Floats, Ints

# `12A`, `12.1` and `12-2` were split from `12`.
_PART = re.compile(r"(?<=\d)([ .\-/_]?[^\W\d_]|[.\-/_]\d{1,2})$")


@dataclass(frozen=True)
class Assumptions:
    """When two stations with one label are taken to have different electors."""

    # Its size changed by this many standard deviations more than is usual, and by this fraction.
    size_sds: float = 4.0
    size_change: float = 0.2
    # Where sizes have a smaller sd than this, as on one ballot, they alone tell stations apart.
    same_voters: float = 0.02
    same_voters_change: float = 0.05
    # Its result is this many times further than is usual from what the first side predicts.
    mix_distance: float = 3.5
    # Where this share of a place's stations have no match, either sign is enough.
    reorganised: float = 0.05
    # A pool whose totals differ by more than this factor lacks some of its stations.
    imbalance: float = 1.5


ASSUMED = Assumptions()


@dataclass(frozen=True, eq=False)
class Pairs:
    """A district's stations: each one's position on either side, or -1, and its `sizes` there."""

    first: Ints
    second: Ints
    sizes: Floats

    @classmethod
    def of(cls, before: Tally, after: Tally, by_votes: bool = False) -> "Pairs":
        """Sizes are electors where both sides give them, unless `by_votes`."""
        match = positions(before.units, after.units)
        if PLACE in before.places and PLACE in after.places:
            # A label that turns up in another known place now belongs to another station.
            old, now = before.places[PLACE], after.places[PLACE][match]
            known = pd.Index(old).isin(after.places[PLACE]) | pd.Index(now).isin(old)
            match = np.where(known & (old != now), -1, match)
        new = np.flatnonzero(np.bincount(match + 1, minlength=len(after.units) + 1)[1:] == 0)
        first, second = np.append(np.arange(len(match)), 0 * new - 1), np.append(match, new)
        by_electors = all(((t.electors > 0) | (t.sizes == 0)).all() for t in (before, after))
        sizes = [
            np.append(
                np.nan_to_num(tally.electors) if by_electors and not by_votes else tally.sizes, 0
            )[at]
            for tally, at in ((before, first), (after, second))
        ]
        return cls(first, second, np.column_stack(sizes))

    @property
    def matched(self) -> Bools:
        return (self.first >= 0) & (self.second >= 0)

    @property
    def compared(self) -> Bools:
        return np.asarray((self.sizes > 0).all(axis=1))

    def labels(self, before: np.ndarray | list[str], after: np.ndarray | list[str]) -> np.ndarray:
        """Each station's label on the first side or, failing that, the second."""
        both = np.array([*before, *after], dtype=object)
        return both[np.where(self.first >= 0, self.first, len(before) + self.second)]


@dataclass(frozen=True)
class Growth:
    """The usual `ratio` of a station's two sizes, and the sd of its log."""

    ratio: float
    sd: float

    @classmethod
    def of(cls, sizes: Floats) -> "Growth":
        logs = np.log(sizes[:, 1] / sizes[:, 0]) if len(sizes) else np.zeros(1)
        return cls(float(np.exp(np.median(logs))), signs.scatter(logs))

    def surplus(self, sizes: Floats) -> Floats:
        """The second size less what was expected of it."""
        return np.asarray(sizes[:, 1] - self.ratio * sizes[:, 0])

    def surprise(self, sizes: Floats) -> Floats:
        """The surplus, in standard deviations."""
        expected = self.ratio * sizes[:, 0]
        noise = self.sd**2 + (self.sd > 0) / (1 + np.minimum(expected, sizes[:, 1]))
        return np.asarray(np.log((sizes[:, 1] + 1) / (expected + 1)) / np.sqrt(noise + 1e-6))


def _mix_distances(before: Tally, after: Tally, pairs: Pairs) -> Floats:
    """How far each result is from a robust regression's, as a multiple of the usual distance."""
    used, distances = pairs.compared, np.zeros(len(pairs.first))
    votes = [t.votes[at[used]] for t, at in ((before, pairs.first), (after, pairs.second))]
    x, y = (own / np.maximum(own.sum(axis=1, keepdims=True), 1e-9) for own in votes)
    x = x[:, x.sum(axis=0) > 0.02 * len(x)]
    x = np.column_stack([np.ones(len(x)), x])
    if len(x) < 3 * x.shape[1]:
        return distances
    weight, noise = np.ones(len(x)), 1 / np.sqrt(1 + votes[1].sum(axis=1))
    for _ in range(4):
        fitted = x @ np.linalg.lstsq(x * weight[:, None], y * weight[:, None])[0]
        distance = np.linalg.norm(y - fitted, axis=1)
        distance /= np.hypot(np.median(distance), noise / 2)
        weight = 1 / np.maximum(distance, 1)
    distances[used] = distance
    return distances


def _changed(before: Tally, after: Tally, pairs: Pairs, growth: Growth, place: Ints) -> Bools:
    """Stations that kept their label but not their electors."""
    gap = np.abs(growth.surplus(pairs.sizes))
    resized = pairs.compared & (np.abs(growth.surprise(pairs.sizes)) > ASSUMED.size_sds)
    tight = growth.sd < ASSUMED.same_voters
    change = ASSUMED.same_voters_change if tight else ASSUMED.size_change
    resized &= gap > 10 + change * pairs.sizes.max(axis=1)
    unmatched = np.bincount(place, ~pairs.matched) / np.bincount(place)
    reorganised = (unmatched >= ASSUMED.reorganised)[place]
    if tight or not (resized.any() or reorganised.any()):
        return resized
    remixed = _mix_distances(before, after, pairs) > ASSUMED.mix_distance
    # In a named place, changes that cancel are unlikely to be a coincidence.
    return np.where(reorganised, resized | remixed, resized & (remixed | place.any()))


def _levels(before: Tally, after: Tally, pairs: Pairs) -> list[Ints]:
    """Each station's places in the columns that both tables have, from smallest to district."""
    shared = (name for name in before.places if name in after.places)
    named = (pairs.labels(before.places[name], after.places[name]) for name in shared)
    levels = sorted((pd.factorize(own)[0] for own in named), key=lambda level: -level.max())
    return [*levels, np.zeros(len(pairs.first), dtype=np.int64)]


def _completed(members: Ints, others: Ints, sizes: Floats, growth: Growth, bar: float) -> Ints:
    """A pool, with those `others` that gained what it lost or lost what it gained."""
    gap, surplus = growth.surplus(sizes[members]).sum(), growth.surplus(sizes[others])
    surprise, taken = -np.sign(gap) * growth.surprise(sizes[others]), []
    for i in np.argsort(-surprise, kind="stable")[: int((surprise > bar).sum())].tolist():
        if abs(gap + surplus[i]) < abs(gap):
            gap += surplus[i]
            taken.append(i)
    return np.append(members, others[taken])


def _relinked(pairs: Pairs, loose: Bools, place: Ints) -> tuple[Pairs, Bools]:
    """Pair up loose stations that alone in their place have some total, one on each side."""
    sides = []
    for side in (0, 1):
        at = np.flatnonzero(loose & (pairs.sizes[:, side] > 0))
        own = pd.DataFrame({"place": place[at], "size": pairs.sizes[at, side], f"at{side}": at})
        sides.append(own.drop_duplicates(["place", "size"], keep=False))
    both, source, loose = sides[0].merge(sides[1]), np.arange(len(loose)), loose.copy()
    for one, other in zip(both["at0"].tolist(), both["at1"].tolist(), strict=True):
        now = int(np.flatnonzero(source == other)[0])
        source[[one, now]], loose[one] = source[[now, one]], False
    sizes = np.column_stack([pairs.sizes[:, 0], pairs.sizes[source, 1]])
    return Pairs(pairs.first, pairs.second[source], sizes), loose & sizes.any(axis=1)


def _is_balanced(sizes: Floats, growth: Growth, factor: float) -> bool:
    expected, found = growth.ratio * sizes[:, 0].sum(), sizes[:, 1].sum()
    return bool(max(expected, found) <= factor * min(expected, found))


def _pooled(pairs: Pairs, loose: Bools, levels: list[Ints], growth: Growth) -> Ints:
    """Each station's pool, in the smallest place whose loose stations balance."""
    sizes, loose, code = pairs.sizes.copy(), loose.copy(), np.arange(len(loose))
    for level in levels:
        last, order = level is levels[-1], np.argsort(level, kind="stable")
        starts = np.searchsorted(level[order], np.arange(level.max() + 2))
        for place in np.unique(level[loose]).tolist():
            here = order[starts[place] : starts[place + 1]]
            members: Ints = here[loose[here]]
            others = here[~loose[here] & sizes[here].all(axis=1)]
            unmatched = not pairs.matched[members].all()
            if unmatched and not _is_balanced(sizes[members], growth, 1 + growth.sd):
                bar = ASSUMED.size_sds if last else 1.0
                members = _completed(members, others, sizes, growth, bar)
            if unmatched:
                whole = last or _is_balanced(sizes[members], growth, ASSUMED.imbalance)
            else:
                surplus = growth.surplus(sizes[members])
                whole = 2 * abs(surplus.sum()) < np.abs(surplus).sum()
            if whole:
                # The first member stands for the pool, which a larger place's may yet take in.
                summed = sizes[members].sum(axis=0)
                sizes[members], loose[members] = 0, False
                sizes[members[0]], code[members] = summed, members[0]
        code = code[code]
    return code


def pools(
    before: Tally, after: Tally, pairs: Pairs, growth: Growth, detect: bool
) -> tuple[Ints, Ints]:
    """A code for each station on either side. Those that share one form a unit.

    With `detect`, stations that kept their label are checked for a change of electors.
    """
    levels = _levels(before, after, pairs)
    code: Ints = np.arange(len(pairs.first))
    loose = ~pairs.matched & pairs.sizes.any(axis=1)
    if detect:
        loose |= _changed(before, after, pairs, growth, levels[0])
    if loose.any():
        names = pairs.labels(before.units, after.units)
        stems = pd.factorize(np.array([_PART.sub("", name) for name in names], dtype=object))[0]
        if growth == Growth(1.0, 0.0):
            # Totals that agree to the vote give away a station's new label.
            pairs, loose = _relinked(pairs, loose, levels[0])
        levels.insert(0, pd.factorize(stems * len(code) + levels[0])[0])
        code = _pooled(pairs, loose, levels, growth)
    codes = np.zeros(len(before.units), dtype=np.int64), np.zeros(len(after.units), dtype=np.int64)
    for own, at in zip(codes, (pairs.first, pairs.second), strict=True):
        own[at[at >= 0]] = code[at >= 0]
    return codes
