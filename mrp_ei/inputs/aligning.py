"""Bring two tables of votes to the same districts and units, keeping every vote."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs import lookups, postal, stations
from mrp_ei.inputs.comparing import positions
from mrp_ei.inputs.counts import ONE_DISTRICT, PLACE, Counts, Tally, place_names
from mrp_ei.inputs.stations import Growth, Pairs
from poststrat import InputError, labels
from poststrat.arrays import Bools, Ints
from poststrat.errors import listing, plural
from poststrat.table import Table

SIDES = ("from", "to")
NO_DISTRICT = "(no district)"
# Units with no result that hold this share of the other side lie outside the contest.
UNCOVERED = 0.1
# Fewer matched stations than this say too little of how their district's sizes changed.
FEWEST_COMPARED = 30
CHANGES = ["district", "side", "station", "votes", "change", "unit"]


@dataclass(eq=False)
class Aligned:
    """Each district's two tallies, and what was done to their units.

    `changes` has a row of `CHANGES` for each station that is not a unit under its own label.
    """

    sources: tuple[str, str]
    districts: dict[str, tuple[Tally, Tally]]
    left_out: dict[str, str] = field(default_factory=dict)
    changes: list[tuple[str, str, str, float, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def record(self, name: str, side: int, at: Bools, change: str, units: object = "") -> None:
        tally = self.districts[name][side]
        sizes, into = tally.sizes, np.broadcast_to(np.array(units, dtype=object), len(at))
        for i in np.flatnonzero(at).tolist():
            self.changes.append((name, SIDES[side], tally.units[i], sizes[i], change, into[i]))

    def told(self, change: str) -> Iterator[str]:
        """For each table, `3 units of a.csv (1,204 votes: '7', '8', '9')`."""
        for side, source in zip(SIDES, self.sources, strict=True):
            if rows := [row for row in self.changes if (row[1], row[4]) == (side, change)]:
                names = place_names((row[0], row[2]) for row in rows)
                units, votes = plural(len(rows), "unit"), sum(row[3] for row in rows)
                yield f"{units} of {source} ({votes:,.0f} votes: {listing(names, 3)})"

    def pool(self, name: str, codes: tuple[Ints, Ints], change: str) -> None:
        before, after = self.districts[name]
        joint = pd.factorize(np.concatenate(codes))[0]
        codes = joint[: len(before.units)], joint[len(before.units) :]
        if before.units == after.units and np.array_equal(codes, [range(len(before.units))] * 2):
            return
        names = lookups.pool_names(before, after, codes)
        uses = [np.bincount(own, minlength=len(names)) for own in codes]
        same = (uses[0] == 1) & (uses[1] == 1)
        match = positions(before.units, after.units)
        same[codes[0]] &= (match >= 0) & (codes[1][match] == codes[0])
        for side, own in enumerate(codes):
            moved = ~same[own] & (self.districts[name][side].sizes > 0)
            paired = ((uses[0] > 0) & (uses[1] > 0))[own]
            self.record(name, side, moved & paired, change, np.array(names)[own])
            if change == "pooled":
                self.record(name, side, moved & ~paired, "unmatched", np.array(names)[own])
        first, second = (
            lookups.pooled(t, c, names) for t, c in zip((before, after), codes, strict=True)
        )
        if change != "pooled":
            first = first.take(np.flatnonzero(uses[0]))
            second = second.take(np.flatnonzero(uses[1]))
        self.districts[name] = first, second


def align(
    before: Counts, after: Counts, abstain: bool, turnout: bool, lookup: Table | None, rule: str
) -> Aligned:
    """With `abstain` the first side counts everyone, and with `turnout` the electors are in use.

    Units are matched by the `lookup`, if there is one, and postal votes by the `rule`.
    """
    before, after = _districted(before, after), _districted(after, before)
    aligned = _same_districts(before, after)
    aligned.notes += [*before.notes, *after.notes]
    _settle_postal(aligned, (before, after), rule, turnout)
    if lookup is not None:
        _follow(aligned, lookup)
    _keep_covered(aligned)
    pairs = {name: Pairs.of(*tallies) for name, tallies in aligned.districts.items()}
    _refuse_mostly_unmatched(aligned, pairs)
    for name, own, growth in _with_growth(pairs):
        before_units, after_units = (tally.units for tally in aligned.districts[name])
        if before_units == after_units and not np.diff(own.sizes).any():
            continue
        detect = not abstain and lookup is None
        aligned.pool(name, stations.pools(*aligned.districts[name], own, growth, detect), "pooled")
    if told := " and ".join(aligned.told("pooled")):
        units = len({(row[0], row[5]) for row in aligned.changes if row[4] == "pooled"})
        aligned.warnings.append(
            f"{told} have no match, or kept their label but not their electors. They were pooled "
            f"into {plural(units, 'unit')}, listed in stations.csv. A lookup (--lookup), or a "
            "smaller place in both tables (--column place=NAME), keeps more apart."
        )
    aligned.warnings += [
        f"{told} have no match or neighbour in the other table, and count as having no votes there."
        for told in aligned.told("unmatched")
    ]
    return aligned


def _with_growth(pairs: dict[str, Pairs]) -> Iterator[tuple[str, Pairs, Growth]]:
    sizes = {name: own.sizes[own.compared] for name, own in pairs.items()}
    usual = Growth.of(np.vstack(list(sizes.values())))
    for name, own in sizes.items():
        yield name, pairs[name], Growth.of(own) if len(own) >= FEWEST_COMPARED else usual


def _districted(counts: Counts, other: Counts) -> Counts:
    """A table with no districts, in those that the other gives its units.

    A precinct that is split between districts is shared out as the other table's votes are.
    """
    if ONE_DISTRICT not in counts.districts or ONE_DISTRICT in other.districts:
        return counts
    whole, tallies = counts.districts[ONE_DISTRICT], other.districts.values()
    row = labels.locate([unit for tally in tallies for unit in tally.units], whole.units)
    sizes = np.concatenate([tally.sizes for tally in tallies]) + 1e-9
    pieces = np.bincount(row[row >= 0])
    if not pieces.any() or (pieces > 1).sum() > (pieces > 0).sum() / 2:
        problem = "only one of them has a 'district' column, and its units do not place the other's"
        raise InputError(f"{counts.source} and {other.source}", problem, "Give it in both.")
    share = sizes / np.bincount(row + 1, sizes)[row + 1]
    district = np.repeat(list(other.districts), [len(tally.units) for tally in tallies])
    districts, notes = {}, list(counts.notes)
    for name in pd.unique(district[row >= 0]):
        here = (district == name) & (row >= 0)
        part = whole.take(row[here])
        electors, votes = part.electors * share[here], part.votes * share[here, None]
        districts[str(name)] = replace(part, votes=votes, electors=electors)
    if len(rest := np.setdiff1d(np.arange(len(whole.units)), row)):
        districts[NO_DISTRICT] = whole.take(rest)
    if split := [whole.units[i] for i in np.flatnonzero(pieces > 1)]:
        notes.append(
            f"{counts.source}: unit {listing(split)} lies in several districts, and was shared "
            f"among them in proportion to its votes in {other.source}."
        )
    return replace(counts, districts=districts, notes=notes)


def _same_districts(before: Counts, after: Counts) -> Aligned:
    ours, theirs = list(before.districts), list(after.districts)
    found = positions(ours, theirs)
    gone = [name for name, i in zip(ours, found, strict=True) if i < 0]
    new = [name for i, name in enumerate(theirs) if i not in found]
    if gone and new and NO_DISTRICT not in (*gone, *new):
        raise InputError(
            after.source,
            f"district {listing(gone)} is missing, but is in {before.source}",
            f"{labels.hint(gone[0], new)}Both tables need the same districts: correct or --recode "
            "the labels, or leave them out with --where.",
        )
    districts = {
        name: (before.districts[name], after.districts[theirs[i]])
        for name, i in zip(ours, found, strict=True)
        if i >= 0
    }
    for side, (counts, names) in enumerate(((before, gone), (after, new))):
        for name in names:
            _refuse_stray(counts, name, districts, side)
    left_out = dict.fromkeys(gone, f"It is not in {after.source}.")
    left_out |= dict.fromkeys(new, f"It is not in {before.source}.")
    return Aligned((before.source, after.source), districts, left_out)


def _refuse_stray(
    counts: Counts, name: str, districts: dict[str, tuple[Tally, Tally]], side: int
) -> None:
    """A district whose rows are just those that another lacks is that one, misspelt."""
    stray = counts.districts[name]
    rows = {(stray.units[u], stray.options[o]) for u, o in np.argwhere(stray.votes).tolist()}
    units = {unit for unit, _ in rows}
    for other, tallies in districts.items():
        own, theirs = tallies[side], tallies[1 - side]
        if rows and units <= set(theirs.units):
            present = units & set(own.units)
            if {row for row in rows if row[0] in present} <= set(own.unstated):
                problem = f"district '{name}' has just the rows that '{other}' lacks"
                raise InputError(counts.source, problem, "Spell the district the same throughout.")


def _settle_postal(
    aligned: Aligned, sides: tuple[Counts, Counts], rule: str, turnout: bool
) -> None:
    shared = ({name: own[side] for name, own in aligned.districts.items()} for side in (0, 1))
    found = list(map(postal.postal_units, shared, (counts.stated for counts in sides)))
    if not any(marks.any() for side in found for marks in side.values()):
        return
    if rule == "auto":
        rule = "allocate" if turnout or not _same_postal_voters(aligned, found) else "own"
    for name, tallies in aligned.districts.items():
        settled = []
        for side, tally in enumerate(tallies):
            marks = found[side][name]
            own = rule == "own" or not tally.sizes[~marks].any()
            aligned.record(
                name, side, marks, "postal" if own else "allocated", tally.units if own else ""
            )
            settled.append((postal.as_own_units if own else postal.allocated)(tally, marks))
        aligned.districts[name] = settled[0], settled[1]
    for change, done, other in (
        ("postal", "stay units of their own", "allocate"),
        ("allocated", "were shared among the stations of their place", "own"),
    ):
        if told := " and ".join(aligned.told(change)):
            aligned.notes.append(
                f"Taken as postal, early or administrative votes, {told} {done}. See stations.csv, "
                f"and --postal {other}."
            )


def _same_postal_voters(aligned: Aligned, found: list[dict[str, Bools]]) -> bool:
    """Whether postal units are on both sides, and keep roughly in step with the stations."""
    sizes, marks = [], []
    for name, tallies in aligned.districts.items():
        pairs = Pairs.of(*tallies, by_votes=True)
        first, second = (np.append(side[name], False) for side in found)
        sizes.append(pairs.sizes)
        marks.append(first[pairs.first] | second[pairs.second])
    own, rest = np.vstack(sizes)[np.hstack(marks)], np.vstack(sizes)[~np.hstack(marks)]
    ratio = Growth.of(rest[(rest > 0).all(axis=1)]).ratio
    own = own * [ratio, 1]
    return bool(np.abs(np.diff(own)).sum() < postal.MOST_CHANGE * own.max(axis=1).sum())


def _follow(aligned: Aligned, table: Table) -> None:
    links = lookups.read_links(table, list(aligned.districts))
    lookups.check_links(table, links, *map(list, zip(*aligned.districts.values(), strict=True)))
    for name, (before, after) in aligned.districts.items():
        if "weight" in links:
            aligned.districts[name] = lookups.moved(links, name, before, after), after
        else:
            aligned.pool(name, lookups.linked(links, name, before, after), "linked")
    if "weight" in links:
        aligned.notes.append(
            f"The votes of {aligned.sources[0]} were shared among the units of "
            f"{aligned.sources[1]} by {table.name}."
        )
    elif told := " and ".join(aligned.told("linked")):
        aligned.notes.append(f"{table.name} joined {told}, as listed in stations.csv.")


def _keep_covered(aligned: Aligned) -> None:
    """Leave out units that only one side has, if their voters are in none of the other's."""
    tallies = aligned.districts.values()
    if all(a.units == b.units and ((a.sizes > 0) == (b.sizes > 0)).all() for a, b in tallies):
        return
    pairs = {name: Pairs.of(*own, by_votes=True) for name, own in aligned.districts.items()}
    for name, own, growth in _with_growth(pairs):
        sizes, both = own.sizes * [growth.ratio, 1], own.compared
        alone, surplus = sizes[~both].sum(axis=0), np.diff(sizes[both])[:, 0]
        side = int(alone.argmax())
        if not (both.any() and alone[side]) or alone[1 - side] > UNCOVERED * alone[side]:
            continue
        # Had they been merged into other units, those would have grown by as much.
        absorbed = (1 - 2 * side) * surplus.sum()
        doubt = 2 * growth.sd * np.linalg.norm(sizes[both, side])
        large = alone[side] > UNCOVERED * sizes[:, side].sum()
        if absorbed + (0 if large else doubt) > alone[side] / 2 or (side and not large):
            continue
        outside = ~both & (sizes[:, side] > 0) & (large | ~own.matched)
        kept = []
        for i, (tally, at) in enumerate(
            zip(aligned.districts[name], (own.first, own.second), strict=True)
        ):
            out = np.isin(np.arange(len(tally.units)), at[outside])
            aligned.record(name, i, out & (tally.sizes > 0), "left out")
            kept.append(tally.take(np.flatnonzero(~out)))
        aligned.districts[name] = kept[0], kept[1]
    aligned.warnings += [
        f"{told} have no votes in the other table, whose contest seems not to cover them. They "
        "were left out, and are listed in stations.csv."
        for told in aligned.told("left out")
    ]


