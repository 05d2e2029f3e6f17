"""The columns of a sum of terms: all that the terms span, and nothing twice."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from mrp_ei.inference.expressions import Evaluator, Part
from mrp_ei.inference.formula import Product
from poststrat.arrays import Floats


@dataclass(frozen=True, eq=False)
class Columns:
    """Every product of one column from each part. `whole` parts keep a column for every level.

    `widths` counts each part's columns.
    """

    parts: list[Evaluator]
    whole: list[bool]
    widths: list[int]

    @property
    def name(self) -> str:
        return ":".join(each.part.name for each in self.parts) or "Intercept"

    @property
    def width(self) -> int:
        return math.prod(self.widths)

    @property
    def variables(self) -> set[str]:
        return {name for each in self.parts for name in each.part.variables}

    @property
    def labels(self) -> list[str]:
        names = map(_labels, self.parts, self.whole, self.widths)
        return [":".join(column) or "Intercept" for column in product(*names)]

    def __call__(self, rows: pd.DataFrame) -> Floats:
        """(row, column)."""
        found: Floats = np.ones((len(rows), 1))
        for each, whole, width in zip(self.parts, self.whole, self.widths, strict=True):
            values = each.coding.columns(each(rows), whole) if each.coding else each(rows)
            with np.errstate(all="ignore"):
                crossed = found[:, :, None] * values.reshape(len(rows), 1, width)
            found = crossed.reshape(len(rows), found.shape[1] * width)
        return found


def _labels(each: Evaluator, whole: bool, width: int) -> list[str]:
    name = each.part.name
    if not each.coding:
        return [name] if width == 1 else [f"{name}[{i}]" for i in range(width)]
    levels = each.coding.names(whole)
    return [name] if levels == ["True"] else [f"{name}[{level}]" for level in levels]


def columns_of(products: Sequence[Product], rows: pd.DataFrame) -> list[list[Columns]]:
    """Each product's columns, with what its parts learn from `rows`.

    An interaction of factors spans one contrast for each subset of them. Smaller terms claim
    theirs first, among the terms that have the same numbers in them, and it keeps the rest.
    """
    evaluators = {part: Evaluator(part) for parts in products for part in parts}
    widths = {part: each(rows).size // len(rows) for part, each in evaluators.items()}
    claimed, found = set[frozenset[Part]](), dict[Product, list[Columns]]()

    def coded(parts: Product, wholes: Mapping[Part, bool]) -> Columns:
        kept = [evaluators[p] for p in parts if p in wholes or not evaluators[p].coding]
        whole = [wholes.get(each.part, False) for each in kept]
        sizes = [
            len(each.coding.names(is_whole)) if each.coding else widths[each.part]
            for each, is_whole in zip(kept, whole, strict=True)
        ]
        return Columns(kept, whole, sizes)

    for parts in sorted(products, key=len):
        factors = [part for part in parts if evaluators[part].coding]
        numbers = frozenset(parts).difference(factors)
        subsets = [s for s in _subsets(factors) if numbers.union(s) not in claimed]
        claimed.update(numbers.union(subset) for subset in subsets)
        found[parts] = [coded(parts, wholes) for wholes in _merged(subsets)]
    return [found[parts] for parts in products]


def columns_named(
    names: Sequence[str], parts: Sequence[Part], rows: pd.DataFrame
) -> list[tuple[Columns, tuple[str, ...]]]:
    """The terms whose coefficients have these names, such as `a[q]:x|area`, with their factors.

    There are none if a name is not of these parts, or of the columns of `rows`.
    """

    def plain(text: str) -> str:
        # Release 0.2.0 named a call without its brackets, and wrote `or` as a sum.
        return re.sub(r"""[\s()`'"]""", "", text.replace(" or ", "+"))

    known = {
        plain(p.name): Evaluator(p) for p in (*(Part.of(ast.Name(v)) for v in rows.columns), *parts)
    }
    piece = re.compile(rf"({'|'.join(map(re.escape, known))})(\[.*?\])?(?::|$)")
    terms: dict[tuple[tuple[str, ...], tuple[str, ...]], list[list[str]]] = {}
    for column, _, after in (name.partition("|") for name in names):
        pieces = piece.findall(text := "" if column in ("Intercept", "1") else plain(column))
        if ":".join(map("".join, pieces)) != text:
            return []
        key = tuple(name for name, _ in pieces), tuple(filter(None, after.split(":")))
        terms.setdefault(key, []).append([level for _, level in pieces])
    found = []
    for (own, by), levels in terms.items():
        kept = [known[name] for name in own]
        widths = [len({*each}) for each in zip(*levels, strict=True)]
        for each in kept:
            each(rows)
        whole = [
            bool(e.coding and len(e.coding.levels) == n) for e, n in zip(kept, widths, strict=True)
        ]
        found.append((Columns(kept, whole, widths), by))
    return found


def _subsets(parts: list[Part]) -> Iterator[Product]:
    for size in range(len(parts) + 1):
        yield from combinations(parts, size)


def _merged(subsets: list[Product]) -> list[dict[Part, bool]]:
    """Contrasts of A, with contrasts of A and b, are contrasts of A at every level of b."""
    left, merged = [dict.fromkeys(subset, False) for subset in subsets], []
    while left:
        small = left.pop(0)
        for large in left:
            if len(large) == len(small) + 1 and small.items() <= large.items():
                (added,) = large.keys() - small.keys()
                if not large[added]:
                    large[added] = True
                    break
        else:
            merged.append(small)
    return merged
