"""Sums and comparisons of results whose small options were merged."""

import numpy as np
import pandas as pd
import pytest
from simulated import by_district, election

import mrp_ei


@pytest.fixture(scope="module")
def uneven():
    """C is small in D0 alone, and D is small everywhere."""
    weak = np.array([[0.88, 0.1, 0.01, 0.01], [0.2, 0.78, 0.01, 0.01]])
    strong = np.array([[0.6, 0.1, 0.29, 0.01], [0.2, 0.7, 0.09, 0.01]])
    parts = zip(election(districts=1, chances=weak), election(chances=strong), strict=True)
    return [pd.concat([ours, theirs[theirs["district"] != "D0"]]) for ours, theirs in parts]


@pytest.mark.parametrize("method", ["auto", "bounds", "goodman"])
def test_sums_count_all_of_an_options_votes(uneven, method, tmp_path):
    before, after, truth = uneven
    mrp_ei.transfers(before, after, method=method, merge_below=0.03).save(tmp_path)
    flows = mrp_ei.load(tmp_path)
    assert list(flows.matrix("D0")) == ["A", "B", "Other"]
    national = flows.national()
    votes = national.groupby("to")["count"].sum()
    assert votes.to_dict() == pytest.approx(
        after[list("ABCD")].sum().rename({"D": "Other"}).to_dict(), rel=1e-6
    )
    scores = mrp_ei.score(flows.total(), truth.groupby(["from", "to"])["count"].sum().reset_index())
    assert scores["coverage"] >= 0.75


def test_the_sum_is_that_of_the_unmerged_result(uneven):
    merged, full = (mrp_ei.transfers(*uneven[:2], merge_below=b).national() for b in (0.03, 0))
    pd.testing.assert_frame_equal(merged, full.replace({"to": {"D": "Other"}}))


def test_the_refits_are_summed_as_the_estimate_is(uneven):
    flows = mrp_ei.transfers(*uneven[:2], merge_below=0.03, exclude="B", draws=100)
    national, context = flows.national(), flows.checks["national_context"]
    assert context["to"].tolist() == national["to"].tolist()
    np.testing.assert_allclose(context[["count", "share"]], national[["count", "share"]])
    np.testing.assert_allclose(context["weaker"], context["share"], atol=0.05)


@pytest.mark.parametrize("options", [["A", "B"], ["A", "C"], ["A", "Other"]])
def test_shares_among_some_options_can_be_scored(uneven, options):
    before, after, truth = uneven
    flows = mrp_ei.transfers(before, after, merge_below=0.03).among(options)
    scores = mrp_ei.score(flows, by_district(truth))
    assert scores["cells"] == 12
    assert scores["error_index"] < 3
