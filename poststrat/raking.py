"""Build a frame by raking a seed to each area's margins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poststrat import labels
from poststrat.conflicts import conflict, report
from poststrat.errors import InputError
from poststrat.fitting import fit
from poststrat.frame import Frame
from poststrat.io import Reader, RecodingRules, Settings, Source, read_recoding
from poststrat.margins import (
    NATION,
    Margin,
    choose,
    margins_table,
    read_margins,
    read_populations,
    variables_in,
)
from poststrat.notation import several
from poststrat.places import Places
from poststrat.reconciling import (
    compare_populations,
    leading,
    refuse_not_applicable,
    to_each_other,
    to_population,
)
from poststrat.seeds import flat_seed, link, read_seed, smoothed
from poststrat.spec import Reading


def rake(
    seed: Source | None,
    margins: Source | Sequence[Source],
    *,
    use: Sequence[str] = (),
    keep: Sequence[str] = (),
    population: str | None = None,
    populations: Source | None = None,
    areas: Source | None = None,
    weights: str | None = None,
    seed_by: str | None = None,
    groups: RecodingRules | None = None,
    rank: Sequence[str] = (),
    nearest: bool = False,
    smooth: float = 0.0,
    columns: Settings = None,
    **reading: Any,
) -> Frame:
    """Scale a seed to every area's margins, keeping the associations in the seed.

    This is raking, or iterative proportional fitting. Margins that cannot be met raise
    `InputError`, unless you give `rank`, `nearest` or `smooth`.

    Parameters
    ----------
    seed
        People, or counts of them, by type. With None, one cross-table gives an analytic frame, and
        several margins a synthetic one.
    margins
        One table of totals, or several.
    use
        The margins to use, by name. By default, all.
    keep
        Seed variables to keep though no margin names them. The seed is summed over the rest.
    population
        The margin that sets each area's total. By default, the first in counts.
    populations
        A table of each area's total, instead.
    areas
        Which region holds each area, for regional margins and for `seed_by`.
    weights
        The seed's column of weights.
    seed_by
        Give each area the seed of its region.
    groups
        Which of a margin's coarser categories holds each of the seed's, in the form of
        `poststrat.recode`'s rules.
    rank
        In a conflict, meet these margins first.
    nearest
        In a conflict, accept the nearest frame.
    smooth
        Spread this share of the seed over every combination of categories.
    columns
        Your names for standard columns, as in `{"unit": "precinct"}`.
    **reading
        How to read the tables. `recode` and `bands` relabel every one, as in `poststrat.recode`.

    Returns
    -------
    Frame

    Examples
    --------
    >>> frame = rake("seed.csv", "margins.csv")
    """
    use, keep, rank = labels.listed(use), labels.listed(keep), labels.listed(rank)
    if not 0 <= smooth < 1:
        raise InputError("smooth", f"{smooth} is not a share", "For 1% of the seed, give 0.01.")
    if seed is None and (keep or weights or seed_by or smooth):
        problem = "there is none, but keep, weights, seed_by and smooth apply to it"
        raise InputError("the seed", problem, "Give a seed, or leave those out.")
    if not (sources := several(margins)):
        raise InputError("the margins", "none were given", "Give at least one table.")
    own = not isinstance(columns, Reader)
    reader = Reader.of(Reading.parse(columns=columns, **reading) if own else columns)
    places, grouping = Places.read(areas, reader), read_recoding(groups, several=True)
    tables = [margins_table(source, reader, places.levels) for source in sources]
    expected = [*(name for table in tables for name in variables_in(table)), "count"]
    sample = None if seed is None else reader.table(seed, "seed", expected)
    totals = [] if populations is None else [read_populations(populations, reader)]
    idle = reader.check() if own else []

    read = [
        places.levelled(m) for table in tables for m in read_margins(table, places.levels, sample)
    ]
    totals += [margin for margin in read if not margin.variables]
    chosen = [m for m in (choose(read, use) if use else read) if m.variables]
    if sample is None:
        refuse_not_applicable(chosen)
    targets, ranked, notes = _scaled([*totals[:1], *chosen], places, population, rank)
    names = next(margin.places for margin in targets if margin.level == "area")

    if sample is None:
        start = flat_seed(targets, len(names))
    else:
        named = [variable for margin in chosen for variable in margin.variables]
        sample = places.added_to(sample, seed_by) if seed_by else sample
        held = places.holding(names, seed_by or NATION)
        start = read_seed(sample, [*named, *keep], weights, seed_by, held)
    start = smoothed(start, smooth, targets, grouping) if smooth else start
    start, targets = link(start, targets, grouping)
    targets, agreements = to_each_other(targets, ranked)

    settle = bool(nearest or rank)
    found = fit(start, targets, ranked, settle)
    if not settle and any(np.any(missed) for missed in found.missed):
        raise conflict(found)
    notes = [*start.notes, *idle, *grouping.idle(), *notes, *agreements, *report(found)]
    levels = [*(margin.level for margin in targets), *labels.listed(seed_by)]
    described = places.describing(names, levels, chosen)
    return Frame(described, start.cells, found.counts, tuple(notes), found)


def _scaled(
    margins: list[Margin], places: Places, population: str | None, rank: Sequence[str]
) -> tuple[list[Margin], int, list[str]]:
    """Margins on one population, in order of precedence; how many are ranked; and what changed."""
    leader, ranked = leading(margins, population), choose(margins, rank)
    if not leader.counts.any():
        raise InputError(leader.source, f"margin '{leader.name}' counts nobody", "Fill it in.")
    finest_first = sorted(margins, key=lambda m: (m.level != "area", -len(m.places)))
    scaled, notes = [], list(dict.fromkeys(note for margin in margins for note in margin.notes))
    if leader.totals.max() < 1.5:
        notes.append("The margins are shares, so all areas weigh alike. Give --populations.")
    for margin in dict.fromkeys([*ranked, leader, *finest_first]):
        margin = places.placed(margin, leader)
        doubts = compare_populations(margin, leader, bool(population) or not leader.variables)
        margin, changes = to_population(margin, leader)
        scaled.append(margin)
        notes += changes + doubts
    return scaled, len(ranked), notes
