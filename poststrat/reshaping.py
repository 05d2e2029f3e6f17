"""Rename, join, add up and stack a table's columns, and add up its rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Ints
from poststrat.choosing import select
from poststrat.errors import InputError, listing
from poststrat.recoding import Recoding
from poststrat.roles import MOST_CATEGORIES, without_totals
from poststrat.table import AMOUNTS, Table, is_long

_PLACES = ("area", "district", "unit", "year")


def joined(table: Table, name: str, parts: Sequence[str]) -> Table:
    """A column whose labels are those of several others, such as a town and a box number."""
    columns = [pd.Series(table.encoded(c)).astype("str").fillna("") for c in select(table, parts)]
    text = reduce(lambda left, right: left + " " + right, columns).str.strip()
    return table.assigned({name: text.array})


def summed(table: Table, name: str, parts: Sequence[str]) -> Table:
    """Replace columns by their sum, which is blank only where they all are."""
    columns = select(table, parts)
    values = pd.DataFrame({part: table.counts(part, blanks=True) for part in columns})
    table = table.assigned({name: values.sum(axis=1, min_count=1).to_numpy()})
    return table.only([own for own in table.columns if own not in columns or own == name])


def extracted(table: Table, name: str, pattern: str) -> Table:
    """Cut each label down to what a regular expression, or its first group, finds in it."""
    values, search = table.encoded(name), re.compile(pattern).search
    found = [search(label) for label in values.categories]
    parts = [m and m[min(m.re.groups, 1)] for m in found]
    kept = [part or label for part, label in zip(parts, values.categories, strict=True)]
    return table.assigned({table.require(name): np.array([*kept, ""], dtype=object)[values.codes]})


def blanked(table: Table, column: str, code: str) -> Table:
    """Make a value, or the label of a code, missing."""
    values, own = table.encoded(column), table.require(column)
    found = np.append(table.labels_for(own, list(values.categories), code), False)[values.codes]
    return table.assigned({own: table.rows[own].mask(found).array}) if found.any() else table


def stacked(table: Table, groups: Mapping[str, Sequence[str]]) -> Table:
    """Turn columns into rows, with their numbers in `count`, or for options in `votes`.

    Each key is the variable whose categories the columns are, or a template of their names such
    as `{sex} {age}`. Several variables give a long table of margins.
    """
    found = {key: _categories(table, key, select(table, parts)) for key, parts in groups.items()}
    made = [name for kinds in found.values() for kind in kinds.values() for name in kind]
    value = "votes" if "option" in made else "count"
    taken = [column for kinds in found.values() for column in kinds]
    # Other counts, such as each row's total, would be repeated in every category.
    rest = table.others(*taken, *made, value)
    rest = [name for name in rest if name in table.chosen or not _holds_counts(table, name)]
    parts = []
    for kinds in found.values():
        for column, kind in kinds.items():
            if len(found) > 1:
                if len(kind) > 1:
                    remedy = "Stack a cross-table alone."
                    raise InputError("stack", f"{listing(kind)} are crossed", remedy)
                kind = dict(zip(("variable", "category"), *kind.items(), strict=True))
            numbers = table.counts(column, blanks=True)
            parts.append(table.rows[rest].assign(**kind, **{value: numbers}))
    left = table.others(*taken, *made, *rest)
    table = replace(table, rows=pd.concat(parts))
    note = f"column {listing(left)} was not stacked, and was left out"
    return table.noted(note) if left else table


def _holds_counts(table: Table, name: str) -> bool:
    is_key = labels.key(name) in (*_PLACES, "population", "total")
    if is_key or not (np.isfinite(table.parsed(name)) | table.blank(name)).all():
        return False
    # A column of numbers that is needed to tell the rows apart is a variable, such as age.
    words = [c for c in table.others(name) if not np.isfinite(table.parsed(c)).all()]
    keys = [*words, *filter(table.find, _PLACES)]
    return bool(keys) and not table.repeats(*keys)


def _categories(table: Table, key: str, columns: list[str]) -> dict[str, dict[str, str]]:
    """Each column's labels, by variable."""
    pieces = re.split(r"\{([^{}]+)\}", key if "{" in key else f"{{{key}}}")
    template = re.compile("(.+?)".join(map(re.escape, pieces[::2])), re.IGNORECASE)
    fits = {name: m.groups() for name in columns if (m := template.fullmatch(name))}
    if not fits:
        problem = f"no column has the form '{key}'; it has {listing(columns, 8)}"
        raise table.error(problem, "Correct the template.")
    return {name: dict(zip(pieces[1::2], found, strict=True)) for name, found in fits.items()}


