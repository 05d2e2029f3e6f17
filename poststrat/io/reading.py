"""Read a table, whole or in chunks, however it was saved, and shape it as the user says."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from poststrat import labels
from poststrat.choosing import Condition
from poststrat.errors import DataWarning, InputError, listing
from poststrat.io import files, layout
from poststrat.io.files import digest
from poststrat.io.pieces import Opening, file_pieces, joined, typed
from poststrat.recoding import RULE_COLUMNS, Bands, Recoding
from poststrat.shaping import Rules, shaped
from poststrat.spec import Reading
from poststrat.table import Source as Source
from poststrat.table import Table

# A table of `variable`, `from` and `to`, or {variable: {from: to}}.
RecodingRules = Source | Mapping[str, Mapping[Any, Any]]

# The tables whose rows are people, with answers that may be missing.
_OF_PEOPLE = ("survey", "seed", "voters", "people", "table")
# Settings for this role, as for a pattern, need only suit one of its files.
_OF_SEVERAL_FILES = "margins"


class Reader:
    """Reads the tables of one analysis, so that it can tell which settings applied to none."""

    def __init__(self, settings: Reading) -> None:
        # A saved result's settings come back as plain values.
        settings = Reading.parse(**{name: getattr(settings, name) for name in Reading.model_fields})
        each = {"": settings.for_all(), **settings.read}
        self._met: set[str] = set()
        self._rules = [
            Rules(tables, own, read_recoding(own.recode, own.bands), self._met)
            for tables, own in each.items()
        ]
        self._asked: dict[str, None] = {}
        self._last: tuple[tuple[Path, Opening], Table] | None = None

    @staticmethod
    def of(given: "Settings") -> "Reader":
        return given if isinstance(given, Reader) else Reader(Reading.of(given))

    def opening(self, source: object, role: str, expects: Sequence[str] = ()) -> Opening:
        """Where in its file a table, or a map's layer, is to be found."""
        settings = [rules.settings for rules in self._rules_for(source, role)]
        named = list(expects)
        for s in settings:
            parts = [*s.join.values(), *s.sum.values(), *s.stack.values(), s.keep, s.drop]
            named += [*s.columns.values(), *chain(*parts)]
            named += [Condition.readings(text)[0].column for text in s.where]
        last = {k: v for s in settings for k, v in s if v and k in Opening.__annotations__}
        return Opening(tuple(dict.fromkeys(named)), **last)

    def touches(self, role: str, columns: Sequence[str]) -> bool:
        """Whether the settings have anything to say of a table with these columns."""
        every, *own = self._rules_for(None, role)
        s = every.settings
        named = [*s.columns.values(), *(text.rpartition("=")[0] for text in s.missing)]
        named += [each.column for text in s.where for each in Condition.readings(text)]
        found = (
            any(map(every.recoding.names, columns)) or (labels.locate(named, columns) >= 0).any()
        )
        return bool(own or found)

    def table(self, source: Source, role: str, expects: Sequence[str] = ()) -> Table:
        if isinstance(source, pd.DataFrame):
            table = typed(Table(f"the {role} table", source))
            table = _tidied(replace(table, sha256=digest(table.rows)))
        elif isinstance(source, Table):
            table = source
            self._met |= table.met
        else:
            table = self._whole(Path(source), self.opening(source, role, expects))
        found = self._shaped(table, source, role, whole=True)
        self._settle(source, role, table.name, len(found.rows))
        return found

    def chunks(
        self,
        source: Source,
        role: str,
        required: Sequence[str],
        optional: Sequence[str],
        rows: int,
        every: bool = False,
    ) -> Iterator[Table]:
        """The named columns, or `every` one, `rows` rows at a time. Text and Parquet stream."""
        how = self.opening(source, role, [*required, *optional])
        keys = set(map(labels.key, how.expects))

        def needed(column: str) -> bool:
            return every or labels.key(column) in keys

        pieces: Iterable[Table]
        if isinstance(source, pd.DataFrame):
            pieces = [typed(Table(f"the {role} table", source))]
        elif isinstance(source, Table):
            pieces = [source]
        else:
            changed = {k for r in self._rules_for(source, role) for k in r.settings.changed()}
            plain = changed <= {"columns"} and not any(re.search(r"[*#]|\.\.", k) for k in keys)
            pieces = file_pieces(Path(source), how, needed if plain else None)
        name, total, held = str(source), 0, list[Table]()
        for piece in pieces:
            piece = self._shaped(piece, source, role, whole=False)
            for column in required:
                piece.require(column)
            name, total = piece.name, total + len(piece.rows)
            held.append(piece.only(list(filter(needed, piece.columns))))
            if sum(len(part.rows) for part in held) >= rows:
                *full, rest = _cut(joined(held), rows)
                yield from full
                held = [rest]
        self._settle(source, role, name, total)
        if len((rest := joined(held)).rows):
            yield rest

    def check(self) -> list[str]:
        """Refuse settings that applied to no table. Returns notes on recodings that were idle."""
        for rules in self._rules:
            if rules.tables and rules.name() not in self._met:
                raise InputError(
                    "read",
                    f"no table here is called '{rules.tables}'",
                    f"{labels.hint(rules.tables, self._asked)}Choose from "
                    f"{listing(self._asked, 12)}. In a project, it goes under its step.",
                )
            rules.refuse_unmet()
        return [note for rules in self._rules for note in rules.idle()]

    def checked(self, tables: Mapping[str, Table]) -> dict[str, Table]:
        """`check`, with its notes on the first table. Any of them may then be read again alone."""
        notes = self.check()
        return {
            role: replace(self.vouched(table), notes=(*table.notes, *([] if i else notes)))
            for i, (role, table) in enumerate(tables.items())
        }

    def vouched(self, table: Table) -> Table:
        """The table, able to tell another reader which settings have already met a table."""
        return replace(table, met=frozenset(self._met))

    def _rules_for(self, source: object, role: str) -> list[Rules]:
        names = [role.replace(" ", "_")]
        tails = []
        if isinstance(source, str | os.PathLike | Table):
            path = Path(source.name if isinstance(source, Table) else source)
            names += [path.name] * bool(path.suffix)
            tails = ["/".join(path.parts[i:]) for i in range(len(path.parts))]
        self._asked |= dict.fromkeys(names)
        known = [
            name.casefold() for name in (*names, names[0].replace("_", "-"), str(source), *tails)
        ]

        def names_it(key: str) -> bool:
            return any(name == key or fnmatchcase(name, key) for name in known)

        found = [r for r in self._rules if not r.tables or names_it(r.tables.casefold())]
        self._met.update(rules.name() for rules in found)
        # The most particular come last, and so prevail.
        return sorted(found, key=_is_for_one_table)

    def _whole(self, path: Path, how: Opening) -> Table:
        """The last file is kept, as one file often holds both sides of a table."""
        if not self._last or self._last[0] != (path, how):
            if not (pieces := list(file_pieces(path, how))):
                raise InputError(str(path), "it is empty", "Give a header row with data below it.")
            self._last = (path, how), _tidied(replace(joined(pieces), sha256=files.digest(path)))
        return self._last[1]

    def _shaped(self, table: Table, source: Source, role: str, whole: bool) -> Table:
        found = shaped(table, self._rules_for(source, role), role.endswith(_OF_PEOPLE), whole)
        filters = found.filters[len(table.filters) :]
        note = f"only the rows with {listing(filters, 8)} were read"
        return found.noted(note) if filters else found

    def _settle(self, source: Source, role: str, name: str, rows: int) -> None:
        all_rules = self._rules_for(source, role)
        for rules in all_rules:
            if _is_for_one_table(rules) or not rows:
                rules.refuse_unmet()
        if not rows:
            if where := [text for rules in all_rules for text in rules.settings.where]:
                raise InputError(name, f"no row has {listing(where)}", "Loosen the conditions.")
            raise InputError(name, *_NO_ROWS)


