"""Let a model's coefficients follow random walks through time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mrp_ei.inference.terms import Term, Terms
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.dates import Calendar
from mrp_ei.mrp.priors import Prior
from mrp_ei.mrp.structured_terms import walk
from mrp_ei.mrp.timeline import Timeline, at_days
from poststrat.arrays import Floats, Ints

MOST_KNOTS = 40
# The nation's walk has a pattern for every knot. The rest keep their smoothest, as many as fit in
# these numbers of coefficients outside and inside the areas' blocks.
FEWEST_PATTERNS, MOST_PATTERNS = 3, 20
MOST_IN_BORDER, MOST_IN_BLOCKS = 400, 8_000


@dataclass(frozen=True, eq=False)
class Trends:
    """A larger coefficient vector, of `size`, in which the constant ones are at `moved`.

    The one at `places[i]` adds column `pattern[i]` of `walks` (knot, pattern) to the constant
    coefficient `of[i]`.
    """

    calendar: Calendar
    knots: Floats
    walks: Floats
    moved: Ints
    places: Ints
    of: Ints
    pattern: Ints
    border: int
    priors: list[Prior]

    @property
    def size(self) -> int:
        return len(self.moved) + len(self.places)

    def with_priors(self, priors: Sequence[Prior]) -> list[Prior]:
        return [replace(prior, places=self.moved[prior.places]) for prior in priors] + self.priors

    def widened(self, design: sparse.csr_array, days: Floats) -> sparse.csr_array:
        """A design (row, constant coefficient) for all the coefficients, on each row's day."""
        constant, trends = design.tocoo(), design[:, self.of].tocoo()
        walked = (
            trends.data
            * at_days(self.knots, self.walks, days)[trends.row, self.pattern[trends.col]]
        )
        rows = np.append(constant.row, trends.row)
        columns = np.append(self.moved[constant.col], self.places[trends.col])
        shape = (len(days), self.size)
        return sparse.csr_array((np.append(constant.data, walked), (rows, columns)), shape)

    def split(self, coefficients: Floats, changes: sparse.csr_array) -> tuple[Floats, Timeline]:
        """Draws of the constant coefficients on the reference day, and how they move from it.

        `changes` stacks each period's area design, less the reference day's.
        """
        calendar, effects = self.calendar, coefficients[self.places]
        arrays = (self.knots, self.walks, self.of, self.pattern, effects, calendar.periods.starts)
        timeline, constant = Timeline(calendar.dates, *arrays, changes), coefficients[self.moved]
        at_reference = at_days(self.knots, self.walks, np.array([calendar.reference]))
        constant = timeline.coefficients(constant, calendar.reference)
        return constant, replace(timeline, walks=self.walks - at_reference)


def trends_of(
    calendar: Calendar, terms: Terms, first: int, scales: Mapping[Term, float], free: int
) -> Trends:
    """`first` coefficients come before those of `terms`, which must have an intercept.

    `scales` has the terms that trend, with a factor for their prior's scale.
    """
    knots = np.unique([*calendar.days, calendar.reference])
    if len(knots) > MOST_KNOTS:
        knots = np.linspace(knots[0], knots[-1], MOST_KNOTS)
    walks, layout = walk(knots), terms.layout
    border = first + layout.border
    national = first + next(t for t in terms.terms if not t.variables).positions.item()
    wanted = [("date", np.array([national]), ASSUMED.poll_scale)]
    for term in terms.terms:
        batches = list(zip(term.names, term.positions.T, strict=True)) if term.factors else []
        for name, places in batches or [(term.name, term.positions.ravel())]:
            if term in scales and places.size:
                wanted.append((f"date:{name}", first + places, scales[term] * ASSUMED.trend_scale))

    trending = np.concatenate([places for _, places, _ in wanted])
    kept = np.zeros(first + layout.size, dtype=np.int64)
    for among, most in [(trending < border, MOST_IN_BORDER), (trending >= border, MOST_IN_BLOCKS)]:
        fitting = np.clip(most // max(among.sum() * free, 1), FEWEST_PATTERNS, MOST_PATTERNS)
        kept[trending[among]] = min(fitting, walks.shape[1])
    kept[national] = walks.shape[1]
    of = np.repeat(np.arange(len(kept)), kept)
    pattern = np.arange(len(of)) - np.repeat(kept.cumsum() - kept, kept)

    # Each trend joins the border or the block that holds its constant coefficient.
    block = np.maximum((np.arange(len(kept)) - border) // max(layout.block_size, 1), -1)
    order = np.argsort(np.argsort(np.append(block, block[of]), kind="stable"))
    moved, places = np.split(order, [len(kept)])
    priors = [
        Prior(name, places[np.isin(of, own)], scale, ASSUMED.shrunk_degrees)
        for name, own, scale in wanted
    ]
    wider = border + int((of < border).sum())
    return Trends(calendar, knots, walks, moved, places, of, pattern, wider, priors)
