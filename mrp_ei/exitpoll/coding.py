"""From a voter's covariates to a row of numbers, learnt once from the whole file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from mrp_ei.exitpoll.packing import Design
from mrp_ei.inference.formula import Formula, parse
from mrp_ei.inference.terms import Term, Terms, compile_terms
from mrp_ei.inputs.columns import BLANK
from mrp_ei.inputs.voters import PLACE, Key, VoterFile
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints
from poststrat.cells import cross
from poststrat.errors import listing, plural

# Scales and knots are learnt from this many evenly spaced quantiles of each variable.
EXAMPLE_ROWS = 10_000
# Each is a column of every chunk's design, and of every unit's sums.
MOST_PERSONAL_COLUMNS = 500
# A term with more columns has too few units for each of them to learn from the logit's bend.
SMALL_TERM = 50


def keys_of(formula: Formula) -> list[Key]:
    return [(v, v not in formula.categorical) for v in formula.variables if v not in PLACE]


def _flag(variable: str) -> str:
    return f"{variable} {BLANK}"


@dataclass(frozen=True, eq=False)
class Coding:
    """`example` has the variables' distributions in the voter file, though not their relations.

    `of_units` has a row for each unit, and the variables that never vary within one. `saved` names
    the coefficients, if an earlier release chose them.
    """

    text: str
    example: pd.DataFrame
    of_units: pd.DataFrame
    saved: Sequence[str] = ()

    @cached_property
    def formula(self) -> Formula:
        return parse(self.text)

    @cached_property
    def keys(self) -> list[Key]:
        """The columns to read from a file of people."""
        flags = {_flag(str(variable)) for variable in self.example}
        kinds = self.example.dtypes.items()
        return [(str(v), kind == "float") for v, kind in kinds if v not in (*flags, *PLACE)]

    @cached_property
    def terms(self) -> Terms:
        places = self.of_units

        def levels_of(factors: list[str]) -> pd.DataFrame:
            local = sorted((f for f in factors if f in places), key=lambda f: f != widest)
            levels = labels.distinct_rows(places, local)[1]
            for factor in (factor for factor in factors if factor not in places):
                levels = cross(levels, labels.distinct_rows(self.example, [factor])[1])
            return levels[factors]

        # Groups of units can be solved for one at a time, unless a personal term involves them.
        groups = [(group.variables, group.factors) for group in self.formula.groups]
        simple = {f[0] for _, f in groups if len(f) == 1 and f[0] in places}
        simple -= {v for used, f in groups for v in f if len(f) > 1 or used - set(places.columns)}
        widest = max(sorted(simple), key=lambda f: places[f].nunique(), default="")
        terms = compile_terms(self.formula, self.example, levels_of, widest, self.saved)
        width = sum(t.positions.size for t in terms.terms if self._is_personal(t))
        if width > MOST_PERSONAL_COLUMNS:
            problem = f"it gives each voter {width:,} columns; the limit is {MOST_PERSONAL_COLUMNS}"
            raise self.formula.error(problem, "Merge labels, or drop an interaction.")
        return terms

    def _is_personal(self, term: Term) -> bool:
        return not term.variables <= set(self.of_units.columns)

    @cached_property
    def personal(self) -> list[Term]:
        return [term for term in self.terms.terms if self._is_personal(term)]

    @property
    def impersonal(self) -> list[Term]:
        return [term for term in self.terms.terms if not self._is_personal(term)]

    @cached_property
    def positions(self) -> Ints:
        """The place of each personal column among the formula's coefficients."""
        return np.concatenate([np.zeros(0, int), *(t.positions.ravel() for t in self.personal)])

    @cached_property
    def spans(self) -> list[slice]:
        """Each personal term's columns."""
        ends = np.cumsum([0, *(term.positions.size for term in self.personal)])
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def of_small_terms(self) -> Ints:
        """The personal columns, but for those of terms that have very many."""
        own = (np.arange(s.start, s.stop) for s in self.spans if s.stop - s.start <= SMALL_TERM)
        return np.concatenate([np.zeros(0, int), *own])

    def _mixing(self, term: Term) -> Floats:
        """Mix a label's columns so that, under independent priors, no level is the reference."""
        size, kinds = term.positions.size, self.example[sorted(term.variables)].dtypes
        is_label = len(kinds) == 1 and kinds.iloc[0] != "float"
        if term.factors or not (is_label and all(c.endswith("]") for c in term.columns)):
            return np.eye(size)
        return np.asarray((np.eye(size) + (np.sqrt(size + 1) - 1) / size) / np.sqrt(2))

    @cached_property
    def mixing(self) -> Floats:
        """Turns the coefficients of `design`'s columns into those of the formula's."""
        return np.asarray(block_diag(np.zeros((0, 0)), *map(self._mixing, self.personal)))

    def aligned(self, rows: pd.DataFrame, source: str) -> pd.DataFrame:
        """`rows` with the example's labels, and with blanks filled in and flagged."""
        out: dict[str, Any] = {}
        for name in map(str, rows):
            known, values = self.example[name], rows[name]
            if known.dtype == "float":
                if values.dtype != "float":
                    problem = f"column '{name}' holds text, but numbers in the voter file"
                    raise InputError(source, problem, "Code it in the same way in both.")
                if _flag(name) in self.example:
                    out[_flag(name)] = values.isna().astype(float)
                out[name] = values.fillna(known.mean())
                continue
            codes = labels.locate_rows(pd.Categorical(values), known.cat.categories)
            if (codes < 0).any():
                codes[(codes < 0) & (values == BLANK)] = known.cat.codes.mode()[0]
            if (codes < 0).any() and name in self.formula.common_variables:
                unknown = values[codes < 0].unique()
                raise InputError(
                    source,
                    f"{name} {listing(unknown)} is not in the voter file",
                    f"{labels.hint(unknown[0], known.cat.categories)}Use the same labels in both.",
                )
            out[name] = pd.Categorical.from_codes(codes, known.cat.categories, ordered=True)
        return pd.DataFrame(out, index=rows.index, copy=False)

    def packed(self, rows: pd.DataFrame) -> Design:
        """(person, 1 + personal column) of aligned rows. The first column is all ones."""
        dense, values, columns = [np.ones((len(rows), 1), np.float32)], [], []
        # Group terms come last.
        for term, span in zip(self.personal, self.spans, strict=True):
            own = self.terms.values(rows, term)
            if term.factors:
                level, size = term.level_of(rows)[:, None], own.shape[1]
                values.append(own * (level >= 0))
                columns.append(1 + span.start + level.clip(0) * size + np.arange(size))
            else:
                mixed = own if own.shape[1] == 1 else own @ self.mixing[span, span]
                dense.append(mixed.astype(np.float32))
        rest = np.hstack([dense[0][:, :0], *values], dtype=np.float32)
        places = np.hstack([np.zeros((len(rows), 0), int), *columns], dtype=np.int32)
        return Design(np.hstack(dense), rest, places, 1 + len(self.positions))

    def design(self, rows: pd.DataFrame) -> Floats:
        return self.packed(rows).whole()


