"""A small stand-in for a `CellModel`, and the logit shifts that bring it to given totals."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.results.cells import CellModel
from poststrat import Frame
from poststrat.arrays import Bools, Floats, Ints, divide, kernel, sum_by
from poststrat.shifting import logit_shifts

# Cell types are merged into about this many, or half as many if each is split again.
CLUSTERS = 32
NOBODY = 1e-9


def coarse(model: CellModel) -> CellModel:
    """A quick stand-in, in which cell types with like logits are one."""
    frame, models = model.frame, [model, *filter(None, [model.given])]
    cells, weight = len(frame.cells), frame.counts.sum(axis=0) + NOBODY
    strata = np.hstack([m.stratum.reshape(cells, -1) for m in models])
    cluster = np.unique(strata, axis=0, return_inverse=True)[1].ravel()
    logits = [(m.person_design @ m.coefficients.mean(axis=2))[m.person] for m in models]
    features = np.hstack([own.reshape(cells, -1, own.shape[1]).mean(axis=1) for own in logits])
    while (count := cluster.max() + 1) < CLUSTERS / len(models):
        # Halve every cluster along the logit in which it varies most.
        size = np.bincount(cluster, weight)[:, None]
        apart = features - (sum_by(cluster, weight[:, None] * features, count) / size)[cluster]
        widest = sum_by(cluster, weight[:, None] * apart**2, count).argmax(axis=1)
        above = apart[np.arange(cells), widest[cluster]] > 1e-9
        cluster = np.unique(2 * cluster + above, return_inverse=True)[1]
        if cluster.max() + 1 == count:
            break
    count, example = cluster.max() + 1, np.unique(cluster, return_index=True)[1]
    people = np.ascontiguousarray(sum_by(cluster, frame.counts.T, count).T)
    small = Frame(frame.areas, pd.DataFrame(index=range(count)), people)
    mean = sparse.csr_array(
        (weight / np.bincount(cluster, weight)[cluster], (cluster, range(cells)))
    )

    def merged(own: CellModel) -> CellModel:
        splits = len(own.person) // cells
        design = sparse.kron(mean, sparse.eye_array(splits)) @ own.person_design[own.person]
        return replace(
            own,
            frame=small,
            person=np.arange(count * splits),
            stratum=own.stratum.reshape(cells, -1)[example].ravel(),
            person_design=sparse.csr_array(design),
            given=own.given and merged(own.given),
        )

    return merged(model)


def at_mean(model: CellModel) -> CellModel:
    """One draw, at the mean logits."""
    return model.over_draws(lambda values: values.mean(axis=-1, keepdims=True, dtype=float))


class _Moments:
    """Places' people by option, and their covariance, at any shifts of a few draws."""

    def __init__(self, model: CellModel, place: Ints) -> None:
        cells, given = len(model.frame.cells), model.given
        person, stratum = (a.reshape(cells, -1).T.ravel() for a in (model.person, model.stratum))
        before: tuple[Floats, Floats] = (np.ones((0, 1, 1, 1)), np.ones((0, 1, 1)))
        if given:
            before = given.odds(given.person_design[given.person])
        self.given = (*before, (given or model).stratum)
        self.own = (*model.odds(model.person_design[person]), stratum)
        self.areas = (model.frame.counts, model.factors, place)

    def at(self, shifts: Floats, active: Bools) -> tuple[Floats, Floats]:
        """From `shifts` (draw, place, option), for the `active` (draw, place) alone."""
        sums, products = np.zeros(shifts.shape), np.zeros((*shifts.shape, shifts.shape[2]))
        factors = np.exp(shifts - shifts.max(axis=2, keepdims=True))
        _moments(self.given, self.own, *self.areas, factors, active, sums, products)
        products = products[active]
        products = products + products.mT
        return sums[active], products.sum(axis=2)[..., None] * np.eye(shifts.shape[2]) - products


def responses(model: CellModel) -> Floats:
    """How far each option's total moves with its logit in the first draw: 1 if people are alike."""
    areas, options, _ = model.offsets.shape
    moments = _Moments(model.take(slice(1)), np.arange(areas))
    people, covariance = moments.at(np.zeros((1, areas, options)), np.ones((1, areas), dtype=bool))
    if_alike = people * (1 - divide(people, people.sum(axis=1, keepdims=True)))
    return divide(np.diagonal(covariance.sum(axis=0)), if_alike.sum(axis=0), 1.0)


def solve(model: CellModel, place: Ints, wanted: Floats, shifts: Floats, aim: float) -> Floats:
    """Shifts (place, option, draw) that bring every share within `aim` of the `wanted` ones."""
    moments = _Moments(model, place).at
    wanted, shifts = wanted.transpose(2, 0, 1), shifts.transpose(2, 0, 1)
    found, solved = logit_shifts(moments, wanted, shifts, aim)
    if not solved:
        raise ConvergenceError("The estimates could not be shifted to the results.")
    return found.transpose(1, 2, 0)


@kernel
def _moments(
    given: tuple[Floats, Floats, Ints],
    own: tuple[Floats, Floats, Ints],
    people: Floats,
    turnout: Floats,
    place: Ints,
    factors: Floats,
    active: Bools,
    sums: Floats,
    products: Floats,
) -> None:
    """Types run over the given options, and within those the cells. Pairs fill one triangle."""
    (given_areas, given_people, given_stratum), (of_areas, of_people, stratum) = given, own
    (draws, options, types), cells = of_people.shape, people.shape[1]
    weight, total, chance = np.empty(types), np.empty(types), np.empty((options, types))
    for draw in range(draws):
        for area in range(len(place)):
            here = place[area]
            if not active[draw, here]:
                continue
            for cell in range(cells):
                weight[cell], everyone = people[area, cell] * turnout[draw, area], 0.0
                if len(given_areas):
                    residents = weight[cell]
                    for split in range(types // cells):
                        odds = given_areas[draw, split, area, given_stratum[cell]]
                        weight[split * cells + cell] = odds * given_people[draw, split, cell]
                        everyone += weight[split * cells + cell]
                    for split in range(types // cells):
                        weight[split * cells + cell] *= residents / everyone
            total[:] = 0.0
            for option in range(options):
                local, factor = of_areas[draw, option, area], factors[draw, here, option]
                row, base = chance[option], of_people[draw, option]
                for kind in range(types):
                    row[kind] = factor * base[kind] * local[stratum[kind] if len(local) > 1 else 0]
                    total[kind] += row[kind]
            for kind in range(types):
                total[kind] = 1 / total[kind]
            for option in range(options):
                row, mean = chance[option], 0.0
                for kind in range(types):
                    row[kind] *= total[kind]
                    mean += weight[kind] * row[kind]
                sums[draw, here, option] += mean
                for other in range(option):
                    earlier, product = chance[other], 0.0
                    for kind in range(types):
                        product += weight[kind] * row[kind] * earlier[kind]
                    products[draw, here, option, other] += product
