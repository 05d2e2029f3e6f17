"""Open files and archives, and turn their bytes into text."""

import codecs
import gzip
import hashlib
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import IO, cast

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.errors import InputError, listing
from poststrat.table import Source

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET = (".parquet", ".pq")
LABELLED = (".dta", ".sav", ".zsav")
R_DATA = (".rdata", ".rda", ".rds")
TABLES = (*TEXT, *WORKBOOKS, *PARQUET, *LABELLED, *R_DATA, ".gz", ".zip")
# What spreadsheets and databases save. Rarer encodings would only add ways to guess wrongly.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
ENCODINGS = (*_UNICODE, *(f"cp{page}" for page in (*range(1250, 1258), 932, 949)), "gb18030")


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        siblings = [p.name for p in path.parent.glob("*")] if not path.exists() else []
        remedy = f"{labels.hint(path.name, siblings)}Check the path."
        raise InputError(str(path), f"cannot be opened ({error.strerror})", remedy) from None


def digest(*parts: Path | pd.DataFrame | np.ndarray | str) -> str:
    """The SHA-256 of files, tables with their column names, arrays or text."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            read_bytes(part, 0)
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: found)
        elif isinstance(part, pd.DataFrame):
            rows = pd.util.hash_pandas_object(part, index=False).to_numpy()
            found.update(digest(str(list(part.columns)), rows).encode())
        else:
            found.update(part.encode() if isinstance(part, str) else part.tobytes())
    return found.hexdigest()


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    # Each format's library has exceptions of its own for a damaged file.
    except Exception as error:
        problem = f"cannot be read as a table ({str(error).strip().rstrip('.')})"
        remedy = "Check that it is whole, and that its name ends as its format does."
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            remedy = "Name its encoding, as in --encoding latin-1."
        raise InputError(str(path), problem, remedy) from None


def chosen_parts(source: str, kind: str, names: Sequence[str], wanted: str | None) -> list[str]:
    """The sheets, objects or files that `wanted` names, matches or numbers, or the only one."""
    if not names:
        raise InputError(source, f"it holds no {kind}", "Give a file with a table in it.")
    if wanted is None:
        if len(names) > 1:
            remedy = f"Choose one, as in --read '{PurePath(source).name}: sheet={names[0]}'."
            raise InputError(source, f"it holds several {kind}s: {listing(names)}", remedy)
        return list(names)
    key = labels.key(wanted)
    found = [name for name in names if key in map(labels.key, (name, PurePath(name).name))]
    found = found or [name for name in names if fnmatchcase(labels.key(name), key)]
    if found := found or [name for i, name in enumerate(names, 1) if key == f"#{i}"]:
        return found
    remedy = f"{labels.hint(wanted, names)}Choose from {listing(names, 12)}."
    raise InputError(source, f"there is no {kind} '{wanted}'", remedy)


def opened(path: Path, part: str | None) -> Iterator[tuple[IO[bytes], str, str | None]]:
    """The file, or the chosen files in a zip: its bytes, its name, and the part to read of it."""
    read_bytes(path, 0)
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            yield *_unpacked(file, path.name), part
        return
    with zipfile.ZipFile(path) as archive:
        files = [PurePath(name) for name in archive.namelist()]
        tables = [f for f in files if f.suffix.lower() in TABLES and not f.name.startswith(".")]
        # Beside another table, a .txt file is most likely its description.
        if part is None:
            tables = [f for f in tables if f.suffix.lower() != ".txt"] or tables
        names = [f.as_posix() for f in tables]
        outer, inner = (None, part) if len(names) == 1 else (part, None)
        for name in chosen_parts(str(path), "table", names, outer):
            with archive.open(name) as member:
                yield *_unpacked(member, name), inner


def _unpacked(file: IO[bytes], name: str) -> tuple[IO[bytes], str]:
    if name.lower().endswith(".gz"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file)), name[:-3]
    return file, name


def decoded(blocks: Iterable[bytes], encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Each block as text, with its encoding. The first block that is not ASCII decides it."""
    import chardet

    decoder = None
    for block in blocks:
        if decoder is None:
            found = encoding or str(
                chardet.detect(block, max_bytes=len(block), include_encodings=ENCODINGS)["encoding"]
            )
            decoder = None if found == "ascii" else codecs.getincrementaldecoder(found)()
        yield decoder.decode(block) if decoder else block.decode(), found


def read_text(raw: bytes) -> str:
    return "".join(text for text, _ in decoded([raw]))


def by_name(sources: Sequence[Source] | Mapping[str, Source], kind: str) -> dict[str, Source]:
    """Files go by their names, or else their folders'; other tables are numbered."""
    if isinstance(sources, Mapping):
        return dict(sources)
    paths = [Path(source) for source in sources if isinstance(source, str | Path)]
    if len(paths) < len(sources):
        return {f"{kind} {number}": source for number, source in enumerate(sources, 1)}
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    for own in (stems, [path.resolve().parent.name for path in paths]):
        if len(set(own)) == len(paths):
            return dict(zip(own, sources, strict=True))
    raise InputError(", ".join(map(str, paths)), f"{kind}s share a name", "Rename the files.")
