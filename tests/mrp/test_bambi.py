import bambi
import numpy as np
import pandas as pd
import pytest
from simulated import poll

import mrp_ei
from mrp_ei import DataWarning, InputError
from mrp_ei.mrp.from_bambi import poststratify

SURVEY, FRAME, AREAS, TRUTH = poll(areas=12, respondents=500, unsampled=3)
DATA = SURVEY.merge(AREAS)
SAMPLED = FRAME[FRAME["area"].isin(DATA["area"])]
SAMPLING = {"inference_method": "nutpie", "chains": 2, "tune": 200, "draws": 200, "random_seed": 1}


@pytest.fixture(scope="module")
def categorical():
    formula = "vote ~ sex*scale(wealth) + (wealth|age) + (1|area)"
    effect = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=0.5))
    priors = {"group_specific": effect, "common": bambi.Prior("Normal", mu=0, sigma=1)}
    model = bambi.Model(formula, DATA, family="categorical", priors=priors)
    return model, model.fit(**SAMPLING, progressbar=False)


@pytest.fixture(scope="module")
def binomial():
    cells = DATA.assign(yes=DATA["vote"] == "w", state=DATA["area"].str[1:].astype(int))
    cells = cells.groupby(["state", "age", "sex", "wealth"], as_index=False)["yes"]
    cells = cells.agg(yes="sum", n="size")
    formula = "p(yes, n) ~ S(age) + offset(wealth) + (1|state) + (1|age:sex) + (0 + age|sex)"
    model = bambi.Model(formula, cells, family="binomial")
    model.set_alias({"1|state": "local", "sigma": "spread"})
    return model, model.fit(**SAMPLING, progressbar=False)


def numbered(table):
    return table.assign(state=table["area"].str[1:].astype(int)).drop(columns="area")


def predicted(model, idata, people, area):
    """bambi's own people (area and option, draw)."""
    found = model.predict(idata, data=people, inplace=False)
    chances = found["posterior" if "p" in found.posterior else "predictions"]["p"].values
    chances = chances.reshape(400, len(people), -1) * people[["count"]].to_numpy()
    return np.concatenate(
        [chances[:, rows].sum(axis=1).T for rows in people.groupby(area).indices.values()]
    )


def test_bambi_categorical_draws_equal_its_own_predictions(categorical):
    opinion = poststratify(*categorical, SAMPLED, AREAS, survey_error=0)
    people = SAMPLED.merge(AREAS)
    people["number"] = people["area"].str[1:].astype(int)
    np.testing.assert_allclose(opinion.counts.values, predicted(*categorical, people, "number"))
    assert opinion.raw()["respondents"].sum() == 3 * len(DATA)


def test_bambi_binomial_draws_equal_its_own_predictions(binomial):
    frame, areas = numbered(SAMPLED), numbered(AREAS)
    opinion = poststratify(*binomial, frame, areas, survey_error=0, columns={"area": "state"})
    assert opinion.options == ["yes", "not yes"]
    theirs = predicted(*binomial, frame.merge(areas).assign(n=1), "state")
    np.testing.assert_allclose(opinion.counts.values[::2], theirs)


def test_bambi_gives_each_unseen_area_its_own_effect(binomial):
    opinion = poststratify(*binomial, numbered(FRAME), numbered(AREAS), columns={"area": "state"})
    unseen = (opinion.terms["term"] == "1|state") & opinion.terms["level"].isin(["0", "1", "2"])
    logits = -np.diff(opinion.model.coefficients[unseen.to_numpy()], axis=1)[:, 0]
    normals = logits / binomial[1].posterior["local_spread"].values.ravel()
    np.testing.assert_allclose(np.cov(normals), np.eye(3), atol=0.25)


def test_bambi_result_calibrates_saves_and_loads(categorical, tmp_path):
    opinion = poststratify(*categorical, FRAME, AREAS, by=["age"], exclude="y", draws=100)
    national = pd.DataFrame({"option": ["w", "x"], "votes": [70, 30]})
    opinion.calibrate(national).save(tmp_path)
    loaded = mrp_ei.load(tmp_path)
    np.testing.assert_allclose(loaded.national()["share"], [0.7, 0.3], atol=1e-4)
    assert len(loaded.summary()) == 24 and len(loaded.group_sds.labels) == 6


@pytest.mark.parametrize(
    ("outcome", "options"),
    [("said", ["no", "yes"]), ("vote['x']", ["x", "not x"]), ("one", ["1", "0"])],
)
def test_bambi_bernoulli_names_its_success(binomial, outcome, options):
    data = DATA.assign(
        said=np.where(DATA["vote"] == "x", "no", "yes"), one=1 * (DATA["vote"] == "x")
    )
    model, idata = bambi.Model(f"{outcome} ~ 1", data, family="bernoulli"), binomial[1]
    opinion = poststratify(model, idata, FRAME, survey_error=0)
    assert opinion.options == options
    chance = np.mean(1 / (1 + np.exp(-idata.posterior["Intercept"].values)))
    assert opinion.national()["share"][0] == pytest.approx(chance)
    assert opinion.sample[:, 0].sum() == (DATA["vote"] == "x").sum()


def test_bambi_chains_that_disagree_are_reported(categorical):
    model, idata = categorical[0], categorical[1].copy()
    idata.posterior["Intercept"] = idata.posterior["Intercept"] + idata.posterior["chain"] * 9
    with pytest.warns(DataWarning, match="may not have converged"):
        poststratify(model, idata, FRAME, AREAS)


def test_bambi_refusals_name_the_cause(categorical, binomial):
    model, idata = categorical
    probit = bambi.Model("vote['w'] ~ sex", DATA, family="bernoulli", link="probit")
    cases = {
        "family 'gaussian'": (bambi.Model("wealth ~ sex", DATA), idata, FRAME),
        "link 'probit'": (probit, idata, FRAME),
        "not a bambi.Model": (idata, model, FRAME),
        "no posterior": (model, None, FRAME),
        "'Intercept' is not the model's": (model, binomial[1], FRAME, AREAS),
        "'wealth' is not a column": (model, idata, FRAME),
        "'old' is not in the frame": (model, idata, FRAME.replace("old", "olde"), AREAS),
        "'wealth' differs": (model, idata, FRAME, AREAS.assign(wealth=AREAS["wealth"] * 100)),
        "no respondent has sex 'x'": (
            model,
            idata,
            pd.concat([FRAME, FRAME.head(1).assign(sex="x")]),
            AREAS,
        ),
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            poststratify(*arguments)
    frame, areas = (numbered(table).eval("state = state + 100") for table in (FRAME, AREAS))
    with pytest.raises(InputError, match=r"state '3', .* is not in the frame"):
        poststratify(*binomial, frame, areas, columns={"area": "state"})
