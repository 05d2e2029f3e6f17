"""Let each side's totals say whether a column of the other holds votes."""

from dataclasses import replace

import numpy as np

from mrp_ei.inputs.counts import Counts
from poststrat import InputError, labels, signs, words
from poststrat.arrays import Floats, Ints
from poststrat.roles import Finding, Role, described, stated_roles

# Totals within this log ratio of each other count the same people.
SAME = 0.02
# Turnout varies by less than this fraction of what parties' ratios do.
STEADY_TURNOUT = 0.35
# The log of turnout has a smaller sd between units than this, and of a party's odds seldom.
TURNOUT_SD = 0.25
# A difference in steadiness counts at this many standard errors.
CLEAR = 3.0


def positions(ours: list[str], theirs: list[str]) -> Ints:
    return np.arange(len(ours)) if ours == theirs else labels.locate(ours, theirs)


def _laid_out(votes: Floats, options: list[str], names: list[str]) -> Floats:
    """Votes under `names`, whose last takes any other option."""
    return votes @ np.eye(len(names))[[names.index(o) if o in names else -1 for o in options]]


def _side_by_side(ours: Counts, theirs: Counts) -> list[tuple[list[str], Floats]]:
    """Each side's options and votes (unit, option) in the units of both.

    Options that half the districts lack are added up last, under no name.
    """
    names = []
    for side in (ours, theirs):
        listed = [option for tally in side.districts.values() for option in tally.options]
        distinct, uses = np.unique(listed, return_counts=True)
        names.append([*distinct[uses > len(side.districts) / 2].tolist(), ""])
    parts: list[list[Floats]] = [[np.zeros((0, len(own)))] for own in names]
    others = list(theirs.districts.values())
    found = positions(list(ours.districts), list(theirs.districts))
    for tally, i in zip(ours.districts.values(), found, strict=True):
        if i >= 0:
            match = positions(tally.units, others[i].units)
            rows = np.flatnonzero(match >= 0), match[match >= 0]
            for own, row, shown, part in zip((tally, others[i]), rows, names, parts, strict=True):
                part.append(_laid_out(own.votes[row], own.options, shown))
    votes = [np.vstack(part) for part in parts]
    used = votes[0].any(axis=1) & votes[1].any(axis=1)
    return [(own, grid[used]) for own, grid in zip(names, votes, strict=True)]


def _steadier(one: Floats, other: Floats) -> float:
    """By how many standard errors `one` varies less than `other`, in the same units."""
    excess = np.abs(other - np.median(other)) - np.abs(one - np.median(one))
    excess = excess.clip(*np.quantile(excess, [0.05, 0.95])).round(12)
    return float(excess.mean() * np.sqrt(len(excess)) / (excess.std() + 1e-12))


def unclear(source: str, name: str, problem: str) -> InputError:
    remedy = f'Say what it is: --role "{name}=" followed by option, electorate or unused.'
    return InputError(source, f"'{name}' {problem}", remedy)


def outnumbers(column: Floats, rest: Floats) -> bool:
    """Whether a column is above all the others together, as an electorate or a landslide is."""
    return bool(rest.any(axis=0).sum() > 1 and signs.holds(column, rest.sum(axis=1)))


def _is_not_votes(
    source: str, name: str, column: Floats, rest: Floats, other: Floats, ceiling: bool
) -> bool:
    """Judge a column that outnumbers the `rest` (unit, option) by the `other` side's totals.

    If they are a `ceiling`, they count everyone who could vote.
    """
    used = rest.any(axis=1) & (other > 0)
    column, rest, other = column[used], rest[used], other[used]
    without, within = (np.log((rest.sum(axis=1) + own) / other) for own in (0, column))
    if ceiling:
        return bool(np.median(within) > 0.2 and np.median(without) < SAME)
    near, far = np.median(np.abs(without)), np.median(np.abs(within))
    if near > far / 3 or far < SAME:
        return False
    if near < SAME or _steadier(without, within) > 0:
        return True
    raise unclear(source, name, "outnumbers all the other options, and the other table's votes")


