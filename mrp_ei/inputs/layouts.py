"""A long or a wide table of votes, laid out by unit and option once its columns have roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mrp_ei.inputs import contests, shares
from poststrat import labels, signs, words
from poststrat.arrays import Floats, Ints, divide
from poststrat.choosing import select
from poststrat.errors import listing
from poststrat.matching import tally
from poststrat.roles import Finding, Role, described, spread, stated_roles, with_role
from poststrat.table import Table
from poststrat.votes import CHOICES, column_roles

# Beyond this many, options that most units lack, such as local candidates, are examined as one.
MOST_EXAMINED = 40
_RARE = "the other options"


@dataclass(eq=False)
class Sheet:
    """A table's units, in the order of their labels, and each count that it gives.

    `keys` labels the units, and `first` is each one's first row. Count i is `votes[i]`, for
    `options[option[i]]` in unit `unit[i]`; it is NaN if blank.
    """

    keys: pd.DataFrame
    first: Ints
    options: list[str]
    unit: Ints
    option: Ints
    votes: Floats
    electors: Floats | None
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def grid(self) -> tuple[list[str], Floats]:
        """The commonest options, and the rest as one, with their votes (unit, option)."""
        uses = np.bincount(self.option, minlength=len(self.options))
        most = max(MOST_EXAMINED, (uses >= len(self.keys) / 2).sum())
        common = np.sort(np.argsort(-uses, kind="stable")[:most])
        common = common[uses[common] > 0]
        column = np.full(len(self.options), len(common))
        column[common] = np.arange(len(common))
        names = [self.options[i] for i in common] + [_RARE] * bool(uses.sum() > uses[common].sum())
        given = ~np.isnan(self.votes)
        cells = self.unit[given], column[self.option[given]], self.votes[given]
        return names, spread(*cells, len(names), len(self.keys))

    def keep(self, counts: np.ndarray) -> None:
        self.unit = self.unit[counts]
        self.option = self.option[counts]
        self.votes = self.votes[counts]


def read_sheet(
    table: Table,
    keys: pd.DataFrame,
    known: Sequence[str],
    chosen: Sequence[str] = (),
    seats: int = 1,
) -> Sheet:
    """`keys` labels each row's unit. `known` names are options, whatever they look like."""
    stated = {**dict.fromkeys(known, Role.OPTION), **table.roles}
    if "electorate" in table.chosen:
        stated["electorate"] = Role.ELECTORATE
    if table.find("option") and not chosen:
        sheet = _long(table, keys, stated, seats)
    else:
        sheet = _wide(table, keys, chosen, stated, seats)
    sums = [finding for finding in sheet.findings if finding.role is Role.TOTAL]
    sheet.notes += described(table.name, sums)
    sheet.warnings += described(table.name, [f for f in sheet.findings if f not in sums])
    return sheet


def _units(keys: pd.DataFrame) -> tuple[Ints, pd.DataFrame, Ints]:
    """Each row's unit, the units, and each one's first row."""
    unit, units = labels.distinct_rows(keys, list(keys.columns))
    return unit, units, np.unique(unit, return_index=True)[1]


def _refuse_repeats(table: Table, keys: pd.DataFrame) -> None:
    """Refuse rows with the same keys, naming any column that tells them apart."""
    if not (repeated := keys.duplicated(keep=False).to_numpy()).any():
        return
    keys = keys[[key for key in keys.columns if table.find(key) or len(keys.columns) == 1]]
    names = [name for name in table.others(*keys) if np.isnan(table.parsed(name)).all()]
    for name in sorted(names, key=lambda name: table.rows[name].nunique()):
        own = keys.assign(**{name: table.rows[name].to_numpy()})[repeated]
        if own.duplicated().sum() < keys.duplicated().sum() / 10:
            shown = ", ".join(f"{key} '{own[key].iloc[0]}'" for key in keys)
            raise table.error(
                f"{shown} appears more than once, with different labels in '{name}'",
                f'Keep one, as in --where "{name}={own[name].iloc[0]}"; tell them apart, with '
                f'--column "district={name}"; or add them up, with the setting sum_by.',
            )
    table.refuse_repeats(keys)


def _electors(findings: list[Finding], values: Floats) -> Floats | None:
    """The largest column of electors, since any others are parts of it."""
    columns = [i for i, finding in enumerate(findings) if finding.role is Role.ELECTORATE]
    named = [i for i in columns if labels.key(findings[i].name) == "electorate"]
    columns = [i for i in columns if not findings[i].reason] or named or columns
    return values[:, max(columns, key=lambda i: np.nansum(values[:, i]))] if columns else None


