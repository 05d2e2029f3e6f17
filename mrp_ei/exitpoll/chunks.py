"""The work on one chunk of voters. Each result is a sum, so chunks can run anywhere.

`slopes` are (personal column, option) and `offsets` are (unit, option): a voter's logits are
their design times the slopes, plus their unit's offsets.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.exitpoll.coding import Coding
from mrp_ei.exitpoll.packing import Design
from mrp_ei.inputs.voters import VoterFile
from poststrat.arrays import Floats, Ints, kernel


def encode(chunk: int, voters: VoterFile, coding: Coding) -> tuple[Ints, Floats, Floats]:
    """Store the chunk's design. Returns its units, their sums of it, and its cross-products."""
    unit = voters.units(chunk)
    keys = [key for key in coding.keys if key[0] not in coding.of_units]
    rows = coding.aligned(voters.rows(chunk, keys), voters.name)
    needed = [v for v in coding.of_units if any(v in t.variables for t in coding.personal)]
    rows = rows.assign(**{str(name): coding.of_units[name].array[unit] for name in needed})
    design = coding.packed(rows)
    local, units = pd.factorize(unit)
    for name, array in (vars(design) | {"local": local.astype(np.int32), "units": units}).items():
        np.save(voters.folder / f"{chunk}_{name}.npy", array)
    return units, design.sums(local, len(units)), design.squares()


def load(chunk: int, folder: Path) -> tuple[Design, Ints, Ints]:
    """The design, each voter's place in the chunk's list of units, and that list."""
    names = ("dense", "values", "columns", "width", "local", "units")
    dense, values, columns, width, local, units = (
        np.asarray(np.load(folder / f"{chunk}_{name}.npy", mmap_mode="r")) for name in names
    )
    return Design(dense, values, columns, int(width)), local.copy(), units.copy()


def chances_of(design: Design, slopes: Floats, offsets: Floats) -> Floats:
    """(person, option), from each person's own `offsets`."""
    odds, padded = np.empty(offsets.shape), np.vstack([np.zeros(slopes.shape[1]), slopes])
    _logits(design.dense, design.values, design.columns, padded.T.copy(), offsets, odds)
    np.exp(odds, out=odds)
    _normalise(odds)
    return odds


def scores(chunk: int, folder: Path, slopes: Floats, offsets: Floats) -> Floats:
    design, local, units = load(chunk, folder)
    return chances_of(design, slopes, offsets[units].take(local, axis=0))


def unit_sums(
    chunk: int, folder: Path, slopes: Floats, offsets: Floats, width: int
) -> tuple[Ints, Floats, Floats]:
    """The chunk's units, and their `_summed` chances."""
    design, local, units = load(chunk, folder)
    chances = chances_of(design, slopes, offsets[units].take(local, axis=0))
    return units, *_summed(design, chances, local, len(units), np.ones(len(local)), width)


def group_sums(
    chunk: int, group: Ints, groups: int, folder: Path, slopes: Floats, offsets: Floats, by: Floats
) -> list[Floats | sparse.csr_array]:
    """Groups' `_summed` chances, with each unit's voters weighted `by`; their sums of the design;
    and, unweighted, each pair's products (group, unit).
    """
    design, local, units = load(chunk, folder)
    unit = units[local]
    chances = chances_of(design, slopes, offsets.take(unit, axis=0))
    whole = _summed(design, chances, group, groups, by[unit], design.width)
    cell, cells = pd.factorize(group.astype(np.int64) * len(offsets) + unit)
    products = _summed(design, chances, cell, len(cells), np.ones(len(cell)), 1)[1][..., 0]
    places, shape = np.divmod(cells, len(offsets)), (groups, len(offsets))
    by_unit = [sparse.csr_array((pair, places), shape=shape) for pair in products.T]
    return [*whole, design.sums(group, groups), *by_unit]


def _summed(
    design: Design, chances: Floats, codes: Ints, count: int, weights: Floats, width: int
) -> tuple[Floats, Floats]:
    """By code: the sum of chances (code, option), and of the product of each pair of options'
    chances times the design's first column or its whole `width` (code, pair, width).

    The pairs' products give both the Poisson-binomial covariance and the Jacobian.
    """
    options = chances.shape[1]
    means = np.zeros((count, options))
    pairs = np.zeros((count, options * (options - 1) // 2, width))
    _accumulate(
        design.dense,
        design.values,
        design.columns,
        chances,
        codes.astype(np.int32, copy=False),
        weights,
        means,
        pairs,
    )
    return means, pairs


@kernel
def _logits(
    design: Floats, values: Floats, columns: Ints, slopes: Floats, offsets: Floats, out: Floats
) -> None:
    for person in range(len(design)):
        most = -1e300
        for option in range(len(slopes)):
            logit = offsets[person, option]
            for column in range(design.shape[1]):
                logit += design[person, column] * slopes[option, column]
            for i in range(values.shape[1]):
                logit += values[person, i] * slopes[option, columns[person, i]]
            out[person, option] = logit
            most = max(most, logit)
        for option in range(len(slopes)):
            out[person, option] -= most


@kernel
def _normalise(odds: Floats) -> None:
    for person in range(len(odds)):
        total = 0.0
        for option in range(odds.shape[1]):
            total += odds[person, option]
        for option in range(odds.shape[1]):
            odds[person, option] /= total


@kernel
def _accumulate(
    design: Floats,
    values: Floats,
    columns: Ints,
    chances: Floats,
    codes: Ints,
    weights: Floats,
    means: Floats,
    pairs: Floats,
) -> None:
    options, dense = chances.shape[1], min(pairs.shape[2], design.shape[1])
    rest = values.shape[1] if pairs.shape[2] > 1 else 0
    for person in range(len(codes)):
        code, pair = codes[person], 0
        for first in range(options):
            weighted = weights[person] * chances[person, first]
            means[code, first] += weighted
            for second in range(first + 1, options):
                product = weighted * chances[person, second]
                for column in range(dense):
                    pairs[code, pair, column] += product * design[person, column]
                for i in range(rest):
                    pairs[code, pair, columns[person, i]] += product * values[person, i]
                pair += 1
