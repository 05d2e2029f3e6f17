"""The roles of a table's columns of numbers: which hold votes, and which describe them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from poststrat import signs, sums, words
from poststrat.arrays import Floats, Ints
from poststrat.errors import InputError, listing
from poststrat.roles import Finding, Role, not_a_sum, stated_roles

CHOICES = (Role.OPTION, Role.NON_VOTING, Role.CATCH_ALL)
# Spoilt and blank ballots are at most this share of the valid ones.
MOST_SPOILT = 0.15
# A total that is exact in this share of units must be about right in the rest.
MOSTLY = 0.8
CHOOSE = (
    "Choose the options' columns, as in --from-column 'A..F' or --read 'FILE: keep=unit,A..F', "
    'or say what each is: --role "{0}=option" or --role "{0}=unused".'
)


@dataclass(eq=False)
class _Columns:
    """Columns under examination. Those with no finding at the end are options."""

    source: str
    names: Sequence[str]
    values: Floats
    stated: list[Role | None]
    found: dict[int, Finding] = field(default_factory=dict)

    @cached_property
    def filled(self) -> Floats:
        return np.asfortranarray(np.nan_to_num(self.values))

    @cached_property
    def sizes(self) -> set[int]:
        """The columns whose names say that they count a whole unit."""
        vocabularies = (words.TOTAL, words.BALLOTS, words.ELECTORATE)
        return {i for i in range(len(self.names)) if self.called(i, *vocabularies)}

    @property
    def left(self) -> list[int]:
        return [i for i in range(len(self.names)) if i not in self.found]

    @property
    def open(self) -> list[int]:
        """Those whose role is neither stated nor found."""
        return [i for i in self.left if self.stated[i] is None]

    def called(self, i: int, *vocabularies: re.Pattern[str]) -> bool:
        return self.stated[i] is None and words.says_any(self.names[i], *vocabularies)

    def of(self, columns: int | list[int] | Ints) -> Floats:
        return self.filled[:, columns]

    def beside(self, i: int) -> list[int]:
        """The other columns that may still be options."""
        return [j for j in self.left if j != i and j not in self.sizes]

    def settle(self, i: int, role: Role, reason: str) -> None:
        self.found[i] = Finding(self.names[i], role, reason)

    def unclear(self, columns: Sequence[int], problem: str) -> InputError:
        names = [self.names[i] for i in columns]
        return InputError(self.source, f"{listing(names)} {problem}", CHOOSE.format(names[0]))


def column_roles(
    source: str,
    names: Sequence[str],
    values: Floats,
    stated: Mapping[str, str],
    *,
    listed: bool = False,
    chosen: bool = False,
    seats: int = 1,
) -> list[Finding]:
    """The role of each column of a table of votes by place.

    Parameters
    ----------
    source : str
        The table, for messages.
    names : sequence of str
        The columns of a wide table, or the labels in a long table's column of options.
    values : array
        (place, column), with places in the order of their labels and NaN for a blank.
    stated : mapping
        The roles that the user gave.
    listed : bool
        The names are labels that the table lists as options, so none is a code or a rate.
    chosen : bool
        The user picked these columns, so only their totals are looked for.
    seats : int
        Each voter's votes. With several, slates keep steady shares just as two contests do.

    Returns
    -------
    list of Finding
        One for each name. If the options are shares, the size of each place has the role `count`.
        What arithmetic and names leave in doubt is refused.

    Examples
    --------
    >>> values = np.array([[512.0, 304, 816, 2024], [128, 377, 505, 2024], [91, 83, 174, 2024]])
    >>> found = column_roles("votes.csv", ["A", "B", "Samtals", "year"], values, {})
    >>> [str(finding.role) for finding in found]
    ['option', 'option', 'total', 'unused']
    """
    table = _Columns(source, names, np.abs(values), stated_roles(stated, names))
    for i, role in enumerate(table.stated):
        if role is not None and role not in CHOICES:
            table.settle(i, role, "")
    if not (listed or chosen):
        _codes(table)
    if not _size_of_shares(table):
        rates = [] if chosen else _rates(table, listed)
        if not chosen:
            _electorates(table)
        totals = _totals(table)
        _ballots(table)
        _check_rates(table, rates)
        if not chosen:
            _outside_totals(table, totals)
        if not chosen and seats == 1:
            _refuse_two_contests(table)
    return [table.found.get(i, Finding(name, Role.OPTION)) for i, name in enumerate(names)]


def _codes(table: _Columns) -> None:
    for i in sorted(table.open, key=lambda i: not table.called(i, words.CODE)):
        column, named = table.of(i), table.called(i, words.CODE)
        if i in table.sizes or not (named or (column > 0).mean() > MOSTLY) or not table.beside(i):
            continue
        rest = table.of(table.beside(i))
        if named and signs.is_like_a_count(column, rest.sum(axis=1)):
            continue
        if named or signs.is_serial(column, rest):
            is_date = ((column > 1700) & (column < 2200) | (column > 10 * rest.sum(1).max())).all()
            if not (named or is_date or np.ptp(column)):
                # Among a few units, or units of one size, a made-up option may well be constant.
                size = rest.sum(axis=1)
                alike = len(size) < signs.FEWEST or size.std() < size.mean() / 5
                special = (words.SPOILT, words.CATCH_ALL, words.NON_VOTING, words.SHARE)
                if alike or table.called(i, *special):
                    continue
                if not table.called(i, words.SEATS):
                    raise table.unclear([i], f"is {column[0]:g} everywhere, unlike votes")
            table.settle(i, Role.UNUSED, "holds no votes but codes, years or positions")
        elif not table.called(i, words.SHARE) and signs.ignores_size(column, rest.sum(axis=1)):
            raise table.unclear([i], "is no larger in large units, unlike votes")


def _size_of_shares(table: _Columns) -> bool:
    """Find the column that gives each place's size, if the options are shares of it."""
    sizes = [i for i in table.open if table.called(i, words.TOTAL, words.BALLOTS)]
    sizes = [i for i in sizes if table.of(i).max() > 1 and not table.called(i, words.SHARE)]
    sizes.sort(key=lambda i: table.called(i, words.ELECTORATE))
    named = [i for i, role in enumerate(table.stated) if role in (Role.TOTAL, Role.COUNT)] or sizes
    if not (named or table.open):
        return False
    size = named[0] if named else max(table.open, key=lambda i: table.of(i).sum())
    rest, total = table.beside(size), table.of(size)
    shares = table.of(rest)[total > 0]
    if not shares.size or np.allclose(shares.sum(axis=1), total[total > 0], rtol=sums.NEAR):
        return False
    if named:
        fractional = (shares % 1).any() or all(table.called(i, words.SHARE) for i in rest)
        small = shares.max() <= 1 or (shares.max() <= 100 and total.max() > 150)
        are_shares = signs.whole(shares.sum(axis=1)) or (
            fractional and small and not signs.grows_with(shares.sum(axis=1), total[total > 0])
        )
    else:
        are_shares = (
            len(np.unique(shares[:1000], axis=0)) >= signs.FEWEST_TO_TELL
            and not ((total % 1).any() or signs.whole(shares.sum(axis=1) + total[total > 0]))
            and not table.called(size, words.ELECTORATE)
            and (signs.are_fractions(shares) or signs.whole(shares.sum(axis=1)) == 100)
            and shares.any(axis=0).sum() > signs.whole(shares.sum(axis=1)) / 100
        )
    if are_shares:
        for i in set(table.left) - {size, *rest}:
            table.settle(i, Role.UNUSED, "holds no votes")
        table.found[size] = Finding(table.names[size], Role.COUNT)
    return bool(are_shares)


