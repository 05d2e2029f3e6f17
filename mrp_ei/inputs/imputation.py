"""Share a respondent with a blank predictor among its categories (fractional imputation)."""

import warnings

import numpy as np
from scipy import sparse

from poststrat.arrays import Floats, Ints

# Smaller parts of a respondent go to the likelier categories, which keeps the parts few.
LEAST_PART = 0.005
# The prior variance of a predictor's logits, and the smaller one of an area's.
VARIANCE, AREA_VARIANCE = 2.0, 0.1
# An outcome that is a number predicts by this many bands of it.
OUTCOME_BANDS = 8


def in_bands(numbers: Floats) -> Ints:
    edges = np.linspace(numbers.min(), numbers.max(), OUTCOME_BANDS + 1)[1:-1]
    return np.searchsorted(edges, numbers)


def completed(traits: Ints, area: Ints, outcome: Ints, count: Floats) -> tuple[Ints, Ints, Floats]:
    """The parts of each respondent: whose they are, their `traits` (part, trait), and their size.

    A blank is -1. Its chances are those among like respondents who gave it, by a multinomial
    logit on the outcome, the area and the other traits. With the outcome among them, the parts
    keep its association with the trait, where the blanks are missing at random.
    """
    whose, size = np.arange(len(traits)), np.ones(len(traits))
    for trait in np.flatnonzero((traits < 0).any(axis=0)):
        known = np.column_stack([area[whose], outcome[whose], np.delete(traits, trait, axis=1)])
        blank = traits[:, trait] < 0
        chances = _chances(known, traits[:, trait], count[whose] * size)
        parts = size[blank, None] * chances
        parts[(parts < LEAST_PART) & (parts < parts.max(axis=1, keepdims=True))] = 0
        parts *= (size[blank] / parts.sum(axis=1))[:, None]
        row, category = np.nonzero(parts)
        filled = traits[blank][row]
        filled[:, trait] = category
        traits = np.vstack([traits[~blank], filled])
        whose = np.append(whose[~blank], whose[blank][row])
        size = np.append(size[~blank], parts[row, category])
    order = np.argsort(whose, kind="stable")
    return whose[order], traits[order], size[order]


def _chances(known: Ints, trait: Ints, people: Floats) -> Floats:
    """(blank row, category). Rows are sorted and merged first, so their order cannot matter."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    kinds, kind = np.unique(np.column_stack([trait, known + 1]), axis=0, return_inverse=True)
    given, codes = kinds[:, 0] >= 0, kinds[:, 1:]
    chances, categories = np.zeros((len(kinds), trait.max() + 1)), np.unique(kinds[given, 0])
    if len(categories) == 1:
        chances[:, categories] = 1
        return chances[kind[trait < 0]]
    starts = np.append(0, (codes.max(axis=0) + 1).cumsum())
    scales = np.sqrt([AREA_VARIANCE, *[VARIANCE] * (codes.shape[1] - 1)])
    places = (codes + starts[:-1]).ravel().astype(np.int32)
    ends = np.arange(len(kinds) + 1, dtype=np.int32) * codes.shape[1]
    design = sparse.csr_array((np.tile(scales, len(kinds)), places, ends))
    # A search that stops a little short still gives good chances.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=300, tol=1e-5).fit(
            design[given], kinds[given, 0], np.bincount(kind, people).round(9)[given]
        )
    chances[np.ix_(~given, categories)] = model.predict_proba(design[~given])
    return chances[kind[trait < 0]]
