"""The exact engine: the same logit and priors, sampled in PyMC."""

import numpy as np

from mrp_ei.inference import sampler
from mrp_ei.inference.logit import Logit, Posterior, directions
from mrp_ei.inference.terms import GROUP_SD_SCALE


def fit(logit: Logit, draws: int, seed: int) -> Posterior:
    import pymc as pm
    import pytensor.tensor as pt

    layout, design = logit.layout, logit.design.tocsc()
    along = directions(logit.counts.shape[1])
    common = np.flatnonzero(np.isfinite(layout.prior_sd))
    places, parts, logits = {}, [], []
    with pm.Model() as model:
        if len(common):
            sd = layout.prior_sd[common, None]
            parts.append(pm.Normal("common", 0, sd, shape=(len(common), along.shape[1])))
            places["common"] = common
            logits.append(pt.dot(design[:, common].toarray(), parts[-1]))
        if layout.batches:
            sds = pm.HalfNormal("sds", GROUP_SD_SCALE, shape=(len(layout.batches), len(along)))
        for i, batch in enumerate(layout.batches):
            unit = pm.Normal(f"unit_{i}", shape=(len(batch), len(along)))
            effects = pm.Deterministic(f"batch_{i}", pt.dot(unit * sds[i], along))
            places[f"batch_{i}"] = batch
            # A cell has one level in a batch, so a gather replaces the matrix product.
            entries = design[:, batch].tocoo()
            level, slope = np.zeros(design.shape[0], dtype=int), np.zeros(design.shape[0])
            level[entries.row], slope[entries.row] = entries.col, entries.data
            logits.append(effects[level] if (slope == 1).all() else effects[level] * slope[:, None])
        total = sum(logits[1:], logits[0])
        if logit.counts.shape[1] == 2:
            fit = logit.counts[:, 1] * total[:, 0] - logit.totals * pt.softplus(total[:, 0])
        else:
            fit = logit.counts * pt.special.log_softmax(pt.dot(total, logit.basis.T), axis=1)
        pm.Potential("choices", fit.sum())

    names = [*places, *(["sds"] if layout.batches else [])]
    found, diagnostics = sampler.sample(model, names, draws, seed)
    coefficients = np.empty((layout.size, along.shape[1], draws))
    for name, positions in places.items():
        coefficients[positions] = found[name]
    learnt = found.get("sds", np.empty((0, len(along), draws)))
    return Posterior(logit.basis @ coefficients, learnt, diagnostics)
