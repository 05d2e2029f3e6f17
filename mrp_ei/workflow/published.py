"""Guess the settings that read a file as an election or census office publishes it."""

import re
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, product
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels, sums, words
from poststrat.table import Table

# A unit is told from the others by at most this many columns.
MOST_KEYS = 3
MOST_TRIED = 7


@dataclass(frozen=True, eq=False)
class Guess:
    """The `settings` of a table under `read`, and what the user should check about them.

    A table of votes has each row's `votes`, and the columns that may name its units and contests.
    """

    table: Table
    settings: dict[str, Any]
    advice: list[str] = field(default_factory=list)
    votes: pd.Series | None = None
    keys: list[str] = field(default_factory=list)
    contest: str = ""

    def setting(self, name: str, value: dict[str, Any]) -> "Guess":
        merged = self.settings | {name: self.settings.get(name, {}) | value}
        return replace(self, settings=merged)

    def contests(self) -> pd.Series:
        """Each contest's votes, most first."""
        assert self.votes is not None
        names = np.asarray(self.table.labels(self.contest, blanks=True))
        return self.votes.groupby(names).sum().sort_values(ascending=False, kind="stable")

    def only(self, contest: str, others: list[str]) -> "Guess":
        assert self.votes is not None
        rows = np.asarray(self.table.labels(self.contest, blanks=True) == contest)
        advice = f"Choose the contest. Others are: {'; '.join(o[:50] for o in others[:8])}"
        own = replace(self, table=self.table.where(rows), votes=self.votes[rows])
        own = replace(own, advice=[*own.advice, advice])
        return own.setting("where", {self.contest: contest})


def _numeric(table: Table) -> list[str]:
    top = table.take(np.arange(min(len(table.rows), sums.MOST_OBSERVATIONS)))
    read = {name: np.isfinite(top.parsed(name)) for name in table.columns}
    return [name for name, ok in read.items() if ok.any() and (ok | top.blank(name)).all()]


def as_votes(table: Table) -> Guess | None:
    """A table of votes by station, long or wide."""
    numeric = _numeric(table)
    text = [name for name in table.others(*numeric) if not table.blank(name).all()]
    options = words.called(text, words.CANDIDATE) or words.called(text, words.PARTY)
    counts = words.called(numeric, words.VOTES)
    if options and counts and words.called(table.columns, words.STATION):
        return _long(table, options[0], counts, text)
    return None if words.called(text[:1], words.TRAIT) else _wide(table, numeric)


def _long(table: Table, option: str, counts: list[str], text: list[str]) -> Guess:
    whole = table.find("votes") or next(iter(words.called(counts, words.TOTAL)), None)
    counts = [whole] if whole else counts
    votes = pd.Series(sum(np.nan_to_num(table.parsed(name, counts=True)) for name in counts))
    keys = words.called(table.columns, words.STATION)[:1]
    keys = [c for c in words.called(text, words.AREA) if table.rows[c].nunique() > 1][:1] + keys
    contests = [c for c in words.called(text, words.CONTEST) if table.rows[c].nunique() > 1]
    contest = max(contests, key=lambda name: table.rows[name].nunique(), default="")
    columns = {"option": option, **dict(zip(["district", "unit"][-len(keys) :], keys, strict=True))}
    guess = Guess(table, {"columns": columns}, [], votes, keys, contest)
    return guess.setting(*(("columns", {"votes": whole}) if whole else ("sum", {"votes": counts})))


def _options(table: Table, numeric: list[str]) -> list[str]:
    """The parts of the total that has most, or else a last run such as F1, F2 and F3."""
    values = np.column_stack([np.abs(table.parsed(name, counts=True)) for name in numeric])
    found = sums.summing_columns(values, np.zeros(len(numeric), dtype=bool)).values()
    last = [parts for parts in found if parts[-1] >= len(numeric) - 2]
    stem = re.fullmatch(r"(\D+)\d+", numeric[-1])
    run = [name for name in numeric if stem and re.fullmatch(rf"{re.escape(stem[1])}\d+", name)]
    parts = last[0] if last else max(found, key=len, default=np.zeros(0, dtype=int))
    if len(run) > 2 or not (last or len(parts) > 2):
        return run
    # An option with no votes is in no sum.
    between = [i for i in range(parts[0], parts[-1]) if not np.nansum(values[:, i])]
    return [numeric[i] for i in sorted({*parts.tolist(), *between})]


def _wide(table: Table, numeric: list[str]) -> Guess | None:
    if len(numeric) < 2 or len(options := _options(table, numeric)) < 2:
        return None
    votes = pd.Series(sum(np.nan_to_num(table.parsed(name, counts=True)) for name in options))
    electors = words.called(numeric, words.ELECTORATE)[:1]
    first = min(map(table.columns.index, [*options, *electors]))
    keys = [name for name in table.columns[:first] if table.rows[name].nunique() > 1]
    named = (words.STATION, words.CODE, words.AREA)
    keys = [k for k in keys if k not in numeric or words.says_any(k, *named)]
    ends = table.columns.index(options[0]), table.columns.index(options[-1])
    keep = [f"{options[0]}..{options[-1]}"] if ends[1] - ends[0] < len(options) else options
    advice = ["Check that these columns are the options, and that equal names are the same party."]
    settings = {"keep": keep, "columns": dict(zip(["electorate"], electors, strict=False))}
    return Guess(table, settings, advice, votes, keys[:MOST_TRIED]) if keys else None


