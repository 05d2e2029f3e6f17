"""Find the rows and columns that add others up, by arithmetic alone.

Each match is weighed by a likelihood ratio: a total, exact or a few votes off, against a count of
its own that came this near by chance.
"""

import numpy as np

from poststrat.arrays import Bools, Floats, Ints, divide

# The share of unnamed matches that may be accidents.
FALSE_MATCHES = 1e-3
# Once a table is known to hold subtotals, one more is no surprise.
FALSE_MATCHES_AMONG_TOTALS = 0.1
# Where a total is not exact, it is off by about this many votes, or by this share of them.
SLIP, SLIP_SHARE = 2.0, 0.002
# What is called a total may miss its sum by this fraction.
NEAR = 0.02
# Places of about one size differ in each count by at least this fraction.
PLACES_DIFFER = 0.1
# More observations than this add time, and no certainty.
MOST_OBSERVATIONS = 1000
# Only this many of the largest columns are tried as totals.
MOST_CANDIDATES = 40
# Shares that are all multiples of 1/200, or coarser, were made up, and add up by design.
ROUNDEST = 200


def in_steps(values: Floats) -> Floats:
    """Values in units of their last digit, so that 0.25 and 2,500 are no more exact than 25."""
    known = np.nan_to_num(values)
    if (known % 1).any():
        return values * (1000 if known.max() <= 1.5 else 10 if known.max() <= 150 else 1)
    return values / max(int(np.gcd.reduce(known.clip(0, 2.0**53).astype(np.int64), axis=None)), 1)


