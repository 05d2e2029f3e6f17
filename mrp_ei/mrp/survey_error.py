"""The error that a survey cannot see in itself."""

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.coarse import responses
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import stream
from poststrat.arrays import Floats, divide


def smallness(share: Floats) -> Floats:
    return np.asarray((0.5 / share.clip(0.01, 0.5)) ** ASSUMED.smallness)


def survey_error(shape: tuple[int, ...], local: float, seed: int, name: str) -> Floats:
    """Draws (area, option, draw), in opposite pairs so that they leave the means alone."""
    areas, options, draws = shape
    normals = stream(seed, "survey error", name).normal(size=(areas + 1, options, -(-draws // 2)))
    normals = np.concatenate([normals, -normals], axis=2)[..., :draws]
    return np.asarray(ASSUMED.shared_error * normals[:1] + local * normals[1:])


def logits_per_error(model: CellModel) -> Floats:
    """Each option's logit shift for one unit of error. Set minds need more to move their total."""
    people = model.by_area()[..., 0]
    shares = divide(people, people.sum(axis=1, keepdims=True))
    usual = divide((people * shares).sum(axis=0), people.sum(axis=0))
    return np.asarray(smallness(usual) / responses(model).clip(0.2, 1) / np.sqrt(2))
