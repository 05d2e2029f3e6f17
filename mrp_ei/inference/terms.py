"""Compile a formula to coded terms, which turn any rows into a sparse design matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference.columns import Columns, columns_named, columns_of
from mrp_ei.inference.formula import Formula, Group
from mrp_ei.inference.syntax import FormulaError
from poststrat.arrays import Floats, Ints

# Prior sds, in log-odds between any two options.
# The intercept describes the average respondent: this allows options of 1 in 10,000.
INTERCEPT_SD = 5.0
# A category such as past vote can all but decide the choice.
CATEGORY_SD = 2.5
# Per sd of a numeric predictor. Even past vote share stays well below 1.
SLOPE_SD = 1.0
# Each group term's sd is half-normal with this scale.
GROUP_SD_SCALE = 1.0
# A half-t with this many degrees of freedom is a half-normal.
NORMAL_DEGREES = 1e6
# With this few levels, solving for a group in the dense border is as quick, and exact.
MOST_LEVELS_IN_BORDER = 24
# The solver holds a dense matrix of the coefficients outside the blocks.
MOST_IN_BORDER = 6_000


@dataclass(frozen=True, eq=False)
class Term:
    """One term: its columns, standardised, for each level of its groups.

    A common term has no `factors` and one level. `positions` (level, column) are its places in
    the coefficient vector. `prior_sd` (column) is NaN where the sd is learnt.
    """

    name: str
    variables: frozenset[str]
    expression: Callable[[pd.DataFrame], Floats]
    columns: list[str]
    centre: Floats
    spread: Floats
    prior_sd: Floats
    levels: pd.DataFrame
    positions: Ints

    @property
    def factors(self) -> list[str]:
        return list(self.levels.columns)

    @property
    def names(self) -> list[str]:
        """Of each column's coefficients, as in `x` or `1|area`."""
        by = ":".join(self.factors)
        return [f"{'1' if c == 'Intercept' else c}|{by}" if by else c for c in self.columns]

    def values(self, rows: pd.DataFrame) -> Floats:
        """(row, column)."""
        return (self.expression(rows) - self.centre) / self.spread

    def level_of(self, rows: pd.DataFrame) -> Ints:
        if not self.factors:
            return np.zeros(len(rows), dtype=np.int64)
        known = pd.MultiIndex.from_frame(self.levels)
        return np.asarray(known.get_indexer(pd.MultiIndex.from_frame(rows[self.factors])))


@dataclass(frozen=True, eq=False)
class Layout:
    """The coefficient vector, without labels: a border, then equal blocks that never meet.

    `prior_sd` (coefficient) is NaN where it is learnt. Each of `batches` lists the coefficients
    that share one learnt sd, whose prior is a half-t with `sd_scales` and `sd_degrees` (batch).
    `own` maps each coefficient that acts mainly on one option to that option.
    """

    prior_sd: Floats
    batches: list[Ints]
    border: int
    blocks: int
    sd_scales: Floats
    sd_degrees: Floats
    own: dict[int, int] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.prior_sd)

    @property
    def block_size(self) -> int:
        return (self.size - self.border) // max(self.blocks, 1)


@dataclass(frozen=True, eq=False)
class Terms:
    formula: Formula
    terms: list[Term]
    layout: Layout

    def values(self, rows: pd.DataFrame, term: Term) -> Floats:
        with self.formula.evaluating():
            return _finite(term.name, term.values(rows))

    def design(self, rows: pd.DataFrame, terms: Sequence[Term]) -> sparse.csr_array:
        """(row, coefficient), holding only `terms`. An unknown group has no effect."""
        values: list[Floats] = [np.zeros((len(rows), 0))]
        places: list[Ints] = [np.zeros((len(rows), 0), dtype=np.int64)]
        for term in terms:
            level = term.level_of(rows)
            values.append(self.values(rows, term) * (level >= 0)[:, None])
            places.append(term.positions[level])
        data = np.hstack(values)
        starts = np.arange(len(rows) + 1) * data.shape[1]
        shape = (len(rows), self.layout.size)
        matrix = sparse.csr_array((data.ravel(), np.hstack(places).ravel(), starts), shape=shape)
        matrix.eliminate_zeros()
        return matrix

    def describe(self) -> pd.DataFrame:
        """Each coefficient's term and level, and the `centre` and `spread` of its column."""
        described = np.empty((self.layout.size, 2), dtype=object)
        centre, spread = np.zeros(self.layout.size), np.ones(self.layout.size)
        for term in self.terms:
            parts = [term.levels[factor].tolist() for factor in term.factors]
            levels = [":".join(map(_level_name, level)) for level in zip(*parts, strict=True)]
            described[term.positions, 0] = term.names
            described[term.positions.T, 1] = levels or [""]
            centre[term.positions], spread[term.positions] = term.centre, term.spread
        names = pd.DataFrame(described, columns=["term", "level"], dtype="str")
        return names.assign(centre=centre, spread=spread)