def summed_by(table: Table, keys: Sequence[str]) -> Table:
    """One row for each combination of `keys`.

    Votes or counts are added up, or if the table has no such column, every column of numbers.
    Other columns stay if they are constant within the combinations.
    """
    keys = select(table, keys)
    rest = table.others(*keys)
    amounts = [name for name in rest if labels.key(name) in AMOUNTS]
    for value in amounts[:1]:
        table = _without_total_lines(table, keys, value)
    free = table.others(*keys, *_PLACES)
    amounts = amounts or [c for c in free if np.isfinite(table.parsed(c, counts=True)).mean() > 0.5]
    group = _groups(table, keys)
    first = np.unique(group, return_index=True)[1]
    numbers = pd.DataFrame({name: table.counts(name, blanks=True) for name in amounts})
    sums = numbers.groupby(group).sum(min_count=1) if amounts else numbers
    codes = {name: table.encoded(name).codes for name in rest if name not in amounts}
    varied = [name for name, code in codes.items() if (code != code[first][group]).any()]
    table = table.take(first).assigned({name: sums[name].to_numpy() for name in amounts})
    return table.only(table.others(*varied))


def _groups(table: Table, keys: Sequence[str]) -> Ints:
    kinds = pd.DataFrame({name: table.encoded(name).codes for name in keys})
    return kinds.groupby(list(keys), sort=False).ngroup().to_numpy()


def _without_total_lines(table: Table, keys: Sequence[str], value: str) -> Table:
    """A mode or a party line that is the sum of the others would double what is added up."""
    for name in table.others(*keys, *AMOUNTS):
        values = table.encoded(name)
        if 1 < len(values.categories) <= MOST_CATEGORIES and np.isnan(table.parsed(name)).all():
            lines = values.add_categories(["(blank)"]).fillna("(blank)")
            rows = {name: lines, "#": _groups(table, keys), value: table.counts(value, blanks=True)}
            own = Table(table.name, pd.DataFrame(rows))
            found = without_totals(own, [name, "#"], value, table.roles)[1]
            if totals := [each.name for each in found if each.name in lines.categories]:
                note = f"{listing(totals)} in '{name}' is a total, and was left out"
                table = table.where(~lines.isin(totals)).noted(note)
    return table


def recoded(table: Table, recoding: Recoding, add_up: bool) -> Table:
    """Relabel and band. With `add_up`, rows of counts that become alike are added together."""
    if is_long(table):
        variable, column = np.asarray(table.labels("variable")), table.require("category")
        parts = table.rows[column].reset_index(drop=True).groupby(variable)
        found = pd.concat(recoding.column(p, str(v)).astype("str") for v, p in parts).sort_index()
        new = {column: found.array}
    else:
        each = {c: recoding.column(table.rows[c], c, table.codes.get(c)) for c in table.columns}
        new = {name: values.array for name, values in each.items() if recoding.names(name)}
    keys, result = table.others(*AMOUNTS), table.assigned(new)
    # Rows that were already alike are a fault of the table's, which adding would hide.
    if add_up and new and keys != table.columns and not table.rows.duplicated(keys).any():
        return summed_by(result, keys) if keys else result
    return result
