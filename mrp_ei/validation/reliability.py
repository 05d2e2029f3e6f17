"""What makes an interval fail: a logistic regression of coverage on the shape of the problem."""

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from mrp_ei.inference.arrow import Factor
from mrp_ei.inference.newton import maximise
from mrp_ei.validation.intervals import covered
from poststrat.arrays import Floats, sum_by
from poststrat.labels import distinct_rows

PREDICTORS = ["rows", "columns", "units", "variance"]
# Keeps the fit finite when every interval holds, and is too weak to matter otherwise.
RIDGE = 1e-4


def coverage_model(cells: pd.DataFrame) -> pd.DataFrame:
    """Effects on the log-odds of coverage, with errors clustered by district.

    Empty if there are no intervals, or too few districts to compare.
    """
    district, districts = distinct_rows(cells, ["election", "district"])
    if "lower" not in cells or len(districts) <= len(PREDICTORS) + 1:
        return pd.DataFrame({"term": [], "effect": [], "se": []})
    terms = [name for name in PREDICTORS if cells[name].nunique() > 1]
    scales = np.append(1.0, cells[terms].std())
    x = np.column_stack([np.ones(len(cells)), cells[terms]]) / scales
    held = covered(cells).to_numpy()

    def evaluate(point: Floats) -> tuple[float, Floats]:
        logits = x @ point
        value = log_expit(np.where(held, logits, -logits)).sum() - RIDGE * point @ point / 2
        return float(value), (held - expit(logits)) @ x - RIDGE * point

    def curvature(point: Floats) -> Factor:
        chances = expit(x @ point)
        return Factor((x.T * chances * (1 - chances)) @ x + RIDGE * np.eye(len(point)))

    mode = maximise(evaluate, curvature, np.zeros(len(scales)), tolerance=1e-8)
    by_district = sum_by(district, (held - expit(x @ mode.point))[:, None] * x, len(districts))
    errors = np.linalg.norm(mode.factor.solve(by_district.T), axis=1)
    names = ["Intercept", *terms]
    return pd.DataFrame({"term": names, "effect": mode.point / scales, "se": errors / scales})
