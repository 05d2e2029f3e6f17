"""Functions in formulas that learn from the data: each returns what it will do to any rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inference.syntax import FormulaError
from poststrat import labels
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing

# A spline or polynomial with more columns than this is a slip, and could fill the memory.
MOST_DEGREES = 50


def check_sizes(name: str, settings: Mapping[str, Any]) -> None:
    sizes = [settings[size] for size in ("df", "degree") if size in settings]
    if any(not isinstance(size, int) or not 1 <= size <= MOST_DEGREES for size in sizes):
        problem = f"{name}() takes a whole number of degrees, at most {MOST_DEGREES}"
        raise FormulaError(problem, "Three to six are usually enough.")
    for setting, value in settings.items():
        items = value if isinstance(value, list) and setting == "knots" else [value]
        numbers = all(isinstance(item, int | float) for item in items)
        if name in BASES and setting != "x" and not (numbers and len(items) <= MOST_DEGREES):
            raise FormulaError(f"'{value}' cannot be {name}()'s {setting}", "Give numbers.")


def place_of(label: object, levels: list[Any]) -> int:
    (place,) = labels.locate([label], levels)
    if place < 0:
        remedy = f"{labels.hint(label, levels)}They are {listing(map(labels.tidy, levels), 8)}."
        raise FormulaError(f"'{labels.tidy(label)}' is not one of its labels", remedy)
    return int(place)


@dataclass(frozen=True)
class Treatment:
    """Each level against the `reference`, by default the first."""

    reference: object = None


@dataclass(frozen=True)
class Sum:
    """Each level against their mean. `omit`, by default the last, has no column."""

    omit: object = None


@dataclass(frozen=True, eq=False)
class Levels:
    """A categorical part. Level `omitted` has no column where other terms make it redundant."""

    levels: list[Any]
    omitted: int
    sums_to_zero: bool

    def __call__(self, values: Any) -> Ints:
        values = pd.Categorical(values)
        place = np.append(pd.Index(self.levels).get_indexer(values.categories), -1)[values.codes]
        if (place < 0).any():
            unknown = listing(map(labels.tidy, values[place < 0].unique()))
            raise FormulaError(f"it has no level {unknown}", "Use the same labels everywhere.")
        return np.asarray(place)

    def names(self, whole: bool) -> list[str]:
        """Each column's level. The `whole` coding also spans the intercept."""
        names = [labels.tidy(level) for level in self.levels]
        if whole and not self.sums_to_zero:
            return names
        return ["mean"] * whole + names[: self.omitted] + names[self.omitted + 1 :]

    def columns(self, level: Ints, whole: bool) -> Floats:
        kept = np.arange(len(self.levels))
        if self.sums_to_zero or not whole:
            kept = np.delete(kept, self.omitted)
        columns: Floats = (level[:, None] == kept).astype(float)
        if self.sums_to_zero:
            columns[level == self.omitted] = -1
            return np.column_stack([np.ones((len(level), int(whole))), columns])
        return columns


def _coded(x: Any, contrast: object = Treatment(), levels: object = None) -> Levels:
    values = pd.Categorical(x)
    found = list((values if values.ordered else values.remove_unused_categories()).categories)
    if getattr(x, "dtype", None) == np.dtype(bool):
        found = [False, True]
    if levels is not None:
        listed = levels if isinstance(levels, list) else [levels]
        found = list(dict.fromkeys(found[place_of(level, found)] for level in listed))
    match contrast:
        case Treatment(label):
            return Levels(found, 0 if label is None else place_of(label, found), False)
        case Sum(label):
            return Levels(found, len(found) - 1 if label is None else place_of(label, found), True)
    raise FormulaError(f"'{contrast}' is not a contrast", "Give Sum or Treatment('reference').")


def factor(x: Any, levels: object = None) -> Levels:
    return _coded(x, Treatment(), levels)


def _summed(x: Any, omit: object = None, levels: object = None) -> Levels:
    return _coded(x, Sum(omit), levels)


