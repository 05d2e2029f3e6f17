"""Latent factors of a survey's questions, from how each respondent's answers go together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mrp_ei.inputs.survey import Survey
from mrp_ei.mrp.assumptions import ASSUMED
from poststrat.arrays import Bools, Floats, Ints, divide, sum_by

# Two questions that share fewer respondents than this say nothing of each other.
FEWEST_IN_COMMON = 30
# An option whose variance is under this part of the question's largest is too rare to place.
LEAST_VARIANCE = 0.02
ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Factors:
    """Factors have variance 1 among people of one type.

    `scores` (row, factor) are unbiased for them, with these `precisions`, for the survey's `rows`,
    which have `weights`. Each question has `loadings` (option, factor) on its logits or its mean,
    and a share of its variance that is `explained`.
    """

    rows: Ints
    weights: Floats
    scores: Floats
    precisions: Floats
    loadings: list[Floats]
    explained: list[float]


def find(surveys: Sequence[Survey]) -> Factors | None:
    """The factors that stand out from chance, if any do. Respondents may skip questions."""
    rows = np.unique(np.concatenate([survey.row for survey in surveys]))
    white, scales = zip(*map(_whitened, surveys), strict=True)
    question = np.repeat(np.arange(len(surveys)), [part.shape[1] for part in white])
    answers, asked = np.zeros((2, len(rows), len(question)))
    weight = np.zeros(len(rows))
    for i, (survey, part) in enumerate(zip(surveys, white, strict=True)):
        place = np.searchsorted(rows, survey.row)
        # A respondent with a blank predictor is in several parts.
        whole, own = sum_by(place, survey.weight, len(rows)), question == i
        sums = sum_by(place, survey.weight[:, None] * part, len(rows))
        answers[:, own], asked[:, own] = divide(sums, whole[:, None]), whole[:, None] > 0
        weight = np.maximum(weight, whole)
    pairs = (asked.T * weight) @ asked
    known = (question[:, None] != question) & (pairs >= FEWEST_IN_COMMON)
    loadings = _principal_axes(divide((answers.T * weight) @ answers, pairs), known, pairs)
    if not loadings.size:
        return None
    # Bartlett's scores: each answer counts for its loading over its own noise.
    common = np.square(loadings).sum(axis=1, keepdims=True)
    pulls = loadings / (1 - common)
    rotation = np.linalg.eigh(loadings.T @ pulls)[1][:, ::-1]
    rotation *= np.where((loadings @ rotation).sum(axis=0) < 0, -1, 1)
    loadings, pulls = loadings @ rotation, pulls @ rotation
    information = asked @ (loadings * pulls)
    return Factors(
        rows,
        weight,
        divide(answers @ pulls, information),
        information / (1 + information),
        [scale @ loadings[question == i] for i, scale in enumerate(scales)],
        [
            float(common[question == i].sum() / max((question == i).sum(), 1))
            for i in range(len(scales))
        ],
    )


def _whitened(survey: Survey) -> tuple[Floats, Floats]:
    """Answers less their type's mean, as uncorrelated columns of variance 1, and the change in
    each option's logit (option, column), or in the mean, that moves each column by 1.
    """
    options, weight = len(survey.options), survey.weight
    features = np.eye(options)[:, survey.ordered :]
    if survey.ordered:
        ranks = np.pad(np.linspace(-1, 1, survey.ordered), (0, options - survey.ordered))
        features = np.column_stack([ranks, features])
    answers = features[survey.choice] if survey.numbers is None else survey.numbers[:, None]
    answers = answers - np.average(answers, axis=0, weights=weight)
    if len(survey.traits.columns):
        everyone = np.arange(len(weight))
        codes = (trait.cat.codes.to_numpy(np.int64) for _, trait in survey.traits.items())
        types = sparse.hstack([sparse.csr_array((1.0 + 0 * c, (everyone, c))) for c in codes])
        weighted = types.T * weight
        ridge = (weighted @ types).toarray() + np.eye(types.shape[1])
        answers = answers - types @ np.linalg.solve(ridge, weighted @ answers)
    variances, axes = np.linalg.eigh((answers.T * weight) @ answers / weight.sum())
    kept = variances > LEAST_VARIANCE * variances.max()
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    if survey.numbers is not None:
        return answers @ whitening, whitening * variances
    # The covariance of answers is also the slope of their means in the logits.
    return answers @ whitening, (features - features.mean(axis=0)) @ whitening


def _principal_axes(correlations: Floats, known: Bools, pairs: Floats) -> Floats:
    """Loadings (column, factor) that fit the `known` correlations, each from `pairs` people."""
    # Twice this is about the largest eigenvalue that sampling error alone would give.
    noise = np.sqrt(divide(1.0 * known, pairs).sum(axis=1).max(initial=0))
    strengths = np.linalg.eigvalsh(correlations * known)
    count = min(int((strengths > ASSUMED.factor_threshold * noise).sum()), ASSUMED.most_factors)
    loadings = np.zeros((len(known), count))
    for _ in range(ROUNDS * bool(count)):
        strengths, axes = np.linalg.eigh(np.where(known, correlations, loadings @ loadings.T))
        loadings = axes[:, -count:] * np.sqrt(np.maximum(strengths[-count:], 0))
        size = np.linalg.norm(loadings, axis=1, keepdims=True)
        loadings /= np.maximum(size / np.sqrt(ASSUMED.most_explained), 1)
    return loadings
