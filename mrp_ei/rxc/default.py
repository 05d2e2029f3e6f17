"""The default model, as a method of `transfers`."""

from dataclasses import replace

import numpy as np

from mrp_ei.results.draws import Draws
from mrp_ei.rxc import auto, diagnostics, estimate
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.estimate import Solution
from mrp_ei.rxc.failures import sift
from mrp_ei.rxc.planning import Prepared
from poststrat import InputError

# It holds two matrices of a district's cells by its cells: 6.4 GB at this size.
MOST_CELLS = 20_000


class Default:
    options = ("kind", "place", "survey", "opinion", "known", "zeros", "covariates", "context")
    pools = True

    def check(self, prepared: Prepared) -> None:
        prepared.check_memory(prepared.spec.draws)
        cells, name = max((len(d.rows) * len(d.columns), d.name) for d in prepared.districts)
        if cells > MOST_CELLS:
            problem = (
                f"the table of district '{name}' has {cells:,} cells, which would need "
                f"{cells**2 * 16e-9:.1f} GB; the limit is {MOST_CELLS:,}"
            )
            remedy = "Add small options together in the file."
            raise InputError(prepared.inputs["to"]["name"], problem, remedy)

    def solve(self, prepared: Prepared) -> Solution:
        spec, evidence = prepared.spec, prepared.evidence
        assumed = spec.assumptions or Assumptions()
        codes = [(rows[0], columns[0]) for rows, columns in prepared.merges]
        outcomes, pooled = auto.estimate(prepared.districts, evidence, codes, spec, assumed)
        fitted, failed = sift(prepared.districts, outcomes)
        estimates, checks = [e for e, _ in fitted], [check for _, check in fitted]
        kept = prepared.without(failed)
        districts, counts = kept.districts, estimate.counts(kept.reported, estimates)
        dispersion = float(np.median([e.dispersion for e in estimates]))
        refits = [
            replace(e, draws=c.refits, unmerged=e.unmerged and (e.unmerged[0], c.unmerged_refits))
            for e, c in fitted
        ]
        unmerged = estimate.unmerged(districts, kept.merges, refits, Draws)
        tables, findings = diagnostics.review(kept, checks, counts, unmerged, dispersion, pooled)
        warnings = diagnostics.doubts(districts, checks)
        if spec.pool and not pooled:
            warnings.insert(0, "The districts could not be pooled; each was fitted alone.")
        whole = not any((district.y % 1).any() for district in districts)
        found = {"dispersion": dispersion, "findings": findings, "whole_votes": whole}
        settings = {
            "pool": spec.pool and pooled,
            "kind": evidence.kind,
            "assumptions": assumed.recorded(evidence.kind),
        }
        notes = []
        if evidence.reason:
            notes.append(
                f"The kind of table is taken to be '{evidence.kind}', as {evidence.reason}. "
                "If that is wrong, give --kind."
            )
        return Solution(estimates, counts, failed, tables, found, warnings, notes, settings)
