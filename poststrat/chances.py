"""The chances of a variable that the census lacks, shifted to each area's known totals."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, Ints, divide
from poststrat.errors import listing, plural
from poststrat.io import Settings, Source, read_table
from poststrat.ipf import AIM, allowed_miss
from poststrat.matching import describe, match_rows
from poststrat.shifting import shift_tables
from poststrat.table import Table


@dataclass(frozen=True, eq=False)
class Chances:
    """`shares` is (group, option, area). `group` is each cell type's row in it."""

    source: str
    options: pd.DataFrame
    group: Ints
    shares: Floats
    notes: tuple[str, ...] = ()


def read_chances(
    source: Source,
    name: str,
    areas: pd.DataFrame,
    cells: pd.DataFrame,
    counts: Floats,
    columns: Settings = None,
) -> Chances:
    """Read `share` (or `count`) by `name` and by any of a frame's columns."""
    table = read_table(source, "chances", [name, "share"], columns)
    value = table.either("share", "count")
    amounts = table.counts(value)
    of_areas, of_cells = ([c for c in side.columns if table.find(c)] for side in (areas, cells))
    if unknown := table.others(name, "share", "count", *of_areas, *of_cells):
        remedy = f"{labels.hint(unknown[0], [*areas, *cells])}Rename the column, or delete it."
        raise table.error(f"the frame has no variable {listing(unknown)}", remedy)
    rows = table.labelled([*of_areas, *of_cells, name])
    table.refuse_repeats(rows)
    option, options = labels.distinct_rows(rows, [name])
    place, places = labels.distinct_rows(areas, of_areas)
    group, groups = labels.distinct_rows(cells, of_cells)
    row_place, row_group = match_rows(rows[of_areas], places), match_rows(rows[of_cells], groups)
    used = (row_place >= 0) & (row_group >= 0)
    shares = np.zeros((len(groups), len(options), len(places)))
    shares[row_group[used], option[used], row_place[used]] = amounts[used]
    sums = shares.sum(axis=1, keepdims=True)
    if (lacking := (sums[group, 0][:, place] == 0) & (counts.T > 0)).any():
        cell, area = np.argwhere(lacking)[0]
        who = filter(None, [describe(places, place[area]), describe(groups, group[cell])])
        remedy = "Add those rows, with the frame's labels, or give chances by fewer variables."
        raise table.error(f"there are no chances for {', '.join(who) or 'anyone'}", remedy)
    # Shares that were rounded still sum to about 1, or 100. Those that leave out an option do not.
    if value == "share" and np.ptp(sums[sums > 0]) > 0.05 * sums.max():
        problem = f"a cell's shares sum to anything from {sums[sums > 0].min():g} to {sums.max():g}"
        raise table.error(problem, "List every option, or call the column 'count'.")
    return Chances(table.name, options, group, divide(shares, sums)[:, :, place], table.notes)


