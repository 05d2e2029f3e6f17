"""From known results, exact or not and at one level or several, to each draw's wanted totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mrp_ei.inputs.places import Results
from mrp_ei.mrp.coarse import NOBODY
from mrp_ei.runtime import paired_normals
from poststrat import InputError
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.shifting import shift_tables

MOST_CYCLES = 200
# Exact results at two levels may disagree by this share, since areas' sizes are only expected.
MOST_DISAGREEMENT = 0.01


@dataclass(frozen=True, eq=False)
class Aims:
    """A `part` is the areas that share their place in every table of `known`.

    Where tables disagree the last prevails: exact ones over uncertain ones, the finest of the
    exact, and the coarsest of the uncertain.
    """

    known: Sequence[Results]
    part: Ints
    places: Ints

    @classmethod
    def of(cls, known: Sequence[Results]) -> "Aims":
        def rank(results: Results) -> float:
            return 1 / len(results.places) - 1 if results.sd.any() else len(results.places)

        known = sorted(known, key=rank)
        places, part = np.unique([own.place for own in known], axis=1, return_inverse=True)
        return cls(known, part.ravel(), places)

    @property
    def settled(self) -> bool:
        """Whether the results leave the model no say in any part's totals."""
        whole = self.known[0].listed.all() and (self.places >= 0).all()
        return len(self.known) == 1 and bool(whole)

    def summed(self, people: Floats) -> Floats:
        """From areas to parts."""
        return sum_by(self.part, people, self.places.shape[1])

    def check(self, people: Floats, options: Sequence[str]) -> None:
        """Refuse votes for an option that no shift can give any. `people` is (area, option)."""
        for results in self.known:
            inside = results.place >= 0
            found = sum_by(results.place[inside], people[inside], len(results.places))
            shut = found < NOBODY * 1e-6 * found.sum(axis=1, keepdims=True)
            for place, option in np.argwhere(shut & (results.shares > 0)):
                where = results.places[place]
                problem = f"'{options[option]}' has votes in '{where}', but is on no ballot there"
                remedy = "Correct the results, or the options standing."
                raise InputError(results.source, problem, remedy)

    def wanted(self, people: Floats, seed: int, draws: slice | None) -> Floats:
        """Totals (part, option, draw) near the parts' `people`, for some `draws` or the mean."""
        shares = [_drawn(own, seed, draws, str(i)) for i, own in enumerate(self.known)]
        tables = list(zip(self.known, self.places, shares, strict=True))
        for _ in range(MOST_CYCLES if len(tables) > 1 else 1):
            last = people
            for results, place, share in tables:
                people = _met(people, results, place, share)
            if (np.abs(people - last) <= 1e-11 * people.sum(axis=1, keepdims=True)).all():
                break
        for results, place, share in tables[:-1]:
            apart = np.abs(_met(people, results, place, share) - people).sum(axis=0)
            if (
                not results.sd.any()
                and (gap := (apart / people.sum((0, 1))).max()) > MOST_DISAGREEMENT
            ):
                problem = f"it disagrees with {self.known[-1].source} by {100 * gap:.1f} points"
                raise InputError(results.source, problem, "Correct one, or give it an 'sd' column.")
        return np.asarray(people * (people > 1e-15 * people.sum(axis=1, keepdims=True)))


def _drawn(results: Results, seed: int, draws: slice | None, name: str) -> Floats:
    """Shares (place, option, draw), each with its stated sd as far as a fixed sum allows."""
    shares = results.shares
    if draws is None or not results.sd.any():
        return shares[..., None]
    normals = paired_normals(shares.shape, draws, seed, "results", name)
    if results.whole is not None:
        return np.asarray(
            (shares[..., None] + results.sd[..., None] * normals).clip(1e-6, 1 - 1e-6)
        )
    stated = np.square(divide(results.sd, results.votes.sum(axis=1, keepdims=True))) * (shares > 0)
    # Options with no sd of their own take up the others' errors, if those cannot cancel.
    spare = np.maximum(2 * stated.max(axis=1) - stated.sum(axis=1), 0)[:, None]
    others = shares * (stated == 0)
    stated += 2 * spare * np.square(divide(others, others.sum(axis=1, keepdims=True)))
    # Independent errors, once made to sum to zero, are smaller. So start from larger ones.
    variance = stated
    for _ in range(100):
        part = divide(variance, variance.sum(axis=1, keepdims=True))
        variance = divide(stated, 1 - part.clip(max=0.99))
    errors = np.sqrt(variance)[..., None] * normals
    errors -= part[..., None] * errors.sum(axis=1, keepdims=True)
    drawn = np.maximum(shares[..., None] + errors, shares[..., None] / 20)
    return divide(drawn, drawn.sum(axis=1, keepdims=True))


def _met(people: Floats, results: Results, place: Ints, shares: Floats) -> Floats:
    """`people` (part, option, draw), moved to one table. What it does not list stays as it was."""
    inside, listed = place >= 0, results.listed[:, None]
    before = sum_by(place[inside], people[inside], len(shares))
    if results.whole is not None:
        among = before * results.whole[:, None]
        whole, rest = among.sum(axis=1, keepdims=True), among * ~listed
        left = whole * (1 - shares.sum(axis=1, keepdims=True))
        wanted = before - among + shares * whole + rest * divide(left, rest.sum(1, keepdims=True))
    else:
        wanted = np.where(listed, shares * (before * listed).sum(axis=1, keepdims=True), before)
    met = people.copy()
    met[inside] = raked(people[inside, None], place[inside], wanted)[:, 0]
    return met


def raked(people: Floats, place: Ints, wanted: Floats) -> Floats:
    """`people` (area, row, option, draw) with each place's `wanted` totals, and their own rows'."""
    order, sizes = np.argsort(place, kind="stable"), np.bincount(place)
    found, (_, rows, options, draws) = np.empty(people.shape), people.shape
    # Places of one size are raked together.
    for size in np.unique(sizes[sizes > 0]):
        areas, totals = order[sizes[place[order]] == size], wanted[np.flatnonzero(sizes == size)]
        if size * rows == 1:
            found[areas, 0] = totals
            continue
        seeds = people[areas].reshape(len(totals), -1, options, draws).transpose(1, 2, 0, 3)
        seeds = seeds.reshape(size * rows, options, -1)
        columns = totals.transpose(1, 0, 2).reshape(options, -1)
        tables = shift_tables(seeds, seeds.sum(axis=1), columns, 1e-10)[0]
        tables = tables.reshape(size * rows, options, len(totals), draws).transpose(2, 0, 1, 3)
        found[areas] = tables.reshape(len(areas), rows, options, draws)
    return found
