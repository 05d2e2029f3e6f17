"""Tell a question's answers from the codes for no answer, and put them in order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from poststrat import InputError, labels, numerals
from poststrat.arrays import Bools, Floats, Ints
from poststrat.bands import plain_numbers, span
from poststrat.errors import listing
from poststrat.roles import Role, stated_roles
from poststrat.table import Table

# What surveys use to mark no answer: 97 to 99, 888, 9998, -1, -9, -77 and the like.
_CODE = re.compile(r"-?(9+[4-9]|66+|77+|88+|9{3,}0)|-[1-9]")
# Stata writes its further kinds of missing value as .a to .z.
_BLANK = re.compile("|".join([*map(re.escape, numerals.MISSING), r"\.[a-z]"]))
_REFUSAL = re.compile(
    r"refus(ed|al)|no (answer|response)|not (asked|answered|applicable|stated|ascertained)|"
    r"inapplicable|skipped|missing|keine angabe|prefer not to"
)
_DONT_KNOW = re.compile(
    r"do ?n.?t know|do not know|^dk\b|not sure|^unsure|can(no|.)?t (choose|say)|weiss nicht|"
    r"ne sait pas"
)
THIS_OR_NOT = "this or not"
# A value just past the end of a scale is suspect if this many people, and this share, have it.
FEWEST_TO_SUSPECT, LEAST_TO_SUSPECT = 5, 0.005
# Rating scales have at most this many points.
LONGEST_SCALE = 11


def is_dont_know(label: str) -> bool:
    return bool(_DONT_KNOW.search(labels.key(label)))


def far_codes(values: Floats, uses: Floats | Ints) -> Bools:
    """Which distinct values are codes for no answer that lie far outside the scale of the rest."""
    coded = np.array([bool(_CODE.fullmatch(labels.tidy(value))) for value in values.tolist()], bool)
    known = values[np.isfinite(values)]
    # A scale that runs from -3 to 3 owns its negative numbers.
    if len(known) and np.isin(-known[known > 0], known).sum() > (known > 0).sum() / 2:
        coded &= ~np.isin(-values, known)
    scale = values[~coded & np.isfinite(values)]
    if len(scale) < 2:
        return np.zeros(len(values), dtype=bool)
    low, high = scale.min(), scale.max()
    # Between counts and -9 lies a gap, as it does not between 0 and -1.
    run = np.cumprod(np.isin(np.ceil(low) - np.arange(1, 10), values)).sum()
    apart = (low >= 0 and not (scale % 1).any()) & (values < min(low - run, 0))
    apart &= (uses >= FEWEST_TO_SUSPECT) | (4 * (low - values) > high - low)
    below = apart | (values < 2 * low - high)
    return np.asarray(coded & ((values > 2 * high - low) | below))


def refuse_codes(table: Table, column: str, values: Floats, uses: Floats | Ints) -> None:
    """Among a predictor's distinct numbers, a code for unknown would set its slope."""
    odd = values[far_codes(values, uses)]
    # Where every row differs, as areas do, a lone 98 or -3 may well be measured.
    odd = odd[(odd <= -99) | (odd > 100)] if 2 * len(values) > uses.sum() else odd
    if len(odd) and table.find(column) not in table.literal:
        code = labels.tidy(odd[0])
        raise table.error(
            f"'{code}' in column '{column}' lies far outside its other values",
            f"If it means unknown, correct it or give --missing '{column}={code}'. If every value "
            f"is real, give --missing '{column}='.",
        )


def _suspects(values: Floats, uses: Ints) -> Bools:
    """Values such as 9 beside a scale of 1 to 5, or -1 beside 0 to 10."""
    odd = np.isin(values, (-2, -1, 7, 8, 9))
    scale = np.arange(int(values[values >= 0].min(initial=1)), LONGEST_SCALE + 1)
    scale = scale[: np.cumprod(np.isin(scale, values)).sum()]
    odd &= ~np.isin(values, scale)
    if len(scale) < 2 or not (odd | np.isin(values, scale)).all():
        return np.zeros(len(values), dtype=bool)
    odd &= (values > 0) | (scale[-1] > -2 * values.min())
    return np.asarray(odd & (uses >= max(FEWEST_TO_SUSPECT, LEAST_TO_SUSPECT * uses.sum())))


def codes_of(table: Table, column: str, names: Sequence[str]) -> Floats:
    """Each label's code in its Stata or SPSS file, or else the number that it is, or NaN."""
    text = pd.Series(names, dtype="str")
    if codes := table.codes.get(table.require(column)):
        return np.array([codes.get(name, np.nan) for name in names])
    return numerals.parse(text, comma_separated=table.comma_separated)


