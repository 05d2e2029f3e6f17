"""Poststratification: draws of every cell's choices, summed over any grouping of the frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.results.draws import MOST_VALUES, Draws
from mrp_ei.runtime import parallel_map
from poststrat import Frame, InputError
from poststrat.arrays import Floats, Ints, kernel, sum_by
from poststrat.frame import cross
from poststrat.labels import distinct_rows

DRAWS_AT_ONCE = 50


@dataclass(frozen=True, eq=False)
class CellModel:
    """Logits for every cell of a frame, as an area part plus a person part.

    Each of the frame's cell types has a `person`, its row in `person_design`, and a `stratum`:
    its values of the variables that interact with areas. `area_design` has a row for each area
    and stratum. `coefficients` is (coefficient, option, draw).
    """

    frame: Frame
    options: list[str]
    person: Ints
    stratum: Ints
    person_design: sparse.csr_array
    area_design: sparse.csr_array
    coefficients: Floats

    def poststratify(self, by: Sequence[str]) -> Draws:
        """People choosing each option in each occupied group. Cells × draws is never held."""
        frame, (_, options, draws) = self.frame, self.coefficients.shape
        area_group, area_labels = distinct_rows(frame.areas, [v for v in by if v in frame.areas])
        cell_group, cell_labels = distinct_rows(frame.cells, [v for v in by if v in frame.cells])
        shape = (len(area_labels), len(cell_labels), options)
        if (size := int(np.prod(shape)) * draws) > MOST_VALUES:
            problem = f"draws for these groups would need {size * 8 / 1e9:,.1f} GB"
            raise InputError(" × ".join(by), problem, "Group by fewer variables, or draw less.")

        keys = pd.DataFrame({"stratum": self.stratum, "group": cell_group, "person": self.person})
        merged, types = distinct_rows(keys, list(keys.columns))
        people = np.ascontiguousarray(sum_by(merged, frame.counts.T, len(types)).T)
        run, runs = distinct_rows(types, ["stratum", "group"])
        starts = np.searchsorted(run, np.arange(len(runs) + 1))
        run_keys = np.array(runs, dtype=np.int64, order="C")
        person_design = self.person_design[types["person"].to_numpy()]

        def chunk(first: int) -> Floats:
            coefficients = self.coefficients[..., first : first + DRAWS_AT_ONCE]
            of_areas = _odds(self.area_design, coefficients)
            of_areas = of_areas.reshape(len(of_areas), options, len(frame.areas), -1)
            out = np.zeros((len(of_areas), *shape))
            of_people = _odds(person_design, coefficients)
            _sum_cells(of_areas, of_people, people, area_group, starts, run_keys, out)
            return out.reshape(len(out), -1).T

        chunks = parallel_map(chunk, range(0, draws, DRAWS_AT_ONCE), "Poststratifying")
        values = np.concatenate(chunks, axis=1)
        options_column = pd.DataFrame({"option": pd.Categorical(self.options, self.options)})
        labels = cross(cross(area_labels, cell_labels), options_column)[[*by, "option"]]
        occupied = np.repeat(values[:, 0].reshape(-1, options).sum(axis=1) > 0, options)
        return Draws.around_mean(labels, values).where(occupied)


def _odds(design: sparse.csr_array, coefficients: Floats) -> Floats:
    """(draw, option, row), scaled so that none overflows."""
    logits = design @ coefficients.reshape(len(coefficients), -1)
    logits = np.ascontiguousarray(logits.reshape(-1, *coefficients.shape[1:]).T)
    return np.asarray(np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -300)))


@kernel
def _sum_cells(
    of_areas: Floats,
    of_people: Floats,
    people: Floats,
    area_group: Ints,
    starts: Ints,
    runs: Ints,
    out: Floats,
) -> None:
    """A run of cell types shares a stratum and a group, so its odds factorise."""
    draws, options, areas, _ = of_areas.shape
    scratch = np.empty(people.shape[1])
    for draw in range(draws):
        for run in range(len(runs)):
            first, last = starts[run], starts[run + 1]
            stratum, group = runs[run, 0], runs[run, 1]
            weight = scratch[: last - first]
            for area in range(areas):
                for cell in range(len(weight)):
                    weight[cell] = 0.0
                for option in range(options):
                    odds = of_people[draw, option, first:last]
                    local = of_areas[draw, option, area, stratum]
                    for cell in range(len(weight)):
                        weight[cell] += local * odds[cell]
                residents = people[area, first:last]
                for cell in range(len(weight)):
                    weight[cell] = residents[cell] / weight[cell]
                for option in range(options):
                    odds, total = of_people[draw, option, first:last], 0.0
                    for cell in range(len(weight)):
                        total += weight[cell] * odds[cell]
                    local = of_areas[draw, option, area, stratum]
                    out[draw, area_group[area], group, option] += local * total
