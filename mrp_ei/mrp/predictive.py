"""The survey beside what the fitted model expects of it, and beside the frame, group by group."""

from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inputs.survey import Survey
from mrp_ei.mrp.fitting import Fitted
from mrp_ei.results.cells import CellModel
from poststrat import Frame
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.labels import distinct_rows

# The draws give only a variance, and the lesser part of each group's.
DRAWS = 20
# Variables with more levels are neither crossed with each other nor taken as kinds of area.
MOST_LEVELS = 20
LEVEL = 0.95


def expectations(fitted: Fitted, coefficients: Floats) -> Floats:
    """Each sampled cell's chances, or its mean if the outcome is a number: (cell, option, draw)."""
    logit, (size, options, draws) = fitted.design.logit, coefficients.shape
    values = logit.times(coefficients.transpose(0, 2, 1).reshape(size, -1))
    if options == 1:
        return np.asarray(values[:, None] + fitted.known[:, None, None])
    # Sums over options are quick when they come first.
    odds = np.array(values.reshape(-1, draws, options).T, order="C")
    odds += np.broadcast_to(logit.fixed, (options, len(values)))[:, None]
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.transpose(2, 0, 1)


@dataclass(frozen=True, eq=False)
class Grouping:
    """`code` gives the place in `groups` of each area, or else of each kind of person."""

    variable: str
    groups: list[str]
    code: Ints
    of_areas: bool


@dataclass(frozen=True, eq=False)
class Sampled:
    """The survey in the design's cells. Each has an `area` and a `kind` of person.

    `squares` sums the respondents' squared weights. `answers` (cell, option) are weighted totals.
    `draws` (cell, option, draw) of the model's prediction have the mean `expected` and the variance
    `doubt`. `noise` is the variance of one answer.
    """

    area: Ints
    kind: Ints
    groupings: list[Grouping]
    count: Floats
    weight: Floats
    squares: Floats
    answers: Floats
    draws: Floats
    expected: Floats
    doubt: Floats
    noise: Floats

    @classmethod
    def of(cls, survey: Survey, frame: Frame, fitted: Fitted) -> "Sampled":
        cell, logit, every = fitted.design.cell, fitted.design.logit, fitted.posterior.coefficients
        some = every[..., np.linspace(0, every.shape[2] - 1, DRAWS).astype(int)]
        some = some + (every.mean(axis=2) - some.mean(axis=2))[..., None]
        draws = expectations(fitted, some)
        expected, doubt = draws.mean(axis=2), draws.var(axis=2, ddof=1)
        if survey.numbers is None:
            answers, noise = logit.counts, expected * (1 - expected)
        else:
            answers = sum_by(cell, survey.weight * survey.numbers, len(expected))[:, None]
            misses = np.square(survey.numbers - expected[cell, 0]) + doubt[cell, 0]
            noise = np.full(expected.shape, np.average(misses, weights=survey.weight))
        example = np.empty(len(expected), dtype=np.int64)
        example[cell] = np.arange(len(cell))
        kind, kinds = distinct_rows(survey.traits.iloc[example], list(survey.traits.columns))
        groupings = _groupings(kinds, frame)
        count = np.bincount(cell, survey.count).astype(float)
        squares = np.bincount(cell, survey.weight**2 / survey.count).astype(float)
        sums = (count, logit.totals, squares, answers)
        return cls(survey.area[example], kind, groupings, *sums, draws, expected, doubt, noise)

    def totals(self, values: Floats, groupings: list[Grouping]) -> Floats:
        """Sum `values` (cell, column) over each group of each grouping in turn."""
        areas = max(len(g.code) for g in self.groupings if g.of_areas)
        kinds = int(self.kind.max()) + 1
        parts = np.vstack([sum_by(self.area, values, areas), sum_by(self.kind, values, kinds)])
        starts = np.cumsum([0, *(len(g.groups) for g in groupings)])
        group = np.concatenate([g.code + at for g, at in zip(groupings, starts, strict=False)])
        part = np.concatenate(
            [np.arange(len(g.code)) + areas * (not g.of_areas) for g in groupings]
        )
        members = sparse.csr_array((np.ones(len(part)), (group, part)), (starts[-1], len(parts)))
        return np.asarray(members @ parts)


def _groupings(traits: pd.DataFrame, frame: Frame) -> list[Grouping]:
    """Each trait, kind of area and area, and then each pair of traits."""

    def by(name: str, values: Any, of_areas: bool) -> Grouping:
        return Grouping(name, list(values.categories), values.codes.astype(np.int64), of_areas)

    singles = [by(str(name), values.array, False) for name, values in traits.items()]
    most = min(MOST_LEVELS, len(frame.areas) / 2)
    kinds = [
        by(str(name), values.array, True)
        for name, values in frame.areas.items()
        if values.dtype == "category" and 1 < len(values.cat.categories) <= most
        if not values.hasnans
    ]
    pairs = [
        Grouping(
            f"{a.variable}:{b.variable}",
            [f"{one}:{other}" for one in a.groups for other in b.groups],
            a.code * len(b.groups) + b.code,
            False,
        )
        for a, b in combinations([g for g in singles if len(g.groups) <= MOST_LEVELS], 2)
    ]
    return [*singles, *kinds, by("area", frame.areas["area"].array, True), *pairs]


