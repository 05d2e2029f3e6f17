"""Scale margins whose totals disagree, and say what changed."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints, divide
from poststrat.bands import span
from poststrat.errors import InputError, listing
from poststrat.ipf import AIM, sweep_margins
from poststrat.margins import Margin, choose
from poststrat.matching import common_classes, tally

# A margin that another spells out in full would be erased by scaling. That is done only where
# under this share of the people differ, as they do after rounding; more is a conflict.
MOST_OVERRULED = 0.01
MOST_SWEEPS = 1000
# Sampling, rounding and a few years' change move a total by less than this factor.
MOST_APART = 1.1
# A margin that only adds children to the leader's adults is under this many times as large.
MOST_WIDER = 1.33
# In one place of at least so many people, two counts of them are within this factor.
MOST_APART_LOCALLY, FEWEST_TO_COMPARE = 2.0, 500
YOUNGEST_VOTER = 16
_NOT_APPLICABLE = re.compile(r"does not apply|not applicable|no code required|not in universe|niu")


def leading(margins: Sequence[Margin], population: str | None) -> Margin:
    """The margin that sets each area's total: as named, or populations, or the first in counts."""
    choices = choose(margins, [population]) if population else margins
    if not (local := [margin for margin in choices if margin.level == "area"]):
        raise InputError(
            choices[0].source,
            "there is no column 'area', so nothing counts the people in each area",
            "Add or rename the column, or give the areas' totals (--populations).",
        )
    return min(local, key=lambda margin: (bool(margin.variables), margin.in_shares))


def compare_populations(margin: Margin, leader: Margin, asked: bool) -> list[str]:
    """Households, or children, are not scaled to adults unless `asked`.

    A margin that is somewhat larger may hold the leader's people and more, as sex for all ages
    holds that of adults. Unless it lists the children, it passes with a note.
    """
    wanted, totals = tally(margin.place_of, leader.totals), margin.totals
    if margin.in_shares or leader.in_shares or not wanted[totals > 0].any():
        return []
    ours, theirs, place = totals.sum(), wanted[totals > 0].sum(), ""
    bands = (span(label) for _, values in margin.categories.items() for label in values.unique())
    children = any(ends and ends[0] < ends[1] < YOUNGEST_VOTER for ends in bands)
    differs = not 1 / MOST_APART <= ours / theirs <= (MOST_APART if children else MOST_WIDER)
    larger, smaller = np.maximum(wanted, totals), np.minimum(wanted, totals)
    apart = (larger > MOST_APART_LOCALLY * smaller) & (larger > FEWEST_TO_COMPARE) & (totals > 0)
    if apart.any() and not differs:
        worst = int(np.argmax(apart))
        ours, theirs, place = totals[worst], wanted[worst], f" in {margin.where(worst)}"
    said = (
        f"margin '{margin.name}' counts {ours:,.0f}{place} and '{leader.name}' counts "
        f"{theirs:,.0f}, so they are of different populations"
    )
    if (differs or place) and not asked:
        raise InputError(
            margin.source,
            said,
            "Leave out those who do not belong, as in --where 'age>=18'. Or, if the one's shares "
            f"hold for the other's people, say whose total is right: --population '{leader.name}'.",
        )
    note = f"{margin.source}: {said}. Its shares were taken to hold for that one's people."
    return [note] if differs or place or ours > MOST_APART * theirs else []


def refuse_not_applicable(margins: Sequence[Margin]) -> None:
    """With no seed, nothing ties those who were not asked, such as children, to their age."""
    for margin in margins:
        if all(set(other.variables) <= set(margin.variables) for other in margins):
            continue
        for variable, values in margin.categories.items():
            for label in (c for c in values.cat.categories if _NOT_APPLICABLE.match(labels.key(c))):
                if people := margin.counts[values == label].sum():
                    raise InputError(
                        margin.source,
                        f"{variable} '{label}' holds {people / margin.counts.sum():.0%} of its "
                        "people, so the question covers a different population from the others",
                        f"Leave them out of every table, as in --where '{variable}!={label}' "
                        "--where 'age>=16', or give a seed that says who they are.",
                    )