Settings = Reader | Reading | Mapping[str, str] | None
_NO_ROWS = "there are no rows of data", "Give a header row with data below it."


@contextmanager
def reader_for(columns: Settings, more: Mapping[str, Any]) -> Iterator[Reader]:
    """The caller's reader, or else one of its own, which is checked when the reading is done."""
    if isinstance(columns, Reader):
        yield columns
        return
    given = columns if isinstance(columns, Reading) else Reading.parse(columns=columns, **more)
    yield (reader := Reader(given))
    for note in reader.check():
        warnings.warn(note, DataWarning, stacklevel=4)


def _is_for_one_table(rules: Rules) -> bool:
    return rules.tables not in ("", _OF_SEVERAL_FILES) and "*" not in rules.tables


def _tidied(table: Table) -> Table:
    table = layout.without_padding(table)
    if table.rows.empty:
        raise table.error(*_NO_ROWS)
    return layout.without_footnotes(table).without_total_row()


def _cut(table: Table, rows: int) -> list[Table]:
    """Runs of exactly `rows` rows, and last what is left over."""
    ends = range(rows, len(table.rows) + rows + 1, rows)
    return [replace(table, rows=table.rows.iloc[end - rows : end]) for end in ends]


def read_table(
    source: Source, role: str, expects: Sequence[str] = (), columns: Settings = None
) -> Table:
    """Read a file or wrap a DataFrame.

    `role` names the table in messages and settings. `expects` are columns by which the header is
    told from a title above it. `columns` says how to read it; a mapping only renames columns.
    """
    return Reader.of(columns).table(source, role, expects)


def read_recoding(
    rules: RecodingRules | None,
    bands: Bands | None = None,
    *,
    several: bool = False,
) -> Recoding:
    """With `several`, a label may go to more than one other."""
    if rules is None or isinstance(rules, Mapping):
        each = ((v, *pair) for v, own in (rules or {}).items() for pair in own.items())
        pairs = [(v, labels.tidy(old), labels.tidy(new)) for v, old, new in each]
        return Recoding("the recoding" if pairs else "the bands", pairs, bands or {})
    table = read_table(rules, "recoding", RULE_COLUMNS)
    rows = table.labelled(RULE_COLUMNS)
    single = ~rows.duplicated().to_numpy()
    if not several:
        table.where(single).refuse_repeats(rows[single][RULE_COLUMNS[:2]])
    return Recoding(table.name, [(v, a, b) for v, a, b in rows[single].to_numpy()], bands or {})


def read_numbers(path: Path) -> pd.DataFrame:
    """What `write_numbers` wrote."""
    with files.explaining_damage(path):
        return pd.read_parquet(path)
