"""One design for respondents and frame, kept as an area part and a person part."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference.formula import Formula
from mrp_ei.inference.logit import Logit
from mrp_ei.inference.terms import Terms, compile_terms
from mrp_ei.inputs.survey import Survey, as_predictor
from poststrat import Frame
from poststrat.arrays import Ints
from poststrat.frame import cross
from poststrat.labels import distinct_rows

# The solver holds a dense matrix of all coefficients by those outside the area blocks: 2 GB.
MOST_MATRIX_ENTRIES = 250_000_000
MOST_IN_BORDER = 6_000


@dataclass(frozen=True, eq=False)
class Design:
    """The survey's logit, and the arrays with which `CellModel` predicts the frame."""

    terms: Terms
    logit: Logit
    person: Ints
    stratum: Ints
    person_design: sparse.csr_array
    area_design: sparse.csr_array


def build(formula: Formula, spelt: Mapping[str, str], survey: Survey, frame: Frame) -> Design:
    """`spelt` gives the frame's name for each of the formula's variables."""
    traits = list(survey.traits.columns)
    # A respondent may be of a type that the frame happens to lack.
    everyone = pd.concat([frame.cells[traits], survey.traits], ignore_index=True)
    person_of, persons = distinct_rows(everyone, traits)
    frame_person, respondent_person = np.split(person_of, [len(frame.cells)])
    persons, areas = _predictors(persons, spelt), _predictors(frame.areas, spelt)
    area_variable = next((name for name, own in spelt.items() if own == "area"), "")

    def levels_of(factors: list[str]) -> pd.DataFrame:
        of_areas = sorted((f for f in factors if f in areas), key=lambda f: f != area_variable)
        of_persons = [f for f in factors if f in persons]
        outer, inner = distinct_rows(areas, of_areas)[1], distinct_rows(persons, of_persons)[1]
        return cross(outer, inner)[factors]

    # Sorted, so that sums over respondents do not depend on the order of the file's rows.
    order = np.lexsort((survey.weight, survey.choice, respondent_person, survey.area))
    area, person = survey.area[order], respondent_person[order]
    sides = [areas.iloc[area].reset_index(drop=True), persons.iloc[person].reset_index(drop=True)]
    respondents = pd.concat(sides, axis=1)
    # formulae knows only the categories that it has seen, so show it the unsampled ones.
    stand_ins = []
    for name in sorted(formula.categorical.intersection(formula.common().var_names)):
        values = (areas if name in areas else persons)[name]
        unseen = values[~values.isin(respondents[name])].drop_duplicates()
        stand_ins.append(respondents.iloc[[0] * len(unseen)].assign(**{name: unseen.array}))
    terms = compile_terms(
        formula, pd.concat([respondents, *stand_ins], ignore_index=True), levels_of, area_variable
    )
    _refuse_oversize(terms, len(survey.options))

    of_areas = [term for term in terms.terms if not term.variables.isdisjoint(areas.columns)]
    interacting = [v for v in persons.columns if any(v in term.variables for term in of_areas)]
    stratum, strata = distinct_rows(persons, interacting)
    area_design = terms.design(cross(areas, strata), of_areas)
    person_design = terms.design(persons, [term for term in terms.terms if term not in of_areas])

    cell, sampled = pd.factorize(area * len(persons) + person)
    area, person = np.divmod(sampled, len(persons))
    counts = np.zeros((len(sampled), len(survey.options)))
    np.add.at(counts, (cell, survey.choice[order]), survey.weight[order])
    rows = area_design[area * len(strata) + stratum[person]] + person_design[person]
    logit = Logit(rows, counts, terms.layout)
    return Design(terms, logit, frame_person, stratum[frame_person], person_design, area_design)


def _predictors(table: pd.DataFrame, spelt: Mapping[str, str]) -> pd.DataFrame:
    columns = {name: as_predictor(table[own]) for name, own in spelt.items() if own in table}
    return pd.DataFrame(columns, index=range(len(table)))


def _refuse_oversize(terms: Terms, options: int) -> None:
    layout, free = terms.layout, options - 1
    entries = layout.size * (layout.border + layout.block_size) * free**2
    if entries > MOST_MATRIX_ENTRIES or layout.border * free > MOST_IN_BORDER:
        raise terms.formula.error(
            f"its {layout.size * free:,} coefficients are too many; each copy of their curvature "
            f"would need {entries * 8 / 1e9:,.1f} GB",
            "Drop an interaction, merge small options, or write (1|area) in place of area.",
        )
