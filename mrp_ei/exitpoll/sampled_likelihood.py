"""The units' likelihood in PyMC, with no linearisation: chances averaged by a sparse matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.likelihood import Totals, Weighed
from mrp_ei.exitpoll.model import AVERAGED
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inference.nuts import sparse_product

# NUTS holds every voter's row, and visits each at every step.
MOST_ENTRIES = 50_000_000


def check_size(totals: Totals) -> None:
    voters = totals.passes.voters
    if (entries := sum(voters.sizes) * (len(totals.model.personal) + 1)) > MOST_ENTRIES:
        problem = f"NUTS would need {entries * 40 / 1e9:,.1f} GB for so many voters"
        raise voters.error(problem, "Use the default engine, or fit one region.")


def likelihood(weighed: Weighed) -> Callable[[Any], Any]:
    """The full model keeps the fast fit's weights, and with them its sds of unit effects."""
    import pytensor.tensor as pt

    totals = weighed.at.totals
    voters, returns, basis = totals.passes.voters, totals.returns, totals.basis
    loaded = (chunks.load(chunk, voters.folder) for chunk in range(len(voters.sizes)))
    rows = np.vstack(
        [np.column_stack([units[local], x.whole()[:, 1:]]) for x, local, units in loaded]
    )
    kinds, repeats = np.unique(rows, axis=0, return_counts=True)
    unit, design = kinds[:, 0].astype(int), kinds[:, 1:]
    places = unit, np.arange(len(unit))
    averaging = sparse.csr_array((repeats / returns.people[unit], places))

    def log_likelihood(point: Any) -> Any:
        effects = pt.dot(point, basis.T) / weighed.at.scale
        offsets = sparse_product(totals.design, effects) + OFF_BALLOT * ~returns.standing
        logits = offsets[unit] + pt.dot(design, pt.dot(totals.model.loading.toarray(), effects))
        shares = sparse_product(averaging, pt.special.softmax(logits, axis=1))
        if totals.model.kind == AVERAGED:
            return (returns.votes * pt.log(shares)).sum()
        residual = pt.dot(returns.targets - shares * returns.people[:, None], basis)
        white = (weighed.white * residual[:, None, :]).sum(axis=2).ravel()
        along = pt.dot(white, weighed.bend)
        return (1 - (1 - weighed.damping) ** 2) * (along**2).sum() / 2 - (white**2).sum() / 2

    return log_likelihood
