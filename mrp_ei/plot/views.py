"""The parts of a result that plots and reports show, in the order in which they show them."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.inputs.districts import OTHER
from mrp_ei.mrp.average import Average
from mrp_ei.mrp.choices import Choices
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.bounds import Bounds
from mrp_ei.results.draws import Cells
from mrp_ei.results.merging import summed
from mrp_ei.results.transfers import Transfers
from mrp_ei.rights.result import VotingRights
from poststrat import InputError, labels, words
from poststrat.labels import choose, choose_each

Polled: TypeAlias = Opinion | ExitPoll
Shown: TypeAlias = Opinion | Transfers | ExitPoll | VotingRights
_Function = TypeVar("_Function", bound=Callable[..., Any])

REST = "All others"
# More rows or columns than this cannot be labelled legibly.
MOST = 8
# In a table too large to show whole, options under this share of the people are added up.
SLIGHT = 0.01
_UNDECIDED = re.compile(r"don.?t know|undecided", re.I)


def is_abstention(option: str) -> bool:
    """These are drawn in grey, and are not the option that a plot shows by default."""
    return words.says(words.NON_VOTING, option) or bool(_UNDECIDED.fullmatch(option))


def _remembered(function: _Function) -> _Function:
    """Results never change, so what is derived from one is kept for as long as it lives."""
    kept: WeakKeyDictionary[Shown, dict[Hashable, Any]] = WeakKeyDictionary()

    def recall(result: Shown, *arguments: Hashable) -> Any:
        answers = kept.setdefault(result, {})
        if arguments not in answers:
            answers[arguments] = function(result, *arguments)
        return answers[arguments]

    return cast(_Function, recall)


def is_mean(result: Shown) -> bool:
    """Whether the estimates are means of a continuous outcome, and not shares."""
    return isinstance(result, Average)


def estimated(result: Shown, table: pd.DataFrame) -> pd.DataFrame:
    """The table with no `share` if it is of bounds, which have no estimates."""
    return table.assign(share=np.nan) if isinstance(result, Bounds) else table


def interval_name(result: Shown) -> str:
    if isinstance(result, Bounds):
        return "bounds"
    return f"{100 * result.settings.level:g}% interval"


@_remembered
def overall(result: Polled) -> pd.DataFrame:
    """Each option's share of everyone, the largest first."""
    table = result.national() if isinstance(result, Opinion) else result.summary()
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


@_remembered
def through_time(result: Opinion) -> pd.DataFrame:
    return result.track([])


@_remembered
def by_area(result: Opinion) -> pd.DataFrame:
    return result.summary()


@_remembered
def by_group(result: Polled, variable: str) -> pd.DataFrame:
    return result.groups([variable]).astype({"group": "str"})


@_remembered
def seats(result: Choices) -> pd.DataFrame:
    """The most seats first. The index is each option's place in the draws."""
    return result.seats().sort_values("seats", ascending=False, kind="stable")


def leaders(result: Opinion) -> pd.DataFrame:
    """The row of the option most likely to lead in each area."""
    table = by_area(result).sort_values(["p_win", "share"], ascending=False, kind="stable")
    return table.drop_duplicates("area").sort_index()


def main_options(result: Polled, most: int) -> list[str]:
    """The largest options. Of two, one says it all: `agree` beside `disagree`, or else the later
    in the alphabet, as `yes`, `voted` and `1` are.
    """
    options = overall(result)["option"].tolist()
    if len(options) == 2:
        options, most = sorted(options, key=labels.natural, reverse=True), 1
        if labels.key(options[0]).endswith(labels.key(options[1])):
            options.reverse()
    return sorted(options, key=is_abstention)[:most]


def in_order(result: Polled, options: Sequence[str]) -> list[str]:
    """The points of an ordered scale keep its order."""
    ordered = isinstance(result, Opinion) and result.settings.family == "ordered"
    return [option for option in result.options if option in options] if ordered else [*options]


def chosen_options(result: Polled, names: str | Sequence[str] | None, most: int = 1) -> list[str]:
    known = overall(result)["option"].tolist()
    return choose_each("the result", "option", names, known) or main_options(result, most)


@_remembered
def whole(result: Transfers, district: str | None) -> Transfers:
    return result.total(district)


def options_by_size(result: Shown) -> list[str]:
    if isinstance(result, VotingRights):
        return list(_by_size(result.counts, "candidate").index)
    if not isinstance(result, Transfers):
        return list(overall(result)["option"])
    cells = whole(result, None).counts
    return [*_by_size(cells, "to").index, *_by_size(cells, "from").index]


