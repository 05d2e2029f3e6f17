"""The classical methods, which fit each district on its own."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import District
from mrp_ei.results import limits
from mrp_ei.results.draws import Draws
from mrp_ei.runtime import parallel_map
from mrp_ei.rxc import estimate
from mrp_ei.rxc.classical.assumptions import ASSUMED
from mrp_ei.rxc.classical.sampling import check_size
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate, Solution
from mrp_ei.rxc.failures import attempt, sift
from mrp_ei.rxc.planning import Prepared
from poststrat.errors import listing, plural


@dataclass(frozen=True)
class ByDistrict:
    """A `sampler` runs its chains on all the threads, so it takes the districts one at a time.

    The shares of an `unbounded` method can lie below 0 or above 1.
    """

    fit: Callable[[Task], Estimate]
    options: tuple[str, ...] = ()
    sampler: bool = False
    unbounded: bool = False
    pools: bool = False

    def check(self, prepared: Prepared) -> None:
        prepared.check_memory(prepared.spec.draws)
        if self.sampler:
            sift(prepared.reported, [attempt(check_size, d) for d in prepared.reported])

    def solve(self, prepared: Prepared) -> Solution:
        spec, districts = prepared.spec, prepared.reported
        described = prepared.evidence.covariates or [district.x[:, :0] for district in districts]
        tasks = list(map(partial(Task, spec=spec), districts, described, prepared.priors))
        outcomes = parallel_map(
            partial(attempt, self.fit), tasks, f"Fitting {spec.method}", 1 if self.sampler else None
        )
        estimates, failed = sift(districts, outcomes)
        districts = prepared.without(failed).reported
        counts = estimate.counts(districts, estimates)
        tables, findings, warnings = _review(districts, estimates, counts)
        diagnostics = {"findings": findings, "whole_votes": False}
        diagnostics |= {"classical": True, "unbounded": self.unbounded}
        settings = {"assumptions": asdict(ASSUMED)}
        return Solution(estimates, counts, failed, tables, diagnostics, warnings, [], settings)


def _review(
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
        tables["convergence"] = pd.DataFrame({"district": names}, dtype="category").join(report)
        findings.append(
            f"Over the districts' cells, the largest R-hat is {report['r_hat'].max():.3f} and the "
            f"smallest ESS {report['ess'].min():.0f}; {report['divergences'].sum():,.0f} of "
            f"{report['iterations'].sum():,.0f} iterations diverged."
        )
    return tables, findings, warnings
