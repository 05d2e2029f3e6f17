"""Map one table's categories to another's."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Ints
from poststrat.bands import band, locate_bands
from poststrat.errors import DataWarning, listing
from poststrat.io import Source, read_table
from poststrat.matching import index_like
from poststrat.table import Table

# A table of `variable`, `from` and `to`, or {variable: {from: to}}.
Rules = Source | Mapping[str, Mapping[Any, Any]]
Bands = Mapping[str, Sequence[Any]]
AMOUNTS = ("count", "share", "proportion", "votes")


@dataclass(eq=False)
class Recoding:
    """Rules for labels. It remembers the labels that it meets, to report rules that were idle."""

    source: str
    rules: list[tuple[str, str, str]]
    bands: Bands
    met: dict[str, set[str]] = field(default_factory=dict)

    @classmethod
    def read(
        cls, rules: Rules | None, bands: Bands | None = None, *, several: bool = False
    ) -> "Recoding":
        """With `several`, a label may go to more than one other."""
        names = ["variable", "from", "to"]
        if isinstance(rules, Mapping):
            listed = [(v, *map(labels.tidy, pair)) for v in rules for pair in rules[v].items()]
            rules = pd.DataFrame(listed, columns=names) if listed else None
        if rules is None:
            return cls("the bands", [], bands or {})
        table = read_table(rules, "recoding", names)
        rows = table.labelled(names)
        single = ~rows.duplicated().to_numpy()
        if not several:
            table.where(single).refuse_repeats(rows[single][names[:2]])
        return cls(table.name, list(rows[single].itertuples(index=False)), bands or {})

    def _rules_for(self, variable: str) -> list[tuple[str, str]]:
        return [(old, new) for v, old, new in self.rules if labels.key(v) == labels.key(variable)]

    def column(self, values: pd.Series, variable: str) -> pd.Series:
        """Relabel, and then band. A column that no rule names is returned as it is."""
        rules = {labels.key(old): new for old, new in self._rules_for(variable)}
        bands = [edges for v, edges in self.bands.items() if labels.key(v) == labels.key(variable)]
        met = self.met.setdefault(labels.key(variable), set())
        if rules:
            held = labels.encode(values)
            met.update(held.categories)
            new = np.array([*(rules.get(labels.key(c), c) for c in held.categories), None])
            values = pd.Series(labels.encode(pd.Series(new[held.codes])), index=values.index)
        if bands:
            values = band(values.rename(variable), bands[0]).cat.remove_unused_categories()
        return values

    def apply(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: self.column(rows[name], name) for name in rows.columns})

    def nest(self, variable: str, narrow: Sequence[str], wide: Sequence[str]) -> Ints:
        """Where each `narrow` label belongs among `wide`: itself, its group, its band, or -1."""
        self.met.setdefault(labels.key(variable), set()).update(narrow)
        found = labels.locate(narrow, wide)
        if (found < 0).any():
            present = set(map(labels.key, wide))
            rules = self._rules_for(variable)
            groups = {labels.key(old): new for old, new in rules if labels.key(new) in present}
            grouped = labels.locate([groups.get(labels.key(label), "") for label in narrow], wide)
            for other in (grouped, locate_bands(narrow, wide)):
                found = np.where(found < 0, other, found)
        return found

    def idle(self) -> list[str]:
        """A sentence for each variable or label that has a rule and was never met."""
        notes = []
        for variable in dict.fromkeys([*(rule[0] for rule in self.rules), *self.bands]):
            olds, met = [old for old, _ in self._rules_for(variable)], self.met
            if (seen := met.get(labels.key(variable))) is None:
                notes.append(
                    f"no table has the variable '{variable}'. {labels.hint(variable, met)}"
                )
            elif absent := np.array(olds)[labels.locate(olds, seen) < 0].tolist():
                hint = labels.hint(absent[0], sorted(seen))
                notes.append(f"no table has {variable} {listing(absent)}. {hint}")
        return [f"Rules in {self.source} were not used: {note.strip()}" for note in notes]


def recode(
    table: Source, rules: Rules | None = None, *, bands: Bands | None = None
) -> pd.DataFrame:
    """A survey, seed, frame or table of margins with its categories renamed, merged or banded.

    `rules` is `{variable: {from: to}}`, or a table with those three columns. `bands` is
    `{variable: bands}`, as in `band`. In a table of counts, rows that become alike are added up.
    """
    read, recoding = read_table(table, "recoded"), Recoding.read(rules, bands)
    rows, amounts = read.rows.copy(), [own for name in AMOUNTS if (own := read.find(name))]
    if is_long(read):
        variable, column = read.labels("variable"), read.require("category")
        parts = rows[column].groupby(np.asarray(variable))
        rows[column] = pd.concat(recoding.column(p, str(v)).astype("str") for v, p in parts)
    else:
        rows = recoding.apply(rows)
    for note in recoding.idle():
        warnings.warn(note, DataWarning, stacklevel=2)
    if amounts:
        rows = rows.assign(**{name: read.counts(name) for name in amounts})
        kinds = rows.groupby(read.others(*amounts), sort=False, dropna=False, as_index=False)
        return kinds[amounts].sum()[read.columns]
    return rows.set_axis(index_like(table, len(rows)))


def is_long(table: Table) -> bool:
    """Whether a table holds several margins, by `variable` and `category`."""
    return bool(table.find("variable") and table.find("category"))
