"""What a unit's make-up says about its surroundings, and which covariates units can identify."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from mrp_ei.exitpoll.assumptions import Assumptions
from poststrat.arrays import Floats, divide

# Totals say next to nothing of a column with less of its variance between units than this, net of
# chance, unless the units are so small that chance alone puts this much there.
LEAST_SORTING, ENOUGH_BY_CHANCE = 0.005, 0.05


def _inverse_root(covariance: Floats, most: int | None = None) -> Floats:
    """(column, direction), which whitens the directions that vary at all, or the `most` that do."""
    values, axes = np.linalg.eigh(covariance)
    kept = np.flatnonzero(values > max(1e-6 * values.max(initial=0), 1e-10))[-(most or 0) :]
    return np.asarray(axes[:, kept] / np.sqrt(values[kept]))


def _by_term(
    covariance: Floats, spans: Sequence[slice], most: int
) -> tuple[Floats, Floats, Floats]:
    """Each term whitened on its own; and the strengths and directions of what the terms share."""
    blocks = (_inverse_root(covariance[span, span], most) for span in spans)
    white = block_diag(np.zeros((0, 0)), *blocks)
    return white, *np.linalg.eigh(white.T @ covariance @ white)


@dataclass(frozen=True, eq=False)
class Context:
    """A unit's voters are a sample of their neighbourhood, so part of their mean is chance.

    Along each of `axes` (column, axis), `sorting` of the variance lies between neighbourhoods, and
    `term_sorting` of each term's. `back` (axis, column) undoes `axes`. `centre` is the mean voter.

    `standard` (column, effect) gives each term's unit means unit variance, then stresses the
    directions in which they vary together, as whatever else differs between units is likeliest to
    follow those. `traits` (column, trait) are the directions in which people's own covariates vary
    together, as past turnouts do; a choice is likeliest to follow those too.
    """

    centre: Floats
    axes: Floats
    back: Floats
    sorting: Floats
    standard: Floats
    traits: Floats
    term_sorting: Floats

    @classmethod
    def learn(
        cls,
        means: Floats,
        within: Floats,
        people: Floats,
        spans: Sequence[slice],
        assumed: Assumptions,
    ) -> "Context":
        centre, between, systematic = _variances(means, within, people)
        total = within + systematic
        white = _inverse_root(total)
        sorting, turn = np.linalg.eigh(white.T @ systematic @ white)
        axes = white @ turn
        standard, strength, main = _by_term(between, spans, assumed.directions_per_term)
        stress = strength.clip(1e-3) ** assumed.stress
        standard = standard @ (main * np.sqrt(stress * len(stress) / stress.sum())) @ main.T
        own, together, ways = _by_term(total, spans, assumed.directions_per_term)
        traits = (own @ ways * (together - 1))[:, together > assumed.weakest_trait]
        # An eigenvector's sign can turn on rounding error, and the draws would turn with it.
        traits *= np.sign(np.sqrt(2 + np.arange(len(traits))) @ traits)
        traces = np.array([[np.trace(m[s, s]) for s in spans] for m in (systematic, total)])
        sorting = sorting.clip(assumed.assumed_sorting, 1)
        of_terms = divide(traces[0], traces[1]).clip(0, 1)
        return cls(centre, axes, axes.T @ total, sorting, standard, traits, of_terms)

    def around(self, means: Floats, people: Floats) -> Floats:
        """The expected make-up (unit, column) of each neighbourhood, less the mean voter's."""
        trust = divide(self.sorting, self.sorting + (1 - self.sorting) / people[:, None])
        return np.asarray(((means - self.centre) @ self.axes * trust) @ self.back)


def _variances(means: Floats, within: Floats, people: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean voter, the covariance of unit means, and the part of it that is not chance."""
    centre = people @ means / people.sum()
    between = ((means - centre).T * people) @ (means - centre) / people.sum()
    return centre, between, between - within * (len(people) - 1) / people.sum()


def unsorted(means: Floats, within: Floats, people: Floats, spans: Sequence[slice]) -> list[bool]:
    """Whether each term hardly varies between units, along any mix of its columns."""
    _, between, systematic = _variances(means, within, people)

    def most(part: Floats, span: slice) -> float:
        white = _inverse_root((within + between)[span, span])
        return float(np.linalg.eigvalsh(white.T @ part[span, span] @ white).max(initial=0))

    return [
        most(systematic, span) < LEAST_SORTING and most(between, span) < ENOUGH_BY_CHANCE
        for span in spans
    ]
