"""Elections whose true transfer tables are known: your own, and the public ei.Datasets.

ei.Datasets is an R package by Jose M. Pavía (CC BY 4.0), made from the New Zealand Electoral
Commission's results for 2002 to 2020 and the Scottish Parliament election of 2007.
"""

import gzip
import os
import re
import shutil
import urllib.request
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from http.client import HTTPException
from pathlib import Path
from typing import Any

import pandas as pd

from poststrat import InputError
from poststrat.io import Source, read_r_objects, read_table, staging

__all__ = ["KnownElection", "download", "load"]

ARCHIVE = "ei.Datasets_0.0.1-3.tar.gz"
# CRAN moves a release to its archive when a newer one appears.
URLS = (
    f"https://cran.r-project.org/src/contrib/{ARCHIVE}",
    f"https://cran.r-project.org/src/contrib/Archive/ei.Datasets/{ARCHIVE}",
)
_DAMAGED = (OSError, EOFError, zlib.error)
_TABLES = ("Votes_to_parties", "Votes_to_candidates", "District_cross_votes")
_REMEDY = "Give a folder with from, to and truth tables, or ei.Datasets' .RData or .tar.gz file."


@dataclass(frozen=True, eq=False)
class KnownElection:
    """Inputs for `transfers`, and the answer: a table of counts, or a survey's shares.

    A collection's index may give the `kind` of table, and a `family` to report it under.
    """

    name: str
    before: Source
    after: Source
    truth: Source
    parties: Source | None = None
    kind: str | None = None
    family: str | None = None


def download(folder: str | os.PathLike[str], urls: tuple[str, ...] = URLS) -> Path:
    """Fetch ei.Datasets from CRAN, unless a whole copy is already there.

    Parameters
    ----------
    folder
        Where the archive is kept.
    urls
        Addresses to try, in order.

    Returns
    -------
    Path
        The archive, for `load`.

    Examples
    --------
    >>> from mrp_ei import datasets
    >>> elections = datasets.load(datasets.download("cache"))  # doctest: +SKIP
    """
    path = Path(folder) / ARCHIVE
    with suppress(*_DAMAGED):
        return _whole(path)
    for url in urls:
        try:
            with staging(path.parent) as scratch, urllib.request.urlopen(url, timeout=60) as source:
                with (scratch / ARCHIVE).open("wb") as file:
                    shutil.copyfileobj(source, file)
                return _whole(scratch / ARCHIVE).replace(path)
        except (*_DAMAGED, HTTPException) as error:
            problem = f"cannot be downloaded ({error})"
    raise InputError(urls[-1], problem, "Download it by hand, and give its path.")


def _whole(archive: Path) -> Path:
    """The archive, if gzip's checksum, which comes at its end, says that none is missing."""
    if not gzip.decompress(archive.read_bytes()):
        raise EOFError("it is empty")
    return archive


def load(path: str | os.PathLike[str]) -> list[KnownElection]:
    """Open elections whose true tables are known.

    Parameters
    ----------
    path
        A folder with `from`, `to` and `truth` (or `reference`) tables, a folder of such folders, or
        ei.Datasets' archive, folder or .RData.

    Returns
    -------
    list of KnownElection

    Examples
    --------
    >>> from mrp_ei import datasets
    >>> [election] = datasets.load("ei_NZ_2005.RData")  # doctest: +SKIP
    """
    path = Path(path)
    if cases := _case(path) or _collection(path):
        return cases
    files = sorted(path.rglob("ei_*.RData")) if path.is_dir() else [path]
    objects = {name: table for file in files for name, table in read_r_objects(file).items()}
    elections = [
        _from_package(name, table)
        for name, table in sorted(objects.items())
        if isinstance(table, pd.DataFrame) and {"District", *_TABLES} <= set(table.columns)
    ]
    if not elections:
        raise InputError(str(path), "it holds no election with a known table", _REMEDY)
    return elections


def _file(folder: Path, name: str) -> Path | None:
    return min(folder.glob(f"{name}.*"), default=None)


def _case(folder: Path) -> list[KnownElection]:
    before, after = _file(folder, "from"), _file(folder, "to")
    answer = _file(folder, "truth") or _file(folder, "reference")
    if not (before and after and answer):
        return []
    return [KnownElection(folder.resolve().name, before, after, answer, _file(folder, "parties"))]


def _collection(folder: Path) -> list[KnownElection]:
    cases = [case for inner in sorted(folder.glob("*/")) for case in _case(inner)]
    if not (cases and (path := _file(folder, "index"))):
        return cases
    index = read_table(path, "index", ["case"])
    for column in filter(index.find, ("kind", "family")):
        stated = dict(zip(index.labels("case"), index.labels(column), strict=True))
        cases = [replace(case, **dict[str, Any]({column: stated.get(case.name)})) for case in cases]
    return cases


def _from_package(name: str, table: pd.DataFrame) -> KnownElection:
    """In the package, units and options are matched by their order, and two columns name a unit."""
    before, after, truth, parties = list[pd.Series](), list[pd.Series](), list[pd.Series](), []
    for district, x, y, cross in table[["District", *_TABLES]].itertuples(index=False):
        rows, columns = _distinct(x.columns[2:]), _distinct(y.columns[2:])
        for votes, options, tables in ((x, rows, before), (y, columns, after)):
            keys = {"district": [district], "unit": range(1, len(votes) + 1), "option": options}
            tables.append(_long(votes.iloc[:, 2:], keys, "votes"))
        keys = {"district": [district], "from": rows, "to": columns}
        truth.append(_long(cross.iloc[:, 1:], keys, "count"))
        # New Zealand's cross-tables give each candidate's party in brackets.
        informal = next((row for row in rows if row.startswith("Informal")), None)
        for option, heading in zip(columns, cross.columns[1:], strict=True):
            bracket = re.search(r"\(([^()]*)\)\s*$", heading)
            party = informal if option.startswith("Informal") else bracket and _repaired(bracket[1])
            if party in rows:
                parties.append((district, option, party))
    x, y, known = (pd.concat(parts).reset_index() for parts in (before, after, truth))
    ties = pd.DataFrame(parties, columns=["district", "option", "party"])
    labelled = len(ties) > 1.5 * len(table)
    name = name.removeprefix("ei_").lower().replace("sco_", "scotland_")
    return KnownElection(name, x, y, known, ties if labelled else None)


def _long(wide: pd.DataFrame, keys: dict[str, Sequence[Any]], name: str) -> pd.Series:
    index = pd.MultiIndex.from_product([list(values) for values in keys.values()], names=list(keys))
    return pd.Series(wide.to_numpy(dtype=float).ravel(), index, name=name)


def _repaired(name: str) -> str:
    """The package holds this word with its macron mangled."""
    return name.replace("M<e2>ori", "Māori")


def _distinct(names: pd.Index) -> list[str]:
    names = names.map(_repaired)
    repeats = names.to_series().groupby(level=0).cumcount()
    return [f"{name} ({n + 1})" if n else str(name) for name, n in zip(names, repeats, strict=True)]
