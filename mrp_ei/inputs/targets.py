"""Known results and ballots, matched to a frame's areas and a survey's options."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.places import Results, read_grid
from poststrat import labels
from poststrat.arrays import Bools
from poststrat.errors import listing, plural
from poststrat.table import Table


def _checked(
    table: Table, grid: Results, options: Sequence[str], excluded: Sequence[str]
) -> Results:
    votes, listed, notes, whole = grid.votes, grid.listed, list(grid.notes), None
    sums = votes.sum(axis=1)
    given = sums > 0
    if listed.sum() == 1:
        if grid.kind != "share" or votes.max() > 1:
            remedy = "List the other options too, or give its 'share' as a fraction."
            raise table.error(f"it lists only {listing(np.array(options)[listed])}", remedy)
        reported = ~np.isin(options, excluded)
        given, whole = grid.stated.any(axis=1), reported | (listed & ~reported).any()
    elif grid.kind == "share" and not grid.others:
        off = given & ~np.isclose(sums, 1, rtol=0.03) & ~np.isclose(sums, 100, rtol=0.03)
        if off.any():
            notes.append(
                f"{table.name}: the shares sum to {sums[off][0]:.3g} in "
                f"'{np.array(grid.places)[off][0]}', so only their ratios are used."
            )
    if not given.any():
        raise table.error("every count is 0", "Give each option's votes or share.")
    if grid.others:
        notes.append(f"{table.name}: {listing(grid.others)} is not among the survey's options.")
    if missing := np.array(grid.places)[~given].tolist():
        some = plural(len(missing), grid.level)
        notes.append(f"{table.name}: no result for {some}: {listing(missing)}.")
    if (vague := grid.sd > (sums[:, None] if whole is None else 1) / 4).any():
        problem = f"an sd of {grid.sd[vague][0]:g} is over a quarter of the whole"
        raise table.error(problem, f"Give 'sd' in the units of '{grid.kind}'.")
    place = np.where(given[grid.place] & (grid.place >= 0), grid.place, -1)
    return replace(grid, place=place, whole=whole, notes=notes)


def read_results(
    table: Table, areas: pd.DataFrame, options: Sequence[str], excluded: Sequence[str]
) -> Results:
    grid = read_grid(table, areas, options, ("votes", "share"), strict=True)
    return _checked(table, grid, options, excluded)


def read_past_results(
    table: Table, areas: pd.DataFrame, options: Sequence[str], *, strict: bool
) -> Results:
    """A walkover says nothing of how an area leans, so it counts as no result."""
    grid = read_grid(table, areas, options, ("votes", "share"), strict)
    if not grid.level:
        table.require("area")
    if missing := areas["area"][~grid.stated[grid.place].any(axis=1) | (grid.place < 0)].tolist():
        remedy = "Give one for every area, or 0 votes where there was none."
        raise table.error(f"area {listing(missing)} has no result", remedy)
    contested = ((grid.votes > 0).sum(axis=1) > 1) | (grid.listed.sum() == 1)
    return _checked(table, replace(grid, votes=grid.votes * contested[:, None]), options, [])


def read_standing(
    table: Table, areas: pd.DataFrame, options: Sequence[str], everywhere: Sequence[str]
) -> tuple[Bools, list[str]]:
    """(area, option): whether it is on the ballot. Also notes.

    A results table serves too, and its zeros did not stand, unless nobody had a vote.
    """
    grid = read_grid(table, areas, options, ("votes", "share", "standing", ""), strict=False)
    if not grid.level:
        table.require("area")
    place, stood = grid.place, grid.votes > 0
    stood = np.where(stood.any(axis=1, keepdims=True), stood, grid.stated)
    standing = stood[place] & (place >= 0)[:, None]
    if missing := areas["area"][(standing & ~np.isin(options, everywhere)).sum(1) == 0].tolist():
        problem = f"area {listing(missing)} has none of the survey's options"
        raise table.error(problem, "List the options in every area.")
    standing[:, labels.locate(everywhere, options)] = True
    if nowhere := np.array(options)[~standing.any(axis=0)].tolist():
        remedy = "List it where it stands, exclude it if it is no candidate, or make it blank."
        problem = f"the survey's option {listing(nowhere)} stands nowhere"
        raise table.error(problem, labels.hint(nowhere[0], grid.others) + remedy)
    note = f"{table.name}: no respondent named {listing(grid.others)}, so it has no estimate."
    return standing, grid.notes + [note] * bool(grid.others)