def _rates(table: _Columns, listed: bool) -> list[int]:
    """Set aside what may be percentages beside counts. Returns those that no name vouches for."""
    small = [i for i in table.open if table.of(i).max() <= 100]
    named = [i for i in small if table.called(i, words.SHARE)]
    named += [i for i in table.open if table.called(i, words.SHARE) and (table.of(i) % 1).any()]
    unnamed = [] if listed else [i for i in small if i not in named]
    rates = [i for i in unnamed if (table.of(i) % 1).any()]
    if not rates and len(unnamed) > 1 and len(table.values) >= signs.FEWEST_TO_TELL:
        hundred = np.column_stack([table.of(unnamed), 100.0 * table.of(unnamed).any(axis=1)])
        rates = [unnamed[i] for i in signs.adding_to_last(hundred)]
    rates = rates or [
        i for i in unnamed if signs.is_whole_percentage(table.of(i), table.of(table.beside(i)))
    ]
    counts = [i for i in table.beside(-1) if i not in (*named, *rates)]
    if len(counts) < 2 or table.of(counts).max() <= 1:
        return []
    if (table.of(counts) % 1).any() and not named:
        rates = [i for i in rates if signs.is_ratio(table.of(i), table.of(counts))]
    for i in (*named, *rates):
        table.settle(i, Role.SHARE, "holds no votes but percentages")
    return rates


def _check_rates(table: _Columns, rates: list[int]) -> None:
    """Small fractions that are no ratio of the counts are counts themselves, or covariates."""
    votes = table.of(table.left)
    wholes = [i for i, f in table.found.items() if f.role in (Role.TOTAL, Role.ELECTORATE)]
    size, split = votes.sum(axis=1), table.of(rates).sum(axis=1)
    add_up = not (np.round(size + split, 6) % 1).any() and not signs.whole(split)
    for i in rates:
        if not signs.is_ratio(table.of(i), votes, table.of(wholes)):
            if not (add_up or len(size) < signs.FEWEST or signs.grows_with(table.of(i), size)):
                raise table.unclear([i], "has fractions that do not grow with the votes")
            del table.found[i]


def _electorates(table: _Columns) -> None:
    for i in [i for i in table.open if table.called(i, words.ELECTORATE)]:
        rest = table.beside(i)
        # `Registered` beside `Not registered` is an option.
        if not rest or any(table.names[i].casefold() in table.names[j].casefold() for j in rest):
            continue
        if len(rest) > 1 or signs.holds(table.of(i), table.of(rest[0])):
            table.settle(i, Role.ELECTORATE, "holds no votes but electors")