def _labels(groupings: list[Grouping]) -> dict[str, Any]:
    pairs = np.array([(g.variable, group) for g in groupings for group in g.groups], dtype=object)
    return {"variable": pairs[:, 0], "group": pairs[:, 1]}


def composition(sampled: Sampled, frame: Frame, given: CellModel | None) -> pd.DataFrame:
    """Each group's share of the survey, of the weighted survey and of the frame."""
    groupings, people = [], []
    by_area, by_cell = frame.counts.sum(axis=1), frame.counts.sum(axis=0)
    for grouping in sampled.groupings:
        name, size = grouping.variable, len(grouping.groups)
        if grouping.of_areas:
            people.append(np.bincount(grouping.code, by_area, size))
        elif name in frame.cells:
            people.append(np.bincount(frame.cells[name].cat.codes, by_cell, size))
        elif given and name == given.name:
            people.append(given.take(slice(4)).by_area().sum(axis=0).mean(axis=1))
        else:
            continue
        groupings.append(grouping)
    count, weight = sampled.totals(np.column_stack([sampled.count, sampled.weight]), groupings).T
    weighted, population = weight / sampled.weight.sum(), np.concatenate(people) / by_area.sum()
    columns = {
        "respondents": count,
        "survey": count / sampled.count.sum(),
        "weighted": weighted,
        "frame": population,
        "ratio": divide(weighted, population, np.nan),
    }
    return pd.DataFrame(_labels(groupings) | columns)


def predictive(sampled: Sampled, options: list[str]) -> pd.DataFrame:
    """Each group's weighted answers, and where those of a repeat of the survey would fall."""
    weight, squares = sampled.weight[:, None], sampled.squares[:, None]
    weighted = (weight[..., None] * sampled.draws).reshape(len(weight), -1)
    parts = [sampled.count[:, None], weight, squares, sampled.answers, squares * sampled.noise]
    totals = sampled.totals(np.hstack([*parts, weighted]), sampled.groupings)
    seen = totals[:, 1] > 0
    ends = np.cumsum([part.shape[1] for part in parts])
    count, weight, squares, answers, noise, draws = np.split(totals[seen], ends, axis=1)
    draws = (draws / weight).reshape(*answers.shape, -1)
    observed, expected = answers / weight, draws.mean(axis=2)
    sd = np.sqrt(draws.var(axis=2, ddof=1) + noise / weight**2)
    reach = NormalDist().inv_cdf((1 + LEVEL) / 2)
    if len(options) == 1:
        z = divide(observed - expected, sd)
        lower, upper = expected - reach * sd, expected + reach * sd
    else:
        # A share is near normal on the arcsine scale, once it is allowed half a respondent.
        half, angle = squares / weight**2 / 2, _angle(expected)
        sd = np.maximum(divide(sd, np.sin(2 * angle)), 1e-9)
        z = (_angle(observed - (observed - expected).clip(-half, half)) - angle) / sd
        z[np.abs(observed - expected) <= half] = 0
        lower, upper = (
            (np.sin((angle + side * reach * sd).clip(0, np.pi / 2)) ** 2 + side * half).clip(0, 1)
            for side in (-1, 1)
        )
    names = {k: v[seen].repeat(len(options)) for k, v in _labels(sampled.groupings).items()}
    names["option"] = np.tile(np.array(options, dtype=object), len(count))
    columns = {"respondents": count.repeat(len(options)), "observed": observed}
    columns |= {"expected": expected, "lower": lower, "upper": upper, "z": z}
    return pd.DataFrame(names | {name: values.ravel() for name, values in columns.items()})


def _angle(share: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(share.clip(0, 1))))


def explained(sampled: Sampled, survey: Survey) -> float:
    """The share of the variance in answers that the model would explain in new respondents.

    That is the share in the survey itself, less Mallows's allowance for having been fitted to it.
    """
    weight, answers = sampled.weight[:, None], sampled.answers
    mean, size = answers.sum(axis=0) / weight.sum(), weight.sum()
    gap = sampled.expected - mean
    gain = (2 * gap * (answers - weight * mean) - weight * (gap**2 + 2 * sampled.doubt)).sum()
    if survey.numbers is None:
        variance = (mean * (1 - mean)).sum()
    else:
        variance = np.average(np.square(survey.numbers - mean), weights=survey.weight)
    return float(divide(gain / size, variance) + 2 / size)
