"""Use one run to improve the next: priors from a pilot, and covariates from its residuals."""

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import rows_for
from mrp_ei.results.transfers import Transfers
from poststrat import InputError
from poststrat.io import Source, read_table

FOLDS = 5
# Mostly lasso, to choose few; a little ridge keeps correlated covariates together.
LASSO_SHARE = 0.8


def widened_prior(pilot: Transfers, widen: float = 3.0) -> pd.DataFrame:
    """Gamma priors with the means of a multinomial-Dirichlet pilot, and `widen` times its sds.

    Parameters
    ----------
    pilot
        A result of the method `multinomial-dirichlet`.
    widen
        1 or more.

    Returns
    -------
    DataFrame
        `district`, `from`, `to`, `shape` and `rate`, for `transfers(prior=...)`.

    Examples
    --------
    >>> import mrp_ei
    >>> elections = "first_election.csv", "second_election.csv"
    >>> pilot = mrp_ei.transfers(*elections, method="multinomial-dirichlet")  # doctest: +SKIP
    >>> prior = mrp_ei.history.widened_prior(pilot)  # doctest: +SKIP
    """
    if "concentrations" not in pilot.checks:
        remedy = "Run it with method='multinomial-dirichlet'."
        raise InputError("the pilot", f"its method is '{pilot.method}'", remedy)
    if not widen >= 1:
        raise InputError("widen", f"{widen} would narrow the prior", "Give 1 or more.")
    learnt = pilot.checks["concentrations"]
    # A cell that the pilot had no need to fit gets an exponential prior.
    fitted = learnt["sd"] > 0
    shape = ((learnt["mean"] / (widen * learnt["sd"])) ** 2).where(fitted, 1.0)
    rate = (shape / learnt["mean"]).where(fitted, 1.0)
    return learnt[["district", "from", "to"]].astype("str").assign(shape=shape, rate=rate)


def screen_covariates(result: Transfers, covariates: Source, seed: int = 0) -> pd.DataFrame:
    """Which numeric columns of `covariates` explain the units' residuals, by an elastic net.

    The penalty is the largest whose held-out error is within two standard errors of the best.
    `effect` is the root sum of squares, over options, of the change in share for one sd.

    Parameters
    ----------
    result
        A fit without the covariates.
    covariates
        [`district`,] `unit`, and a column for each candidate covariate.
    seed
        Seed of the cross-validation's folds.

    Returns
    -------
    DataFrame
        `covariate`, `effect` and `chosen`, the largest effect first.

    Examples
    --------
    >>> import mrp_ei
    >>> from mrp_ei import history
    >>> eligible = history.eligible_voters("towns/census.csv", [1852, 1854, 1856], naturalised=0.3)
    >>> votes = history.with_abstention("towns/votes.csv", eligible)
    >>> pilot = mrp_ei.transfers(*(votes[votes["year"] == year] for year in (1852, 1854)))
    >>> screened = history.screen_covariates(pilot, "towns/towns.csv")
    """
    from sklearn.linear_model import MultiTaskElasticNet, MultiTaskElasticNetCV
    from sklearn.model_selection import KFold

    residuals = result.residuals.pivot(index=["district", "unit"], columns="to", values="residual")
    table = rows_for(read_table(covariates, "covariates", ["unit"]), residuals.index.to_frame())
    names = table.others("district", "unit")
    if not names or len(residuals) < 2 * FOLDS:
        remedy = f"Give at least one covariate and {2 * FOLDS} units."
        raise table.error("there is too little to screen", remedy)
    x = np.column_stack([table.numbers(name) for name in names])
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    y = residuals.fillna(0).to_numpy()

    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    path = MultiTaskElasticNetCV(l1_ratio=LASSO_SHARE, cv=folds).fit(x, y)
    errors = path.mse_path_.mean(axis=1)
    # Folds differ mostly in their noise, so compare penalties within folds.
    excess = path.mse_path_ - path.mse_path_[errors.argmin()]
    within = excess.mean(axis=1) <= 2 * excess.std(axis=1, ddof=1) / np.sqrt(FOLDS)
    net = MultiTaskElasticNet(path.alphas_[within].max(), l1_ratio=LASSO_SHARE).fit(x, y)
    effect = np.linalg.norm(net.coef_, axis=0)
    found = pd.DataFrame({"covariate": names, "effect": effect, "chosen": effect > 1e-9})
    return found.sort_values("effect", ascending=False, ignore_index=True)
