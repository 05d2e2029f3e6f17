"""How the prior's allowance for area predictors is divided among them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrp_ei.inference.terms import Term
from mrp_ei.mrp.assumptions import ASSUMED
from poststrat import Frame
from poststrat.arrays import Floats, divide, sum_by

# Groups of areas with more levels than this are too fine to describe them.
MOST_LEVELS = 24


def make_up(frame: Frame, variables: Sequence[str]) -> Floats:
    """(area, level): each area's share of people at every level of the frame's `variables`."""
    codes = [frame.cells[name].cat.codes.to_numpy(np.int64) for name in variables]
    people = [sum_by(code, frame.counts.T, code.max() + 1).T for code in codes]
    return divide(np.hstack([frame.counts[:, :0], *people]), frame.counts.sum(1, keepdims=True))


def allowances(local: Sequence[Term], areas: pd.DataFrame, people: Floats) -> dict[Term, float]:
    """Each predictor's share of the prior's scale. `local` are all the terms of areas alone.

    What divides areas politically goes with other things about them: their region, the make-up
    of their `people`, the other predictors. Those that go with nothing share a little.
    """
    columns = {t: t.values(areas) for t in local if not t.factors and t.columns}
    for term in (term for term in local if term.factors and len(term.levels) <= MOST_LEVELS):
        columns[term] = np.eye(len(term.levels))[term.level_of(areas)]
    columns, people = {term: _unit(values) for term, values in columns.items()}, _unit(people)
    related = {}
    for term in (term for term in columns if not term.factors):
        others = [own for other, own in columns.items() if not other.variables & term.variables]
        squares = np.square(columns[term].T @ np.hstack([people, *others]))
        by_chance = 2 * np.log(max(squares.size, 2)) / len(areas)
        strength = (squares.max(initial=0) - by_chance) / ASSUMED.fully_related
        related[term] = float(np.clip(strength, 0, 1))
    spare = ASSUMED.unrelated_weight / max(len(related) - sum(related.values()), 1)
    weights = {term: own + (1 - own) * spare for term, own in related.items()}
    return {term: min(own**0.5 / sum(weights.values()), 1) for term, own in weights.items()}


def _unit(columns: Floats) -> Floats:
    """Centred columns of length 1, whose products are correlations."""
    varied = columns[:, np.ptp(columns, axis=0) > 1e-9]
    centred = varied - varied.mean(axis=0)
    return np.asarray(centred / np.linalg.norm(centred, axis=0))
