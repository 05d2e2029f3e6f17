"""Time raking against ipfn and humanleague at one tolerance, at two sizes, and as a command.

The nation is simulated. humanleague needs a compiler, and is left out if it is not installed.
With MRP_EI_DATA set, Scotland's conflict and its remedies are timed too.
"""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, data, timed

import poststrat
from poststrat.fitting import LANES, MOST_SWEEPS
from poststrat.ipf import AIM, sweep_margins

SIZES = {"sex": 2, "tenure": 2, "sector": 2, "married": 2, "age": 8, "educ": 6, "grade": 4}
AREAS, PEOPLE = 632, 70_000
# humanleague stops at this absolute miss, so its tolerance is set by scaling the population.
HUMANLEAGUE_MISS = 1e-8
# ipfn's tolerance is a share of each category, and the largest hold about half of the people.
IPFN = {"convergence_rate": 2 * AIM, "rate_tolerance": 0}


def nation(areas, association):
    """A seed array with two-way associations, each margin (area, category), and both as tables."""
    rng, grid = np.random.default_rng(0), np.indices(SIZES.values())
    log = rng.normal(0, 0.5, grid.shape[1:])
    for one in range(len(grid)):
        for other in range(one):
            log += rng.normal(0, association, (8, 8))[grid[one], grid[other]]
    targets = [PEOPLE * rng.dirichlet([20] * size, areas) for size in SIZES.values()]
    seed = pd.DataFrame(dict(zip(SIZES, grid.reshape(len(grid), -1), strict=True)))
    margins = pd.DataFrame(
        (
            (f"E{area:08}", name, category, count)
            for name, target in zip(SIZES, targets, strict=True)
            for (area, category), count in np.ndenumerate(target)
        ),
        columns=["area", "variable", "category", "count"],
    )
    return np.exp(log), targets, seed.assign(count=np.exp(log).ravel()), margins


def with_ipfn(seed, targets):
    from ipfn.ipfn import ipfn

    axes = [[axis] for axis in range(seed.ndim)]
    return [
        ipfn(seed.copy(), list(area), axes, **IPFN).iteration()
        for area in zip(*targets, strict=True)
    ]


def with_ipfn_on_tables(seed, targets):
    """Its DataFrame route, on the first area alone."""
    from ipfn.ipfn import ipfn

    margins = [pd.Series(t[0]).rename_axis(name) for name, t in zip(SIZES, targets, strict=True)]
    return ipfn(seed.copy(), margins, [[name] for name in SIZES], "count", **IPFN).iteration()


def with_humanleague(seed, targets):
    from humanleague import ipf

    scale, axes = HUMANLEAGUE_MISS / AIM / PEOPLE, [np.array([axis]) for axis in range(seed.ndim)]
    return [
        ipf(seed, axes, [scale * target for target in area])[0] / scale
        for area in zip(*targets, strict=True)
    ]


def largest_miss(tables, targets):
    sums = (np.einsum(tables, range(tables.ndim), [0, axis + 1]) for axis in range(len(targets)))
    return max(np.abs(found - target).max() for found, target in zip(sums, targets, strict=True))


def with_our_kernel(seed, targets):
    codes, tables = np.indices(seed.shape).reshape(seed.ndim, -1), []
    for first in range(0, len(targets[0]), LANES):
        wanted = [target[first : first + LANES].T for target in targets]
        seeds = np.broadcast_to(seed.reshape(-1, 1), (seed.size, wanted[0].shape[1]))
        tables.append(sweep_margins(seeds, codes, wanted, AIM, MOST_SWEEPS)[0].T)
    return np.vstack(tables)


def compare(association):
    array, targets, seed, margins = nation(AREAS, association)
    frame = poststrat.rake(seed, margins)
    tools = {
        "poststrat, arrays": (lambda: with_our_kernel(array, targets), 7),
        "poststrat, labelled tables": (lambda: poststrat.rake(seed, margins).counts, 7),
        "ipfn, arrays": (lambda: with_ipfn(array, targets), 2),
    }
    if find_spec("humanleague"):
        tools["humanleague, arrays"] = (lambda: with_humanleague(array, targets), 1)
    ours, rows = frame.counts.reshape(AREAS, *array.shape), []
    for name, tool in tools.items():
        tables, wall, cpu = timed(*tool)
        tables = np.reshape(tables, ours.shape)
        rows.append((name, wall, cpu, largest_miss(tables, targets), np.abs(tables - ours).max()))
    table = pd.DataFrame(rows, columns=["tool", "seconds", "cpu", "largest miss", "from ours"])
    print(f"Associations of sd {association}: {frame.diagnostics()['sweeps'].max()} sweeps")
    print(table.to_string(index=False))
    wall = timed(lambda: with_ipfn_on_tables(seed, targets))[1]
    print(f"ipfn, labelled tables, one area only: {wall:.2f} s")
    larger = nation(10 * AREAS, association)[2:]
    _, wall, cpu = timed(lambda: poststrat.rake(*larger), 3)
    print(f"Ten times the areas: {wall:.2f} s, {cpu / table['cpu'][1]:.1f} times the CPU time\n")
    return seed, margins


compare(0)
seed, margins = compare(0.4)

with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, name) for name in ("seed.csv", "margins.csv")]
    for rows, path in zip((seed, margins), files, strict=True):
        rows.to_csv(path, index=False)
    for name in ("frame.parquet", "frame.csv"):
        seconds, memory = min(command("frame", *files, "--out", Path(folder, name)) for _ in "123")
        print(f"The command, writing {name}: {seconds:.2f} s, {memory:.0f} MB")


def scotland(**remedy):
    try:
        poststrat.rake(data("scotland_2021", "seed"), data("scotland_2021", "margins"), **remedy)
    except poststrat.InputError:
        assert not remedy


if "MRP_EI_DATA" in os.environ:
    for remedy in ({}, {"rank": ["age"]}, {"nearest": True}, {"smooth": 0.01}):
        _, wall, cpu = timed(lambda remedy=remedy: scotland(**remedy), 2)
        print(f"Scotland, {remedy or 'the diagnosis'}: {wall:.2f} s, {cpu:.2f} CPU s")
