"""Poststratification: draws of every cell's choices, summed over any grouping of the frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from mrp_ei.results.draws import MOST_VALUES, Draws
from mrp_ei.runtime import parallel_map
from poststrat import Frame, InputError
from poststrat.arrays import Floats, Ints, empty_draws, kernel, sum_by
from poststrat.cells import cross
from poststrat.labels import distinct_rows

DRAWS_AT_ONCE = 50
# The odds of this many cells and options, times the draws at once, fill about 30 MB.
ODDS_AT_ONCE = 4_000_000
# The areas' tables of this many people, options and draws fill 16 MB.
TABLES_AT_ONCE = 2_000_000
# Areas that share one visit to the cells' odds while those are in the cache.
AREAS_AT_ONCE = 16
_ARRAYS = ("person", "stratum", "person_design", "area_design", "coefficients")
_OPTIONAL = ("turnout", "moves", "totals")


@dataclass(frozen=True, eq=False)
class CellModel:
    """Logits for every cell of a frame, as an area part plus a person part.

    Each of the frame's cell types has a `person`, its row in `person_design`, and a `stratum`:
    its values of the variables that interact with areas. `area_design` has a row for each area
    and stratum. `coefficients` is (coefficient, option, draw), and `offsets` (area, option, draw).

    `given` models a variable that the frame lacks, such as past vote, and splits each cell by it
    draw by draw. `person` and `stratum` then run over the cell types, and within those its options.

    `turnout` (area, draw) multiplies the frame's people, and in a scenario `moves` (area, given
    option, option, new option) hold the fraction of each option's people who end with each.
    A given model may know its `totals` (area, option, draw).
    """

    frame: Frame
    options: list[str]
    person: Ints
    stratum: Ints
    person_design: sparse.csr_array
    area_design: sparse.csr_array
    coefficients: Floats
    offsets: Floats
    name: str = "option"
    given: "CellModel | None" = None
    turnout: Floats | None = None
    moves: Floats | None = None
    totals: Floats | None = None

    @property
    def draws(self) -> int:
        return int(self.coefficients.shape[2])

    @property
    def variables(self) -> list[str]:
        """All that results can be grouped by."""
        given = [self.given.name] if self.given else []
        return [*self.frame.variables, *given, *self.frame.areas.columns]

    @property
    def splits(self) -> int:
        return len(self.given.options) if self.given else 1

    @property
    def factors(self) -> Floats:
        """`turnout` as (draw, area), with ones if there is none."""
        ones = np.ones((self.draws, len(self.offsets)))
        return ones if self.turnout is None else ones * self.turnout.T

    def batches(self) -> list[slice]:
        """Runs of an even number of draws, whose areas' tables are small enough to copy."""
        size = len(self.offsets) * self.splits * len(self.options)
        step = 2 * int(np.clip(TABLES_AT_ONCE // size // 2, 1, DRAWS_AT_ONCE // 2))
        return [slice(first, min(first + step, self.draws)) for first in range(0, self.draws, step)]

    def over_draws(self, change: Callable[[Floats], Floats]) -> "CellModel":
        """With a `change` to each of its arrays (..., draw)."""
        return replace(
            self,
            coefficients=change(self.coefficients),
            offsets=change(self.offsets),
            given=self.given and self.given.over_draws(change),
            turnout=None if self.turnout is None else change(self.turnout),
            totals=None if self.totals is None else change(self.totals),
        )

    def take(self, draws: Ints | slice) -> "CellModel":
        return self.over_draws(lambda values: values[..., draws])

    def shifted(self, shifts: Floats) -> "CellModel":
        return self.with_offsets(self.offsets + shifts)

    def with_offsets(self, offsets: Floats) -> "CellModel":
        return replace(self, offsets=offsets)

    def chances(self) -> Floats:
        """(area, cell, option) at the mean logits, for a model with nothing `given`."""
        mean = self.coefficients.mean(axis=2)
        of_areas = (self.area_design @ mean).reshape(len(self.offsets), -1, len(self.options))
        logits = (of_areas + self.offsets.mean(axis=2)[:, None])[:, self.stratum]
        logits += (self.person_design @ mean)[self.person]
        return np.asarray(scipy.special.softmax(logits, axis=2))

    def sums(self, area_group: Ints, cell_group: Ints, split: bool = False) -> Floats:
        """People (area group, cell group, given option, option, draw). Cells × draws is never held.

        The given options are added together unless `split`.
        """
        frame, given, options = self.frame, self.given, len(self.options)
        person, stratum = (a.reshape(len(frame.cells), -1) for a in (self.person, self.stratum))
        splits, outer = person.shape[1], given or self
        columns = [cell_group, outer.stratum, *stratum.T, outer.person, *person.T]
        types, merged = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        people = np.ascontiguousarray(sum_by(merged.ravel(), frame.counts.T, len(types)).T)
        runs, starts = np.unique(types[:, : splits + 2], axis=0, return_index=True)
        run_keys, starts = np.array(runs, np.int64, order="C"), np.append(starts, len(types))
        outer_design = outer.person_design[types[:, splits + 2]]
        design = self.person_design[types[:, splits + 3 :].T.ravel()]
        groups, moves = area_group.max() + 1, self.moves
        place = area_group if moves is None else np.arange(len(area_group))
        shape = (place.max() + 1, cell_group.max() + 1, splits, options)
        at_once = int(
            np.clip(ODDS_AT_ONCE // (design.shape[0] * options), 1, self.batches()[0].stop)
        )
        values = empty_draws((groups, shape[1], splits if split else 1, options, self.draws))

        def chunk(first: int) -> None:
            draws = slice(first, first + at_once)
            own = self.take(draws)
            nothing = np.ones((0, 1, 1, 1)), np.ones((0, 1, 1))
            before = own.given.odds(outer_design) if own.given else nothing
            out = np.zeros((own.draws, *shape))
            odds = (before[0], before[1], *own.odds(design))
            _sum_cells(*odds, people, own.factors, place, starts, run_keys, out)
            sums = np.moveaxis(out, 0, -1)
            if moves is not None:
                sums = sum_by(area_group, moves[:, None].mT @ sums, groups)
            values[..., draws] = sums if split else sums.sum(axis=2, keepdims=True)

        slow = people.size * splits * options * self.draws > 1e9
        parallel_map(chunk, range(0, self.draws, at_once), "Poststratifying" * slow)
        return values

    def by_area(self) -> Floats:
        """People (area, option, draw)."""
        return self.tables(split=False)[:, 0]

    def tables(self, split: bool = True) -> Floats:
        """People (area, given option, option, draw)."""
        cells = np.zeros(len(self.frame.cells), int)
        return self.sums(np.arange(len(self.offsets)), cells, split)[:, 0]

    def odds(self, person_design: sparse.csr_array) -> tuple[Floats, Floats]:
        """Of areas (draw, option, area, stratum), and of people (draw, option, row)."""
        areas, options, draws = self.offsets.shape
        flat = self.coefficients.astype(float, order="C").reshape(-1, options * draws)
        of_areas = (self.area_design @ flat).reshape(areas, -1, options, draws)
        of_areas += self.offsets[:, None]
        of_people = (person_design @ flat).reshape(-1, options, draws)
        return _scaled(of_areas.transpose(3, 2, 0, 1)), _scaled(of_people.T)

    def groups(self, by: Sequence[str]) -> tuple[Ints, Ints, pd.DataFrame]:
        """Each area's and each cell type's group, and the labels of every pair."""
        frame, given = self.frame, self.given
        area_group, area_labels = distinct_rows(frame.areas, [v for v in by if v in frame.areas])
        cell_group, cell_labels = distinct_rows(frame.cells, [v for v in by if v in frame.cells])
        splits = len(given.options) if given and given.name in by else 1
        size = len(area_labels) * len(cell_labels) * splits * len(self.options)
        check_size(size, self.draws, " × ".join(by))
        labels = cross(area_labels, cell_labels)
        if given and given.name in by:
            labels = cross(labels, option_column(given.options, given.name))
        return area_group, cell_group, labels[list(by)]

    def poststratify(self, by: Sequence[str]) -> Draws:
        """People choosing each option in each occupied group."""
        area_group, cell_group, labels = self.groups(by)
        split = self.given is not None and self.given.name in by
        return self.labelled(labels, self.sums(area_group, cell_group, split))

    def labelled(self, groups: pd.DataFrame, values: Floats) -> Draws:
        """`values` (..., option, draw) for these groups, less the empty ones."""
        values = values.reshape(len(groups), len(self.options), -1)
        occupied = values[..., 0].sum(axis=1) > 1e-9
        labels = cross(groups[occupied], option_column(self.options))
        values = values if occupied.all() else values[occupied]
        values = values.reshape(len(labels), -1)
        return Draws(labels, values.mean(axis=1, dtype=float), values)

    def parts(self, prefix: str = "") -> dict[str, Any]:
        """What to save."""
        parts = {prefix + name: getattr(self, name) for name in (*_ARRAYS, "offsets")}
        parts[f"{prefix}options"] = option_column(self.options, self.name)
        parts |= {"areas": self.frame.areas, "cells": self.frame.cells, "people": self.frame.counts}
        parts |= {prefix + n: own for n in _OPTIONAL if (own := getattr(self, n)) is not None}
        return parts | (self.given.parts("given_") if self.given else {})

    @classmethod
    def from_parts(cls, parts: dict[str, Any], prefix: str = "") -> "CellModel":
        frame = Frame(parts["areas"], parts["cells"], parts["people"])
        if "offsets" not in parts:
            # Format 1 had no shifts.
            options = option_column(list(parts["count_cells"]["option"].cat.categories))
            offsets = np.zeros((len(frame.areas), *parts["coefficients"].shape[1:]))
            parts = parts | {"options": options, "offsets": offsets}
        ((name, options),) = parts[f"{prefix}options"].items()
        arrays = {part: parts[prefix + part] for part in (*_ARRAYS, "offsets")}
        has_given = f"{prefix}given_options" in parts
        given = cls.from_parts(parts, "given_") if has_given else None
        arrays |= {name: parts.get(prefix + name) for name in _OPTIONAL}
        return cls(frame, list(options), **arrays, name=name, given=given)


def check_size(cells: int, draws: int, name: str) -> None:
    if cells * draws > MOST_VALUES:
        problem = f"{draws:,} draws of {cells:,} values would need {cells * draws * 4e-9:,.1f} GB"
        remedy = f"Group by fewer variables, or draw less: at most {MOST_VALUES // cells:,}."
        raise InputError(name, problem, remedy)


def option_column(options: Sequence[str], name: str = "option") -> pd.DataFrame:
    return pd.DataFrame({name: pd.Categorical(list(options), pd.Index(list(options), dtype="str"))})


def _scaled(logits: Floats) -> Floats:
    """Odds (draw, option, ...), scaled so that none overflows."""
    logits = np.array(logits, order="C")
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(np.exp(np.maximum(logits, -300, out=logits), out=logits))


@kernel
def _sum_cells(
    given_areas: Floats,
    given_people: Floats,
    of_areas: Floats,
    of_people: Floats,
    people: Floats,
    turnout: Floats,
    area_group: Ints,
    starts: Ints,
    runs: Ints,
    out: Floats,
) -> None:
    """A run of cell types shares its group and strata, so its odds factorise."""
    (draws, options, areas, _), types = of_areas.shape, people.shape[1]
    splits, is_split = out.shape[3], len(given_areas) > 0
    held, scratch = np.empty((AREAS_AT_ONCE, types)), np.empty(types)
    for draw in range(draws):
        for run in range(len(runs)):
            first, last, group, outer = starts[run], starts[run + 1], runs[run, 0], runs[run, 1]
            weight = scratch[: last - first]
            for block in range(0, areas, AREAS_AT_ONCE):
                for split in range(splits):
                    stratum, start = runs[run, 2 + split], split * types + first
                    for area in range(block, min(block + AREAS_AT_ONCE, areas)):
                        residents, local = people[area, first:last], 1.0
                        if is_split:
                            if split == 0:
                                _total(
                                    given_areas[draw, :, area, outer],
                                    given_people[draw],
                                    first,
                                    weight,
                                )
                                for cell in range(len(weight)):
                                    held[area - block, cell] = residents[cell] / weight[cell]
                            residents = held[area - block, : last - first]
                            local = given_areas[draw, split, area, outer]
                        here = of_areas[draw, :, area, stratum]
                        _total(here, of_people[draw], start, weight)
                        for cell in range(len(weight)):
                            weight[cell] = residents[cell] / weight[cell]
                        if is_split:
                            odds = given_people[draw, split, first:last]
                            for cell in range(len(weight)):
                                weight[cell] *= odds[cell]
                        for option in range(options):
                            odds, total = of_people[draw, option, start : start + len(weight)], 0.0
                            for cell in range(len(weight)):
                                total += weight[cell] * odds[cell]
                            out[draw, area_group[area], group, split, option] += (
                                turnout[draw, area] * local * here[option] * total
                            )


@kernel
def _total(local: Floats, of_people: Floats, first: int, out: Floats) -> None:
    """Each cell's odds, summed over the options."""
    for cell in range(len(out)):
        out[cell] = 0.0
    for option in range(len(local)):
        odds, factor = of_people[option, first : first + len(out)], local[option]
        for cell in range(len(out)):
            out[cell] += factor * odds[cell]
