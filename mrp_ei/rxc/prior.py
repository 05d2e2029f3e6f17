"""The prior on a district's logits α (row, column), and its ties to other districts."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from mrp_ei.rxc.assumptions import Assumptions, KindPriors
from mrp_ei.rxc.geography import Maps, likeness
from mrp_ei.rxc.problem import INDEPENDENT, SMALL
from poststrat.arrays import Bools, Floats, Ints, divide

Key = tuple[str, ...]
# Each random effect's sd in each of its cells.
Effects = dict[Key, dict[int, float]]


@dataclass(frozen=True, eq=False)
class Options:
    """A district's fitted options. `allowed` is (row, column)."""

    rows: list[str]
    columns: list[str]
    row_shares: Floats
    column_shares: Floats
    blank: Bools
    maps: Maps
    allowed: Bools
    assumed: Assumptions

    def _smallness(self, shares: Floats) -> Floats:
        return np.log(self.assumed.typical_share / np.maximum(shares, self.assumed.small_share))

    @cached_property
    def features(self) -> dict[str, Floats]:
        """What each of the priors of that name multiplies, cell by cell."""
        rows = np.array(self.rows)[:, None]
        same = (rows == np.array(self.columns)) & (rows != SMALL)
        own = same & ~self.blank[:, None]
        stands = same.any(axis=1, keepdims=True)
        alike = likeness(self.maps.correlations, self.row_shares, self.column_shares)
        return {
            "loyalty": 1.0 * own,
            "small_loyalty": own * self._smallness(self.row_shares)[:, None],
            "blank_loyalty": 1.0 * (same & ~own),
            "rivalry": -1.0 * (own.any(axis=1, keepdims=True) & own.any(axis=0) & ~own),
            "protest": ~stands * self._smallness(self.column_shares),
            "affinity": (self.maps.correlations + self.maps.partial) / 2,
            "likeness": alike * ~(stands | same.any(axis=0)),
        }

    @property
    def blocks(self) -> tuple[Ints, Ints]:
        """For each cell, a number for its two options in either order, and its place among them."""
        numbers, seen, found = dict[frozenset[str], int](), Counter[int](), []
        for pair in product(self.rows, self.columns):
            block = numbers.setdefault(frozenset(pair), len(numbers))
            found.append((block, seen[block]))
            seen[block] += 1
        blocks, places = np.array(found).T
        return blocks, places

    def staying(self, priors: KindPriors) -> tuple[Floats, Floats] | None:
        """Imagined voters who chose a finalist twice, and the cells that were open to them.

        Odds ratios fix only the product of two finalists' losses to each other, not each loss.
        """
        own, rivals = self.features["loyalty"], -self.features["rivalry"] * self.allowed
        if not (priors.stayers and rivals.any()):
            return None
        crossers = priors.crossers * divide(rivals, rivals.sum(axis=1, keepdims=True))
        return priors.stayers * own * self.allowed + crossers, own + rivals

    def effects(self, priors: KindPriors) -> Effects:
        """The random effects that districts can share."""
        members = defaultdict[Key, list[int]](list)
        for cell, (row, column) in enumerate(product(self.rows, self.columns)):
            if column != INDEPENDENT:
                members["pair", row, column].append(cell)
            members["mutual", min(row, column), max(row, column)].append(cell)
        sds = {"pair": priors.pair_sd, "mutual": priors.mutual_sd}
        effects = {
            key: dict.fromkeys(cells, sds[key[0]]) for key, cells in members.items() if sds[key[0]]
        }
        for name, sd in (
            ("loyalty", priors.loyalty_doubt * priors.loyalty),
            ("blank_loyalty", priors.loyalty_doubt * priors.blank_loyalty),
            ("small_loyalty", priors.pair_sd * bool(priors.loyalty)),
        ):
            if own := {
                i: v for i, v in enumerate((sd * self.features[name]).ravel().tolist()) if v
            }:
                effects[name,] = own
        return effects


@dataclass(frozen=True, eq=False)
class Prior:
    """α is normal around `mean` + `loadings` (cell, effect) × the shared effects.

    Those are standard normal, and named by `keys`. `precision` is (cell, cell), and `sd` (cell)
    leaves out the shared effects.
    """

    mean: Floats
    keys: list[Key]
    loadings: Floats
    precision: csr_array
    sd: Floats


def build(
    options: Options,
    effects: Effects,
    shared: Collection[Key],
    known: Floats,
    priors: KindPriors,
) -> Prior:
    """A pair of options' effects are integrated out, unless `shared` with another district."""
    features, assumed = options.features, options.assumed
    mean = np.sum([getattr(priors, name) * part for name, part in features.items()], axis=0)
    mean, trust = _towards_known(mean, known)

    # Where another election's table speaks, only the drift since then is uncertain.
    left = 1 - trust.ravel() * (1 - assumed.drift_sd / np.hypot(priors.pair_sd, priors.mutual_sd))
    unsure = priors.loyalty_doubt * priors.likeness * features["likeness"].ravel()
    # A candidate who stands nowhere else, and has no party, has a pair effect of their own.
    alone = np.tile(np.array(options.columns) == INDEPENDENT, len(options.rows))
    variance = priors.local_sd**2 + left**2 * (unsure**2 + alone * priors.pair_sd**2)
    kept = {key: own for key, own in effects.items() if key in shared or len(key) == 1}
    loadings = np.zeros((mean.size, len(kept)))
    for effect, own in enumerate(kept.values()):
        for cell, sd in own.items():
            loadings[cell, effect] = left[cell] * sd

    # What is left ties only cells of the same two options, so the covariance is in small blocks.
    block, place = options.blocks
    covariance = np.eye(place.max() + 1) * np.ones((block.max() + 1, 1, 1))
    covariance[block, place, place] = variance
    for cells in (effects[key].items() for key in effects if key not in kept):
        for (i, one), (j, other) in product(cells, cells):
            covariance[block[i], place[i], place[j]] += left[i] * one * left[j] * other
    members = np.zeros(covariance.shape[:2], dtype=int)
    members[block, place] = np.arange(mean.size)
    inverse = np.linalg.inv(covariance)[block, place]
    first, second = np.nonzero(inverse)
    precision = csr_array((inverse[first, second], (first, members[block[first], second])))
    return Prior(mean, list(kept), loadings, precision, np.sqrt(covariance[block, place, place]))


def _towards_known(mean: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Take the odds ratios of a known table where it has the votes to show them."""
    counts = np.nan_to_num(known)
    # A cell's log is known well once the cell holds, or by its margins should hold, a few voters.
    due = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1e-300)
    evidence = np.maximum(counts, due / 4) * np.isfinite(known)
    trust = evidence / (evidence + 3)
    if not trust.any():
        return mean, trust
    gap = np.log(counts + 0.5) - mean
    for _ in range(50):
        for axis in (0, 1):
            weight = np.maximum(trust.sum(axis=axis, keepdims=True), 1e-300)
            gap -= (trust * gap).sum(axis=axis, keepdims=True) / weight
    return mean + trust * gap, trust