def to_population(margin: Margin, leader: Margin) -> tuple[Margin, list[str]]:
    """Scale a margin, in each of its places, to the leader's total there."""
    wanted, totals = tally(margin.place_of, leader.totals), margin.totals
    if empty := np.array(margin.places)[(totals == 0) & (wanted > 0)].tolist():
        problem = f"margin '{margin.name}' counts nobody in {margin.level} {listing(empty)}"
        raise InputError(margin.source, problem, f"Fill in the counts, or drop the {margin.level}.")
    factor = divide(wanted, totals, otherwise=1.0)
    changed = ~np.isclose(totals, wanted, rtol=1e-9, atol=0)
    scaled = replace(margin, counts=margin.counts * factor)
    return scaled, _scaling(margin, f"the totals of '{leader.name}'", changed, factor[changed])


def to_each_other(margins: Sequence[Margin], ranked: int) -> tuple[list[Margin], list[str]]:
    """Scale each margin to agree with those before it on the variables that they share.

    The first `ranked` margins overrule later ones however much they differ.
    """
    agreed: list[Margin] = []
    notes = []
    for margin in margins:
        rules, names = [], []
        for position, earlier in enumerate(agreed):
            if rule := _shared_totals(margin, earlier):
                classes, totals = rule
                erases = np.bincount(classes).max() == 1
                if position < ranked or not erases or _nearly(margin, totals[classes]).all():
                    rules.append(rule)
                    names.append(earlier.name)
        if rules:
            counts = _scaled(margin, rules)
            moved = ~np.isclose(counts, margin.counts, rtol=1e-7, atol=0)
            to = f"agree with {listing(names)} on the variables that they share"
            notes += _scaling(
                margin, to, moved.sum(axis=0) > 0, counts[moved] / margin.counts[moved]
            )
            margin = replace(margin, counts=counts)
        agreed.append(margin)
    return agreed, notes


def _shared_totals(margin: Margin, other: Margin) -> tuple[Ints, Floats] | None:
    """The class of each of a margin's counts among those that both tell, and the other's totals."""
    pair = (margin, other)
    named = [{labels.key(v): side.categories[v].cat for v in side.variables} for side in pair]
    if not (shared := [variable for variable in named[0] if variable in named[1]]):
        return None
    # Categories may be coarser on one side, and places wider.
    places = common_classes(
        margin.place_of, other.place_of, (len(margin.places), len(other.places))
    )
    kinds = np.zeros(len(margin.counts) + len(other.counts), dtype=np.int64)
    for variable in shared:
        ours, theirs = (side[variable].codes.to_numpy() for side in named)
        sizes = (len(named[0][variable].categories), len(named[1][variable].categories))
        one, two = common_classes(ours[margin.category_of], theirs[other.category_of], sizes)
        kinds = np.unique_inverse(kinds * sum(sizes) + np.append(one[ours], two[theirs]))[1]
    width = max(places[0].max(), places[1].max()) + 1
    ours, theirs = (
        (kind[:, None] * width + place).ravel()
        for kind, place in zip(np.split(kinds, [len(margin.counts)]), places, strict=True)
    )
    return ours, tally(theirs, other.counts.ravel(), (kinds.max() + 1) * width)


def _nearly(margin: Margin, counts: Floats) -> Bools:
    moved = np.abs(counts.reshape(margin.counts.shape) - margin.counts).sum(axis=0) / 2
    return np.asarray(moved <= MOST_OVERRULED * margin.totals)


def _scaled(margin: Margin, rules: list[tuple[Ints, Floats]]) -> Floats:
    """The margin raked to shared totals. Where zeros prevent that, it is left for diagnosis."""
    shape = margin.counts.shape
    rules = [*rules, (np.tile(np.arange(shape[1]), shape[0]), margin.totals)]
    codes, totals = [rule[0] for rule in rules], [rule[1][:, None] for rule in rules]
    flat = margin.counts.reshape(-1, 1)
    counts, misses, _ = sweep_margins(flat, codes, totals, 1e-15, MOST_SWEEPS)
    missed = np.max([np.abs(miss[code, 0]) for miss, code in zip(misses, codes, strict=True)], 0)
    met = missed.reshape(shape).max(axis=0) <= 1000 * AIM * margin.totals
    return np.where(met, counts.reshape(shape), margin.counts)


def _scaling(margin: Margin, to: str, changed: Bools, factors: Floats) -> list[str]:
    if not changed.any():
        return []
    return [
        f"Margin '{margin.name}' was scaled to {to} in {margin.among(changed)}, "
        f"by factors from {factors.min():,.7g} to {factors.max():,.7g}."
    ]
