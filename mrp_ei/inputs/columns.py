"""Columns of a file that is read in chunks. What each holds is known only at the end."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mrp_ei.inputs.answers import refuse_codes
from poststrat import labels
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing
from poststrat.table import Table

BLANK = "(missing)"
# With no more values than this, `1`, `2` and `3+` are labels. With more, `3+` is a bad number.
MOST_MIXED_LABELS = 30
MOST_LABELS = 1_000_000
# A histogram with this many bars places quantiles far more finely than any spline needs.
MOST_BARS = 20_000


@dataclass(eq=False)
class Lexicon:
    """Numbers each distinct value as it first appears. Blanks are -1."""

    values: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    uses: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    def number(self, column: pd.Series) -> Ints:
        codes, distinct = pd.factorize(column)
        distinct = pd.Index(distinct).astype(self.values.dtype)
        if len(new := distinct[self.values.get_indexer(distinct) < 0]):
            self.values = self.values.append(new.unique())
        found = np.append(self.values.get_indexer(distinct), -1).astype(np.int32)[codes]
        uses = np.bincount(found + 1, minlength=len(self.values) + 1)[1:]
        uses[: len(self.uses)] += self.uses
        self.uses = uses
        return found

    def labels(self, blanks: int) -> pd.Categorical:
        """The label of each number, and last that of -1. Blanks are a label of their own."""
        text = pd.Series([*self.values, ""], dtype="str")
        repeats = np.append(self.uses, blanks)
        text = text.mask((text.str.strip() == "") & (repeats > 0), BLANK)
        return labels.encode(text, repeats)


@dataclass(eq=False)
class Histogram:
    """Counts of numbers, rounded just enough to keep them few, whatever order they come in."""

    values: Floats = field(default_factory=lambda: np.zeros(0))
    counts: Floats = field(default_factory=lambda: np.zeros(0))
    dropped_bits: int = 0
    least: float = np.inf
    most: float = -np.inf

    def _rounded(self, values: Floats) -> Floats:
        kept = values.view(np.int64) >> self.dropped_bits << self.dropped_bits
        return np.asarray(kept | (1 << self.dropped_bits >> 1)).view(np.float64)

    def add(self, values: Floats, counts: Floats | None = None) -> None:
        if not len(values):
            return
        self.least, self.most = min(self.least, values.min()), max(self.most, values.max())
        if counts is None:
            values, repeats = np.unique(self._rounded(values), return_counts=True)
            counts = repeats.astype(float)
        values, counts = np.append(self.values, values), np.append(self.counts, counts)
        order = np.argsort(values, kind="stable")
        values, counts = values[order], counts[order]
        while True:
            values = self._rounded(values)
            starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
            if len(starts) <= MOST_BARS:
                break
            self.dropped_bits = max(self.dropped_bits + 1, 24)
        self.values, self.counts = values[starts], np.add.reduceat(counts, starts)

    def quantiles(self, count: int) -> Floats:
        ranks = (np.arange(count) + 0.5) / count * self.counts.sum()
        found = self.values[np.searchsorted(self.counts.cumsum(), ranks)]
        found[0], found[-1] = self.least, self.most
        return np.asarray(found.clip(self.least, self.most))


@dataclass(frozen=True, eq=False)
class Column:
    """Decodes what `ColumnReader.read` gave. `histogram` is None for labels."""

    lookup: pd.Categorical | Floats
    uses: Ints
    histogram: Histogram | None
    blanks: int

    def decode(self, stored: NDArray[Any]) -> pd.Categorical | Floats:
        return np.asarray(stored, float) if stored.dtype.kind == "f" else self.lookup[stored]


@dataclass(eq=False)
class ColumnReader:
    """Reads one column as labels or, if it `may_be_numbers` and all of it is, as numbers."""

    name: str
    may_be_numbers: bool
    lexicon: Lexicon = field(default_factory=Lexicon)
    histogram: Histogram = field(default_factory=Histogram)
    blanks: int = 0
    has_numbers: bool = False

    def read(self, table: Table) -> Floats | Ints:
        column = table.rows[table.require(self.name)]
        if self.may_be_numbers and self._plainly_numbers(table, column):
            numbers = table.numbers(self.name, blanks=True)
            blank = np.isnan(numbers)
            self.histogram.add(numbers[~blank])
            self.blanks += int(blank.sum())
            self.has_numbers = True
            return numbers
        codes = self.lexicon.number(column)
        self.blanks += int((codes < 0).sum())
        if len(self.lexicon.values) > MOST_LABELS:
            problem = f"column '{self.name}' has more than {MOST_LABELS:,} labels"
            raise table.error(problem, "Merge them into fewer.")
        return codes

    def _plainly_numbers(self, table: Table, column: pd.Series) -> bool:
        if pd.api.types.is_numeric_dtype(column):
            return not pd.api.types.is_bool_dtype(column)
        top = column.iloc[:5000].drop_duplicates()
        sample = Table(table.name, top.to_frame(), comma_separated=table.comma_separated)
        return len(top) > MOST_MIXED_LABELS and np.isfinite(sample.parsed(self.name)).mean() > 0.5

    def finish(self, last: Table) -> Column:
        """`last` is any chunk of the file."""
        lexicon = self.lexicon
        uses = np.append(lexicon.uses, self.blanks)
        if self.may_be_numbers:
            rows = pd.DataFrame({self.name: lexicon.values})
            seen = Table(last.name, rows, comma_separated=last.comma_separated)
            numbers, blank = seen.parsed(self.name), seen.blank(self.name)
            known = np.isfinite(numbers)
            stray = lexicon.values[~known & ~blank]
            many = self.has_numbers or known.sum() > max(MOST_MIXED_LABELS, len(stray))
            if many and len(stray):
                problem = f"{listing(stray)} in column '{self.name}' is not a number"
                raise last.error(problem, "Correct the value, or leave it blank.")
            if many or (known.any() and not len(stray)):
                self.histogram.add(numbers[known], lexicon.uses[known].astype(float))
                if self.name != "weight":
                    refuse_codes(last, self.name, self.histogram.values, self.histogram.counts)
                blanks = self.blanks + int(lexicon.uses[blank].sum())
                lookup = np.append(np.where(known, numbers, np.nan), np.nan)
                return Column(lookup, uses, self.histogram, blanks)
        named = lexicon.labels(self.blanks)
        return Column(named, uses, None, int(uses[named == BLANK].sum()))
