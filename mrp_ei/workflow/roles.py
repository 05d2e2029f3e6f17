"""Guess what each of a user's files is, from its columns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from poststrat import InputError
from poststrat.io import read_chunks
from poststrat.table import Table

SHAPES = (".geojson", ".gpkg", ".shp")
TABLES = (".csv", ".gz", ".tsv", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".dta", ".sav")
FIRST_ROWS = 20_000
_HEADERS = ["area", "unit", "district", "option", "count", "votes", "variable", "from", "to"]


@dataclass(frozen=True, eq=False)
class Found:
    """A file, its `role` ('' if unknown), and its first rows if it is a table."""

    path: Path
    role: str
    table: Table | None = None


def _role(table: Table) -> str:
    def has(*columns: str) -> bool:
        return all(map(table.find, columns))

    def repeats(*columns: str) -> bool:
        return bool(table.rows.duplicated(list(filter(None, map(table.find, columns)))).any())

    if has("from", "to"):
        return "" if has("count") else "pairs"
    if has("option", "party"):
        return "parties"
    if has("unit"):
        if has("option"):
            return "counts" if has("votes") else "answers"
        rest = table.others("district", "unit")
        is_wide = sum(np.isfinite(table.parsed(column)).any() for column in rest) > 1
        return "voters" if repeats("district", "unit") else "counts" if is_wide else ""
    if has("variable", "category"):
        return "margins"
    if has("option"):
        return "results" if has("votes") or has("share") else "standing" if has("area") else ""
    if has("area"):
        return "frame" if has("count") else "survey" if repeats("area") else "areas"
    return "seed" if has("count") else ""


def identify(path: Path, columns: dict[str, str]) -> Found:
    suffix = path.suffix.lower()
    if suffix in (*SHAPES, ".hexjson"):
        return Found(path, "hexes" if suffix == ".hexjson" else "boundaries")
    try:
        table = next(read_chunks(path, "", [], _HEADERS, columns, FIRST_ROWS, every=True))
    except InputError:
        if not path.exists():
            raise
        return Found(path, "")
    return Found(path, _role(table), table)
