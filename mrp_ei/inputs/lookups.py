"""Old stations put on new ones, by a lookup or by their boundaries."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import ONE_DISTRICT, Tally, districts_of
from poststrat import labels
from poststrat.arrays import Floats, Ints, sum_by
from poststrat.errors import listing
from poststrat.io import Source, read_table
from poststrat.matching import common_classes
from poststrat.table import Table

if TYPE_CHECKING:
    from poststrat.geography.boundaries import Shapes


def pooled(tally: Tally, codes: Ints, names: list[str]) -> Tally:
    """The units that share a code, added together. Each takes its places from its first station."""
    first = np.full(len(names), -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return Tally(
        names,
        tally.options,
        sum_by(codes, tally.votes, len(names)),
        sum_by(codes, 1.0 * tally.stated, len(names)) > 0,
        sum_by(codes, tally.electors, len(names)),
        {name: np.append(own, "")[first] for name, own in tally.places.items()},
    )


def pool_names(before: Tally, after: Tally, codes: tuple[Ints, Ints]) -> list[str]:
    """A label for each code, such as `12 + 13` or `12 + 6 more`."""
    members: list[list[list[str]]] = [[[], []] for _ in range(max(map(max, codes)) + 1)]
    for side, (tally, own) in enumerate(zip((before, after), codes, strict=True)):
        for unit, code in zip(tally.units, own.tolist(), strict=True):
            members[code][side].append(unit)
    names, taken = [], set[str]()
    for old, new in members:
        units = max(old, new, key=len)
        name = " + ".join(units if len(units) < 3 else [units[0], f"{len(units) - 1} more"])
        while name in taken:
            name += "*"
        names.append(name)
        taken.add(name)
    return names


def from_shapes(old: Source, new: Source, unit: str) -> Table:
    """A lookup of the share of each old unit's land that is in each new one."""
    from poststrat.geography import overlaps, read_boundaries

    before, after = (read_boundaries(cast("Shapes", shapes), area=unit) for shapes in (old, new))
    return read_table(overlaps(before, after), "boundaries")


def read_links(table: Table, districts: list[str]) -> pd.DataFrame:
    """A lookup's `district`, `from`, `to` and, if it has one, `weight`."""
    links = table.labelled(["from", "to"]).assign(district=districts_of(table, districts))
    if table.find("weight"):
        links["weight"] = table.counts("weight")
        return links[links["weight"] > 0]
    return links


def _ends(links: pd.DataFrame, name: str, before: Tally, after: Tally) -> tuple[Ints, Ints, Floats]:
    """The links between this district's units. A unit that has none is linked to its namesake."""
    own = links[links["district"].isin([name, ONE_DISTRICT])]
    old, new = (
        labels.locate_rows(own[side].array.remove_unused_categories(), tally.units)
        for side, tally in (("from", before), ("to", after))
    )
    found = (old >= 0) & (new >= 0)
    weight = own["weight"].to_numpy(float) if "weight" in own else np.ones(len(own))
    same = labels.locate(before.units, after.units)
    rest = np.setdiff1d(np.flatnonzero(same >= 0), old[found])
    ones = np.ones(len(rest))
    return (
        np.append(old[found], rest),
        np.append(new[found], same[rest]),
        np.append(weight[found], ones),
    )


def check_links(table: Table, links: pd.DataFrame, before: list[Tally], after: list[Tally]) -> None:
    for side, tallies in (("from", before), ("to", after)):
        units = [unit for tally in tallies for unit in tally.units]
        found = labels.locate_rows(links[side].array, units) >= 0
        if not found.any():
            problem = (
                f"none of its labels in '{side}' ({listing(links[side].unique(), 3)}) is a unit"
            )
            raise table.error(
                problem, "Put the first table's units in 'from', the second's in 'to'."
            )
        repeated = pd.Series(units)[pd.Series(units).duplicated()]
        if (
            not table.find("district")
            and (labels.locate_rows(links[side].array, repeated) >= 0).any()
        ):
            problem = "the units that it names recur in several districts"
            raise table.error(problem, "Add the column 'district' to the lookup.")


def linked(links: pd.DataFrame, name: str, before: Tally, after: Tally) -> tuple[Ints, Ints]:
    """A code for each unit on either side, shared by those that the links join."""
    old, new, _ = _ends(links, name, before, after)
    return common_classes(old, new, (len(before.units), len(after.units)))


def moved(links: pd.DataFrame, name: str, before: Tally, after: Tally) -> Tally:
    """The first side's votes, shared among the second's units by weight."""
    old, new, weight = _ends(links, name, before, after)
    rest = np.setdiff1d(np.arange(len(before.units)), old)
    share = np.append(weight / np.bincount(old, weight)[old], np.ones(len(rest)))
    used, codes = np.unique(new, return_inverse=True)
    pieces = before.take(np.append(old, rest))
    pieces = replace(pieces, votes=pieces.votes * share[:, None], electors=pieces.electors * share)
    names = [after.units[i] for i in used.tolist()] + [before.units[i] for i in rest.tolist()]
    return pooled(pieces, np.append(codes, len(used) + np.arange(len(rest))), names)
