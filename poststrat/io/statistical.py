"""Read the files of Stata, SPSS and R."""

import codecs
import io
import tarfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from poststrat import labels
from poststrat.errors import InputError
from poststrat.io.files import chosen_parts, read_bytes
from poststrat.table import Table


def read_labelled(raw: bytes, name: str, is_stata: bool, encoding: str | None) -> Table:
    """Values are shown by their labels, and keep their codes. Missing codes are blank."""
    import pyreadstat

    read = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    rows, about = read(io.BytesIO(raw), encoding=encoding and codecs.lookup(encoding).name)
    codes = {}
    for column, names in about.variable_value_labels.items():
        values = rows[column].dropna().unique().tolist()
        shown = {value: labels.tidy(names.get(value) or value) for value in values}
        if all(isinstance(value, int | float) for value in values):
            codes[labels.tidy(column)] = {label: float(code) for code, label in shown.items()}
        rows[column] = rows[column].map(shown).astype("str")
    return Table(name, rows, codes=codes)


def read_r_tables(
    raw: bytes, name: str, is_single: bool, wanted: str | None, encoding: str | None
) -> Iterator[Table]:
    """The data frame in an .rds file, or the `wanted` ones in an .RData file."""
    found = _r_objects(raw, is_single, encoding)
    tables = {title: rows for title, rows in found.items() if isinstance(rows, pd.DataFrame)}
    for title in chosen_parts(name, "data frame", list(tables), None if is_single else wanted):
        yield Table(name, tables[title])


def read_r_objects(path: Path) -> dict[str, object]:
    """The objects in an .RData file, or in all those of an R package's .tar.gz."""
    raw = read_bytes(path)
    try:
        files = [raw]
        if path.name.endswith(".tar.gz"):
            with tarfile.open(fileobj=io.BytesIO(raw)) as archive:
                members = (archive.extractfile(m) for m in archive if m.name.endswith(".RData"))
                files = [member.read() for member in members if member]
        return {name: value for file in files for name, value in _r_objects(file).items()}
    except Exception as error:
        remedy = "Give an .RData file, or an R package's .tar.gz."
        raise InputError(str(path), f"cannot be read as R data ({error})", remedy) from None


def _r_objects(
    raw: bytes, is_single: bool = False, encoding: str | None = None
) -> dict[str, object]:
    import rdata

    read = rdata.read_rds if is_single else rdata.read_rda
    # rdata warns of each class that it reads as the class's parent, tibbles among them.
    with warnings.catch_warnings(action="ignore"):
        found = read(io.BytesIO(raw), default_encoding=encoding or "utf-8")
    return {"": found} if is_single else {str(name): value for name, value in found.items()}
