"""A voter file, read once in chunks and kept on disk as arrays."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mrp_ei.inputs.columns import Column, ColumnReader, Lexicon
from mrp_ei.inputs.counts import ONE_DISTRICT
from mrp_ei.runtime import parallel_map, progress
from poststrat import InputError, labels
from poststrat.arrays import Ints
from poststrat.io import Reader, Settings, Source, digest
from poststrat.matching import match_rows
from poststrat.table import TOTAL_LABELS, Table

# Long enough that a chunk's overhead is nothing, and short enough to need little memory.
CHUNK_ROWS = 250_000
MOST_IN_ROW = 10_000_000
PLACE = ["district", "unit"]

Key = tuple[str, bool]


@dataclass(frozen=True, eq=False)
class VoterFile:
    """`places` has the `district` and `unit` of each unit, and `people` its number of voters.

    `columns` is keyed by name, and by whether the column was allowed to be numbers.
    `place_columns` says which of `district` and `unit` the file has.
    """

    name: str
    sha256: str
    folder: Path
    sizes: list[int]
    columns: dict[Key, Column]
    places: pd.DataFrame
    people: Ints
    place_columns: list[str]
    notes: list[str]
    _unit_of: Ints

    def units(self, chunk: int) -> Ints:
        return np.asarray(self._unit_of[np.load(self.folder / f"{chunk}_unit.npy")])

    def rows(self, chunk: int, keys: Sequence[Key]) -> pd.DataFrame:
        columns = [self.columns[key] for key in keys]
        stored = list(self.columns.values())
        decoded = {
            name: column.decode(np.load(self.folder / f"{chunk}_{stored.index(column)}.npy"))
            for (name, _), column in zip(keys, columns, strict=True)
        }
        return pd.DataFrame(decoded, index=range(self.sizes[chunk]), copy=False)

    def error(self, problem: str, remedy: str) -> InputError:
        return InputError(self.name, problem, remedy)


def read_voters(
    source: Source,
    role: str,
    keys: Sequence[Key],
    folder: Path,
    columns: Settings,
    optional: Collection[str] = (),
) -> VoterFile:
    """Read the columns in `keys`, and the units. The file may lack the `optional` columns."""
    folder.mkdir(parents=True, exist_ok=True)
    required = [name for name in ("unit", *(name for name, _ in keys)) if name not in optional]
    of_size = [name for name in ("count", "weight") if not labels.among(name, dict(keys))]
    of_size, notes = of_size if role != "people" else [], dict[str, None]()
    others = ["district", *optional, *of_size]
    tables = Reader.of(columns).chunks(source, role, required, others, CHUNK_ROWS)
    tables = (part for table in tables for part in _one_row_each(table, of_size))
    readers: dict[Key, ColumnReader] = {}
    of_place = {name: ColumnReader(name, False) for name in PLACE}
    pairs, sizes, content = Lexicon(pd.Index([], dtype="int64")), list[int](), list[str]()
    in_memory = isinstance(source, pd.DataFrame | Table)

    def store(table: Table, chunk: int, item: tuple[int, ColumnReader]) -> str:
        values = item[1].read(table)
        np.save(folder / f"{chunk}_{item[0]}.npy", values)
        return digest(values) if in_memory else ""

    with progress(f"Reading the {role}") as advance:
        for chunk, table in enumerate(tables):
            notes |= dict.fromkeys(table.notes)
            if not chunk:
                wanted = (key for key in keys if table.find(key[0]))
                readers = {key: ColumnReader(*key) for key in wanted}
                present = [name for name in PLACE if table.find(name)]
            stored = parallel_map(partial(store, table, chunk), list(enumerate(readers.values())))
            district, unit = (
                of_place[name].read(table) + 1
                if name in present
                else np.zeros(len(table.rows), int)
                for name in PLACE
            )
            place = pairs.number(pd.Series(district.astype(np.int64) << 32 | unit.astype(int)))
            np.save(folder / f"{chunk}_unit.npy", place)
            content.append(digest(*stored, place) if in_memory else "")
            sizes.append(len(place))
            advance()

    if not sizes:
        raise InputError(
            f"the {role}", "every count is 0", "Give the number of people in each row."
        )
    numbers = np.divmod(pairs.values.to_numpy(), 1 << 32)
    named = {
        name: of_place[name].finish(table).lookup[number - 1]
        if name in present
        else pd.Categorical([ONE_DISTRICT] * len(number))
        for name, number in zip(PLACE, numbers, strict=True)
    }
    unit_of, places = labels.distinct_rows(pd.DataFrame(named), PLACE)
    people = np.bincount(unit_of, pairs.uses).astype(np.int64)
    for name in present:
        if totals := [p for p in places[name].cat.categories if labels.key(p) in TOTAL_LABELS]:
            raise table.error(f"{name} '{totals[0]}' looks like a total", "Delete those rows.")
    finished = {key: reader.finish(table) for key, reader in readers.items()}
    as_labels = {(name, False): c for (name, _), c in finished.items() if c.histogram is None}
    finished |= {key: column for key, column in as_labels.items() if key not in finished}
    sha256 = digest(*content) if in_memory else digest(Path(table.name))
    return VoterFile(
        table.name, sha256, folder, sizes, finished, places, people, present, list(notes), unit_of
    )


def _one_row_each(table: Table, of_size: Sequence[str]) -> Iterator[Table]:
    """A chunk with each row repeated by its `count`, if that is among the columns `of_size`."""
    if "weight" in of_size and table.find("weight") and (table.parsed("weight") != 1).any():
        raise table.error(
            "it has a column 'weight', but a voter file lists everyone, and cannot be weighted",
            "If it counts the people in each row, give --column count=weight. Otherwise leave it "
            "out with --read voters:drop=weight.",
        )
    if "count" not in of_size or not table.find("count"):
        yield table
        return
    count = table.counts("count")
    table.refuse(count % 1 > 0, "count", "is not a whole number of people", "Round it.")
    table.refuse(count > MOST_IN_ROW, "count", "is more than one unit's voters", "Correct it.")
    table, ends = table.noted("each row stands for its 'count' of people"), count.cumsum()
    for first in range(0, int(ends[-1]), CHUNK_ROWS):
        people = np.arange(first, min(first + CHUNK_ROWS, ends[-1]))
        yield table.take(np.searchsorted(ends, people, side="right"))


def find_places(places: pd.DataFrame, among: pd.DataFrame, source: str) -> Ints:
    """Each place's row in `among`, or -1. If one side has no districts, units alone must do."""
    by_district = all((side["district"] != ONE_DISTRICT).any() for side in (places, among))
    if by_district:
        return match_rows(places[PLACE], among[PLACE])
    for names in (places["unit"], among["unit"]):
        if names.duplicated().any():
            problem = f"unit '{names[names.duplicated()].iloc[0]}' is in several districts"
            raise InputError(source, problem, "Give every table a 'district' column.")
    return labels.locate(places["unit"].tolist(), among["unit"].tolist())
