import tarfile

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from simulated import by_district, election

import mrp_ei
from mrp_ei import InputError, datasets
from mrp_ei.validation.reliability import coverage_model

TRUTH = pd.DataFrame({"from": list("AABB"), "to": list("xyxy"), "count": [60, 40, 10, 90]})
GUESS = TRUTH.drop(columns="count").assign(
    share=[0.7, 0.3, 0.1, 0.9], lower=[0.65, 0.2, 0.0, 0.8], upper=[0.75, 0.4, 0.2, 1.0]
)


def known(seed=0):
    before, after, truth = election(seed, units=10)
    return datasets.KnownElection(f"simulated {seed}", before, after, by_district(truth))


def test_scores_worked_by_hand():
    scores = mrp_ei.score(GUESS[::-1], TRUTH)
    assert scores["error_index"] == pytest.approx(50 * 20 / 200)
    assert scores["rmse"] == pytest.approx(np.sqrt(0.02 / 4))
    assert scores["coverage"] == 0.75
    assert scores["interval_score"] == pytest.approx((0.7 + 40 * 0.05) / 4)


def test_the_truth_is_merged_where_the_estimates_are():
    split = pd.concat([TRUTH, TRUTH[1:2].assign(to="z", count=0)]).replace("y", "w")
    assert mrp_ei.score(GUESS.replace("y", "Other"), split).equals(mrp_ei.score(GUESS, TRUTH))


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (GUESS[1:], "lack the cell"),
        (GUESS.replace("y", "q"), "'y'.*is not among"),
        (GUESS.assign(share=50), "percentages"),
    ],
)
def test_estimates_that_do_not_line_up_are_refused(guess, message):
    with pytest.raises(InputError, match=message):
        mrp_ei.score(guess, TRUTH)


def test_a_perfect_method_scores_zero_at_any_merging():
    methods = {"oracle": lambda election, _: election.truth}
    table = mrp_ei.validate([known(0), known(1)], methods=methods, merge_below=[0, 0.33]).scores()
    assert table["error_index"].abs().max() < 1e-9
    assert set(table["by"]) >= {"overall", "election", "party size", "units per coefficient"}


def test_an_interrupted_run_resumes(tmp_path):
    calls = []

    def method(election, below):
        calls.append(election.name)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return mrp_ei.transfers(election.before, election.after)

    def run(**options):
        return mrp_ei.validate(
            [known(0), known(1)], methods={"mine": method}, merge_below=[0], **options
        )

    with pytest.raises(KeyboardInterrupt):
        run(resume=tmp_path)
    resumed = run(resume=tmp_path)
    assert calls == ["simulated 0", "simulated 1", "simulated 1"]
    pd.testing.assert_frame_equal(resumed.scores(), run().scores())


def test_the_coverage_model_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(
        rng.normal(size=(2000, 4)), columns=["rows", "columns", "units", "variance"]
    )
    x = np.column_stack([np.ones(2000), cells])
    held = rng.random(2000) < 1 / (1 + np.exp(-x @ [1, -0.5, 0, 0.5, 0]))
    cells = cells.assign(
        election="e", district=range(2000), lower=0.5, upper=1.0, true_share=held * 1.0
    )
    naive = minimize(lambda b: np.logaddexp(0, np.where(held, -1, 1) * (x @ b)).sum(), np.zeros(5))
    found = coverage_model(cells)
    np.testing.assert_allclose(found["effect"], naive.x, atol=1e-3)
    np.testing.assert_allclose(found["se"], 0.055, rtol=0.2)


def test_the_package_downloads_once_and_opens(real, tmp_path):
    with tarfile.open(tmp_path / "source.tar.gz", "w:gz") as archive:
        archive.add(real("nz_2005", "ei_NZ_2005"), "ei.Datasets/data/ei_NZ_2005.RData")
    missing, present = (tmp_path / "none").as_uri(), (tmp_path / "source.tar.gz").as_uri()
    with pytest.raises(InputError, match="cannot be downloaded"):
        datasets.download(tmp_path / "cache", (missing,))
    path = datasets.download(tmp_path / "cache", (missing, present))
    assert datasets.download(tmp_path / "cache", (missing,)) == path
    assert [election.name for election in datasets.load(path)] == ["nz_2005"]