def answered(table: Table, column: str, family: str = "categorical") -> Table:
    """The table with a blank wherever a question was not answered, and a note of the codes."""
    own, values = table.require(column), table.labels(column, blanks=True)
    if own in table.literal:
        return table
    names, is_scale = list(values.categories), family in ("ordered", "continuous")
    keys, coded = list(map(labels.key, names)), own in table.codes
    free = np.array([role is None for role in stated_roles(table.roles, names)], dtype=bool)
    absent = np.array([bool(_BLANK.fullmatch(key)) for key in keys], dtype=bool)
    if coded or is_scale:
        absent |= [bool(_REFUSAL.search(key)) for key in keys]
    unsure = np.array([is_dont_know(name) for name in names], dtype=bool)
    absent |= unsure & (family == "continuous")
    numbers = (
        codes_of(table, own, names) if coded or not _has_words(names, absent | unsure) else None
    )
    if numbers is not None:
        # Among options, a code that has a label of its own, such as 99 for Other, is one.
        named = np.array([not name.lstrip("-").isdigit() for name in names]) & coded
        uses = np.bincount(values.codes + 1, minlength=len(names) + 1)[1:]
        far = far_codes(np.where(absent | unsure, np.nan, numbers), uses)
        absent |= far & (is_scale | ~named | (numbers < 0))
        rest = np.flatnonzero(~absent & ~unsure & np.isfinite(numbers))
        # Among several options, such a code shows for what it is. Otherwise it would be hidden.
        hidden = free & (is_scale | ((family == THIS_OR_NOT) & ~named))
        if len(odd := rest[_suspects(numbers[rest], uses[rest]) & hidden[rest]]):
            raise table.error(
                f"'{names[odd[0]]}' in column '{own}' lies outside the scale of the other answers",
                f"If it means no answer, give --missing '{own}={names[odd[0]]}'. If every value "
                f"is an answer, give --missing '{own}='.",
            )
    absent &= free
    if not absent.any():
        return table
    blanked = table.rows[own].mask(np.append(absent, False)[values.codes])
    return table.assigned({own: blanked.array}).noted(
        f"{listing(np.array(names)[absent])} in column '{own}' was taken to mean no answer. If it "
        f"is one, give --missing '{own}='"
    )


def with_known_options(survey: Table, results: Iterable[Table]) -> Table:
    """A party called NA, or numbered 99, is an answer if a table of results lists it."""
    names = (t.encoded("option").categories if t.find("option") else t.columns for t in results)
    known = {name: Role.OPTION for name in chain(*names) if means_no_answer(name)}
    return replace(survey, roles={**known, **survey.roles})


def _has_words(names: Sequence[str], apart: Bools) -> bool:
    text = pd.Series(names, dtype="str")[~apart]
    return not text.str.fullmatch(r"[-+−(]?[0-9][0-9.,eE+\-% )]*").all()


def means_no_answer(label: str) -> bool:
    """For a label that is none of a variable's known categories."""
    key = labels.key(label)
    said = _BLANK.fullmatch(key) or _REFUSAL.search(key) or _CODE.fullmatch(key)
    return bool(said) or is_dont_know(label)


def stored_order(table: Table, column: str) -> Mapping[str, float]:
    """The rank that a file gives each label: its code, or its place among a factor's levels."""
    own = table.require(column)
    if isinstance(kind := table.rows[own].dtype, pd.CategoricalDtype):
        levels = list(map(labels.tidy, kind.categories))
        # Levels that are in alphabetical order may never have been put in any.
        if kind.ordered or levels not in (sorted(levels), sorted(levels, key=labels.natural)):
            return {level: i for i, level in enumerate(levels)}
    return table.codes.get(own, {})


def in_order(
    levels: list[str],
    order: Sequence[str] | None,
    name: str,
    stored: Mapping[str, float] | None = None,
) -> Ints:
    """The positions of `levels`, lowest first: as told, as bands, as `stored`, or by number."""
    if order is not None:
        positions = labels.locate(order, levels)
        if missing := [level for i, level in enumerate(levels) if i not in positions]:
            raise InputError(
                "order", f"{name} {listing(missing)} is not in it", "List every label."
            )
        return pd.unique(positions[positions >= 0])
    pattern = r"(?<![\w.])-?[0-9]*\.?[0-9]+|[0-9]+"
    numbers = (re.search(pattern, plain_numbers(level)) for level in levels)
    plain = numerals.parse(pd.Series(levels, dtype="str"))
    ways: list[list[object]] = [
        [None if np.isnan(number) else number for number in plain],
        [span(level) for level in levels],
        [(stored or {}).get(level) for level in levels],
        [found and float(found[0]) for found in numbers],
    ]
    for ranks in ways:
        if None not in ranks and len(set(ranks)) == len(levels):
            return np.array(sorted(range(len(levels)), key=ranks.__getitem__))  # type: ignore[arg-type]
    problem = f"the order of {listing(levels, 8)} is not plain"
    raise InputError(name, problem, f"Give it, as in --order '{name}=low,middle,high'.")
