"""Coverage and interval scores, of cells with a `true_share`, a `lower` and an `upper`."""

import numpy as np
import pandas as pd

# Rounding error in a share that sits on the end of its interval.
SLACK = 1e-9


def covered(cells: pd.DataFrame, suffix: str = "") -> pd.Series:
    lower, upper = cells[f"lower{suffix}"], cells[f"upper{suffix}"]
    return cells["true_share"].between(lower - SLACK, upper + SLACK)


def penalised(cells: pd.DataFrame, level: float) -> pd.Series:
    outside = np.maximum(cells["lower"] - cells["true_share"], cells["true_share"] - cells["upper"])
    return pd.Series(cells["upper"] - cells["lower"] + 2 / (1 - level) * outside.clip(0))


def interval_scores(cells: pd.DataFrame, level: float) -> dict[str, float]:
    if "lower" not in cells:
        return {}
    found = {
        "coverage": covered(cells).mean(),
        "width": (cells["upper"] - cells["lower"]).mean(),
        "interval_score": penalised(cells, level).mean(),
    }
    for suffix in (c.removeprefix("lower") for c in cells.columns if c.startswith("lower_")):
        found[f"coverage{suffix[:-1]}"] = covered(cells, suffix).mean()
    return found
