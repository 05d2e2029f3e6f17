import numpy as np
import pandas as pd
import pytest
from simulated import poll

import mrp_ei
from mrp_ei import DataWarning, InputError
from mrp_ei.validation.benchmark import benchmark, score_opinion

SURVEY, FRAME, AREAS, TRUTH = poll(options=4, unsampled=3)
FORMULA = "vote ~ sex + (1|age) + (1|area)"
VOTES = TRUTH.pivot(index="area", columns="option", values="votes")
PAST = VOTES * np.random.default_rng(0).uniform(0.9, 1.3, VOTES.shape)


@pytest.fixture(scope="module")
def opinion():
    return mrp_ei.estimate(FORMULA, SURVEY, FRAME, exclude="z", draws=200)


def shares(votes):
    return votes.div(votes.sum(axis=1), axis=0)


def long(table, name="votes"):
    return table.stack().rename(name).reset_index()


def wide(opinion, column="share"):
    return opinion.summary().pivot(index="area", columns="option", values=column)


def test_every_method_equals_its_plain_arithmetic(opinion):
    now, past = VOTES.drop(columns="z"), PAST.drop(columns="z")
    swing = now.sum() / now.sum().sum() - past.sum() / past.sum().sum()
    guesses = {
        "estimate": wide(opinion),
        "raw means": shares(pd.crosstab(SURVEY["area"], SURVEY["vote"]).drop(columns="z")),
        "no change": shares(past),
        "uniform swing": shares(past) + swing,
    }
    table = benchmark(opinion, TRUTH, long(PAST)).set_index(["method", "option"])
    for method, guess in guesses.items():
        errors, found = 100 * (guess - shares(now)).dropna(), table.loc[method]
        np.testing.assert_allclose(
            found["error_points"], [errors.abs().mean(axis=None), *errors.abs().mean()]
        )
        np.testing.assert_allclose(found["bias_points"][1:], errors.mean())
        right = guess.idxmax(axis=1) == now.idxmax(axis=1)[guess.index]
        assert found["winners"]["all"] == right.mean() and found["areas"]["all"] == len(guess)
    inside = shares(now).ge(wide(opinion, "lower")) & shares(now).le(wide(opinion, "upper"))
    np.testing.assert_allclose(table.loc["estimate", "coverage"][1:], inside.mean())
    assert score_opinion(opinion, TRUTH, 0.95)["coverage"] == pytest.approx(inside.mean(axis=None))


def test_every_form_of_the_truth_gives_one_score(opinion):
    expected = benchmark(opinion, TRUTH, long(PAST))
    forms = [long(shares(VOTES), "share"), VOTES.reset_index(), TRUTH.query("option != 'z'")]
    for known in [*forms, TRUTH.assign(option=TRUTH["option"].str.upper())[::-1]]:
        pd.testing.assert_frame_equal(benchmark(opinion, known, long(PAST)), expected)


def test_some_options(opinion):
    by_option = benchmark(opinion, TRUTH).query("method == 'estimate'").set_index("option")
    alone = benchmark(opinion, TRUTH, options="w")["error_points"][0]
    listed = benchmark(opinion, long(shares(VOTES)[["w", "z"]], "share"))["error_points"][0]
    assert alone == pytest.approx(by_option["error_points"]["w"]) == listed
    pair = benchmark(opinion, long(VOTES[["w", "x"]]))["error_points"][0]
    errors = shares(wide(opinion)[["w", "x"]]) - shares(VOTES[["w", "x"]])
    assert pair == pytest.approx(100 * errors.abs().mean(axis=None))


def test_an_option_that_did_not_stand_is_not_an_easy_cell():
    known = TRUTH.query("option != 'y' or area < 'a2'")
    opinion = mrp_ei.estimate(FORMULA, SURVEY, FRAME, standing=known, draws=100)
    table = benchmark(opinion, known, long(PAST)).set_index(["method", "option"])
    assert table["cells"]["estimate", "all"] == table["cells"]["uniform swing", "all"] == len(known)


def test_areas_without_a_result_are_reported(opinion):
    with pytest.warns(DataWarning, match="no result for 1 area"):
        assert benchmark(opinion, TRUTH.query("area != 'a5'"))["areas"][0] == 29


def test_refusals(opinion):
    cases = {
        "no estimate for area 'b5'": (opinion, TRUTH.replace("a5", "b5")),
        "do not add up to 1": (opinion.summary()[1:], TRUTH),
        "has no estimate": (opinion.summary(), TRUTH),
        "above 1": (opinion, long(100 * shares(VOTES), "share")),
        "no column 'area'": (opinion, TRUTH.drop(columns="area").head(1)),
        "only excluded": (opinion, long(shares(VOTES)[["z"]], "share")),
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            benchmark(*arguments)


def test_the_score_command(opinion, cli, tmp_path):
    folder, known, out = tmp_path / "result", tmp_path / "known.csv", tmp_path / "scores.csv"
    opinion.save(folder)
    TRUTH.to_csv(known, index=False)
    expected = benchmark(opinion, TRUTH, TRUTH).set_index(["method", "option"])
    for result in ([folder], [folder / "estimates.csv", "--exclude", "z"]):
        status, printed = cli("score", *result, known, "--past-results", known, "--out", out)
        assert status == 0 and "uniform swing" in printed
        written = pd.read_csv(out, index_col=["method", "option"])
        pd.testing.assert_frame_equal(written, expected.loc[written.index])
    for target in (known, folder / "estimates.csv"):
        status, printed = cli("score", folder, known, "--out", target)
        assert status == 2 and "would be overwritten" in printed


def test_the_cross_validate_command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"s.csv": SURVEY, "f.csv": FRAME}.items():
        table.rename(columns={"area": "seat"}).to_csv(name, index=False)
    formulas = ["--formula", "vote ~ 1", "--formula", "vote ~ age", "--column", "area=seat"]
    status, printed = cli("cross-validate", "s.csv", "f.csv", *formulas, "--out", "cv.csv")
    assert status == 0 and "Log score" in printed
    assert pd.read_csv("cv.csv")["formula"].tolist() == ["vote ~ age", "vote ~ 1"]
