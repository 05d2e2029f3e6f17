"""Ways in which past contests were alike, as a few columns whose squares add up to 1 on average."""

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from poststrat.arrays import Floats, normalised

# A Gaussian process over many areas is spanned well enough by its kernel at this many.
LANDMARKS = 200


def _components(values: Floats, most: int) -> Floats:
    """The leading principal components of `values` (area, feature)."""
    values = values - values.mean(axis=0)
    variances, axes = np.linalg.eigh(values.T @ values / len(values))
    kept = np.flatnonzero(variances > max(1e-3 * variances.max(initial=0), 1e-12))[::-1][:most]
    columns = values @ axes[:, kept] / np.sqrt(variances[kept].sum())
    return np.asarray(columns * np.where((columns**3).sum(axis=0) < 0, -1, 1))


def ranks(shares: Floats) -> Floats:
    """(area, option): 1 for the largest share, 2 for the next, and 0 for none."""
    return np.asarray((1.0 + (shares[:, None] > shares[..., None]).sum(axis=2)) * (shares > 0))


def contests(shares: Floats) -> Floats:
    """Smooth functions of the past `shares` (area, option), and of who was first and second."""
    from scipy.spatial.distance import cdist

    shares = normalised(shares)
    places = [ASSUMED.contest_rank_weight * (ranks(shares) == rank) for rank in (1, 2)]
    points = np.hstack([np.sqrt(shares), *places]) / ASSUMED.contest_length
    marks = points[:: -(-len(points) // LANDMARKS)]
    among, to = (np.exp(-cdist(own, marks, "sqeuclidean") / 2) for own in (marks, points))
    sizes, axes = np.linalg.eigh(among)
    features = to @ axes[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
    return _components(features, ASSUMED.contest_patterns)
