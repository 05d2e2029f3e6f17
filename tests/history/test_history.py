import numpy as np
import pandas as pd
import pytest

import mrp_ei
from mrp_ei import InputError, history
from mrp_ei.simulation import towns

CENSUS = pd.DataFrame(
    {"unit": "Ash", "year": [1860, 1850], "native": [200, 100], "foreign": [50, 0]}
)
VOTES = pd.DataFrame({"unit": "ash", "year": 1852, "option": ["A", "B"], "votes": [60, 40]})


@pytest.fixture(scope="module")
def simulated():
    tables = towns.simulate(seed=1, towns=100)
    eligible = history.eligible_voters(tables["census.csv"], towns.ELECTIONS, towns.NATURALISED)
    votes = history.with_abstention(tables["votes.csv"], eligible)
    pair = [votes[votes["year"] == year].drop(columns="year") for year in towns.ELECTIONS[:2]]
    return votes, pair, tables["towns.csv"]


def test_eligible_voters_and_abstention_by_hand():
    eligible = history.eligible_voters(CENSUS, [1852, 1860], naturalised=0.4)
    assert eligible["eligible"].tolist() == [124, 220]
    assert history.with_abstention(VOTES, eligible)["votes"].tolist() == [60, 40, 24]


def test_errors_name_the_town():
    eligible = history.eligible_voters(CENSUS, [1852], naturalised=0.4)
    with pytest.raises(InputError, match=r"ash in 1852 \(16.0 over\)"):
        history.with_abstention(VOTES.assign(votes=70), eligible)
    with pytest.raises(InputError, match=r"'Ash' run from 1850 to 1860.*'1848'"):
        history.eligible_voters(CENSUS, [1848], naturalised=0.4)
    with pytest.raises(InputError, match="naturalised"):
        history.eligible_voters(CENSUS, [1852])


def test_screening_finds_the_covariate_that_matters(simulated):
    _, pair, described = simulated
    first = mrp_ei.transfers(*pair, method="rosen-nls")
    screened = history.screen_covariates(first, described)
    assert screened.query("chosen")["covariate"].tolist() == ["mills"]
    refit = mrp_ei.transfers(*pair, covariates=described[["unit", "mills"]])
    assert refit.residuals["residual"].std() < 0.8 * first.residuals["residual"].std()
    assert not history.screen_covariates(refit, described)["chosen"].any()


def test_a_widened_prior_keeps_the_pilots_means():
    rng = np.random.default_rng(0)
    before, after = (
        pd.DataFrame(rng.multinomial(99, [0.5, 0.5], 30)).rename_axis("unit") for _ in "xy"
    )
    pilot = mrp_ei.transfers(before, after, method="multinomial-dirichlet")
    prior, learnt = history.widened_prior(pilot, widen=2), pilot.checks["concentrations"]
    np.testing.assert_allclose(prior["shape"] / prior["rate"], learnt["mean"])
    np.testing.assert_allclose(np.sqrt(prior["shape"]) / prior["rate"], 2 * learnt["sd"])
    firm = prior.assign(shape=1000.0, rate=[50, 100, 200, 400])
    refit = mrp_ei.transfers(before, after, method="multinomial-dirichlet", prior=firm)
    np.testing.assert_allclose(refit.checks["concentrations"]["mean"], [20, 10, 5, 2.5], rtol=0.25)


def test_replicates(simulated):
    runs = history.replicate(*simulated[1], runs=3, seed=5)
    assert [run.record.seed for run in runs.results] == [5, 6, 7]
    assert runs.spread()["sd_between"].max() < 1e-12
    points = [[1.0, 2.0], [2.0, 2.0], [6.0, 2.0]]
    fakes = [type("Run", (), {"counts": type("Counts", (), {"point": point})}) for point in points]
    assert history.Replicates(fakes).nearest is fakes[1]


def test_a_chain_is_each_pair_in_turn(simulated):
    votes, pair, _ = simulated
    chained = history.chain(votes.iloc[::-1])
    assert chained.summary()["period"].unique().tolist() == ["1852-1854", "1854-1856"]
    flows = chained.results["1852-1854"]
    pd.testing.assert_frame_equal(flows.summary(), mrp_ei.transfers(*pair).summary())
    options = [*towns.PARTIES, "Did not vote"]
    assert np.abs(flows.matrix().loc[options, options] - towns.RATES).max(axis=None) < 0.15
