"""Voters' own choices, simulated from a model or known, and what they say by themselves."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.passes import Passes, pair_directions
from mrp_ei.inference.arrow import Factor
from mrp_ei.inference.logit import contrasts
from mrp_ei.inference.newton import maximise
from mrp_ei.inputs.reconciling import Returns
from mrp_ei.inputs.voters import PLACE, VoterFile
from mrp_ei.runtime import stream
from poststrat.arrays import Floats, Ints


def choices_file(chunk: int, folder: Path) -> Path:
    return folder / f"{chunk}_choices.npy"


def _choose(chunk: int, folder: Path, slopes: Floats, offsets: Floats, seed: int) -> None:
    chances = chunks.scores(chunk, folder, slopes, offsets).cumsum(axis=1)
    uniform = stream(seed, "choices", str(chunk)).random((len(chances), 1))
    np.save(choices_file(chunk, folder), (chances[:, :-1] < uniform).sum(axis=1, dtype=np.int16))


def simulate_choices(passes: Passes, slopes: Floats, offsets: Floats, seed: int) -> None:
    """Draw every voter's choice, and keep it beside their chunk."""
    task = partial(_choose, folder=passes.voters.folder, slopes=slopes, offsets=offsets, seed=seed)
    list(passes.map(task))


def tally(voters: VoterFile, returns: Returns, name: str) -> pd.DataFrame:
    """The choices (label of `name`, option) in units with results. `unit` gives every unit."""
    place, options = returns.places.get(name), len(returns.options)
    kinds = pd.Categorical(voters.columns[name, False].lookup if place is None else place)
    index = pd.RangeIndex(len(returns.people)) if name == "unit" else kinds.categories
    counts = np.zeros(len(index) * options)
    for chunk in range(len(voters.sizes)):
        unit = voters.units(chunk)
        if name in PLACE:
            codes: Ints = unit if name == "unit" else kinds.codes[unit]
        else:
            codes = voters.rows(chunk, [(name, False)])[name].cat.codes.to_numpy()
        cell = codes.astype(np.int64) * options + np.load(choices_file(chunk, voters.folder))
        counts += np.bincount(cell, returns.counted[unit], len(counts))
    return pd.DataFrame(counts.reshape(-1, options), index, returns.options)


def true_shares(voters: VoterFile, returns: Returns, by: Sequence[str]) -> pd.Series:
    """Indexed by variable, group and option."""
    tallies = {name: tally(voters, returns, name) for name in by}
    counts = pd.concat(tallies, names=["variable", "group"]).rename_axis(columns="option")
    return pd.Series(counts.div(counts.sum(axis=1), axis=0).stack(), name="true_share")


def _likelihood(
    chunk: int, folder: Path, slopes: Floats, offsets: Floats
) -> tuple[float, Floats, Floats]:
    design = chunks.load(chunk, folder)[0].whole()[:, 1:].astype(float)
    chances = chunks.scores(chunk, folder, slopes, offsets)
    chosen = np.load(choices_file(chunk, folder))[:, None] == np.arange(chances.shape[1])
    pairs = zip(*np.triu_indices(chances.shape[1], 1), strict=True)
    squares = [(design.T * (chances[:, a] * chances[:, b])) @ design for a, b in pairs]
    return np.log(chances[chosen]).sum(), design.T @ (chosen - chances), np.array(squares)


def logistic_draws(
    passes: Passes, start: Floats, offsets: Floats, prior_sd: Floats, draws: int, seed: int
) -> Floats:
    """Slopes (column, option, draw) from a logistic regression on the choices, given `offsets`."""
    options = offsets.shape[1]
    basis, along = contrasts(options), pair_directions(options)
    precision, curvature = np.repeat(prior_sd**-2.0, options - 1), np.zeros((0, 0))

    def evaluate(point: Floats) -> tuple[float, Floats]:
        nonlocal curvature
        slopes = point.reshape(len(start), -1) @ basis.T
        task = partial(_likelihood, folder=passes.voters.folder, slopes=slopes, offsets=offsets)
        value, gradient, squares = (np.sum(p, axis=0) for p in zip(*passes.map(task), strict=True))
        curvature = np.einsum("pij,pa,pb->iajb", squares, along, along).reshape(len(point), -1)
        pull = precision * point
        return value - point @ pull / 2, (gradient @ basis).ravel() - pull

    mode = maximise(
        evaluate,
        lambda _: Factor(curvature + np.diag(precision)),
        2 * (start @ basis).ravel(),
        1e-3,
    )
    normals = stream(seed, "baseline").standard_normal((len(mode.point), draws))
    points = mode.point[:, None] + mode.factor.colour(normals)
    return np.asarray(basis @ points.reshape(len(start), options - 1, draws))