def _by_key(guess: Guess, keys: tuple[str, ...]) -> pd.Series:
    """The votes of the units that these columns tell apart."""
    assert guess.votes is not None
    parts = (pd.Series(guess.table.labels(key, blanks=True)).astype("str") for key in keys)
    names = list(map(" ".join, zip(*(p.fillna("").str.lstrip("0") for p in parts), strict=True)))
    return guess.votes.set_axis(names)


def _agreement(before: pd.Series, after: pd.Series) -> float:
    """How many units match, discounted unless their sizes go together. Repeats count against."""
    first, second = (side[~side.index.duplicated(keep=False)] for side in (before, after))
    both = first.index.intersection(second.index)
    if len(both) < 3 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return 0.0
    distinct = len(first) * len(second) == len(before) * len(after)
    distinct = distinct and all((side.index.str.strip() != "").all() for side in (first, second))
    alike = first[both].rank().corr(second[both].rank())
    return float(len(both) * alike * (1.5 if distinct else 1))


def _narrowed(guess: Guess, keys: tuple[str, ...], wanted: pd.Index) -> Guess:
    """A table of several towns, whose units recur, cut to the town that has the `wanted` ones."""
    names = _by_key(guess, keys).index
    for column in [] if names.is_unique else guess.table.others(*keys, *_numeric(guess.table)):
        own = pd.Series(guess.table.labels(column, blanks=True))
        for town, found in own[names.isin(wanted)].value_counts().head(1).items():
            if names[own == town].is_unique and found > len(wanted) / 2:
                return guess.setting("where", {column: town})
    return guess


def _with_unit(guess: Guess, keys: tuple[str, ...], shared: list[str]) -> Guess:
    """With its `unit`, and as `place` the finest of the `shared` columns that group units."""
    table = guess.table
    sizes = {name: table.rows[name].nunique() for name in table.others(*keys, *_numeric(table))}
    if places := [name for name in shared if 0 < sizes.get(name, 0) < len(table.rows) / 2]:
        guess = guess.setting("columns", {"place": max(places, key=sizes.__getitem__)})
    if len(keys) > 1:
        return guess.setting("join", {"unit": list(keys)})
    return guess.setting("columns", {"unit": keys[0]})


def _keyed(before: Guess, after: Guess) -> tuple[Guess, Guess]:
    """Both wide tables, with the columns by which their units match best."""
    shared = [key for key in before.keys if key in after.keys]
    sets = chain.from_iterable(combinations(shared, n) for n in range(1, MOST_KEYS + 1))
    tried = [(keys, keys) for keys in sets] or list(product(zip(before.keys), zip(after.keys)))
    ours, theirs = max(tried, key=lambda k: _agreement(_by_key(before, k[0]), _by_key(after, k[1])))
    return (
        _with_unit(_narrowed(before, ours, _by_key(after, theirs).index), ours, shared),
        _with_unit(_narrowed(after, theirs, _by_key(before, ours).index), theirs, shared),
    )


def paired(guesses: list[Guess]) -> tuple[Guess, Guess] | None:
    """Two tables as the sides of `transfers`, or two contests of one table."""
    before, after = guesses[0], guesses[:2][-1]
    if len(guesses) == 1:
        if not before.contest:
            return None
        first, second, *rest = before.contests().index
        return before.only(first, rest), after.only(second, rest)
    if before.contest and after.contest:
        ours, theirs = list(before.contests().index), list(after.contests().index)
        common = [name for name in theirs if labels.among(name, ours)]
        first = ours[labels.locate(common[:1], ours)[0]] if common else ours[0]
        return before.only(first, ours), after.only((common or theirs)[0], theirs)
    sides = [
        g.only(g.contests().index[0], list(g.contests().index)) if g.contest else g
        for g in (before, after)
    ]
    if all("keep" in guess.settings for guess in sides):
        return _keyed(*sides)
    first, second = (
        g.setting("columns", {"unit": g.keys[-1]}) if "keep" in g.settings else g for g in sides
    )
    return first, second


def as_people(table: Table) -> Guess | None:
    """A survey, a frame or a census table, whose areas and counts go by other names."""
    numeric = _numeric(table)
    areas, counts = words.called(table.columns, words.AREA), words.called(numeric, words.PEOPLE)
    if not areas:
        return _as_cross_table(table, numeric)
    columns = {"area": areas[0], **dict(zip(["count"], counts, strict=False))}
    for name in table.columns if counts else []:
        short = re.sub(r"\s*\(.*\)$", "", name)
        if table.find(f"{name} Code") and name not in areas:
            columns[labels.key(short.split()[-1] if len(short) > 20 else short.split()[0])] = name
    return Guess(table.renamed(columns), {"columns": columns})


def _as_cross_table(table: Table, numeric: list[str]) -> Guess | None:
    """One variable down the side and another along the top, beside its total."""
    parts = [name for name in numeric if not words.says_any(name, words.TOTAL, words.ALL)]
    if not (words.called(table.others(*numeric), words.TRAIT) and 1 < len(parts) < len(numeric)):
        return None
    advice = [
        "Rename 'group' after what these columns show. If each sheet is an area, add",
        'sheet = "*" and cells = { area = "A1" }, giving the cell that names it.',
    ]
    return Guess(table, {"stack": {"group": parts}}, advice)
