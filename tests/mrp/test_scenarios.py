"""Scenarios equal the same arithmetic on the estimate's own tables."""

import numpy as np
import pandas as pd
import pytest
from simulated import two_elections

import mrp_ei
from mrp_ei import InputError

SURVEY, FRAME, BEFORE, AFTER, _ = two_elections()
AREAS = pd.DataFrame({"area": sorted(set(FRAME["area"])), "region": ["north", "south"] * 12})
FORMULA = "vote ~ (1|age) + (1|area)"


@pytest.fixture(scope="module")
def opinion():
    past = {"past_results": BEFORE, "past_vote": "past"}
    return mrp_ei.estimate(FORMULA, SURVEY, FRAME, areas=AREAS, draws=100, **past)


def votes(result, by="area"):
    return result.counts_by(by).values.reshape(-1, 3, 100)


def test_no_change_is_the_estimate(opinion):
    np.testing.assert_allclose(votes(opinion.scenario()), votes(opinion))


def test_another_national_vote(opinion):
    before = opinion.national()
    fixed = opinion.scenario(national={"w": 0.5}).national()
    assert fixed["share"][0] == pytest.approx(0.5) and fixed["sd"][0] < 1e-9
    swung = opinion.scenario(swing={"w": 0.04, "x": -0.04}).national()
    np.testing.assert_allclose(swung["share"] - before["share"], [0.04, -0.04, 0], atol=0.002)
    np.testing.assert_allclose(swung["sd"], before["sd"], rtol=0.3)
    found = opinion.scenario(results=AFTER)
    np.testing.assert_allclose(found.counts.point, AFTER.sort_values(["area", "option"])["votes"])


@pytest.mark.parametrize(
    ("variable", "group"), [("age", "18-29"), ("past", "w"), ("region", "north")]
)
def test_turnout_by_group(opinion, variable, group):
    found = opinion.scenario(turnout={variable: {group: 0.5}})
    expected = votes(opinion, variable).copy()
    expected[0] *= 0.5
    np.testing.assert_allclose(votes(found, variable), expected)
    np.testing.assert_allclose(votes(found).sum(axis=0), expected.sum(axis=0))


def test_a_party_stands_down_in_one_region(opinion):
    found = opinion.scenario(
        stand_down="y", move={"y": {"w": 0.75, "x": 0.25}}, within="region:north"
    )
    expected = votes(opinion).copy()
    expected[::2] += expected[::2, 2:] * np.array([0.75, 0.25, -1])[:, None]
    np.testing.assert_allclose(votes(found), expected, atol=1e-6)
    np.testing.assert_allclose(votes(found, "age").sum(axis=0), expected.sum(axis=0))


def test_the_undecided_go_as_others_with_their_past_vote(opinion):
    before = votes(opinion, ["area", "past"]).mean(axis=2)
    expected = before[:, :2] * (before.sum(axis=1) / before[:, :2].sum(axis=1))[:, None]
    found = votes(opinion.scenario(undecided="y"), ["area", "past"]).mean(axis=2)
    np.testing.assert_allclose(found, np.column_stack([expected, 0 * expected[:, 0]]), atol=0.01)


def test_a_squeeze_favours_the_best_placed(opinion):
    expected, found = votes(opinion).copy(), opinion.scenario(squeeze={"w,y": 0.4})
    for area in expected:
        worse, better = sorted((0, 2), key=area.mean(axis=1).__getitem__)
        area[better] += 0.4 * area[worse]
        area[worse] *= 0.6
    np.testing.assert_allclose(votes(found), expected)
    assert found.gains()["losses"][1] > opinion.gains()["losses"][1]
    with pytest.raises(InputError, match="one scenario"):
        found.scenario(national={"w": 0.3})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"national": {"w": 35}}, "less than or equal to 1"),
        ({"national": {"w": 0.6, "x": 0.5}}, "leave 1 in all"),
        ({"swing": {"w": -0.9}}, "positive"),
        ({"swing": {"w": 0.1}, "national": {"x": 0.3}}, "already given"),
        ({"stand_down": ["w", "x", "y"]}, "no option would be left"),
        ({"stand_down": "ww"}, "Did you mean 'w'"),
        ({"move": {"w": {"x": 0.6, "y": 0.6}}}, "over 1"),
        ({"turnout": {"age": {"young": 0.5}}}, "young"),
        ({"turnout": ["age=0.5"]}, "age:18-29=0.8"),
        ({"squeeze": {"w": 0.5}}, "not two parties"),
        ({"stand_down": "w", "within": "region:east"}, "east"),
    ],
)
def test_bad_input(opinion, settings, message):
    with pytest.raises(InputError, match=message):
        opinion.scenario(**settings)


def test_the_command_and_a_project_agree_with_python(opinion, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opinion.save("fitted")
    expected = opinion.scenario(turnout={"age": {"60+": 1.1}}, move={"y": {"x": 0.3}})
    flags = ["--turnout", "age:60+=1.1", "--move", "y:x=0.3"]
    assert cli("scenario", "fitted", *flags, "--out", "what")[0] == 0
    np.testing.assert_allclose(pd.read_csv("what/gains.csv")["gains"], expected.gains()["gains"])
    np.testing.assert_allclose(votes(mrp_ei.load("what"), "age"), votes(expected, "age"))
    status, printed = cli("scenario", "fitted", *flags, "--out", "fitted")
    assert status == 2 and "holds the estimate itself" in printed
    (tmp_path / "project.toml").write_text(
        """
        [scenario]
        opinion = "fitted"
        move = { y = { x = 0.3 } }
        cases.grey.turnout.age = { "60+" = 1.1 }
        cases.pact.stand_down = "y"
        """
    )
    found = mrp_ei.run("project.toml").scenarios
    np.testing.assert_allclose(votes(found["grey"]), votes(expected))
    assert votes(found["pact"])[:, 2].max() < 1e-9
