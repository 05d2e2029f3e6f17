"""What the map of results says: where each option is strong, and which options go together."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy

from mrp_ei.inputs.districts import District
from mrp_ei.inputs.evidence import Parties
from poststrat import labels
from poststrat.arrays import Floats, divide

# A candidate is tied to a party when their maps correlate this well, after a penalty for each
# factor of e between their sizes.
WEAKEST_MATCH, SIZE_PENALTY = 0.25, 0.1
# A party that usually has a candidate is this much likelier to have one here.
HABIT_BONUS = 0.2
# Correlations over few units are mostly noise; they are halved at this many.
FEW_UNITS = 4
# A unit counts half if it is this many times further from the usual on one map than on the other.
ODD = 3.0


def strength(votes: Floats, voters: float = 100.0, share: float = 0.1) -> Floats:
    """Log of each option's strength in each unit against its district, centred both ways."""
    sizes, mix = votes.sum(axis=1, keepdims=True), votes.sum(axis=0) / votes.sum()
    prior = np.maximum(voters, share * sizes)
    logs = np.log((divide(votes, mix) + prior) / (sizes + prior))
    logs -= (logs @ mix)[:, None]
    return np.asarray((logs - (sizes * logs).sum(axis=0) / sizes.sum()) * (mix > 0))


def correlations(x: Floats, y: Floats, covariates: Floats | None = None) -> Floats:
    """(row, column): how alike two options' maps are, beyond what centred covariates explain."""
    sizes, maps = x.sum(axis=1) / x.sum(), [strength(votes) for votes in (x, y)]
    # A unit that stands out on one map alone is more likely miscounted than telling.
    first, second = (divide(far, sizes @ far) for far in (np.square(m).sum(axis=1) for m in maps))
    oddness = np.abs(first - second) / (1 + np.minimum(first, second)) / ODD
    weight = np.sqrt(sizes / (1 + oddness**4))[:, None]
    maps = [weight * (m - divide(weight.T**2 @ m, weight.T @ weight)) for m in maps]
    if covariates is not None and covariates.size:
        known = weight * covariates
        maps = [m - known @ np.linalg.lstsq(known, m)[0] for m in maps]
    rows, columns = (m / np.maximum(np.linalg.norm(m, axis=0), 1e-6) for m in maps)
    return np.asarray(rows.T @ columns * (len(x) - 1) / (len(x) - 1 + FEW_UNITS))


def segregation(votes: Floats) -> float:
    """Cramér's phi between options and units: 0.05 for men and women, and 0.7 for races."""
    due = np.outer(votes.sum(axis=1), votes.sum(axis=0)) / votes.sum()
    return float(np.sqrt(divide((votes - due) ** 2, due).sum() / votes.sum()))


def likeness(correlated: Floats, row_shares: Floats, column_shares: Floats) -> Floats:
    """(row, column): near 1 for two options with one map and one size, as one party would have."""
    sizes = row_shares[:, None], column_shares
    return np.asarray(correlated.clip(0) ** 2 * divide(np.minimum(*sizes), np.maximum(*sizes)))


def by_label(districts: Sequence[District], given: Parties | None = None) -> Parties:
    """A to-option with a from-option's label belongs to it, unless `given` says otherwise."""
    from_options = {labels.key(row): row for district in districts for row in district.rows}
    given = given or [[None] * len(district.columns) for district in districts]
    return [
        [party or from_options.get(labels.key(c)) for c, party in zip(d.columns, of, strict=True)]
        for d, of in zip(districts, given, strict=True)
    ]


def infer_parties(districts: Sequence[District], known: Parties) -> Parties:
    """Tie local candidates to the recurring from-options whose maps they follow."""
    seen = Counter(column for district in districts for column in district.columns)
    recurring = Counter(row for district in districts for row in district.rows)
    problems = []
    for district, parties in zip(districts, known, strict=True):
        x, y = district.x.sum(axis=0), district.y.sum(axis=0)
        rows = [
            i for i, row in enumerate(district.rows) if row not in parties and recurring[row] > 1
        ]
        local = [
            j for j, c in enumerate(district.columns) if seen[c] == 1 and y[j] and not parties[j]
        ]
        fit = correlations(district.x, district.y)[np.ix_(rows, local)]
        fit -= SIZE_PENALTY * np.abs(np.log(x[rows, None] / y[local]))
        problems.append(([district.rows[i] for i in rows], local, fit))

    habit: Counter[str | None] = Counter()
    for _ in range(2):
        inferred = [list(parties) for parties in known]
        for (names, local, fit), parties in zip(problems, inferred, strict=True):
            usual = np.array([habit[name] / recurring[name] for name in names])
            gain = np.maximum(fit + HABIT_BONUS * usual[:, None] - WEAKEST_MATCH, 0)
            for i, j in zip(
                *scipy.optimize.linear_sum_assignment(gain, maximize=True), strict=True
            ):
                if gain[i, j] > 0:
                    parties[local[j]] = names[i]
        habit = Counter(party for parties in inferred for party in parties)
    return inferred
