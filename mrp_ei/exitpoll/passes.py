"""Passes over a voter file, on this machine's threads or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.coding import Coding
from mrp_ei.inference.logit import contrasts
from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inputs.voters import VoterFile
from mrp_ei.runtime import parallel_map, thread_count
from poststrat import InputError
from poststrat.arrays import Bools, Floats
from poststrat.shifting import logit_shifts

_Out = TypeVar("_Out")

# Scores are shifted until every unit is within this many votes of its result.
SHIFT_TOLERANCE = 1e-6
# Seconds for which a scheduler may be silent, or have no workers.
PATIENCE = 10.0


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A Dask client, or None to work here."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (ImportError, OSError, ValueError) as error:
        remedy = 'Install the extra, with pip install ".[dask]", and check the address.'
        raise InputError(scheduler, f"the scheduler cannot be used ({error})", remedy) from None
    with client:
        _require_workers(client)
        yield client


def _require_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        problem = f"the scheduler has had no workers for {PATIENCE:g} seconds"
        remedy = "Start some with 'dask worker', or leave out --scheduler."
        raise InputError(client.scheduler.address, problem, remedy) from None


def _gathered(client: Any, futures: list[Any]) -> list[Any]:
    """The results, unless the cluster loses its last worker, when Dask would wait for ever."""
    for future in futures:
        while not future.done():
            try:
                future.exception(timeout=PATIENCE)
            except TimeoutError:
                _require_workers(client)
    return list(client.gather(futures))


def pair_directions(options: int) -> Floats:
    """(pair, contrast): the difference between each two options, in the order of the sums."""
    basis, (first, second) = contrasts(options), np.triu_indices(options, 1)
    return np.asarray(basis[first] - basis[second])


def as_information(pairs: Floats, options: int) -> Floats:
    """Sums (row, pair, column) as Jacobians (row, contrast, column, contrast).

    Column 0, for the design's ones, is also the Poisson-binomial covariance.
    """
    along = pair_directions(options)
    return np.asarray(pairs.mT[:, None] @ (along.T[:, :, None] * along))


@dataclass(frozen=True, eq=False)
class Passes:
    """Tasks read their chunk from disk and keep nothing, so a lost worker loses no data."""

    voters: VoterFile
    client: Any = None

    def map(self, function: Callable[[int], _Out]) -> Iterator[_Out]:
        """Each chunk's result, in order. Few are held at once."""
        count = len(self.voters.sizes)
        threads = sum(self.client.nthreads().values()) if self.client else thread_count()
        for first in range(0, count, wave := 2 * max(threads, 1)):
            items = range(first, min(first + wave, count))
            if self.client:
                yield from _gathered(self.client, self.client.map(function, items, pure=False))
            else:
                yield from parallel_map(function, items)

    def encode(self, coding: Coding) -> tuple[Floats, Floats]:
        """Each unit's mean of the personal columns, and their covariance within units."""
        width, people = 1 + len(coding.positions), self.voters.people
        if self.client and not all(self.client.run(self.voters.folder.exists).values()):
            problem = "the cluster's workers cannot see this folder"
            raise InputError(str(self.voters.folder), problem, "Name a shared one with --scratch.")
        sums, squares = np.zeros((len(people), width)), np.zeros((width, width))
        for units, part, products in self.map(
            partial(chunks.encode, voters=self.voters, coding=coding)
        ):
            sums[units] += part
            squares += products
        means = sums / people[:, None]
        within = (squares - sums.T @ means) / max(people.sum() - len(people), 1)
        return means[:, 1:], within[1:, 1:]

    def sums(self, slopes: Floats, offsets: Floats, jacobian: bool) -> tuple[Floats, Floats]:
        """Each unit's expected votes (unit, option), and `as_information` of its pairs."""
        (count, options), width = offsets.shape, 1 + len(slopes) * jacobian
        means = np.zeros(offsets.shape)
        pairs = np.zeros((count, options * (options - 1) // 2, width))
        folder = self.voters.folder
        task = partial(chunks.unit_sums, folder=folder, slopes=slopes, offsets=offsets, width=width)
        for units, mean, pair in self.map(task):
            means[units] += mean
            pairs[units] += pair
        return means, as_information(pairs, options)

    def shifted(self, slopes: Floats, offsets: Floats, targets: Floats) -> Floats:
        """Offsets at which each unit adds up to its `targets`, unless those are all zero."""
        back = np.linalg.pinv(contrasts(offsets.shape[1]))

        def moments(at: Floats, active: Bools) -> tuple[Floats, Floats]:
            means, information = self.sums(slopes, at, jacobian=False)
            return means[active], back.T @ information[active, :, 0] @ back

        start = np.where(targets.any(axis=1, keepdims=True) & (targets == 0), -1e4, offsets)
        aim = SHIFT_TOLERANCE / np.maximum(targets.sum(axis=1), 1)
        offsets, solved = logit_shifts(moments, targets, start, aim)
        if not solved:
            raise ConvergenceError("The scores could not be shifted to the units' results.")
        return offsets
