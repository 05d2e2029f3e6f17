"""Outcomes that are not simply a column: several answers as one, and columns of counts."""

import numpy as np
import pandas as pd

from mrp_ei.inference.expressions import Evaluator
from mrp_ei.inference.formula import Formula
from mrp_ei.inputs.answers import THIS_OR_NOT, answered
from mrp_ei.inputs.survey import this_or_not
from poststrat import labels
from poststrat.errors import listing
from poststrat.table import Table

COUNT = "count"


def columns_of(formula: Formula) -> list[str]:
    """The survey's columns that the outcome is made from."""
    tallied = sorted({name for tally in formula.tallies for name in tally.variables})
    return tallied or [str(formula.outcome)]


def with_outcome(table: Table, formula: Formula) -> tuple[Table, str | None]:
    """The survey with the formula's outcome as a column, and its success if it has one."""
    if formula.tallies:
        return _stacked(table, formula)
    if len(formula.successes) < 2:
        return table, formula.success
    outcome = table.require(str(formula.outcome))
    table = answered(table, outcome, THIS_OR_NOT)
    answers = table.labels(outcome, blanks=True)
    options, chosen = list(answers.categories), list[str]()
    for success in formula.successes:
        if not (named := np.array(options)[table.labels_for(outcome, options, success)].tolist()):
            remedy = f"{labels.hint(success, options)}Choose from {listing(options, 12)}."
            raise table.error(f"nobody's '{outcome}' is '{success}'", remedy)
        chosen += named
    either = " or ".join(dict.fromkeys(chosen))
    merged = table.rows[outcome].astype(object).mask(answers.isin(chosen), either)
    return table.assigned({outcome: merged}), either


def _stacked(table: Table, formula: Formula) -> tuple[Table, str | None]:
    """A row for each of cbind()'s counts. In cbind(yes, n - yes), the second is `not yes`."""
    columns = pd.DataFrame({name: table.counts(name) for name in columns_of(formula)})
    with formula.evaluating():
        counts = np.column_stack([Evaluator(tally)(columns) for tally in formula.tallies])
    for tally, own in zip(formula.tallies, counts.T, strict=True):
        bad = ~(np.isfinite(own) & (own >= 0))
        table.refuse(bad, min(tally.variables), f"leaves {tally.name} below 0", "Correct the row.")
    names, success = [tally.name for tally in formula.tallies], None
    if len(names) == 2 and names[1] not in columns:
        names, success = this_or_not(names[0]), names[0]
    row, option = np.nonzero(counts)
    added = {str(formula.outcome): np.array(names)[option], COUNT: counts[row, option]}
    return table.take(row).assigned(added), success