def _treated(x: Any, ref: object = None, levels: object = None) -> Levels:
    return _coded(x, Treatment(ref), levels)


def _rescaled(mean: float, sd: float, x: Floats) -> Floats:
    return (x - mean) / sd


def _center(x: Floats) -> Callable[[Floats], Floats]:
    return partial(_rescaled, x.mean(), 1.0)


def _scale(x: Floats) -> Callable[[Floats], Floats]:
    return partial(_rescaled, x.mean(), x.std() if np.ptp(x) else 0.0)


@dataclass(frozen=True, eq=False)
class _Polynomials:
    """Column k is (x × column k − 1, less `overlaps[k]` of the earlier columns) ÷ `norms[k]`."""

    constant: float
    overlaps: list[Floats]
    norms: list[float]

    def __call__(self, x: Floats) -> Floats:
        return self.with_constant(x)[:, 1:]

    def with_constant(self, x: Floats) -> Floats:
        columns = np.full((len(x), len(self.norms) + 1), self.constant)
        for k, (overlap, norm) in enumerate(zip(self.overlaps, self.norms, strict=True)):
            columns[:, k + 1] = (x * columns[:, k] - columns[:, : k + 1] @ overlap) / norm
        return columns


def _poly(x: Floats, degree: int = 1, raw: bool = False) -> _Polynomials:
    if raw:
        return _Polynomials(1.0, [np.zeros(k + 1) for k in range(degree)], [1.0] * degree)
    if len(np.unique(x)) <= degree:
        raise FormulaError("it has too few distinct values", "Lower the degree.")
    found = _Polynomials(len(x) ** -0.5, [], [])
    for _ in range(degree):
        columns = found.with_constant(x)
        raised = x * columns[:, -1]
        found.overlaps.append(raised @ columns)
        found.norms.append(float(np.linalg.norm(raised - columns @ found.overlaps[-1])))
    return found


@dataclass(frozen=True, eq=False)
class _Splines:
    """Beyond `ends`, the data's range, a spline would shoot off, so it is held there."""

    knots: Floats
    degree: int
    intercept: bool
    ends: tuple[float, float]

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import splev

        each = np.eye(len(self.knots) - self.degree - 1)[int(not self.intercept) :]
        x = np.clip(x, *self.ends)
        return np.column_stack([splev(x, (self.knots, one, self.degree)) for one in each])


def _bs(
    x: Floats,
    df: int | None = None,
    knots: list[float] | float | None = None,
    degree: int = 3,
    intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> _Splines:
    fewest, ends = degree + bool(intercept), (x.min(), x.max())
    inner = np.sort(np.ravel(knots)) if knots is not None else np.zeros(0)
    if df is not None and knots is None and df > fewest:
        inner = np.quantile(x, np.linspace(0, 1, df - fewest + 2)[1:-1])
    if degree > 5 or df not in (None, fewest + len(inner)):
        problem = f"df must be {fewest} more than the number of knots, and the degree at most 5"
        raise FormulaError(problem, "Write it like: bs(x, df=4).")
    lower = ends[0] if lower_bound is None else lower_bound
    upper = ends[1] if upper_bound is None else upper_bound
    if lower >= upper or ((inner < lower) | (inner > upper)).any():
        raise FormulaError(f"its knots must lie inside its range, {lower:g} to {upper:g}")
    every = np.concatenate([[lower] * (degree + 1), inner, [upper] * (degree + 1)])
    return _Splines(every, degree, intercept, ends)


Learners = dict[str, Callable[..., Any]]
CONTRASTS: Learners = {"Sum": Sum, "Treatment": Treatment}
FACTORS: Learners = {
    "C": _coded,
    "S": _summed,
    "T": _treated,
    "factor": factor,
    "as.factor": factor,
}
BASES: Learners = {"bs": _bs, "poly": _poly}
SCALINGS: Learners = {"center": _center, "scale": _scale, "standardize": _scale}