def _by_size(cells: Cells, side: str) -> pd.Series:
    sizes = pd.Series(cells.point).groupby(cells.labels[side].astype("str")).sum()
    return sizes.sort_values(ascending=False, kind="stable")


@dataclass(frozen=True, eq=False)
class Grid:
    """One transfer table of a size to draw. `cells` is its summary, indexed by from and to.

    `rows` and `columns` are in the order to draw them, and `largest` has the rows by size.
    """

    result: Transfers
    cells: pd.DataFrame
    rows: list[str]
    columns: list[str]
    largest: list[str]

    def values(self, column: str) -> pd.DataFrame:
        return self.cells[column].unstack().reindex(index=self.rows, columns=self.columns)


@_remembered
def grid(result: Transfers, district: str | None, most: int, keep: tuple[str, ...] = ()) -> Grid:
    """The table of a district or of the whole, with all but the largest options added up.

    Options named in `keep` stay apart. Columns follow the order of their parties' rows.
    """
    if most < 2:
        raise InputError("most", f"{most} options are too few to draw", "Give 2 or more.")
    total = whole(result, district)
    counts, excluded = total.counts, total.settings.exclude
    names, kept = counts.labels.astype("str"), list(keep)
    reported = counts.where(~names["to"].isin(excluded).to_numpy())
    for side, apart in (("from", kept), ("to", [*kept, *excluded])):
        sizes = _by_size(reported, side)
        if len(sizes) > most:
            large = sizes.drop(OTHER, errors="ignore").head(most - 1)
            large = large[(large >= SLIGHT * sizes.sum()) | (large == large.max())]
            names[side] = names[side].where(names[side].isin([*large.index, *apart]), REST)
    total = replace(total, counts=summed(counts, names))
    cells = total.summary()
    rows, columns = (
        cells.groupby(side)["count"].sum().sort_values(ascending=False).index.tolist()
        for side in ("from", "to")
    )
    rows = largest = sorted(rows, key=lambda row: row in (OTHER, REST))
    # Bands, such as ages, have an order of their own.
    if all(re.search(r"\d", row) or row == REST for row in rows):
        rows = sorted(rows, key=lambda row: (row == REST, labels.natural(row)))
    party = party_of(total)
    place = {row: i for i, row in enumerate(rows)}
    columns.sort(key=lambda c: (c in (OTHER, REST), place.get(party.get(c, c), len(rows))))
    return Grid(total, cells.set_index(["from", "to"]), rows, columns, largest)


def is_between_parties(result: Transfers) -> bool:
    """Whether rows are earlier choices that people can keep, and not groups of people."""
    total = whole(result, None)
    return len(set(total.parties["party"]) & set(total.counts.labels["from"]) - {OTHER}) > 1


def is_of_groups(result: Transfers) -> bool:
    """Whether rows are kinds of people, and not earlier choices that they keep or leave."""
    kind = result.settings.kind
    return kind == "groups" or (kind in (None, "same-ballot") and not is_between_parties(result))


def party_of(result: Transfers) -> dict[str, str]:
    return dict(result.parties[["to", "party"]].to_numpy().tolist())


def places(result: Shown) -> list[str]:
    """Its areas or districts."""
    if isinstance(result, VotingRights):
        return []
    return list(result.counts.labels.iloc[:, 0].astype("str").unique())


def without_and_with_context(result: Transfers) -> pd.DataFrame | None:
    """The whole table's shares with no context effect (`weaker`) and twice as much (`stronger`)."""
    if (table := result.checks.get("national_context")) is None:
        return None
    return table.astype({"from": "str", "to": "str"}).set_index(["from", "to"])


def option_of(result: Transfers, district: str | None, side: str, name: str) -> str:
    """The result's spelling of a from- or to-option. A party stands for its candidate."""
    total = whole(result, district)
    known = {str(option): str(option) for option in total.counts.labels[side].unique()}
    if side == "to":
        known = dict(total.parties[["party", "to"]].to_numpy().tolist()) | known
        known = {n: o for n, o in known.items() if o not in total.settings.exclude}
    return known[choose("the result", f"{side}-option", name, known)]


def quantity(result: Polled, option: str) -> str:
    """What an axis of one option's estimates measures."""
    return "Mean" if is_mean(result) else f"Share for {option}"


def in_natural_order(names: pd.Series) -> pd.Series:
    """A key for sorting that puts Seat 2 before Seat 10."""
    return names.map({name: i for i, name in enumerate(sorted(set(names), key=labels.natural))})