def learn(formula: Formula, voters: VoterFile, places: pd.DataFrame) -> tuple[Coding, list[str]]:
    """The coding, and notes on what it does with blanks."""
    if not formula.has_intercept:
        raise formula.error("it has no intercept", "Take out the 0 or the -1.")
    if "unit" in formula.common_variables or any(g.factors == ("unit",) for g in formula.groups):
        raise formula.error("every unit has an effect of its own already", "Take 'unit' out.")
    keys = keys_of(formula)
    columns = {name: voters.columns[name, numbers] for name, numbers in keys}
    most_labels = max((len(column.uses) for column in columns.values()), default=0)
    size = max(min(sum(voters.sizes), EXAMPLE_ROWS), most_labels, len(places), 2)
    rng, text, notes = np.random.default_rng(0), formula.text, []
    example: dict[str, Floats | pd.Categorical] = {}
    for name, column in columns.items():
        if column.blanks == sum(voters.sizes):
            raise voters.error(f"column '{name}' is blank", "Take it out of the formula.")
        order, blank = rng.permutation(size), f"{plural(column.blanks, 'voter')} with no {name}"
        if column.histogram:
            example[name] = values = column.histogram.quantiles(size)[order]
            if column.blanks:
                example[_flag(name)] = (np.arange(size) < 1).astype(float)
                text += f" + `{_flag(name)}`"
                notes.append(f"{blank} were given {values.mean():.4g}, and an effect of their own.")
        else:
            assert isinstance(column.lookup, pd.Categorical)
            example[name] = _in_proportion(column.lookup, column.uses, size)[order]
            notes += [f"{blank} form the level '{BLANK}'."] if column.blanks else []
    if places["district"].nunique() > 1 and "district" not in formula.variables:
        text += " + (1|district)"
    of_units = places[[name for name in PLACE if name in parse(text).variables]]
    of_units = of_units.assign(**{str(n): of_units[n].cat.as_ordered() for n in of_units})
    for name in map(str, of_units):
        example[name] = pd.Categorical(of_units[name])[np.arange(size) % len(places)]
    coding = Coding(text, pd.DataFrame(example, index=range(size)), of_units)
    constant = coding.aligned(_constant_in_units(voters, keys), voters.name)
    return Coding(text, coding.example, pd.concat([of_units, constant], axis=1)), notes


def _in_proportion(named: pd.Categorical, uses: Ints, size: int) -> pd.Categorical:
    """`size` labels: each once, and the rest as often as in the file."""
    counts = np.bincount(named.codes + 1, uses)[1:]
    rest = size - len(counts)
    drawn = np.searchsorted(counts.cumsum(), (np.arange(rest) + 0.5) / max(rest, 1) * counts.sum())
    codes = np.append(np.arange(len(counts)), drawn)
    return pd.Categorical.from_codes(codes, named.categories, ordered=True)


def _constant_in_units(voters: VoterFile, keys: Sequence[Key]) -> pd.DataFrame:
    """Each unit's value of the variables that describe units, not people."""
    found = np.zeros((len(keys), len(voters.places)))
    seen, left = np.zeros(len(voters.places), dtype=bool), list(range(len(keys)))
    for chunk in (chunk for chunk in range(len(voters.sizes)) if left):
        unit, rows = voters.units(chunk), voters.rows(chunk, [keys[i] for i in left])
        new = ~seen[unit]
        for i in left.copy():
            column = rows[keys[i][0]]
            values = (column if column.dtype == "float" else column.cat.codes).to_numpy(float)
            found[i, unit[new]] = values[new]
            if not np.array_equal(found[i, unit], values, equal_nan=True):
                left.remove(i)
        seen[unit] = True
    constant = pd.DataFrame(index=range(len(seen)))
    for i in left:
        lookup = voters.columns[keys[i]].lookup
        constant[keys[i][0]] = (
            pd.Categorical.from_codes(found[i].astype(int), dtype=lookup.dtype)
            if isinstance(lookup, pd.Categorical)
            else found[i]
        )
    return constant
