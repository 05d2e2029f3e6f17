"""The exact engine: the same logit and priors, sampled in PyMC."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from mrp_ei.inference import laplace, sampler
from mrp_ei.inference.logit import Logit, Posterior

STANDARD = sampler.Standard(
    1.02, 200, 0.005, ((600, 500, 0.9, 10), (1000, 1500, 0.97, 10), (2000, 5000, 0.99, 10))
)


def fit(
    logit: Logit, draws: int, seed: int, other: Callable[[Any], Any] | None = None
) -> Posterior:
    """`other` is the exact log likelihood, of symbolic coefficients, behind `logit.other`."""
    import pymc as pm
    import pytensor.tensor as pt

    layout, along = logit.layout, logit.along
    with pm.Model() as model:
        shape = (len(layout.batches), len(along))
        sds = np.outer(layout.sd_scales / 3, np.ones(len(along)))
        if layout.batches:
            prior = {"nu": layout.sd_degrees[:, None], "sigma": layout.sd_scales[:, None]}
            sds = pm.HalfStudentT("sds", **prior, shape=shape, initval=sds)
        coefficients = pt.zeros((layout.size, along.shape[1]))
        for i, batch in enumerate(layout.batches):
            if batch[0] >= layout.border:
                unit = pm.Normal(f"unit_{i}", shape=(len(batch), len(along)))
                coefficients = coefficients[batch].set(pt.dot(unit * sds[i], along))
        if layout.border:
            border = _border(logit, sds, coefficients[layout.border :], seed)
            coefficients = coefficients[: layout.border].set(border)
        effects = pm.Deterministic("effects", coefficients)
        if len(logit.counts):
            pm.Potential("choices", _log_likelihood(logit, effects))
        if other:
            pm.Potential("other", other(effects))

    names = ["effects", "sds"] if layout.batches else ["effects"]
    found, diagnostics = sampler.sample(
        sampler.compiled(model, names), names, STANDARD, draws, seed
    )
    learnt = found.get("sds", np.empty((*shape, draws)))
    return Posterior(logit.basis @ found["effects"], learnt, diagnostics)


def _border(logit: Logit, sds: Any, in_blocks: Any, seed: int) -> Any:
    """The border's coefficients, with their prior, in coordinates where NUTS moves freely.

    An intercept and its groups' means form ridges whose shape changes with the sds. Measuring
    the coefficients against their approximate conditional Gaussian straightens them. This is only
    a change of variables: the posterior is exact however rough the approximation.
    """
    import pymc as pm
    import pytensor.tensor as pt

    layout, along = logit.layout, logit.along
    free = along.shape[1]
    size = layout.border * free
    settled = laplace.find_sds(logit, np.random.default_rng(seed))
    centre, offset = settled.mode.point, settled.offset
    information = logit.information(centre, offset)[0]
    pull = logit.evaluate(centre, offset)[1].ravel()[:size] + centre.ravel() @ information

    fixed = block_diag(*np.nan_to_num(logit.fixed_precision[: layout.border]))
    precision, log_volume = pt.as_tensor(fixed), 0.0
    for i, batch in enumerate(layout.batches):
        if batch[0] < layout.border:
            root = pt.linalg.cholesky(pt.dot(along.T * sds[i] ** 2, along))
            inverse = pt.linalg.solve_triangular(root, np.eye(free), lower=True)
            places = batch[:, None] * free + np.arange(free)
            precision = precision[places[:, :, None], places[:, None]].set(inverse.T @ inverse)
            log_volume += len(batch) * pt.log(pt.diagonal(root)).sum()

    root = pt.linalg.cholesky(precision + information[:size])
    if layout.blocks:
        pull = pull - pt.dot(in_blocks.ravel(), information[size:])
    white = pt.linalg.solve_triangular(root, pull, lower=True) + pm.Flat("white", shape=size)
    border = pt.linalg.solve_triangular(root.T, white, lower=False)
    log_volume += pt.log(pt.diagonal(root)).sum()
    pm.Potential("border", -pt.dot(border, pt.dot(precision, border)) / 2 - log_volume)
    return border.reshape((layout.border, free))


def sparse_product(matrix: Any, symbolic: Any) -> Any:
    import pytensor.sparse
    from scipy.sparse import csr_matrix

    constant = pytensor.sparse.as_sparse_variable(csr_matrix(matrix))
    return pytensor.sparse.structured_dot(constant, symbolic)


def predicted(logit: Logit, coefficients: Any) -> Any:
    """`Logit.times`, for symbolic coefficients."""
    product = sparse_product(logit.design, coefficients)
    if logit.shared:
        product += (logit.shared.values @ coefficients[: logit.layout.border])[logit.shared.row]
    return product


def _log_likelihood(logit: Logit, coefficients: Any) -> Any:
    import pytensor.tensor as pt

    contrasts = predicted(logit, coefficients)
    if np.any(logit.fixed):
        contrasts = contrasts + 2 * np.transpose(logit.fixed) @ logit.basis
    if logit.counts.shape[1] == 2:
        odds = contrasts[:, 0]
        return (logit.counts[:, 1] * odds - logit.totals * pt.softplus(odds)).sum()
    return (logit.counts * pt.special.log_softmax(pt.dot(contrasts, logit.basis.T), axis=1)).sum()