def _totals(table: _Columns) -> dict[int, set[int]]:
    """Settle the columns that are sums of others, and give each one's parts."""
    given = [i for i, role in enumerate(table.stated) if role is Role.ELECTORATE]
    left = [i for i in table.left if i not in given]
    named = np.array([table.called(i, words.TOTAL, words.BALLOTS, words.ALL) for i in left], bool)
    found = sums.summing_columns(table.values[:, left], named) if len(left) > 1 else {}
    totals = {
        left[i]: {left[part] for part in parts.tolist()}
        for i, parts in found.items()
        if table.stated[left[i]] is None
    }
    for i, parts in totals.items():
        total, summed = table.values[:, i], table.of(table.left).sum(axis=1) - table.of(i)
        summed = np.minimum(summed, np.maximum(total, table.of(sorted(parts)).sum(axis=1)))
        gap = np.abs(total - summed)[~np.isnan(total)]
        far = np.abs(total - summed) > 20 + MOST_SPOILT * np.maximum(total, summed)
        if far.any() and (gap < 0.5).mean() >= MOSTLY:
            row = int(np.argmax(far))
            raise InputError(
                table.source,
                f"'{table.names[i]}' is not the sum of the options everywhere: one row says "
                f"{total[row]:,.0f}, and its options add up to {summed[row]:,.0f}",
                f'Correct the counts, or ignore the total with --role "{table.names[i]}=unused".',
            )
        table.settle(i, Role.TOTAL, "is a total")
    return totals


def _ballots(table: _Columns) -> None:
    """Settle the columns that are a little above the options' sum, as ballots cast are."""
    largest = sorted(table.open, key=lambda i: -table.of(i).sum())
    for i in (i for i in largest if i in table.sizes or i in largest[: len(table.sizes) + 2]):
        if not (rest := table.beside(i)):
            continue
        column, votes = table.of(i), table.of(rest)
        named = table.called(i, words.TOTAL, words.BALLOTS)
        if named:
            votes = votes[:, [not table.called(j, words.NON_VOTING) for j in rest]]
        above = signs.holds(column, votes.sum(axis=1))
        close = above and column.sum() <= (1 + MOST_SPOILT) * votes.sum()
        if close and (named or signs.follows(column, votes)):
            table.settle(i, Role.TOTAL, "holds no votes but ballots, a few more than the options")
        elif named and not column.any():
            table.settle(i, Role.UNUSED, "is empty")
        elif table.called(i, words.TOTAL):
            if votes.sum() > column.sum() and len(rest) > 1:
                problem = f"add up to more than '{table.names[i]}': they overlap, or mix contests"
                raise table.unclear(rest, problem)
            raise not_a_sum(table.source, table.names[i], Role.OPTION)
        elif named and above and len(rest) > 1:
            table.settle(i, Role.UNUSED, "holds no votes but ballots or voters")
        elif named and len(rest) > 1:
            raise table.unclear([i], "sounds like a count of ballots, but is not the others' sum")


def _outside_totals(table: _Columns, totals: dict[int, set[int]]) -> None:
    """A total of nearly all the votes says which columns are options, and casts doubt on others."""
    votes = [i for i in table.left if not table.called(i, words.NON_VOTING)]
    largest = sorted(totals, key=lambda i: -table.of(i).sum())
    for i in largest:
        apart = [j for j in largest if j != i and not totals[i] & totals[j]]
        for j in apart + [j for j in votes if j in table.open and j not in totals[i]]:
            if signs.count_the_same(table.of(i), table.of(j), 0.1 if j in totals else sums.NEAR):
                raise table.unclear([j, i], "seem to count the same people twice")
    for i in largest[::-1]:
        outside = [j for j in votes if j in table.open and j not in totals[i] and table.of(j).any()]
        size, beyond = table.of(i).sum(), table.of(outside).sum()
        called = table.called(i, words.BALLOTS)
        if not (called or beyond <= MOST_SPOILT * size or len(totals[i]) > 2 * len(outside)):
            continue
        for j in outside:
            if table.called(j, words.SPOILT):
                table.settle(j, Role.UNUSED, "holds no valid votes")
            elif signs.holds(table.of(j), table.of(i)) and outside == [j]:
                table.settle(j, Role.ELECTORATE, "holds no votes but electors")
        doubtful = [j for j in outside if j in table.open and not table.called(j, words.CATCH_ALL)]
        if doubtful:
            raise table.unclear(doubtful, f"is not part of the total '{table.names[i]}'")


def _refuse_two_contests(table: _Columns) -> None:
    left = table.left
    half = signs.one_contest_of_several(table.of(left))
    if half is not None and all(table.stated[left[i]] is None for i in half):
        names = [table.names[left[i]] for i in half]
        raise InputError(
            table.source,
            f"it seems to mix contests: {listing(names)} take the same share of every unit",
            "Keep one contest, with --where, --from-column or --to-column. If it is one contest, "
            f'give --role "{names[0]}=option".',
        )
