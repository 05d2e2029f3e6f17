"""One design for respondents and frame, kept as an area part and a person part."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference.formula import Formula, variables_of
from mrp_ei.inference.logit import Logit, SharedRows
from mrp_ei.inference.terms import CATEGORY_SD, MOST_IN_BORDER, Layout, Term, Terms, compile_terms
from mrp_ei.inference.transforms import FACTORS
from mrp_ei.inputs.survey import Survey, as_predictor
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.dates import Calendar
from mrp_ei.mrp.priors import Prior, default_priors, layout_of, with_changes
from mrp_ei.mrp.relevance import allowances, make_up
from mrp_ei.mrp.structured_terms import Extra
from mrp_ei.mrp.trends import Trends, trends_of
from poststrat import Frame
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.cells import cross
from poststrat.labels import distinct_rows

# The solver holds a dense matrix of all coefficients by those outside the area blocks: 2 GB.
MOST_MATRIX_ENTRIES = 250_000_000
# Scales and knots are learnt from aggregated rows repeated, to about this many in all.
MOST_REPEATED = 500_000

Named = tuple[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Plan:
    """A model, before it meets the data. `spelt` is the frame's name for each formula variable.

    `cells` are the frame's cell types, split by any given variable. `fixed` is known logits (area,
    option). If `anchored`, those describe the areas' past; if also `centred`, the areas' make-up
    is in them already, so people's effects are measured from their own area's average.

    `borrowed` is what other questions say: loadings (option, factor), and draws of the factors
    (area, factor, draw). `breadth` multiplies the prior scales of the areas' own terms.
    """

    formula: Formula
    spelt: Mapping[str, str]
    cells: pd.DataFrame
    fixed: Floats
    extras: Sequence[Extra] = ()
    anchored: bool = False
    centred: bool = False
    priors: Mapping[str, float] = field(default_factory=dict)
    borrowed: tuple[Floats, Floats] | None = None
    breadth: float = 1.0
    calendar: Calendar | None = None

    @property
    def expected(self) -> Floats:
        """The mean of what is borrowed (area, option)."""
        if self.borrowed is None:
            return np.zeros((len(self.fixed), 1))
        return np.asarray(self.borrowed[1].mean(axis=2) @ self.borrowed[0].T)

    @property
    def change_scale(self) -> float:
        scale = ASSUMED.change_scale if self.centred else ASSUMED.change_scale_given_past
        return self.anchored * scale


@dataclass(frozen=True, eq=False)
class Predictor:
    """The arrays with which `CellModel` predicts a frame."""

    person: Ints
    stratum: Ints
    person_design: sparse.csr_array
    area_design: sparse.csr_array


@dataclass(frozen=True, eq=False)
class Design:
    """The survey's logit, each respondent's `cell` in it, and a row of `terms` per coefficient.

    With `trends` the logit has more coefficients than those, and `changes` stacks each period's
    area design less the predictor's.
    """

    logit: Logit
    cell: Ints
    predictor: Predictor
    terms: pd.DataFrame
    priors: list[Prior]
    trends: Trends | None
    changes: sparse.csr_array


def predictors(table: pd.DataFrame, spelt: Mapping[str, str]) -> pd.DataFrame:
    columns = {name: as_predictor(table[own]) for name, own in spelt.items() if own in table}
    return pd.DataFrame(columns, index=range(len(table)))


def levels_of(
    factors: list[str], areas: pd.DataFrame, persons: pd.DataFrame, slowest: str = ""
) -> pd.DataFrame:
    """A group term's level for every area and person."""
    of_areas = sorted((f for f in factors if f in areas), key=lambda f: f != slowest)
    of_persons = [f for f in factors if f in persons]
    return cross(distinct_rows(areas, of_areas)[1], distinct_rows(persons, of_persons)[1])[factors]


def split(terms: Terms, areas: pd.DataFrame, persons: pd.DataFrame) -> Predictor:
    """The design of every area and every one of `persons`, without crossing the two."""
    of_areas = [term for term in terms.terms if not term.variables.isdisjoint(areas.columns)]
    interacting = [v for v in persons.columns if any(v in term.variables for term in of_areas)]
    stratum, strata = distinct_rows(persons, interacting)
    person_design = terms.design(persons, [term for term in terms.terms if term not in of_areas])
    area_design = terms.design(cross(areas, strata), of_areas)
    return Predictor(np.arange(len(persons)), stratum, person_design, area_design)


