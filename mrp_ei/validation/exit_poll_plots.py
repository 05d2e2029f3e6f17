"""Plots of a `PollValidation`'s `coefficients`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def ranks(coefficients: pd.DataFrame, ax: Axes) -> Axes:
    """Each model's distribution of ranks, which follows the diagonal if it is calibrated."""
    # The 95% Kolmogorov band. Coefficients of one replication are dependent, so count only those.
    reach, line = 1.36 / np.sqrt(coefficients["replication"].nunique()), np.linspace(0, 1, 101)
    ax.fill_between(line, line - reach, line + reach, color="0.92", label="chance")
    ax.plot(line, line, color="0.5", linewidth=0.8)
    for model, rows in coefficients.groupby("model", sort=False):
        ax.ecdf(rows["rank"], label=str(model))
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Rank of the truth", ylabel="Cumulative share")
    ax.legend(frameon=False)
    return ax


def shrinkage(coefficients: pd.DataFrame, ax: Axes) -> Axes:
    """Z-scores against shrinkage. Identified and accurate coefficients lie at (1, 0)."""
    ax.axhspan(-2, 2, color="0.92")
    for model, rows in coefficients.groupby("model", sort=False):
        ax.scatter(rows["shrinkage"], rows["z"], s=8, alpha=0.4, linewidths=0, label=str(model))
    ax.set(xlabel="Shrinkage: 1 − posterior variance / prior variance", ylabel="Z-score")
    ax.legend(frameon=False, markerscale=2)
    return ax


def figure(coefficients: pd.DataFrame) -> Figure:
    both = Figure(figsize=(10, 4.5), layout="constrained")
    left, right = both.subplots(1, 2)
    ranks(coefficients, left)
    shrinkage(coefficients, right)
    both.suptitle("Recovery of simulated coefficients")
    return both
