"""Counts of groups that are themselves estimates: from probabilities of race, or from a sample.

Each function gives the counts to expect (precinct, group), or their covariance (precinct, group,
group), or both. Fitting to expected counts, not to noisy ones, keeps gaps from being understated.
"""

import numpy as np

from poststrat.arrays import Floats, Ints, divide, normalised, sum_by
from poststrat.shifting import raked_to

MOST_ROUNDS, SETTLED = 200, 1e-4


def _diagonal(values: Floats) -> Floats:
    return np.asarray(values[..., None] * np.eye(values.shape[-1]))


def of_sums(people: Floats) -> Floats:
    """The covariance if all of a precinct had the same probabilities, which is the most."""
    return _diagonal(people) - people[:, :, None] * normalised(people)[:, None]


def of_voters(chances: Floats, sizes: Floats, precinct: Ints) -> tuple[Floats, Floats]:
    """`chances` is (row, group), and each row stands for `sizes` people."""
    count, weighted = precinct.max() + 1, chances * sizes[:, None]
    people = sum_by(precinct, weighted, count)
    squares = [sum_by(precinct, weighted * own[:, None], count) for own in chances.T]
    return people, _diagonal(people) - np.stack(squares, axis=1)


def with_unknown_mix(people: Floats, covariance: Floats) -> Floats:
    """The covariance when each precinct's mix was itself learnt from its voters' names."""
    learnt = of_sums(people) - covariance + np.eye(people.shape[1])
    return np.asarray(covariance + covariance @ np.linalg.solve(learnt, covariance))


def localised(chances: Floats, sizes: Floats, precinct: Ints) -> tuple[Floats, bool]:
    """Probabilities that allow for each voter's precinct, supposing that the given ones do not;
    and whether that supposition fits better than its opposite.

    Names say the same of a group's members wherever they live. So the right reading is the one
    under which their evidence (probability over prior) varies least between precincts.
    """
    count, prior = precinct.max() + 1, np.average(chances, axis=0, weights=sizes)

    def mix(rows: Floats) -> Floats:
        return normalised(sum_by(precinct, rows * sizes[:, None], count))

    evidence, given = normalised(divide(chances, prior)), mix(chances)
    shares, local = given, chances
    for _ in range(MOST_ROUNDS):
        local = normalised(evidence * shares[precinct])
        shares, last = mix(local), shares
        if np.abs(shares - last).max() < SETTLED:
            break

    def misfit(rows: Floats, said: Floats) -> float:
        members = rows * sizes[:, None]
        people, sums = (sum_by(precinct, part, count) for part in (members, members * said))
        usual = divide(sums.sum(axis=0), people.sum(axis=0))
        return float(divide(np.square(sums - people * usual), people).sum())

    as_given = misfit(chances, normalised(divide(chances, given[precinct])))
    return local, misfit(local, evidence) < as_given


def of_sample(people: Floats, sds: Floats) -> tuple[Floats, Floats]:
    """Each precinct's shares are pooled towards the average by how noisy they are.

    Precincts' totals and groups' totals are kept.
    """
    totals, shares = people.sum(axis=1), normalised(people)
    lived, average = totals > 0, people.sum(axis=0) / people.sum()
    # How each count's error moves the shares.
    moves = (np.eye(len(average)) - shares[:, :, None]) * divide(sds, totals[:, None])[:, None]
    noise = moves @ moves.mT
    seen = np.cov(shares[lived].T, aweights=totals[lived], bias=True)
    values, axes = np.linalg.eigh(seen - np.average(noise, axis=0, weights=totals))
    # What chance alone could hide is left as real variation.
    least = np.diag(axes.T @ seen @ axes) * np.sqrt(2 / lived.sum())
    between = (axes * np.maximum(values, least)) @ axes.T
    trust = between @ np.linalg.pinv(between + noise, 1e-10, hermitian=True)
    pooled = (average + (trust @ (shares - average)[..., None])[..., 0]).clip(1e-9)
    expected = raked_to(pooled * totals[:, None], totals, people.sum(axis=0), 1e-10)
    left = totals[:, None, None] ** 2 * (between - trust @ between)
    # The total is uncertain too, which moves every group in proportion.
    scale = np.square(sds).sum(axis=1)[:, None, None] * shares[:, :, None] * shares[:, None]
    return expected, left + scale


def errors(covariance: Floats, rng: np.random.Generator) -> Floats:
    """A draw (precinct, group) of how far the true counts are from the expected ones."""
    values, axes = np.linalg.eigh(covariance)
    normals = np.sqrt(values.clip(0)) * rng.standard_normal(values.shape)
    return np.asarray((axes @ normals[..., None])[..., 0])
