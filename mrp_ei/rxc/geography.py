"""What the map of results says: where each option is strong, and which options go together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from mrp_ei.inputs.districts import District
from mrp_ei.inputs.evidence import Parties
from mrp_ei.rxc.assumptions import Assumptions
from poststrat import labels
from poststrat.arrays import Floats, divide, normalised

# A candidate is tied to a party when their maps correlate this well, after a penalty for each
# factor of e between their sizes.
WEAKEST_MATCH, SIZE_PENALTY = 0.25, 0.1
# A party that usually has a candidate is this much likelier to have one here.
HABIT_BONUS = 0.2


def strength(votes: Floats, assumed: Assumptions) -> Floats:
    """Log of each option's strength in each unit against its district, centred both ways."""
    sizes, mix = votes.sum(axis=1, keepdims=True), votes.sum(axis=0) / votes.sum()
    prior = np.maximum(assumed.steadying_voters, assumed.steadying_share * sizes)
    logs = np.log((divide(votes, mix) + prior) / (sizes + prior))
    logs -= (logs @ mix)[:, None]
    return np.asarray((logs - (sizes * logs).sum(axis=0) / sizes.sum()) * (mix > 0))


def standing(x: Floats, assumed: Assumptions) -> Floats:
    """(unit): weights at which no unit has much more than its share of the evidence on any row.

    A unit with a mix like no other is fitted whatever it holds, so it cannot show as an outlier.
    """
    sizes = x.sum(axis=1)
    mixes = normalised(x) * np.sqrt(sizes / (sizes + assumed.steadying_voters))[:, None]
    usual, weights = x.shape[1] / max(len(x) - x.shape[1], 1), np.ones(len(x))
    most = assumed.leverage + assumed.relative_leverage * usual
    for _ in range(4):
        inverse = np.linalg.pinv(mixes.T @ (weights[:, None] * mixes), hermitian=True)
        leverage = ((mixes @ inverse) * mixes).sum(axis=1)
        # What the unit says of its own mix, against what all the others do.
        odds = leverage / np.maximum(1 - weights * leverage, 1e-3)
        weights = np.minimum(1, divide(most, odds, 1.0))
        if weights.min() == 1:
            break
    return weights


@dataclass(frozen=True, eq=False)
class Maps:
    """How alike two options' maps are (row, column), beyond what centred covariates explain.

    `partial` is what the other options' maps do not explain of that.
    """

    correlations: Floats
    partial: Floats

    @classmethod
    def of(
        cls, x: Floats, y: Floats, assumed: Assumptions, covariates: Floats | None = None
    ) -> "Maps":
        sizes, sides = x.sum(axis=1) / x.sum(), [strength(votes, assumed) for votes in (x, y)]
        # A unit that stands out on one map alone is more likely miscounted than telling.
        first, second = (divide(f, sizes @ f) for f in (np.square(m).sum(axis=1) for m in sides))
        oddness = np.abs(first - second) / (1 + np.minimum(first, second)) / assumed.odd_unit
        weight, maps = np.sqrt(sizes / (1 + oddness**4))[:, None], np.hstack(sides)
        maps = weight * (maps - divide(weight.T**2 @ maps, weight.T @ weight))
        if covariates is not None and covariates.size:
            known = weight * covariates
            maps -= known @ np.linalg.lstsq(known, maps)[0]
        maps /= np.maximum(np.linalg.norm(maps, axis=0), 1e-6)
        correlations = maps.T @ maps
        noise = assumed.map_noise
        partial = -np.linalg.inv(correlations + noise * np.eye(len(correlations))) / noise
        trust, rows = (len(x) - 1) / (len(x) - 1 + assumed.few_units), x.shape[1]
        return cls(*(trust * own[:rows, rows:] for own in (correlations, partial)))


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


def infer_parties(districts: Sequence[District], known: Parties, assumed: Assumptions) -> Parties:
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
        fit = Maps.of(district.x, district.y, assumed).correlations[np.ix_(rows, local)]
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
