"""Map one table's categories to another's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels, numerals
from poststrat.arrays import Ints
from poststrat.bands import band, locate_bands
from poststrat.errors import listing

Bands = Mapping[str, Sequence[Any]]
RULE_COLUMNS = ["variable", "from", "to"]


@dataclass(eq=False)
class Recoding:
    """Rules for labels. It remembers the labels that it meets, to report rules that were idle.

    If it `was_applied` to a table before that came here, some were met unseen.
    """

    source: str = field(repr=False)
    rules: list[tuple[str, str, str]]
    bands: Bands
    met: dict[str, set[str]] = field(default_factory=dict, repr=False)
    was_applied: bool = field(default=False, repr=False)

    def names(self, variable: str) -> bool:
        named = [*(rule[0] for rule in self.rules), *self.bands]
        return labels.key(variable) in map(labels.key, named)

    def _rules_for(self, variable: str) -> list[tuple[str, str]]:
        return [(old, new) for v, old, new in self.rules if labels.key(v) == labels.key(variable)]

    def column(
        self, values: pd.Series, variable: str, codes: Mapping[str, float] | None = None
    ) -> pd.Series:
        """Relabel, and then band. A rule names a label, its code in `codes`, or a pattern."""
        rules = self._rules_for(variable)
        bands = [edges for v, edges in self.bands.items() if labels.key(v) == labels.key(variable)]
        met = self.met.setdefault(labels.key(variable), set())
        if not (rules or bands):
            return values
        held = labels.encode(values)
        names = list(held.categories)
        new = np.array([*names, ""], dtype=object)
        met.update(names)
        # A rule for one label prevails over a pattern.
        for old, label in sorted(rules, key=lambda rule: "*" not in rule[0]):
            if (found := labels.meant_by(old, names, codes)).any():
                new[:-1][found] = label
                met.add(old)
            elif not old and (held.codes < 0).any():
                new[-1] = label
                met.add(old)
        if bands:
            new[[labels.key(label) in numerals.MISSING for label in new]] = ""
        values = pd.Series(labels.encode(pd.Series(new[held.codes])), values.index, name=variable)
        return band(values, bands[0]).cat.remove_unused_categories() if bands else values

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
            elif absent := labels.absent(olds, seen):
                hint = labels.hint(absent[0], sorted(seen))
                notes.append(f"no table has {variable} {listing(absent)}. {hint}")
        notes = [] if self.was_applied else notes
        return [f"Rules in {self.source} were not used: {note.strip()}" for note in notes]