def _twins_are_not_votes(
    source: str, name: str, ours: Floats, at: int, theirs: Floats, twin: int
) -> bool:
    """Whether column `at` of `ours` is not votes, given its `twin` among `theirs`."""
    column, rest = ours[:, at], np.delete(ours, at, axis=1)
    again, their_rest = theirs[:, twin], np.delete(theirs, twin, axis=1)
    size, large = rest.sum(axis=1), outnumbers(column, rest) and outnumbers(again, their_rest)
    if (column == again).mean() > 0.95:
        telling = len(size) >= signs.FEWEST and (column > 0).mean() > 0.9
        if telling and not (large or signs.is_like_a_count(column, size)):
            raise unclear(source, name, "is the same in both tables, and unrelated to the votes")
        return large
    if not large:
        return False
    own, others, whole = (
        np.log((a + 0.5) / (b + 0.5))
        for a, b in ((column, again), (size, their_rest.sum(axis=1)), (ours.sum(1), theirs.sum(1)))
    )
    if (others == 0).mean() > 0.9 and (whole == 0).mean() < 0.5:
        return True
    # Electors are steadier than electors and votes together. A party is less steady than turnout.
    steadier = _steadier(own, whole)
    bar = CLEAR / 3 if signs.follows(column, rest, STEADY_TURNOUT) else CLEAR
    bar = -CLEAR if signs.follows(column, rest) else bar
    like_turnout = signs.scatter(np.log((size + 0.5) / (column + 0.5))) < TURNOUT_SD
    if like_turnout and steadier > bar:
        raise unclear(source, name, "outnumbers all the other options, and varies as electors do")
    return False


def _without(counts: Counts, name: str, is_electorate: bool) -> Counts:
    districts = {}
    for district, tally in counts.districts.items():
        if is_electorate and name in tally.options and np.isnan(tally.electors).all():
            tally = replace(tally, electors=tally.votes[:, tally.options.index(name)])
        districts[district] = tally.without(name)
    role = Role.ELECTORATE if is_electorate else Role.UNUSED
    finding = Finding(name, role, "holds no votes, to judge by the other table")
    warnings = [*counts.warnings, *described(counts.source, [finding])]
    findings = [*counts.findings, finding]
    return replace(counts, districts=districts, warnings=warnings, findings=findings)


def is_special(name: str) -> bool:
    """Non-voters and catch-alls often outnumber the rest, or repeat from one table to another."""
    return words.says_any(name, words.NON_VOTING, words.SPOILT, words.CATCH_ALL)


def _open_to_doubt(counts: Counts, name: str) -> bool:
    stated = counts.chosen or stated_roles(counts.stated, [name])[0]
    return bool(name) and not (stated or is_special(name))


def checked_against(counts: Counts, people: Floats, row: Ints, everyone: bool) -> Counts:
    """Results without an electorate that a voter file reveals.

    `row` is each of its units' position among the results. It may list `everyone` who could vote.
    """
    _, names, votes, _ = counts.stacked()
    votes, people = votes[row[row >= 0]], people[row >= 0]
    at = int(votes.sum(axis=0).argmax())
    column, rest = votes[:, at], np.delete(votes, at, axis=1)
    suspect = len(votes) >= signs.FEWEST_TO_TELL and _open_to_doubt(counts, names[at])
    if suspect and outnumbers(column, rest):
        found = _is_not_votes(counts.source, names[at], column, rest, people, everyone)
        return _without(counts, names[at], is_electorate=True) if found else counts
    return counts


def cross_checked(before: Counts, after: Counts, abstain: bool) -> tuple[Counts, Counts]:
    """Both sides, without the electorates and codes that only the other side reveals."""
    sides, tables = [before, after], _side_by_side(before, after)
    if len(tables[0][1]) < signs.FEWEST_TO_TELL:
        return before, after
    sizes = [np.sort(votes.sum(axis=0)) for _, votes in tables]
    if np.array_equal(sizes[0], sizes[1]):
        return before, after
    for side in (1, 0):
        counts, (names, ours), (their_names, theirs) = sides[side], tables[side], tables[1 - side]
        other = theirs.sum(axis=1)
        for at, name in enumerate(names):
            column, rest = ours[:, at], np.delete(ours, at, axis=1)
            if not _open_to_doubt(counts, name):
                continue
            twin = int(labels.locate([name], their_names)[0])
            if twin >= 0:
                found = _twins_are_not_votes(counts.source, name, ours, at, theirs, twin)
            elif (rest.sum(axis=1) == other).mean() > 0.9 and (column > 0).mean() > 0.5:
                found = True
            else:
                found = (side == 1 or not abstain) and outnumbers(column, rest)
                found = found and _is_not_votes(counts.source, name, column, rest, other, abstain)
            if found:
                electors = outnumbers(column, rest) and signs.grows_with(column, rest.sum(axis=1))
                sides[side] = _without(counts, name, electors)
                if twin >= 0:
                    sides[1 - side] = _without(sides[1 - side], their_names[twin], electors)
                return cross_checked(sides[0], sides[1], abstain)
    return before, after
