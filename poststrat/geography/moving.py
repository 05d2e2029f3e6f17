"""Move frames, margins and vote counts from one set of areas to another, keeping their totals."""

from typing import overload

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, Ints
from poststrat.cells import refuse_oversize
from poststrat.errors import listing
from poststrat.frame import Frame
from poststrat.io import Reader, Settings, Source
from poststrat.matching import describe, match_rows
from poststrat.table import Table

# Columns of numbers that label rows, and are not to be added up.
_LABELS = ("district", "year")
_NO_COUNTS = ("there are no counts to move", "Multiply shares by their totals, as 'count'.")


@overload
def move(data: Frame, lookup: Source, *, columns: Settings = None) -> Frame: ...
@overload
def move(data: Source, lookup: Source, *, columns: Settings = None) -> pd.DataFrame: ...
def move(data: Frame | Source, lookup: Source, *, columns: Settings = None) -> Frame | pd.DataFrame:
    """A frame, or a table of counts by `area` or `unit`, on the lookup's new areas.

    Parameters
    ----------
    data
        A frame, margins or votes, long or wide.
    lookup
        `from`, `to` and, if an old area is split, `weight`. `overlaps` makes one. A table of
        `unit` and `area` also serves.
    columns
        Your names for standard columns, as in `{"unit": "precinct"}`.

    Returns
    -------
    Frame or DataFrame
        The same kind of thing, by new `area`, with every total kept.

    Examples
    --------
    >>> import pandas as pd
    >>> from poststrat.geography import move
    >>> lookup = pd.read_csv("areas.csv").rename(columns={"area": "from", "region": "to"})
    >>> by_region = move("margins.csv", lookup)
    """
    from scipy.sparse import csr_array

    reader = Reader.of(columns)
    links = reader.table(lookup, "lookup", ["from", "to", "weight"])
    if not links.find("to") and links.find("area"):
        # A table of places with the area of each, as `assign` makes.
        links = links.renamed({"to": "area"} | ({} if links.find("from") else {"from": "unit"}))
    if not isinstance(data, Frame):
        table = reader.table(data, "counts", ["area", "unit", "count", "votes"])
        reader.check()
        return _move_table(table, links)
    reader.check()
    old, new, shares, areas = _shares(links, data.areas[["area"]])
    refuse_oversize(links.name, len(areas), len(data.cells))
    counts = csr_array((shares, (new, old)), shape=(len(areas), len(data.areas))) @ data.counts
    notes = [*data.notes, f"The frame was moved to {len(areas):,} areas by {links.name}."]
    for name in data.areas.columns.drop("area"):
        values = data.areas[name].iloc[old].groupby(new)
        if (values.nunique() == 1).all():
            areas[name] = values.first()
        else:
            notes.append(f"Some new areas straddle '{name}', so that column was left out.")
    return Frame(areas, data.cells, counts, tuple(notes))


def _move_table(table: Table, links: Table) -> pd.DataFrame:
    place = table.require("unit" if table.find("unit") and not table.find("area") else "area")
    keys = [place]
    if labels.key(place) == "unit" and (district := table.find("district")):
        if links.find("district"):
            keys = [district, place]
        elif not table.labelled([district, place]).drop_duplicates()[place].is_unique:
            problem = f"the units of {table.name} repeat between districts"
            raise links.error(problem, "Add the column 'district' to the lookup.")
        else:
            table = table.without(district)
    amounts = _amounts(table, keys)
    table.refuse_total(place)
    kinds = table.others(*keys, *amounts)
    rows = table.labelled([*keys, *kinds])
    table.refuse_repeats(rows)
    code, places = labels.distinct_rows(rows, keys)
    values = pd.DataFrame({name: table.counts(name) for name in amounts})
    margin = [rows[name] for name in kinds if labels.key(name) in ("variable", "year")]
    sums = values.sum(axis=1).groupby([code, *margin]).sum()
    if (values % 1).any(axis=None) and any(np.allclose(sums, s, rtol=0.01) for s in (1, 100)):
        raise table.error(*_NO_COUNTS)
    old, new, shares, areas = _shares(links, places)
    pairs = pd.DataFrame({"old": code, "row": range(len(code))})
    pairs = pairs.merge(pd.DataFrame({"old": old, "new": new, "share": shares}))
    moved = rows[kinds].iloc[pairs["row"]].reset_index(drop=True)
    moved.insert(0, "area", areas["area"].array.take(pairs["new"].to_numpy()))
    for name in amounts:
        moved[name] = values[name].to_numpy()[pairs["row"]] * pairs["share"]
    summed = moved.groupby(["area", *kinds], as_index=False)[amounts].sum()
    return summed.astype(dict.fromkeys(["area", *kinds], "str"))


def _amounts(table: Table, keys: list[str]) -> list[str]:
    """The column `count` or `votes`, or in a wide table, every column of numbers."""
    if named := [own for name in ("count", "votes") if (own := table.find(name))]:
        return named
    numeric = [c for c in table.others(*keys, *_LABELS) if np.isfinite(table.parsed(c)).any()]
    if table.find("share") or table.find("proportion") or not numeric:
        raise table.error(*_NO_COUNTS)
    return numeric


def _shares(links: Table, places: pd.DataFrame) -> tuple[Ints, Ints, Floats, pd.DataFrame]:
    """Each link's old place, new area and share of the old place; and the new areas."""
    origin = ["district", "from"][-places.shape[1] :]
    rows = links.labelled([*origin, "to"])
    if links.find("weight"):
        weights = links.counts("weight")
    else:
        weights = 1.0 - rows.duplicated().to_numpy()
        split = rows[origin].duplicated().to_numpy() & (weights > 0)
        links.refuse(split, "from", "goes to several areas", "Add the column 'weight'.")
    old = match_rows(rows[origin], places)
    used = (old >= 0) & (weights > 0)
    totals = np.bincount(old[used], weights[used], len(places))
    if len(absent := np.flatnonzero(totals == 0)):
        names = places.iloc[absent, -1]
        raise links.error(
            f"nothing says where {describe(places, absent[0])} goes"
            + (f", nor {listing(names[1:])}" if len(absent) > 1 else ""),
            f"{labels.hint(names.iloc[0], rows['from'][old < 0])}Give every old area a new one.",
        )
    # Other old areas are ignored, unless they hold the missing fraction of one with a similar name.
    if weights.max() <= 1:
        spare = pd.Series(weights[old < 0]).groupby(rows["from"][old < 0].to_numpy()).sum()
        for name, weight in spare[spare < 0.99].items():
            if hint := labels.hint(name, places.iloc[np.abs(totals + weight - 1) < 1e-3, -1]):
                own = (rows["from"] == name).to_numpy()
                links.refuse(
                    own & (weights > 0), "from", "is not in the data", f"{hint}Correct it."
                )
    new, areas = labels.distinct_rows(rows[used], ["to"])
    areas = pd.DataFrame({"area": areas["to"].cat.remove_unused_categories()})
    return old[used], new, weights[used] / totals[old[used]], areas