def _long(table: Table, keys: pd.DataFrame, stated: Mapping[str, str], seats: int) -> Sheet:
    (unit, units, first), option = _units(keys), table.labels("option")
    value = table.either("votes", "share")
    votes, others = table.counts(value), table.others(*keys, "option", value)
    contests.refuse_unnamed(table, others, unit, votes)
    _refuse_repeats(table, keys.assign(option=option))
    names = option.categories.tolist()
    sheet = Sheet(units, first, names, unit, option.codes.astype(np.int64), votes, None, [])
    summed = tally(unit, votes)
    if (value == "share" or signs.whole(summed)) and (size := shares.size_column(table, others)):
        if not signs.whole(summed):
            raise table.error("the shares in a unit do not add up to 1", "Give every option a row.")
        sheet.notes.append(f"{table.name}: shares were turned into counts with '{size}'.")
        sheet.votes = votes * divide(table.counts(size), summed[unit])
        return sheet
    given = {_RARE: Role.OPTION, **stated}
    examined, grid = sheet.grid()
    found = column_roles(table.name, examined, grid, given, listed=True, seats=seats)
    sheet.electors = _electors(found, grid)
    roles = dict(zip(names, stated_roles(stated, names), strict=True))
    roles |= {finding.name: finding.role for finding in found}
    sheet.findings = [finding for finding in found if finding.name != _RARE]
    sheet.keep(np.array([roles[name] in (None, *CHOICES) for name in names])[sheet.option])
    for i in (i for i, finding in enumerate(found) if finding.role is Role.COUNT):
        summed = tally(sheet.unit, sheet.votes, len(grid))
        sheet.votes = sheet.votes * divide(np.nan_to_num(grid[:, i]), summed)[sheet.unit]
    for name, role in zip(others, stated_roles(stated, others), strict=True):
        if role is Role.ELECTORATE or (role is None and words.says(words.ELECTORATE, name)):
            sheet.electors = table.parsed(name, counts=True)[first]
    return sheet


def _is_text(table: Table, name: str) -> bool:
    """Whether a column holds names. Counts with a stray word are not text, but wrong."""
    unread = np.isnan(table.parsed(name, counts=True))
    if not unread.any() or not (unread := unread & ~table.blank(name)).any():
        return False
    filled = int((~table.blank(name)).sum())
    varied = table.rows[name][unread].nunique() > 2
    return bool(unread.sum() == filled or (varied and unread.sum() > filled / 2))


def _wide(
    table: Table, keys: pd.DataFrame, chosen: Sequence[str], stated: Mapping[str, str], seats: int
) -> Sheet:
    _, units, first = _units(keys)
    others, findings = table.others(*keys, "place"), list[Finding]()
    if chosen:
        names = select(table, labels.listed(chosen))
    else:
        others = table.others(*keys, "place", *with_role(stated, others, Role.UNUSED))
        text = [name for name in others if _is_text(table, name)]
        if text and len(units) < len(keys):
            raise table.error(
                f"units repeat, as in a long table, but there is no column 'option' (text is in "
                f"{listing(text)})",
                "Name the columns [district,] unit, option and votes, or say which is which: "
                + " or ".join(f"--column option={name}" for name in text[-3:])
                + ".",
            )
        findings = [Finding(name, Role.KEY, "holds text") for name in text]
        names = [name for name in others if name not in text]
    _refuse_repeats(table, keys)
    if not names:
        raise table.error("there are no votes", "Add one column for each option.")

    def numbers(names: list[str]) -> Floats:
        values = np.column_stack([table.parsed(name, counts=True)[first] for name in names])
        return np.where(np.isfinite(values), values, np.nan)

    values = numbers(names)
    if chosen:
        others = [name for name in others if name not in names]
        named = ["electorate", *map(labels.key, with_role(stated, others, Role.ELECTORATE))]
        beside = {name: Role.ELECTORATE for name in others if labels.key(name) in named}
        if shares.may_be_shares(names, values) and (size := shares.size_column(table, others)):
            beside[size] = Role.COUNT
        names, stated = [*names, *beside], {**stated, **beside}
        values = numbers(names)
    found = column_roles(table.name, names, values, stated, chosen=bool(chosen), seats=seats)
    columns = [i for i, finding in enumerate(found) if finding.role in CHOICES]
    if not columns:
        raise table.error("there are no votes", "Add one column for each option.")
    columns.sort(key=lambda i: labels.natural(names[i]))
    options, votes = [names[i] for i in columns], values[:, columns]
    # A failed formula or a negative number matters only in a column that is used.
    for finding, column in zip(found, values.T, strict=True):
        if finding.role in (*CHOICES, Role.COUNT, Role.ELECTORATE) and not (column >= 0).all():
            table.counts(finding.name, blanks=True)
    notes, warnings = list[str](), list[str]()
    for i in (i for i, finding in enumerate(found) if finding.role is Role.COUNT):
        options, votes = shares.as_counts(table, options, votes, values[:, i], warnings)
        notes.append(f"{table.name}: shares were turned into counts with '{names[i]}'.")
    unit, option = np.divmod(np.arange(votes.size), len(options))
    electors = _electors(found, values)
    counts = options, unit, option, votes.ravel()
    return Sheet(units, first, *counts, electors, findings + found, notes, warnings)
