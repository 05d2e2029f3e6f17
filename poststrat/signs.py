"""Signs that a column of numbers is something other than one option's votes."""

import numpy as np

from poststrat import sums
from poststrat.arrays import Floats, Ints, divide

# Rounded shares miss their whole by up to this fraction.
ROUNDING = 0.025
# With fewer places, shares can add up by chance.
FEWEST_TO_TELL = 5
# With fewer places, how a column varies says little.
FEWEST = 8
# In a place with fewer votes, counts agree by chance.
FEWEST_VOTES = 20
# A share of the votes is steady if it varies by under this fraction of what the options' do.
STEADY = 0.2


def whole(summed: Floats) -> int:
    """1 or 100 if every sum but 0 is about that, and otherwise 0."""
    summed = summed[summed > 0]
    return next((w for w in (1, 100) if len(summed) and np.allclose(summed, w, rtol=ROUNDING)), 0)


def are_fractions(values: Floats) -> bool:
    return bool((values % 1).any() and values.sum(axis=1).max() <= 1 + ROUNDING)


def scatter(values: Floats) -> float:
    """A standard deviation that a few wild values do not move."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def holds(column: Floats, votes: Floats) -> bool:
    """Whether a column is at least `votes` almost wherever it has a value."""
    given = column > 0
    return bool(given.mean() > 0.25 and (column >= votes - 2)[given].mean() >= 0.95)


def grows_with(column: Floats, size: Floats) -> bool:
    if not (len(column) >= FEWEST_TO_TELL and np.ptp(column) and np.ptp(size)):
        return False
    return bool(np.corrcoef(np.log1p(np.abs([column, size])))[0, 1] > 0.5)


def is_like_a_count(column: Floats, others: Floats) -> bool:
    """Whether a column grows with the other votes, or makes up what they lack."""
    if len(column) < FEWEST:
        return False
    grows = grows_with(column, others) and len(np.unique(np.diff(column))) > 2
    grows = grows and bool(np.median(column) < 20 * np.median(others))
    return grows or bool((column + others).std() < 0.7 * others.std())


def ignores_size(column: Floats, others: Floats) -> bool:
    """Whether a column is much the same in large places and small, where they differ greatly."""
    own, size = np.log1p(column), np.log1p(others)
    spread = scatter(np.log1p(column + others))
    if len(column) < 3 * FEWEST or spread < 0.7 or not 0 < scatter(own) < 0.6 * spread:
        return False
    return bool(np.median(column) >= FEWEST_VOTES and np.corrcoef(own, size)[0, 1] < 0.2)


def is_serial(column: Floats, rest: Floats) -> bool:
    """Whether whole numbers repeat or count up, where votes would vary at least by chance."""
    column, rest = column[: sums.MOST_OBSERVATIONS], rest[: sums.MOST_OBSERVATIONS]
    if len(column) < 3 or (column % 1).any():
        return False
    if is_like_a_count(column, rest.sum(axis=1)) or not np.diff(rest, 2, axis=0).any():
        return False
    distinct = len(np.unique(column))
    if distinct == len(column) >= FEWEST and np.ptp(column) < distinct:
        return True
    steps = np.diff(column)
    # Beside shares, evenly spaced numbers are more likely the places' sizes.
    stride = 1 if whole(rest.sum(axis=1)) else max(np.median(steps), 1)
    chance = np.minimum(2 / np.sqrt(4 * np.pi * np.maximum(column[1:], 1)), 0.8)
    ratios = np.where((steps == 0) | (steps == stride), 0.8 / chance, 0.2 / (1 - chance))
    return bool(np.log(ratios).sum() > np.log(rest.shape[1] / sums.FALSE_MATCHES))


def is_whole_percentage(column: Floats, votes: Floats) -> bool:
    """Whether whole numbers are a ratio of `votes`. Small or steady ones could be by chance."""
    telling = len(column) >= FEWEST and min(np.median(column), np.ptp(column)) >= FEWEST_TO_TELL
    return bool(telling and votes.shape[1] > 1 and is_ratio(column, votes))


def adding_to_last(values: Floats) -> Ints:
    """The columns that add up to the last, in every row."""
    last = values.shape[1] - 1
    parts = sums.summing_columns(values, np.arange(last + 1) == last).get(last, np.zeros(0, int))
    return parts if whole(values[:, parts].sum(axis=1)) else parts[:0]


def is_ratio(rate: Floats, votes: Floats, wholes: Floats | None = None) -> bool:
    """Whether a column is one option, or their sum, as a share of their sum or of a whole."""
    summed = votes.sum(axis=1, keepdims=True)
    bottoms = sums.spaced(summed if wholes is None else np.hstack([summed, wholes]))
    tops = np.hstack([sums.spaced(votes), bottoms])
    rate = sums.spaced(rate) / (100 if rate.max() > 1 else 1)
    gaps = np.abs(divide(tops[:, :, None], bottoms[:, None]) - rate[:, None, None])
    return bool(np.quantile(gaps, 0.9, axis=0).min() < 0.006)


def _shares(votes: Floats) -> Floats:
    """Those of the larger half of the places, where chance matters least."""
    sizes = votes.sum(axis=1)
    large = sums.spaced(votes[(sizes > 0) & (sizes >= np.median(sizes))])
    return np.asarray(large / large.sum(axis=1, keepdims=True))


def follows(column: Floats, votes: Floats, steady: float = STEADY) -> bool:
    """Whether a column keeps to the options' sum, however their mix changes. A party would not."""
    leading = votes[:, np.argsort(votes.sum(axis=0))[-2:]]
    used = (column > 0) & (votes.sum(axis=1) >= FEWEST_VOTES) & leading.all(axis=1)
    if used.sum() < FEWEST or votes.shape[1] < 2:
        return False
    first, second = np.log(leading[used] + 1).T
    ratio = np.log(column[used] / votes[used].sum(axis=1))
    return scatter(ratio) < steady * scatter(first - second)


def count_the_same(one: Floats, other: Floats, within: float = 0.1) -> bool:
    """Whether two totals are `within` a fraction of each other in most places."""
    return bool(np.quantile(divide(np.abs(one - other), np.maximum(one, other)), 0.75) < within)


def one_contest_of_several(votes: Floats) -> Ints | None:
    """Options whose joint share hardly varies though their own do, as one contest's does."""
    if votes.any(axis=1).sum() < 2 * FEWEST:
        return None
    shares = _shares(votes)
    large = np.flatnonzero((shares.mean(axis=0) > 0.002) & ((shares > 0).mean(axis=0) > 0.5))
    if not 4 <= len(large) <= len(shares) / 2:
        return None
    centred = shares[:, large] - shares[:, large].mean(axis=0)
    # The options always add up to 1, so that direction is ruled out.
    steadiest = np.linalg.eigh(centred.T @ centred + len(shares))[1][:, 0]
    order = np.argsort(steadiest)
    scatters = [scatter(shares[:, option]) for option in large[order]]
    for cut in range(2, len(large) - 1):
        joint = shares[:, large[order[:cut]]].sum(axis=1)
        own = min(max(scatters[:cut]), max(scatters[cut:]))
        if 0.05 < joint.mean() < 0.95 and joint.std() < STEADY / 2 * own:
            return np.sort(large[order[:cut]])
    return None
