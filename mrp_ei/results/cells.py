"""Poststratification: draws of every cell's choices, summed over any grouping of the frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from mrp_ei.results.draws import MOST_VALUES, Draws
from mrp_ei.runtime import parallel_map
from poststrat import Frame, InputError
from poststrat.arrays import Floats, Ints, kernel, sum_by
from poststrat.frame import cross
from poststrat.labels import distinct_rows

DRAWS_AT_ONCE = 50
# The odds of this many cells and options, times the draws at once, fill about 30 MB.
ODDS_AT_ONCE = 4_000_000
# Areas that share one visit to the cells' odds while those are in the cache.
AREAS_AT_ONCE = 16
_ARRAYS = ("person", "stratum", "person_design", "area_design", "coefficients")


@dataclass(frozen=True, eq=False)
class CellModel:
    """Logits for every cell of a frame, as an area part plus a person part.

    Each of the frame's cell types has a `person`, its row in `person_design`, and a `stratum`:
    its values of the variables that interact with areas. `area_design` has a row for each area
    and stratum. `coefficients` is (coefficient, option, draw), and `offsets` (area, option, draw).

    `given` models a variable that the frame lacks, such as past vote, and splits each cell by it
    draw by draw. `person` and `stratum` then run over the cell types, and within those its options.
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

    @property
    def draws(self) -> int:
        return int(self.coefficients.shape[2])

    @property
    def variables(self) -> list[str]:
        """All that results can be grouped by."""
        given = [self.given.name] if self.given else []
        return [*self.frame.variables, *given, *self.frame.areas.columns]

    def take(self, draws: Ints | slice) -> "CellModel":
        return replace(
            self,
            coefficients=self.coefficients[..., draws],
            offsets=self.offsets[..., draws],
            given=self.given and self.given.take(draws),
        )

    def shifted(self, shifts: Floats) -> "CellModel":
        return self.with_offsets(self.offsets + shifts)

    def with_offsets(self, offsets: Floats) -> "CellModel":
        return replace(self, offsets=offsets)

    def chances(self) -> Floats:
        """(area, cell, option) at the mean logits, for a model with nothing `given`."""
        mean = self.coefficients.mean(axis=2)
        of_areas = (self.area_design @ mean).reshape(len(self.offsets), -1, len(self.options))
        logits = (of_areas + self.offsets.mean(axis=2)[:, None])[:, self.stratum]
        return np.asarray(softmax(logits + (self.person_design @ mean)[self.person], axis=2))

    def sums(self, area_group: Ints, cell_group: Ints, split: bool = False) -> Floats:
        """People (area group, cell group, given option, option, draw). Cells × draws is never held.

        The given options are added together unless `split`.
        """
        frame, given, options = self.frame, self.given, len(self.options)
        person, stratum = (a.reshape(len(frame.cells), -1) for a in (self.person, self.stratum))
        splits, outer = person.shape[1], given or self
        columns = [cell_group, outer.stratum, *stratum.T, outer.person, *person.T]
        keys = pd.DataFrame(np.column_stack(columns)).rename(columns=str)
        merged, distinct = distinct_rows(keys, list(keys.columns))
        people = np.ascontiguousarray(sum_by(merged, frame.counts.T, len(distinct)).T)
        run, runs = distinct_rows(distinct, list(keys.columns[: splits + 2]))
        starts = np.searchsorted(run, np.arange(len(runs) + 1))
        run_keys, types = np.array(runs, dtype=np.int64, order="C"), distinct.to_numpy()
        outer_design = outer.person_design[types[:, splits + 2]]
        design = self.person_design[types[:, splits + 3 :].T.ravel()]
        shape = (area_group.max() + 1, cell_group.max() + 1, splits, options)
        at_once = int(np.clip(ODDS_AT_ONCE // (design.shape[0] * options), 1, DRAWS_AT_ONCE))
        values = np.empty((*shape[:2], splits if split else 1, options, self.draws))

        def chunk(first: int) -> None:
            draws = slice(first, first + at_once)
            of_areas, of_people = self.take(draws).odds(design)
            nothing = np.ones((0, 1, 1, 1)), np.ones((0, 1, 1))
            before = given.take(draws).odds(outer_design) if given else nothing
            out = np.zeros((len(of_areas), *shape))
            odds = (before[0], before[1], of_areas, of_people)
            _sum_cells(*odds, people, area_group, starts, run_keys, out)
            values[..., draws] = np.moveaxis(out if split else out.sum(3, keepdims=True), 0, -1)

        slow = people.size * splits * options * self.draws > 1e9
        parallel_map(chunk, range(0, self.draws, at_once), "Poststratifying" * slow)
        return values

    def by_area(self) -> Floats:
        """People (area, option, draw)."""
        return self.sums(np.arange(len(self.offsets)), np.zeros(len(self.frame.cells), int))[
            :, 0, 0
        ]

    def odds(self, person_design: sparse.csr_array) -> tuple[Floats, Floats]:
        """Of areas (draw, option, area, stratum), and of people (draw, option, row)."""
        flat, (areas, options, draws) = self._flat, self.offsets.shape
        of_areas = (self.area_design @ flat).reshape(areas, -1, options, draws) + self.offsets[
            :, None
        ]
        of_people = (person_design @ flat).reshape(-1, options, draws)
        return _scaled(of_areas.transpose(3, 2, 0, 1)), _scaled(of_people.T)

    @property
    def _flat(self) -> Floats:
        return self.coefficients.reshape(len(self.coefficients), -1)

    def groups(self, by: Sequence[str]) -> tuple[Ints, Ints, pd.DataFrame]:
        """Each area's and each cell type's group, and the labels of every pair."""
        frame, given = self.frame, self.given
        area_group, area_labels = distinct_rows(frame.areas, [v for v in by if v in frame.areas])
        cell_group, cell_labels = distinct_rows(frame.cells, [v for v in by if v in frame.cells])
        splits = len(given.options) if given and given.name in by else 1
        size = len(area_labels) * len(cell_labels) * splits * len(self.options) * self.draws
        if size > MOST_VALUES:
            problem = f"draws for these groups would need {size * 8 / 1e9:,.1f} GB"
            raise InputError(" × ".join(by), problem, "Group by fewer variables, or draw less.")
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
        return Draws.around_mean(labels, values.reshape(len(labels), -1))

    def parts(self, prefix: str = "") -> dict[str, Any]:
        """What to save."""
        parts = {prefix + name: getattr(self, name) for name in (*_ARRAYS, "offsets")}
        parts[f"{prefix}options"] = option_column(self.options, self.name)
        parts |= {"areas": self.frame.areas, "cells": self.frame.cells, "people": self.frame.counts}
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
        return cls(frame, list(options), **arrays, name=name, given=given)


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
                                local * here[option] * total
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