def _refuse_mostly_unmatched(aligned: Aligned, pairs: dict[str, Pairs]) -> None:
    """Units count as matched if they have a partner, or a `place` that both tables name."""
    found, sizes, lacking = np.zeros(2), np.zeros(2), (list[str](), list[str]())
    for name, own in pairs.items():
        (before, after), matched = aligned.districts[name], own.matched
        if PLACE in before.places and PLACE in after.places:
            shared = (set(before.places[PLACE]) & set(after.places[PLACE])) - {""}
            places = own.labels(before.places[PLACE], after.places[PLACE])
            matched = matched | pd.Index(places).isin(shared)
        found, sizes = found + own.sizes[matched].sum(axis=0), sizes + own.sizes.sum(axis=0)
        lacking[0].extend(before.units[i] for i in own.first[own.second < 0])
        lacking[1].extend(after.units[i] for i in own.second[own.first < 0])
    if (found < sizes / 2).all():
        raise InputError(
            " and ".join(aligned.sources),
            f"most of their units do not match: {listing(lacking[0], 3)} are only in the first, "
            f"and {listing(lacking[1], 3)} only in the second",
            f"{labels.hint(lacking[0][0], lacking[1][:5000])}Use the same labels in both, give a "
            "--lookup from the first's units to the second's, or name a place that both have: "
            "--column place=NAME.",
        )
