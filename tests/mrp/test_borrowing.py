"""Area predictors that do no harm, and questions that borrow from each other."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import mrp_ei
from mrp_ei.mrp import factors
from mrp_ei.mrp.planning import read
from mrp_ei.specs.estimate import EstimateSpec

AREAS = [f"a{i}" for i in range(40)]
FRAME = pd.DataFrame({"area": AREAS, "count": 1000})
LOADINGS = [1.5, -1.5, 1.2, 2.0, -1.0]
QUESTIONS = [f"q{i}" for i in range(len(LOADINGS))]


def polled(size=1200, seed=0):
    """A survey whose answers follow one factor, the areas' lean on it, and their true shares."""
    rng = np.random.default_rng(seed)
    lean, area = rng.normal(0, 0.3, len(AREAS)), rng.integers(len(AREAS), size=size)
    own = lean[area] + rng.normal(size=size)
    said = rng.random((size, len(LOADINGS))) < expit(np.outer(own, LOADINGS))
    survey = pd.DataFrame(said.astype(int), columns=QUESTIONS).assign(area=np.array(AREAS)[area])
    chances = softmax(np.outer(own, [-1, 0, 1]), axis=1)
    survey["three"] = np.array(list("xyz"))[(chances.cumsum(1) < rng.random((size, 1))).sum(1)]
    survey["number"], survey["coin"] = own + rng.normal(size=size), rng.integers(2, size=size)
    spread = lean[:, None, None] + rng.normal(size=(4000, 1))
    return survey, lean, pd.DataFrame(expit(spread * LOADINGS).mean(axis=1), AREAS, QUESTIONS)


def scored(opinion, truth):
    table = opinion.summary().query("option in ['1', 'mean']").set_index("area").loc[AREAS]
    held = (table["lower"].to_numpy() < truth) & (truth < table["upper"].to_numpy())
    return np.square(table["share"].to_numpy() - truth).mean(), held.mean()


def together(survey, questions=QUESTIONS, **settings):
    formulas = [f"{question} ~ (1|area)" for question in questions]
    return mrp_ei.questions(formulas, survey, FRAME, draws=100, survey_error=0, **settings)


def found(survey, questions):
    specs = (
        EstimateSpec.parse(
            formula=f"{q} ~ 1", survey=survey, frame=FRAME,
            family="continuous" if q == "number" else "categorical",
        )
        for q in questions
    )  # fmt: skip
    return factors.find([read(spec).survey for spec in specs])


def test_loadings_are_the_slopes_of_answers_on_the_factor():
    survey = polled(20_000)[0]
    shared = found(survey, [*QUESTIONS, "three", "number", "coin"])
    *binary, three, number, coin = (own[:, 0] for own in shared.loadings)
    sign, own = np.sign(number[0]), np.random.default_rng(0).normal(0, np.hypot(1, 0.3), 10**5)
    # Among people, the slope of the mean answer over its variance.
    chances = expit(np.outer(own, LOADINGS))
    slopes = LOADINGS * (chances * (1 - chances)).mean(axis=0) / 0.25 * own.std()
    np.testing.assert_allclose([sign * np.diff(b)[0] for b in binary], slopes, atol=0.08)
    assert sign * number[0] == pytest.approx(own.std(), abs=0.05)
    assert (sign * np.diff(three) > 0.5).all() and np.abs(coin).max() < 0.05


def test_unrelated_questions_are_estimated_as_if_alone():
    survey = polled()[0]
    assert found(survey, ["q0", "coin"]) is None
    both, apart = (together(survey, ["q0", "coin"], borrow=b)["q0"] for b in (True, False))
    pd.testing.assert_frame_equal(both.summary(), apart.summary())


def test_questions_gain_from_each_other_and_their_intervals_hold(tmp_path):
    survey, _, truth = polled()
    survey.loc[300:, "q0"] = np.nan
    joint, alone = together(survey), together(survey, borrow=False)
    (error, held), (before, _) = (
        np.transpose([scored(own[q], truth[q]) for q in QUESTIONS]) for own in (joint, alone)
    )
    assert error.mean() < 0.75 * before.mean() and error[0] < 0.7 * before[0]
    assert held.mean() > 0.88
    joint["q0"].save(tmp_path / "q0")
    loaded = mrp_ei.load(tmp_path / "q0")
    pd.testing.assert_frame_equal(loaded.coefficients(), joint["q0"].coefficients())


def test_numbers_borrow_too():
    survey, lean, _ = polled()
    survey["other"] = survey[QUESTIONS] @ np.sign(LOADINGS)
    survey.loc[200:, "number"] = np.nan
    joint, alone = (
        scored(together(survey, ["number", "other"], family="continuous", borrow=b)["number"], lean)
        for b in (True, False)
    )
    assert joint[0] < 0.8 * alone[0]


def test_past_results_inform_the_later_questions():
    survey, lean, truth = polled(400)
    past = pd.DataFrame(1000 * softmax(np.outer(lean, [-1, 0, 1]), axis=1), columns=list("xyz"))
    plain, informed = (
        scored(together(survey, ["three", "q3"], past_results=p)["q3"], truth["q3"])[0]
        for p in (None, past.round().assign(area=AREAS))
    )
    assert informed < 0.5 * plain


def test_noise_predictors_are_nearly_harmless():
    errors = []
    for seed in range(4):
        (survey, lean, truth), rng = polled(seed=seed), np.random.default_rng(100 + seed)
        areas = pd.DataFrame(rng.normal(size=(len(AREAS), 12))).add_prefix("x")
        areas[["x0", "x1"]] = lean[:, None] + 0.15 * areas[["x0", "x1"]]
        settings = {"areas": areas.assign(area=AREAS), "draws": 100}
        for used in (areas.columns[:2], areas.columns):
            formula = f"q0 ~ {' + '.join(used)} + (1|area)"
            errors.append(scored(mrp_ei.estimate(formula, survey, FRAME, **settings), truth["q0"]))
    few, many = np.reshape(errors, (-1, 2, 2))[..., 0].mean(axis=0)
    assert many < 1.1 * few
