"""Terms beyond the formula's: smooth bands, space, pollsters and dates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from mrp_ei.inference.terms import GROUP_SD_SCALE
from mrp_ei.mrp.assumptions import ASSUMED
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing

# Rougher patterns than the first few dozen are independent effects in all but name.
MOST_PATTERNS = 50
MOST_DATE_KNOTS = 16


@dataclass(frozen=True, eq=False)
class Extra:
    """Columns (row, level) for areas, for the levels of a `variable`, or for respondents alone.

    Their sd is learnt with this `scale`, or else is the scale. `own` ties columns to options.
    """

    name: str
    of: Literal["areas", "levels", "respondents"]
    values: Floats
    levels: list[str]
    scale: float
    learnt: bool = True
    own: Ints | None = None
    variable: str = ""


def _patterns(neighbours: Floats) -> Floats:
    """Columns whose independent effects give an intrinsic autoregression with variance near 1."""
    roughness, patterns = np.linalg.eigh(np.diag(neighbours.sum(axis=1)) - neighbours)
    varied = roughness > 1e-9
    columns = patterns[:, varied] / np.sqrt(roughness[varied])
    variance = np.square(columns).sum(axis=1)
    typical = np.exp(np.log(variance[variance > 0]).mean()) if varied.any() else 1.0
    return np.asarray(columns[:, :MOST_PATTERNS] / np.sqrt(typical))


def _walk(steps: int) -> Floats:
    return _patterns(np.eye(steps, k=1) + np.eye(steps, k=-1))


def _numbered(values: Floats) -> list[str]:
    return [f"pattern {i + 1}" for i in range(values.shape[1])]


def smooth(variable: str, rank: Ints) -> Extra:
    """A random walk along ordered bands. `rank` is each level's place in the order."""
    values = _walk(len(rank))[rank]
    name = f"smooth({variable})"
    return Extra(name, "levels", values, _numbered(values), GROUP_SD_SCALE, variable=variable)


def spatial(pairs: pd.DataFrame, areas: pd.Series, source: str, scale: float) -> Extra:
    """The structured part of BYM2, from `area` and `neighbour` pairs. (1|area) is the rest."""
    first, second = (labels.locate(pairs[side], areas) for side in ("area", "neighbour"))
    if missing := areas[~np.isin(np.arange(len(areas)), first)].tolist():
        remedy = f"{labels.hint(missing[0], pairs['area'])}Give a shape for every area."
        raise InputError(source, f"the frame's area {listing(missing)} has no shape", remedy)
    neighbours, inside = np.zeros((len(areas), len(areas))), (first >= 0) & (second >= 0)
    neighbours[first[inside], second[inside]] = 1
    values = _patterns(neighbours)
    return Extra("spatial", "areas", values, _numbered(values), scale)


def pollsters(poll: pd.Categorical, reference: int | None) -> Extra:
    """House effects, measured from the `reference` poll or else from the average one."""
    each = np.eye(len(poll.categories))
    values = each - (each.mean(axis=0) if reference is None else each[reference])
    return Extra(
        "poll", "respondents", values[poll.codes], list(poll.categories), ASSUMED.poll_scale
    )


def drift(days: Floats, reference: float) -> Extra:
    """A random walk through time, measured from the `reference` day."""
    first, last = min(days.min(), reference), max(days.max(), reference)
    knots = np.linspace(first, last, min(len(np.unique([*days, reference])) + 1, MOST_DATE_KNOTS))
    columns = [
        np.interp(days, knots, walk) - np.interp(reference, knots, walk)
        for walk in _walk(len(knots)).T
    ]
    values = np.column_stack(columns)
    return Extra("date", "respondents", values, _numbered(values), ASSUMED.poll_scale)