def compile_terms(
    formula: Formula,
    rows: pd.DataFrame,
    levels_of: Callable[[list[str]], pd.DataFrame],
    block_variable: str,
    saved: Sequence[str] = (),
) -> Terms:
    """Learn codings, scales and knots from all of `rows`.

    Categorical columns must be ordered, and list every category that will be predicted.
    `levels_of(factors)` gives every level of a group term, sampled or not; where `block_variable`
    is a factor, it must vary slowest and have equally many levels within each of its values.
    The coefficients are those named in `saved`, if any are.
    """
    with formula.evaluating():
        found = columns_named(saved, formula.parts, rows) or _columns(formula, rows)
        terms = [
            _term(formula, columns, rows, levels_of([*by]) if by else pd.DataFrame(index=[0]))
            for columns, by in found
        ]
    return _laid_out(formula, terms, block_variable)


def _columns(formula: Formula, rows: pd.DataFrame) -> list[tuple[Columns, tuple[str, ...]]]:
    """Each term's columns and its groups' factors. A term that is written twice counts once."""
    found: dict[object, tuple[Columns, tuple[str, ...]]] = {}
    for group in (Group(formula.common, ()), *formula.groups):
        for columns in (c for each in columns_of(group.products, rows) for c in each):
            key = frozenset(group.factors), frozenset(p.part.key for p in columns.parts)
            found.setdefault(key, (columns, group.factors))
    return list(found.values())


def plain_matrix(formula: Formula, rows: pd.DataFrame) -> tuple[list[str], Floats]:
    """The column names and dense design of a formula without groups, in the data's own units."""
    if formula.groups:
        raise formula.error("group terms cannot be used here", "Write g in place of (1|g).")
    terms = compile_terms(formula, rows, lambda _: rows, "").terms
    values = [term.values(rows) * term.spread + term.centre for term in terms]
    return [column for term in terms for column in term.columns], np.hstack(values)


def _term(formula: Formula, columns: Columns, rows: pd.DataFrame, levels: pd.DataFrame) -> Term:
    if columns.width > MOST_IN_BORDER:
        problem = f"the {columns.width:,} coefficients of '{columns.name}' are too many"
        raise FormulaError(problem, "Drop an interaction, or write (1|area) in place of area.")
    if columns.parts:
        raw = _finite(columns.name, columns(rows))
        indicator = np.isin(raw, (-1, 0, 1)).all(axis=0)
        constant = raw.min(axis=0) == raw.max(axis=0)
        spread = np.where(indicator | constant, 1.0, raw.std(axis=0))
        # Centring needs an intercept to absorb it, and would change what a group's slope means.
        centred = formula.has_intercept and levels.columns.empty
        centre = raw.mean(axis=0) * centred
        prior_sd = np.where(indicator, CATEGORY_SD, SLOPE_SD)
        if not formula.has_intercept:
            prior_sd = np.maximum(prior_sd, CATEGORY_SD)
    else:
        centre, spread, prior_sd = np.zeros(1), np.ones(1), np.array([INTERCEPT_SD])
    if not levels.columns.empty:
        prior_sd = np.full(columns.width, np.nan)
    involved = frozenset(columns.variables | set(levels.columns))
    unplaced = np.zeros((len(levels), columns.width), dtype=np.int64)
    return Term(
        columns.name, involved, columns, columns.labels, centre, spread, prior_sd, levels, unplaced
    )


def _laid_out(formula: Formula, terms: list[Term], block_variable: str) -> Terms:
    grouped = [term for term in terms if block_variable in term.factors]
    blocks = grouped[0].levels[block_variable].nunique() if grouped else 0
    if blocks <= MOST_LEVELS_IN_BORDER:
        grouped, blocks = [], 0
    total = sum(term.positions.size for term in terms)
    border = total - sum(term.positions.size for term in grouped)
    in_blocks = np.arange(border, total).reshape(blocks, (total - border) // max(blocks, 1))
    placed, prior_sd = [], np.empty(total)
    used_in_border = used_in_block = 0
    for term in terms:
        size = term.positions.size
        if term in grouped:
            places = in_blocks[:, used_in_block : used_in_block + size // blocks]
            used_in_block += size // blocks
        else:
            places = np.arange(used_in_border, used_in_border + size)
            used_in_border += size
        placed.append(replace(term, positions=places.reshape(term.positions.shape)))
        prior_sd[placed[-1].positions] = term.prior_sd
    batches = [places for term in placed if term.factors for places in term.positions.T]
    scales, degrees = np.full(len(batches), GROUP_SD_SCALE), np.full(len(batches), NORMAL_DEGREES)
    return Terms(formula, placed, Layout(prior_sd, batches, border, blocks, scales, degrees))


def _finite(name: str, values: Floats) -> Floats:
    if not np.isfinite(values).all():
        remedy = "Look for the log of 0, a division by 0, or scale() of a constant."
        raise FormulaError(f"the term '{name}' is not a finite number everywhere", remedy)
    return values


def _level_name(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
