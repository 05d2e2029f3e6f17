"""What each row and column of a table is. Arithmetic decides, and names break ties."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np
import pandas as pd

from poststrat import labels, sums, words
from poststrat.arrays import Bools, Floats, Ints
from poststrat.errors import InputError, listing
from poststrat.table import Table

# A key with more labels than this is searched as places are: in runs, not in any subset.
MOST_CATEGORIES = 60
# Places are compared on this many sums of their cells.
BUCKETS = 64


class Role(StrEnum):
    """What a column, or the rows with one label, can be."""

    KEY = "key"
    UNIT = "unit"
    POSTAL = "postal"
    OPTION = "option"
    NON_VOTING = "non-voting"
    CATCH_ALL = "catch-all"
    COUNT = "count"
    WEIGHT = "weight"
    TOTAL = "total"
    ELECTORATE = "electorate"
    SHARE = "share"
    COVARIATE = "covariate"
    UNUSED = "unused"


@dataclass(frozen=True)
class Finding:
    """The role of a column or a label. `reason` is empty unless the role was inferred."""

    name: str
    role: Role
    reason: str = ""


def stated_roles(stated: Mapping[str, str], names: Sequence[str]) -> list[Role | None]:
    """The role that the user gave each name, itself or by a pattern with `*`."""
    if not stated:
        return [None] * len(names)
    given = [*map(Role, labels.choose_each("role", "role", stated.values(), [*Role])), None]
    roles = [given[i] for i in labels.locate(names, stated)]
    for pattern in (pattern for pattern in stated if "*" in pattern):
        matches = (fnmatchcase(labels.key(name), labels.key(pattern)) for name in names)
        role = given[list(stated).index(pattern)]
        roles = [
            own or (role if match else None) for own, match in zip(roles, matches, strict=True)
        ]
    return roles


def with_role(stated: Mapping[str, str], names: Sequence[str], *roles: Role | None) -> list[str]:
    """The names that the user gave one of these roles. None stands for no role."""
    return list(compress(names, (role in roles for role in stated_roles(stated, names))))


def described(source: str, findings: Sequence[Finding]) -> list[str]:
    """One sentence for each reason for which something was left out."""
    names: dict[str, dict[str, None]] = {}
    for finding in filter(lambda finding: finding.reason, findings):
        names.setdefault(finding.reason, {})[finding.name] = None
    return [
        f"{source}: {'each of ' * (len(own) > 1)}{listing(own, 8)} {why}, and was left out."
        for why, own in names.items()
    ]


def total_labels(
    source: str,
    names: Sequence[str],
    values: Floats,
    stated: Mapping[str, str],
    groupings: Sequence[Ints] = (),
) -> Bools:
    """The rows of `values` (place, count) that are totals or subtotals of other rows.

    Parameters
    ----------
    source : str
        The table, for messages.
    names : sequence of str
        Each row's label, in the file's order. A label may recur in several groups.
    values : array
        Each row's counts.
    stated : mapping
        The roles that the user gave to labels.
    groupings : sequence of arrays
        Each gives every row's group, such as its district.

    Returns
    -------
    array of bool
        True for each row to leave out. A row called a total that is not one is refused.

    Examples
    --------
    >>> votes = np.array([[512.0, 304], [128, 377], [640, 681]])
    >>> total_labels("votes.csv", ["North", "South", "Kaikki"], votes, {}).tolist()
    [False, False, True]
    """
    code, distinct = pd.factorize(np.array(names, object))
    roles = stated_roles(stated, distinct.tolist())
    found = np.array([role in (Role.TOTAL, Role.UNUSED) for role in roles])[code]
    free = np.array([role is None for role in roles])[code]
    called = np.array([words.says(words.TOTAL, name) for name in distinct])[code] & free
    named = called | np.array([words.says(words.ALL, name) for name in distinct])[code] & free
    for _ in range(2):
        rest = [group[~found] for group in groupings]
        found[~found] = sums.summing_rows(values[~found], named[~found], rest) & free[~found]
        # A label that totals most of its groups is called a total in this file's language.
        learnt = (np.bincount(code, found) > np.bincount(code) / 2)[code] & ~found
        if not learnt.any():
            break
        called, named = called | learnt, named | learnt
    found |= called & ~np.nan_to_num(values).any(axis=1)
    # A polling place may well be the Total Fitness gym.
    sizes = np.nansum(values, axis=1)
    plain = np.array([" " not in name for name in distinct])[code]
    wrong = called & ~found & (plain | (sizes > 1.5 * np.median(sizes)))
    if wrong.any() and not called.all():
        raise not_a_sum(source, str(distinct[code[wrong][0]]), Role.UNIT)
    return found


def not_a_sum(source: str, name: str, otherwise: Role) -> InputError:
    return InputError(
        source,
        f"'{name}' is not the sum of the others, though it looks like a total",
        f'Correct the counts, or say what it is: --role "{name}=total" leaves it out, and '
        f'--role "{name}={otherwise}" keeps it.',
    )


def spread(observation: Ints, label: Ints, amounts: Floats, size: int, rows: int = 0) -> Floats:
    """Amounts as (observation, label), with NaN where there is no row."""
    cell = np.multiply(observation, size, dtype=np.int64)
    cell += label
    rows = max(rows, int(observation.max(initial=-1)) + 1)
    length = rows * size
    summed = np.bincount(cell, amounts, length)
    return np.where(np.bincount(cell, minlength=length), summed, np.nan).reshape(rows, size)


def _totals_of_key(
    source: str,
    key: pd.Categorical,
    others: Sequence[Ints],
    amounts: Floats,
    stated: Mapping[str, str],
) -> list[str]:
    label, order = pd.factorize(key.codes)
    names, cell = key.categories[order].tolist(), np.zeros(len(label), dtype=np.int64)
    if len(names) > MOST_CATEGORIES:
        # A column that is constant within places, such as their region, groups them.
        example, groupings = np.empty(len(names), np.int64), []
        example[label] = np.arange(len(label))
        for other in others:
            if (other[example][label] == other).all():
                groupings.append(other[example].astype(np.int64))
            else:
                cell = cell * 31 + other
        grid = spread(cell % BUCKETS, label, amounts, len(names)).T
        return list(compress(names, total_labels(source, names, grid, stated, groupings)))
    roles = stated_roles(stated, names)
    free = np.array([role is None for role in roles])
    named = free & [words.says_any(n, words.TOTAL, words.ALL) for n in names]
    found = {i for i, role in enumerate(roles) if role in (Role.TOTAL, Role.UNUSED)}
    for other in others:
        size = int(other.max()) + 1
        cell = cell if int(cell.max()) * size < 2**62 else pd.factorize(cell)[0]
        cell *= size
        cell += other
    cell = pd.factorize(cell)[0]
    # A row that is the total of two keys at once has no cell in common with its parts.
    for view in (cell, *others, 0 * cell):
        step, own = int(view.max()) // sums.MOST_OBSERVATIONS + 1, (view, label, amounts)
        if step > 1 or found:
            rows = np.flatnonzero((view % step == 0) & ~np.isin(label, list(found)))
            own = view[rows] // step, label[rows], amounts[rows]
        if len(own[1]) and (view is cell or not found or named[own[1]].any()):
            found |= {i for i in sums.summing_columns(spread(*own, len(names)), named) if free[i]}
    return [names[i] for i in sorted(found)]


def without_totals(
    table: Table, keys: Sequence[str], value: str, stated: Mapping[str, str]
) -> tuple[Table, list[Finding]]:
    """A long table without the rows whose label, in any key, totals other labels of that key.

    Parameters
    ----------
    table : Table
        A frame, a cross-table, or one variable's margins.
    keys : sequence of str
        The columns of labels, such as the area and each variable.
    value : str
        The column of counts.
    stated : mapping
        The roles that the user gave to labels.

    Returns
    -------
    Table, list of Finding
        The table, with a note on what was left out, and the labels that are totals. A label
        called a total that is not one is refused.

    Examples
    --------
    >>> rows = pd.DataFrame({"sex": ["F", "M", "Razem"], "count": [5117, 4931, 10048]})
    >>> without_totals(Table("census", rows), ["sex"], "count", {})[0].rows["sex"].tolist()
    ['F', 'M']
    """
    amounts, keep = np.nan_to_num(table.counts(value, blanks=True)), np.ones(len(table.rows), bool)
    columns, findings = {key: table.labels(key) for key in keys}, list[Finding]()
    # Categories go first: a place's total may be given for some of them only.
    for key in sorted(keys, key=lambda key: len(columns[key].categories)):
        others = [columns[other].codes[keep] for other in keys if other != key]
        totals = _totals_of_key(table.name, columns[key][keep], others, amounts[keep], stated)
        findings += [Finding(name, Role.TOTAL, f"in '{key}' is a total") for name in totals]
        keep &= ~columns[key].isin(totals)
    for column in columns.values():
        names = column.categories[np.unique(column.codes[keep])].tolist()
        for name in with_role(stated, names, None):
            if len(names) > 1 and words.says(words.TOTAL, name):
                raise not_a_sum(table.name, name, Role.OPTION)
    notes = (*table.notes, *described(table.name, findings))
    return replace(table.where(keep), notes=notes) if findings else table, findings
