"""The prior on a district's logits α (row, column), and its ties to other districts."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

import numpy as np

from mrp_ei.rxc.constants import Constants
from mrp_ei.rxc.problem import INDEPENDENT, SMALL
from poststrat.arrays import Floats
from poststrat.ipf import fit_tables

Key = tuple[str, ...]
# Size effects are zero for an option of this share, and stop growing below the two limits.
TYPICAL_SHARE, SMALLEST_PARTY, SMALLEST_CANDIDATE = 0.135, 0.0025, 0.018
# How far a whole column strays from the logit that gives its district total. Any looser, and
# the steps for an option with few votes run away.
COLUMN_SD = 1.0


@dataclass(frozen=True, eq=False)
class Prior:
    """α = `mean` + column effects + `loadings` × shared effects + N(0, `sd`²).

    `loadings` is (cell, effect). The effects, named by `keys`, are standard normal.
    """

    mean: Floats
    sd: Floats
    keys: list[Key]
    loadings: Floats
    labelled: bool

    def precision(self) -> Floats:
        """(cell, cell), with the column effects integrated out."""
        rows, columns = self.sd.shape
        weight = self.sd.T**-2.0
        shared = weight[:, :, None] * weight[:, None, :]
        shared /= (weight.sum(axis=1) + COLUMN_SD**-2)[:, None, None]
        precision = np.zeros((rows, columns, rows, columns))
        each = np.arange(columns)
        precision[:, each, :, each] = weight[:, :, None] * np.eye(rows) - shared
        return precision.reshape(self.sd.size, -1)


def _size(shares: Floats, smallest: float) -> Floats:
    return np.asarray(np.log(np.maximum(shares, smallest) / TYPICAL_SHARE))


def build(
    rows: list[str],
    columns: list[str],
    row_shares: Floats,
    column_shares: Floats,
    correlations: Floats,
    known: Floats,
    recurring: Collection[tuple[str, str]],
    c: Constants,
) -> Prior:
    """`recurring` are the pairs of options that other districts in the fit have too."""
    same = np.array([row == column != SMALL for row, column in product(rows, columns)])
    same = same.reshape(len(rows), len(columns))
    # Labels say something once they cover most of the voters.
    labelled = bool(row_shares[same.any(axis=1)].sum() > 0.5)
    orphans = labelled & (same.sum(axis=1, keepdims=True) == 0)
    mean = c.loyalty * same
    mean += correlations * (c.geography_labelled if labelled else c.geography_unlabelled)
    mean += c.orphan_by_size * orphans * _size(column_shares, SMALLEST_CANDIDATE)
    mean, trust = _towards_known(mean, known)
    raked = fit_tables(np.exp(mean)[..., None], row_shares[:, None], column_shares[:, None], 1e-3)
    mean += (np.log(raked[0][..., 0]) - mean).mean(axis=0)
    mean -= mean.mean()

    sd = np.full(same.size, c.alone_labelled_sd if labelled else c.alone_unlabelled_sd)
    loadings: dict[Key, Floats] = {}

    def load(key: Key, cell: int, value: float) -> None:
        if key not in loadings:
            loadings[key] = np.zeros(same.size)
        loadings[key][cell] = value

    sizes = _size(row_shares, SMALLEST_PARTY)
    for cell, (row, column) in enumerate(product(rows, columns)):
        trusted = trust.flat[cell]
        # Where another election's table speaks, only the drift since then is uncertain.
        left = 1 - trusted * (1 - c.drift_sd / np.hypot(c.pair_sd, c.mutual_sd))
        if same.flat[cell]:
            load(("loyalty",), cell, left * c.loyalty_sd)
            load(
                ("loyalty by size",),
                cell,
                left * c.loyalty_by_size_sd * sizes[cell // len(columns)],
            )
        if (row, column) not in recurring or (column == INDEPENDENT and not labelled):
            sd[cell] = np.hypot(left * sd[cell], trusted * c.local_sd)
            continue
        r = cell // len(columns)
        adrift = orphans[r, 0] and row_shares[r] > TYPICAL_SHARE
        sd[cell] = c.large_orphan_sd if adrift else c.blended("local_sd", labelled)
        load(("pair", row, column), cell, left * (c.own_pair_sd if same.flat[cell] else c.pair_sd))
        if not same.flat[cell]:
            load(("mutual", *sorted((row, column))), cell, left * c.mutual_sd)
    matrix = np.array(list(loadings.values())).reshape(-1, same.size).T
    return Prior(mean, sd.reshape(same.shape), list(loadings), matrix, labelled)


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