def shift(
    chances: Chances,
    people: Floats,
    areas: list[str],
    totals: Source,
    remainder: bool,
    columns: Settings = None,
) -> Chances:
    """Move each area's log-odds until its `people` (group, area) choose as `totals` says."""
    table = read_table(totals, "totals", ["area", "option", "votes", "share"], columns)
    options = chances.options.iloc[:, 0].tolist()
    wanted, listed = _read_totals(table, options, areas, chances.source)
    named = table.labels("area").categories.tolist() if table.find("area") else []
    unused = labels.absent(named, areas)
    seeds = chances.shares * people[:, None]
    if not table.find("area"):
        areas, seeds = ["all"], seeds.transpose(0, 2, 1).reshape(-1, len(options), 1)
    rest = np.setdiff1d(np.arange(len(options)), listed)
    # One listed option has no share to fix among the others, so it must be a share of everyone.
    remainder = len(rest) > 0 and (remainder or len(listed) == 1)
    moved = seeds[:, listed]
    if remainder:
        wanted = _with_remainder(table, wanted, seeds.sum(axis=(0, 1)), areas)
        moved = np.concatenate([moved, seeds[:, rest].sum(axis=1, keepdims=True)], axis=1)
    movable = moved.sum(axis=(0, 1))
    if empty := np.array(areas)[(movable > 0) & ~wanted.any(axis=0)].tolist():
        remedy = f"{labels.hint(empty[0], named)}Give totals for every area."
        raise table.error(f"there are no totals for area {listing(empty)}", remedy)
    wanted = divide(wanted, wanted.sum(axis=0)) * movable
    fitted, worst = shift_tables(moved, moved.sum(axis=1), wanted, AIM)
    if (failed := ~(worst <= allowed_miss(movable))).any():
        area = int(worst.argmax())
        short = (wanted - np.minimum(fitted.sum(axis=0), wanted))[:, area]
        room = np.where(moved[:, :, area] > 0, moved[:, :, area].sum(axis=1, keepdims=True), 0)
        option = int((short + np.maximum(wanted[:, area] - room.sum(axis=0), 0)).argmax())
        label = [*(options[i] for i in listed), "the rest"][option]
        raise table.error(
            f"the chances cannot be shifted to the totals in {plural(int(failed.sum()), 'area')}; "
            f"in '{areas[area]}', '{label}' needs {wanted[option, area]:,.0f} people",
            f"Chances of exactly 0 or 1 never move. Soften those in {chances.source}.",
        )
    seeds[:, listed] = fitted[:, : len(listed)]
    if remainder:
        seeds[:, rest] *= divide(fitted[:, -1:], moved[:, -1:])
    if not table.find("area"):
        seeds = seeds.reshape(len(people), -1, len(options)).transpose(0, 2, 1)
    note = f"'{chances.options.columns[0]}' was shifted to the totals in {table.name}."
    if len(rest):
        fate = "takes the rest of the people" if remainder else "keeps its chances"
        note += f" {listing(options[i] for i in rest)} is not listed there, and {fate}."
    if unused:
        note += f" The frame has no area {listing(unused)}."
    notes = (*chances.notes, *table.notes, note)
    return replace(chances, shares=divide(seeds, people[:, None]), notes=notes)


def _read_totals(
    table: Table, options: list[str], areas: list[str], chances: str
) -> tuple[Floats, Ints]:
    """Totals (listed option, area), and which options are listed."""
    value = table.either("votes", "share")
    amounts = table.counts(value)
    rows = table.labelled(["area", "option"] if table.find("area") else ["option"])
    table.refuse_repeats(rows)
    option = labels.locate_rows(table.labels("option"), options)
    area = labels.locate_rows(table.labels("area"), areas) if "area" in rows else 0 * option
    stray = (option < 0) & (area >= 0) & (amounts > 0)
    hint = labels.hint(rows["option"].iloc[int(stray.argmax())], options)
    table.refuse(stray, "option", f"has no chances in {chances}", f"{hint}Use the same labels.")
    used = (option >= 0) & (area >= 0)
    wanted = np.zeros((len(options), len(areas) if "area" in rows else 1))
    wanted[option[used], area[used]] = amounts[used]
    # Other areas are ignored, unless their rows would just complete an area with a similar name.
    for name in rows["area"][area < 0].unique() if (area < 0).any() else []:
        own = (rows["area"] == name).to_numpy()
        lacking = np.setdiff1d(area[used], area[np.isin(option, option[own])])
        if hint := labels.hint(name, np.array(areas)[lacking]):
            table.refuse(own, "area", "is not in the frame", f"{hint}Correct it, or delete it.")
    listed = np.unique(option[option >= 0])
    return wanted[listed], listed


def _with_remainder(table: Table, wanted: Floats, population: Floats, areas: list[str]) -> Floats:
    """Totals as people, with a last row for everyone else."""
    people = wanted if table.find("votes") else wanted * population
    if over := np.array(areas)[people.sum(axis=0) > population * (1 + 1e-9)].tolist():
        remedy = "Give votes that are fewer than the frame's people, or shares as fractions."
        raise table.error(f"the totals exceed the population of area {listing(over)}", remedy)
    rest = np.maximum(population - people.sum(axis=0), 0) * wanted.any(axis=0)
    return np.vstack([people, rest])
