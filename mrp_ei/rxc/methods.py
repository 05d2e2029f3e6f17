"""The classical methods by name, the options that each takes, and how they are run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import District
from mrp_ei.results import limits
from mrp_ei.results.draws import Draws
from mrp_ei.runtime import parallel_map, progress
from mrp_ei.rxc.classical import bounds, hierarchical, king, regression
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from mrp_ei.rxc.failures import attempt
from poststrat.errors import listing, plural


@dataclass(frozen=True)
class Method:
    """A sampler runs its chains on all the threads, so it takes the districts one at a time."""

    fit: Callable[[Task], Estimate]
    options: tuple[str, ...] = ()
    sampler: bool = False


CLASSICAL = {
    "bounds": Method(bounds.fit),
    "goodman": Method(regression.goodman_as_asked, ("weighted", "constrained")),
    "goodman-bayes": Method(regression.goodman_bayes, ("weighted",)),
    "rosen-nls": Method(regression.rosen, ("weighted", "covariates")),
    "multinomial-dirichlet": Method(
        hierarchical.multinomial_dirichlet, ("covariates", "prior"), True
    ),
    "greiner-quinn": Method(hierarchical.greiner_quinn, sampler=True),
    "king": Method(king.fit, sampler=True),
}
# Options that only some methods take.
OPTIONS = {"auto": ("survey", "opinion", "known", "zeros", "covariates", "context")} | {
    name: method.options for name, method in CLASSICAL.items()
}
METHODS = tuple(OPTIONS)


def run(name: str, tasks: Sequence[Task]) -> list[Estimate | Exception]:
    method = CLASSICAL[name]
    if not method.sampler:
        return parallel_map(partial(attempt, method.fit), tasks, f"Fitting {name}")
    estimates = []
    with progress(f"Sampling {name}", len(tasks)) as advance:
        for task in tasks:
            estimates.append(attempt(method.fit, task))
            advance()
    return estimates


def review(
    districts: Sequence[District], estimates: Sequence[Estimate], counts: Draws
) -> tuple[dict[str, pd.DataFrame], list[str], list[str]]:
    """Diagnostic tables, findings in words, and warnings."""
    names = [district.name for district in districts]
    tables, findings, warnings = {}, [], []
    for problem in dict.fromkeys(warning for e in estimates for warning in e.warnings):
        where = [name for name, e in zip(names, estimates, strict=True) if problem in e.warnings]
        warnings.append(f"In district {listing(where)}, {problem}.")
    shares = counts.shares(["district", "from"]).point
    if impossible := int(limits.impossible(shares).sum()):
        warnings.append(
            f"{plural(impossible, 'estimate')} of {len(shares):,} lie below 0 or above 1. They are "
            "reported as they are, and marked in the column 'impossible'."
        )
    if any(e.learnt is not None for e in estimates):
        parts = [np.zeros((*e.table.shape, 2)) if e.learnt is None else e.learnt for e in estimates]
        mean, sd = np.concatenate([part.reshape(-1, 2) for part in parts]).T
        tables["concentrations"] = counts.labels.assign(mean=mean, sd=sd)
    if any(e.report for e in estimates):
        report = pd.DataFrame([e.report for e in estimates])
        tables["convergence"] = pd.concat(
            [pd.DataFrame({"district": names}, dtype="category"), report], axis=1
        )
        findings.append(
            f"Over the districts' cells, the largest R-hat is {report['r_hat'].max():.3f} and the "
            f"smallest ESS {report['ess'].min():.0f}; {report['divergences'].sum():,.0f} of "
            f"{report['iterations'].sum():,.0f} iterations diverged."
        )
    return tables, findings, warnings