def spaced(values: Floats) -> Floats:
    """Rows from all parts of a table, few enough to test quickly."""
    return values[:: -(-len(values) // MOST_OBSERVATIONS) or 1]


def is_near(total: Floats, summed: Floats) -> Bools:
    """Whether a total is about its sum, along the last axis."""
    return np.asarray(np.abs(total - summed).sum(axis=-1) <= NEAR * total.sum(axis=-1))


def _log_ratio(total: Floats, summed: Floats, spread: Floats) -> Floats:
    """The evidence along the last axis, where chance would put the two `spread` apart."""
    gap, slip = np.abs(total - summed), 1 + SLIP_SHARE * total
    if_total = 0.45 * (gap < 0.5) + sum(np.exp(-gap / s) / (8 * s) for s in (SLIP, slip))
    ratio = 0.05 + if_total * np.maximum(np.sqrt(2 * np.pi) * spread, 1)
    return np.asarray(np.log(np.where(total + summed > 0, ratio, 1)).sum(axis=-1))


def _is_made_up(parts: Floats) -> bool:
    """Whether the mix of `parts` (observation, part) is round, as in 20%, 30% and 50%."""
    amounts = parts.sum(axis=0)
    scaled = np.outer(np.arange(1, ROUNDEST + 1), amounts / amounts.sum())
    rounding = np.arange(1, ROUNDEST + 1)[:, None] * np.sqrt(len(parts)) / amounts.sum()
    return bool((np.abs(scaled - scaled.round()) <= rounding + 1e-9).all(axis=1).any())


def _evidence(total: Floats, parts: Floats) -> float:
    # That two counts are equal has many other causes than a sum.
    telling = ((parts > 0).sum(axis=1) > 1) | (total != parts.sum(axis=1))
    if not parts[telling].any():
        return 0.0
    total, parts = total[telling], parts[telling]
    summed, amounts = parts.sum(axis=1), parts.sum(axis=0)
    unlike = np.abs(parts - np.outer(summed, amounts / amounts.sum())).sum(axis=1)
    if unlike.max() > parts.shape[1]:
        # A party with half the votes misses the others' sum by at least its counting noise.
        return float(_log_ratio(total, summed, np.minimum(np.sqrt(total + summed), 4 * unlike)))
    # Rows that all have the same mix are one observation.
    whole, summed = total.mean(keepdims=True), summed.mean(keepdims=True)
    return 0.0 if _is_made_up(parts) else float(_log_ratio(whole, summed, whole / 2))


def _best_subset(total: Floats, parts: Floats) -> Bools:
    """The columns of `parts` whose sum comes nearest to `total`."""
    weight = 1 / np.sqrt(total + 1)
    total, parts = total * weight, parts * weight[:, None]
    count = parts.shape[1]
    starts = [np.ones(count, dtype=bool), np.linalg.lstsq(parts, total)[0] > 0.5]
    if len(total) < 2 * count:
        # With too few rows for a regression, the parts are most likely side by side.
        before = np.append(0, parts.sum(axis=0).cumsum())
        first, last = np.divmod(np.abs(before - before[:, None] - total.sum()).argmin(), count + 1)
        starts.append((np.arange(count) >= first) & (np.arange(count) < last))
    chosen = min(starts, key=lambda start: np.abs(total - parts @ start).sum())
    for _ in range(count):
        gap = total - parts @ chosen
        flipped = np.abs(gap[:, None] + parts * np.where(chosen, 1, -1)).sum(axis=0)
        if flipped.min() >= np.abs(gap).sum() - 1e-9:
            break
        chosen[flipped.argmin()] ^= True
    # An option with fewer votes than the total's slips cannot be shown to lie outside it.
    gaps = [np.abs(total - parts @ own).sum() for own in (chosen, np.ones(count))]
    return np.asarray(chosen | (gaps[1] <= 1.25 * gaps[0]))


def summing_columns(values: Floats, named: Bools) -> dict[int, Ints]:
    """The columns of `values` that are sums of others, smallest first, each with its parts.

    No part is itself a sum. Columns that are `named` as totals need only come near. NaN is a value
    that was not given.
    """
    values = in_steps(spaced(values))
    given, values = ~np.isnan(values), np.nan_to_num(values)
    sizes = divide(values.sum(axis=0), given.sum(axis=0).astype(float))
    order = np.lexsort((named, sizes))
    found: dict[int, Ints] = {}
    for column in order[named[order] | (np.arange(len(order))[::-1] < MOST_CANDIDATES)].tolist():
        smaller = sizes <= np.where(named, 0.9 * sizes[column], sizes[column] + 2 * named[column])
        others = np.setdiff1d(np.flatnonzero(smaller), [column, *found])
        rows = values[given[:, column] & given[:, others].any(axis=1)]
        total = rows[:, column]
        if not total.any():
            continue
        within = (rows[:, others] <= (1 + NEAR) * total[:, None] + 2).mean(axis=0) >= 0.9
        others = others[within & rows[:, others].any(axis=0)]
        if rows[:, others].sum() < (1 - NEAR) * total.sum():
            continue
        parts = others[_best_subset(total, rows[:, others])]
        if not is_near(total, rows[:, parts].sum(axis=1)):
            continue
        tried = np.log(len(order)) + (len(parts) < len(others)) * len(others) * np.log(2)
        evidence = _evidence(total, rows[:, parts]) - tried if len(parts) > 1 else -np.inf
        of_all = len(parts) == len(others) and sizes[column] >= 0.9 * sizes[~named].max(initial=0)
        if evidence > -np.log(FALSE_MATCHES) or (named[column] and (of_all or evidence > 0)):
            found[column] = parts
    return found


def _discoveries(evidence: Floats, tried: int, false_matches: float) -> Bools:
    """Matches that stand out, judged together so that many alike support each other (e-BH)."""
    ranked = np.sort(evidence)[::-1]
    passing = ranked[ranked >= np.log(tried / false_matches / np.arange(1, len(ranked) + 1))]
    return np.asarray(evidence >= passing.min(initial=np.inf))


def _rest_of_group(values: Floats, group: Ints) -> tuple[Ints, Floats, Ints]:
    """The largest row of each group, the sum of the group's other rows, and their number."""
    order = np.lexsort((values.sum(axis=1), group))
    starts = np.flatnonzero(np.append(True, np.diff(group[order]) != 0))
    ends = np.append(starts[1:], len(order))
    rows = order[ends - 1]
    return rows, np.add.reduceat(values[order], starts) - values[rows], ends - starts - 1


def _run_above(values: Floats) -> tuple[Ints, Floats, Ints]:
    """Each row, the sum of the rows just above it that comes nearest in size, and their number."""
    above = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    rows, reach = np.arange(len(values)), above.sum(axis=1)
    wanted = reach[:-1] - values.sum(axis=1)
    first = np.minimum(np.searchsorted((reach[1:] + reach[:-1]) / 2, wanted), rows)
    filled = np.append(0, values.any(axis=1).cumsum())
    return rows, above[:-1] - above[first], filled[:-1] - filled[first]


def _unlikeness(values: Floats) -> Floats:
    """For each column, from 0 to 1: how far a match in it adds to a match in size."""
    values, amounts = spaced(values), values.sum(axis=0)
    expected = np.outer(values.sum(axis=1), divide(amounts, amounts.sum()))
    usual = np.sqrt(2 * expected) + PLACES_DIFFER * expected
    unlike = np.minimum(2 * divide(np.abs(values - expected).sum(axis=0), usual.sum(axis=0)), 1)
    unlike[amounts.argmax()] = 1
    return unlike


def summing_rows(values: Floats, named: Bools, groupings: list[Ints]) -> Bools:
    """The rows of `values` that total their group, the table, or the rows just above or below.

    Each of `groupings` gives every row's group. Rows that are `named` as totals need only come
    near.
    """
    values, found = in_steps(np.nan_to_num(values)), np.zeros(len(values), dtype=bool)
    unlike = _unlikeness(values)
    while len(left := np.flatnonzero(~found)) > 1:
        here, last = values[left], len(left) - 1
        # Of two equal rows, the one that is called a total must count as the larger.
        nudged = here * (1 + 1e-12 * named[left, None])
        tests = [_rest_of_group(nudged, group[left]) for group in [*groupings, 0 * found]]
        rows, summed, parts = _run_above(here[::-1])
        tests += [_run_above(here), (last - rows, summed, parts)]
        for rows, summed, parts in tests:
            near = np.flatnonzero(is_near(here[rows], summed) & summed.any(axis=1))
            # Neighbours are often alike, so a total of one row must all but repeat it.
            near = near[(parts[near] > 1) | (np.abs(here[rows] - summed)[near] < 5).all(axis=1)]
            total, summed, parts = here[rows[near]], summed[near], parts[near]
            evidence = _log_ratio(
                total, summed, unlike * (np.sqrt(2 * total) + PLACES_DIFFER * total)
            )
            if found.any():
                sure = _discoveries(evidence, len(rows), FALSE_MATCHES_AMONG_TOTALS)
                sure &= (parts > 1) | (total == summed.round(6)).all(axis=1)
            else:
                sure = _discoveries(evidence * (parts > 1), len(rows), FALSE_MATCHES)
                sure &= not _all_one_mix(here)
            if len(totals := left[rows[near][sure | named[left[rows[near]]]]]):
                found[totals] = True
                break
        else:
            break
    return found


def _all_one_mix(values: Floats) -> bool:
    """Whether rows are round multiples of one row, as in a table that was made up."""
    sizes, amounts = values.sum(axis=1), values.sum(axis=0)
    alike = np.abs(values - np.outer(sizes, divide(amounts, amounts.sum()))).max() <= 1
    return bool(alike and len(sizes) <= ROUNDEST and sizes.any() and _is_made_up(values.T))