def build(plan: Plan, survey: Survey, frame: Frame) -> Design:
    spelt, calendar, size = plan.spelt, plan.calendar, len(frame.areas)
    traits = list(survey.traits.columns)
    # A respondent may be of a type that the frame happens to lack.
    everyone = pd.concat([plan.cells[traits], survey.traits], ignore_index=True)
    person_of, kinds = distinct_rows(everyone, traits)
    frame_person, person = np.split(person_of, [len(plan.cells)])
    # A variable such as past vote is a choice, even if its labels are numbers.
    choices = (v for v, own in spelt.items() if own in kinds and own not in frame.variables)
    persons = predictors(kinds, spelt)
    persons = persons.assign(**{v: kinds[spelt[v]].cat.as_ordered() for v in choices})
    areas, place, now = _through_time(predictors(frame.areas, spelt), plan, survey)
    extras = plan.extras
    asked = _columns(extras, "respondents", len(person), lambda extra: extra.values)
    when = np.column_stack([asked, calendar.days]) if calendar else asked
    occasion = np.unique(when, axis=0, return_inverse=True)[1] if when.any() else 0 * person

    # Sorted, so that sums over respondents do not depend on the order of the file's rows.
    order = np.lexsort((survey.count, survey.weight, survey.choice, occasion, person, survey.area))
    repeats = survey.count * min(1.0, MOST_REPEATED / survey.count.sum())
    each = order.repeat(np.ceil(repeats[order]).astype(int))
    terms = _learnt(plan, areas, persons, place[each], person[each])
    first, free = asked.shape[1], len(survey.options) - 1
    pooled = _pooled(plan, terms, areas[now * size :][:size], survey, frame)
    priors, trends = default_priors(terms, extras, pooled, plan.change_scale), None
    sizes = first + terms.layout.size, first + terms.layout.border
    if calendar and len(calendar.dates) > 1:
        own_trend = {
            term: pooled.get(term, 1.0)
            for term in terms.terms
            if term.variables and {spelt[v] for v in term.variables} <= set(calendar.trending)
        }
        trends = trends_of(calendar, terms, first, own_trend, free)
        priors, sizes = trends.with_priors(priors), (trends.size, trends.border)
    priors = with_changes(priors, plan.priors)
    layout = layout_of(priors, extras, *sizes, terms.layout.blocks)
    _refuse_oversize(plan.formula, layout, free)

    own = split(terms, areas, persons)
    of_levels = _columns(
        extras, "levels", len(kinds), lambda e: e.values[kinds[e.variable].cat.codes]
    )
    person_design = beside(of_levels, own.person_design)
    area_design = beside(np.zeros((own.area_design.shape[0], first)), own.area_design)
    strata, width = area_design.shape[0] // len(areas), area_design.shape[1]
    local = np.zeros((size, first + terms.layout.border))
    local[:, :first] = _columns(extras, "areas", size, lambda extra: extra.values)
    if plan.centred:
        people = sum_by(frame_person, frame.counts.T, len(kinds)).T
        local -= _less_the_nations(people @ person_design[:, : local.shape[1]], people.sum(axis=1))

    cell = np.empty(len(order), dtype=np.int64)
    key = (survey.area * len(kinds) + person) * (occasion.max() + 1) + occasion
    cell[order] = pd.factorize(key[order])[0]
    example = np.unique(cell, return_index=True)[1]
    area, person = survey.area[example], person[example]
    counts = np.zeros((len(example), len(survey.options)))
    np.add.at(counts, (cell[order], survey.choice[order]), survey.weight[order])
    sampled = area_design[place[example] * strata + own.stratum[person]] + person_design[person]
    sampled = sparse.csr_array(sampled + _widened(asked[example], width))
    if trends:
        sampled = trends.widened(sampled, trends.calendar.days[example])
    padded = np.pad(local, [(0, 0), (0, layout.border - local.shape[1])])
    shared = SharedRows(area, padded) if local.any() else None
    fixed = plan.fixed + (plan.expected if survey.numbers is None else 0)
    logit = Logit(sampled, counts, layout, fixed[area].T, None, shared, survey.ordered)

    present = area_design[now * size * strata :][: size * strata]
    changes = sparse.csr_array(area_design - sparse.vstack([present] * (len(areas) // size)))
    present = sparse.csr_array(present + _widened(local.repeat(strata, axis=0), width))
    predictor = Predictor(frame_person, own.stratum[frame_person], person_design, present)
    described = with_rows(terms.describe(), before=[(e.name, e.levels) for e in extras])
    return Design(logit, cell, predictor, described, priors, trends, changes)


def with_rows(
    terms: pd.DataFrame, before: Sequence[Named] = (), after: Sequence[Named] = ()
) -> pd.DataFrame:
    """`terms`, with a row for each level of some more."""

    def rows(named: Sequence[Named]) -> list[pd.DataFrame]:
        more = [(name, level, 0.0, 1.0) for name, levels in named for level in levels]
        return [pd.DataFrame(more, columns=terms.columns)] if more else []

    return pd.concat([*rows(before), terms, *rows(after)], ignore_index=True)


def _through_time(
    areas: pd.DataFrame, plan: Plan, survey: Survey
) -> tuple[pd.DataFrame, Ints, int]:
    """The areas in each period in turn, each respondent's row there, and the reference period."""
    if not (plan.calendar and plan.calendar.periods.values):
        return areas, survey.area, 0
    periods, size = plan.calendar.periods, len(areas)
    dated = {v: periods.values[c].ravel() for v, c in plan.spelt.items() if c in periods.values}
    areas = pd.concat([areas] * len(periods.starts), ignore_index=True).assign(**dated)
    place = periods.of(plan.calendar.days) * size + survey.area
    return areas, place, int(periods.of(plan.calendar.reference))


def _learnt(
    plan: Plan, areas: pd.DataFrame, persons: pd.DataFrame, area: Ints, person: Ints
) -> Terms:
    """The formula's terms, learnt from respondents with these rows of `areas` and `persons`."""
    formula, sides = plan.formula, [areas.iloc[area], persons.iloc[person]]
    rows = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    # Numbers that stand for categories are learnt from the rows, so add the unsampled ones.
    stand_ins = []
    for name in sorted(variables_of((p,) for p in formula.parts if p.function in FACTORS)):
        values = (areas if name in areas else persons)[name]
        unseen = values[~values.isin(rows[name])].drop_duplicates()
        stand_ins.append(rows.iloc[[0] * len(unseen)].assign(**{name: unseen.array}))
    rows = pd.concat([rows, *stand_ins], ignore_index=True)
    named = next((name for name, own in plan.spelt.items() if own == "area"), "")
    return compile_terms(formula, rows, lambda by: levels_of(by, areas, persons, named), named)


def _less_the_nations(sums: Floats, people: Floats) -> Floats:
    """Each area's mean less the nation's, from `sums` (area, column) over its `people`."""
    return divide(sums - np.outer(people, sums.sum(axis=0)) / people.sum(), people[:, None])


def _pooled(
    plan: Plan, terms: Terms, areas: pd.DataFrame, survey: Survey, frame: Frame
) -> dict[Term, float]:
    """The terms of areas alone, each with a factor for its prior's scale."""
    local = [t for t in terms.terms if t.columns and t.variables and t.variables <= set(areas)]
    if plan.anchored:
        return dict.fromkeys(local, 1.0)
    used = [variable for variable in frame.variables if variable in plan.spelt.values()]
    common = [term for term in local if not term.factors]
    if len(common) == 1 and (common[0].prior_sd == CATEGORY_SD).all():
        # To write region in place of (1|region), and nothing else, is to ask for no pooling.
        local.remove(common[0])
    shares = dict.fromkeys(local, plan.breadth)
    for term, share in allowances(local, areas, make_up(frame, used)).items():
        shares[term] = share * plan.breadth ** (ASSUMED.unshared_power if plan.borrowed else 1)
    # The smaller an option, the more its logit varies.
    breadth = 1.0 if survey.ordered else (len(survey.options) - 1) ** 0.5
    return {term: breadth * share for term, share in shares.items()}


def _columns(
    extras: Sequence[Extra], of: str, rows: int, values: Callable[[Extra], Floats]
) -> Floats:
    """The columns of all the extras, which are zero for those that are not `of` these rows."""
    parts = (values(e) if e.of == of else np.zeros((rows, len(e.levels))) for e in extras)
    return np.hstack([np.zeros((rows, 0)), *parts])


def beside(*parts: Any) -> sparse.csr_array:
    return sparse.csr_array(sparse.hstack([*map(sparse.csr_array, parts)], format="csr"))


def _widened(first: Floats, size: int) -> sparse.csr_array:
    return beside(first, sparse.csr_array((len(first), size - first.shape[1])))


def _refuse_oversize(formula: Formula, layout: Layout, free: int) -> None:
    entries = layout.size * (layout.border + layout.block_size) * free**2
    if entries > MOST_MATRIX_ENTRIES or layout.border * free > MOST_IN_BORDER:
        raise formula.error(
            f"its {layout.size * free:,} coefficients are too many; each copy of their curvature "
            f"would need {entries * 8 / 1e9:,.1f} GB",
            "Drop an interaction, merge small options, or write (1|area) in place of area.",
        )
