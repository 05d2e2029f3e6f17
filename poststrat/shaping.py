"""Apply users' settings to a table, and remember which of them found anything to apply to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from poststrat import labels, reshaping
from poststrat.choosing import Condition, matching, passing, select
from poststrat.errors import InputError, listing
from poststrat.recoding import Recoding
from poststrat.spec import Shaping
from poststrat.table import AMOUNTS, STANDARD_COLUMNS, Table

# A code that is missing in any column is still a count, a weight or a place in these.
_NOT_ANSWERS = ("area", "district", "unit", "weight", *AMOUNTS)


@dataclass(eq=False)
class Rules:
    """The settings for some `tables`, or with "" for all. `unmet` says why each is idle."""

    tables: str
    settings: Shaping
    recoding: Recoding
    met: set[str]
    unmet: dict[str, InputError] = field(default_factory=dict)

    def name(self, *setting: object) -> str:
        return repr((self.tables, *setting))

    def refuse_unmet(self) -> None:
        for error in (error for name, error in self.unmet.items() if name not in self.met):
            raise error

    def idle(self) -> list[str]:
        """Notes on the roles and recodings of labels that no table has."""
        roles = [label for label in self.settings.roles if self.name(label) not in self.met]
        notes = [f"No table has {listing(roles)}, whose role was given."] if roles else []
        return notes + self.recoding.idle()

    def attempt(
        self,
        table: Table,
        needs: Iterable[str],
        change: Callable[..., Table],
        *given: Any,
        **more: Any,
    ) -> Table:
        """Make a change once, if the table has the columns that it needs. `given` tell it apart."""
        if (name := self.name(change.__name__, *given)) not in table.applied:
            if absent := [pattern for pattern in needs if not matching(table, pattern)]:
                self.unmet.setdefault(name, table.lacks(absent[0]))
                return table
            table = change(table, *given, **more)
        self.met.add(name)
        return replace(table, applied=table.applied | {name})


def shaped(table: Table, all_rules: Sequence[Rules], of_people: bool, whole: bool) -> Table:
    """A table, or if not `whole` a run of its rows, as the settings say. Later rules prevail."""
    renames = {
        ours: theirs for rules in all_rules for ours, theirs in rules.settings.columns.items()
    }
    made = [*renames, *(n for r in all_rules for n in (*r.settings.join, *r.settings.sum))]
    roles = {label: role for rules in all_rules for label, role in rules.settings.roles.items()}
    table = _filtered(replace(table, roles={**table.roles, **roles}), all_rules, later=made)
    table = _renamed(table, all_rules, renames)
    for rules in all_rules:
        for kind, change in (("join", reshaping.joined), ("sum", reshaping.summed)):
            for name, parts in getattr(rules.settings, kind).items():
                table = rules.attempt(table, parts, change, name, parts)
    table = replace(table, chosen=table.chosen | set(filter(table.find, made)))
    table = _filtered(table, all_rules)
    for rules in all_rules:
        table = _narrowed(table, rules)
    table = _filtered(table, all_rules)
    for rules in all_rules:
        table = _relabelled(table, rules, of_people, whole)
    for doubt in (doubt for name, doubt in table.doubts.items() if name in table.columns):
        raise doubt
    for rules in all_rules:
        unseen = [label for label in rules.settings.roles if rules.name(label) not in rules.met]
        rules.met.update(rules.name(label) for label in unseen if _has_label(table, label))
    return table


def _has_label(table: Table, label: str) -> bool:
    cells = (list(table.encoded(column).categories) for column in table.columns)
    return any(labels.meant_by(label, names).any() for names in chain([table.columns], cells))


def _renamed(table: Table, all_rules: Sequence[Rules], renames: dict[str, str]) -> Table:
    found, done = {}, set()
    for rules in all_rules:
        for ours, theirs in rules.settings.columns.items():
            name, columns = rules.name("columns", ours, theirs), matching(table, theirs)
            if name in table.applied or renames[ours] != theirs:
                rules.met.add(name)
            elif len(columns) > 1:
                remedy = "Name one of them, or add them up with the setting 'sum'."
                raise table.error(f"'{theirs}' stands for {listing(columns)}", remedy)
            elif columns:
                found[ours] = columns[0]
                done.add(name)
                rules.met.add(name)
            elif rules.tables:
                rules.unmet.setdefault(name, table.lacks(theirs))
            elif theirs in STANDARD_COLUMNS and ours not in STANDARD_COLUMNS and table.find(ours):
                remedy = f"Put the new name first: {theirs}={ours}."
                raise table.error(f"there is no column '{theirs}' to rename '{ours}'", remedy)
    return replace(table.renamed(found), applied=table.applied | done) if found else table


def _filtered(table: Table, all_rules: Sequence[Rules], later: Sequence[str] = ()) -> Table:
    """Apply the conditions whose columns are there by now, unless they are to be made `later`."""
    for rules in all_rules:
        conditions, matches, done = [], [], set()
        for text in rules.settings.where:
            name, condition = rules.name("where", text), Condition.on(table, text)
            if name in table.applied:
                continue
            if condition is None:
                rules.unmet.setdefault(name, table.lacks(Condition.readings(text)[0].column))
            elif labels.key(condition.column) not in map(labels.key, later):
                conditions.append(condition)
                matches.append(condition.matches(table))
                done.add(name)
                if matches[-1].any():
                    rules.met.add(name)
                elif name not in rules.met:
                    rules.unmet[name] = condition.unmet(table)
        if conditions:
            filters = (*table.filters, *map(str, conditions))
            table = table.where(passing(conditions, matches))
            table = replace(table, applied=table.applied | done, filters=filters)
    return table


def _narrowed(table: Table, rules: Rules) -> Table:
    """Keep, drop and stack columns."""
    if keep := rules.settings.keep:
        table = rules.attempt(table, keep, _kept, keep)
    for pattern in rules.settings.drop:
        table = rules.attempt(table, [pattern], _dropped, pattern)
    if stack := rules.settings.stack:
        table = rules.attempt(table, chain(*stack.values()), reshaping.stacked, stack)
    return table


def _kept(table: Table, patterns: Sequence[str]) -> Table:
    named = (*select(table, patterns), *table.chosen)
    return table.only([name for name in table.columns if name in named])


def _dropped(table: Table, pattern: str) -> Table:
    return table.only(table.others(*matching(table, pattern)))


def _relabelled(table: Table, rules: Rules, of_people: bool, whole: bool) -> Table:
    """Change labels, and add up the rows that then belong together."""
    settings = rules.settings
    for column, pattern in settings.extract.items():
        table = rules.attempt(table, [column], reshaping.extracted, column, pattern)
    for text in settings.missing:
        column, named, code = text.rpartition("=")
        if named or of_people or rules.tables:
            table = rules.attempt(table, [column] if named else [], _blanked, column, code)
    if (recoding := rules.recoding).rules or recoding.bands:
        recoding.was_applied |= rules.name("recoded", recoding) in table.applied
        table = rules.attempt(table, [], reshaping.recoded, recoding, add_up=whole)
    if keys := settings.sum_by:
        if not whole and all(matching(table, key) for key in keys):
            raise table.error("its rows are people, which sum_by cannot add up", "Leave it out.")
        table = rules.attempt(table, keys, reshaping.summed_by, keys)
    return table


def _blanked(table: Table, column: str, code: str) -> Table:
    columns = matching(table, column) if column else table.others(*_NOT_ANSWERS)
    if not code:
        return replace(table, literal=table.literal | set(columns))
    for name in columns:
        table = reshaping.blanked(table, name, code)
    return table
