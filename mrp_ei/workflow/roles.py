"""Guess what each of a user's files is, from its columns."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mrp_ei.workflow.published import Guess, as_people, as_votes
from poststrat import InputError, words
from poststrat.io import Reader, files, read_table
from poststrat.table import Table

MAPS = dict.fromkeys((".geojson", ".gpkg", ".shp"), "boundaries") | {".hexjson": "hexes"}
# Other text files in a folder are most likely notes.
TABLES = set(files.TABLES) - {".txt", ".dat"}
FIRST_ROWS = 20_000
_HEADERS = ["area", "unit", "district", "option", "count", "votes", "variable", "from", "to"]


@dataclass(frozen=True, eq=False)
class Found:
    """A file, its `role` ('' if unknown), and its first rows if it is a table.

    A file as published comes with a `guess` at the settings that read it.
    """

    path: Path
    role: str
    table: Table | None = None
    guess: Guess | None = None


def _role(table: Table) -> str:
    def has(*columns: str) -> bool:
        return all(map(table.find, columns))

    if has("from", "to"):
        return "" if has("count") else "pairs"
    if has("option", "party") and not has("unit", "votes"):
        return "parties"
    if has("unit"):
        if has("option"):
            return "counts" if has("votes") else "answers"
        rest = table.others("district", "unit")
        is_wide = sum(np.isfinite(table.parsed(column)).any() for column in rest) > 1
        return "voters" if table.repeats("district", "unit") else "counts" if is_wide else ""
    if has("variable", "category"):
        return "margins"
    if has("option"):
        return "results" if has("votes") or has("share") else "standing" if has("area") else ""
    if has("area"):
        return "frame" if has("count") else "survey" if table.repeats("area") else "areas"
    return "seed" if has("count") else ""


def identify(path: Path, columns: dict[str, str]) -> Found:
    if role := MAPS.get(path.suffix.lower()):
        return Found(path, role)
    try:
        table = next(Reader.of(columns).chunks(path, "", [], _HEADERS, FIRST_ROWS, every=True))
    except InputError:
        if not path.exists():
            raise
        return Found(path, "")
    role, contests = _role(table), words.called(table.columns, words.CONTEST)
    if role == "" or (role == "counts" and table.rows[contests].nunique().gt(1).any()):
        with suppress(InputError):
            return _published(path, table, columns) or Found(path, role, table)
    return Found(path, role, table)


def _published(path: Path, top: Table, columns: dict[str, str]) -> Found | None:
    if as_votes(top):
        return Found(path, "published", top, as_votes(read_table(path, "", _HEADERS, columns)))
    if guess := as_people(top):
        role = "margins" if "stack" in guess.settings else _role(guess.table)
        # Without a count, a table with a row for each area is too like a table of results.
        return Found(path, role, guess.table, guess) if role != "areas" else None
    return None
