"""Each kind of question: how it is recognised, what it rules out, and what must not disturb it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from simulated import LOYAL, by_district, election

import mrp_ei
from mrp_ei import InputError
from mrp_ei.rxc.assumptions import Assumptions

FINAL = np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.2, 0.3], [0.15, 0.55, 0.3]])
SECOND = np.array([[0, 0.6, 0.3, 0.1], [0.5, 0, 0.3, 0.2], [0.3, 0.5, 0, 0.2], [0.4, 0.2, 0.4, 0]])
RUN_OFF = np.array([[0.99, 0.01], [0.01, 0.99], [0.8, 0.2], [0.25, 0.75]])


def options_of(table):
    return [column for column in table if column not in ("district", "unit")]


def times(table, factors):
    return table.assign(**{option: table[option] * factors for option in options_of(table)})


def question(kind):
    chances, to = {
        "final-round": (FINAL, ["A", "B", "neither"]),
        "second-choice": (SECOND, None),
        "run-off": (RUN_OFF, None),
        "groups": (LOYAL, list("xyz")),
    }.get(kind, (LOYAL, None))
    before, after, truth = election(1, 1, 100, 400, chances, noise=0.1, to=to)
    if kind in ("elections", "run-off"):
        before = times(before, np.random.default_rng(0).uniform(0.85, 1.1, len(before)))
    if kind == "groups":
        before = before.rename(columns={"A": "White", "B": "Black", "C": "Hispanic"})
    return before, after, truth


def test_a_change_in_turnout_is_no_warning_in_a_run_off():
    before, after, _ = question("run-off")
    record = mrp_ei.transfers(times(before, np.full(len(before), 1.5)), after, draws=100).record
    assert record.settings["kind"] == "run-off"
    assert not record.warnings
    assert sum("The totals differ" in note for note in record.notes) == 1


KINDS = ["elections", "run-off", "final-round", "second-choice", "same-ballot", "groups"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_kind_is_inferred_and_said_and_survives_small_changes(kind):
    before, after, _ = question(kind)
    flows = mrp_ei.transfers(before, after, draws=100)
    assert flows.settings.kind == kind
    assert any(f"'{kind}'" in note for note in flows.record.notes)
    stated = mrp_ei.transfers(before, after, kind=kind, draws=100)
    assert stated.summary().equals(flows.summary())
    assert not any("--kind" in note for note in stated.record.notes)
    np.testing.assert_allclose(flows.counts.values.mean(axis=1), flows.counts.point, atol=0.01)

    odd = after.copy()
    odd.loc[7, options_of(after)] = after.loc[8, options_of(after)]
    noisy = times(before, np.random.default_rng(1).normal(1, 0.01, len(before)))
    table = flows.matrix().drop(index="Entered", columns="Left", errors="ignore")
    for changed in ((before, odd), (noisy, after)):
        moved = mrp_ei.transfers(*changed, draws=100).matrix() - table
        assert moved.abs().max().max() < 0.02


@pytest.mark.parametrize(("kind", "chances"), [("final-round", FINAL), ("second-choice", SECOND)])
def test_what_a_kind_rules_out_is_empty_in_every_draw(kind, chances):
    before, after, truth = question(kind)
    flows = mrp_ei.transfers(before, after, draws=100)
    assert not flows.counts.values[chances.ravel() == 0].any()
    assert mrp_ei.score(flows, by_district(truth))["error_index"] < 4


def test_a_unit_whose_finalist_loses_votes_keeps_its_totals():
    before, after, _ = question("final-round")
    lost = after.loc[0, "A"] - before.loc[0, "A"] + 20
    after.loc[0, ["A", "B"]] += [-lost, lost]
    counts = mrp_ei.transfers(before, after, draws=100).matrix(value="count")
    assert counts.loc["A"].sum() - counts.loc["A", "A"] == pytest.approx(20, abs=2)
    np.testing.assert_allclose(counts.sum()[options_of(after)], after[options_of(after)].sum())


def test_a_pooled_other_can_be_ranked_twice():
    before, after, _ = (t.rename(columns={"D": "other"}) for t in question("second-choice"))
    table = mrp_ei.transfers(before, after, kind="second-choice", draws=100).matrix()
    assert table.loc["A", "A"] == 0 < table.loc["other", "other"]


def test_small_entries_and_exits_leave_the_real_options_as_scaling_does():
    before, after, _ = question("elections")
    added, scaled = (mrp_ei.transfers(before, after, unequal=u) for u in ("options", "scale"))
    real = added.among(list("ABC")).matrix().drop(index="Entered")
    np.testing.assert_allclose(real, scaled.matrix(), atol=0.002)


def test_a_large_fall_in_turnout_can_differ_between_rows():
    chances = np.array([[0.49, 0.01, 0.5], [0.005, 0.295, 0.7], [0.1, 0.1, 0.8]])
    before, after, _ = election(2, 1, 150, 1000, chances, noise=0.1, to=["A", "B", "home"])
    table = mrp_ei.transfers(before, after.drop(columns="home"), draws=100).matrix()
    np.testing.assert_allclose(table["Left"][["A", "B"]], [0.5, 0.7], atol=0.05)
    assert table.loc["B", "A"] < 0.02


def test_yes_to_one_question_is_not_yes_to_another():
    chances = np.array([[0.2, 0.8], [0.8, 0.2]])
    before, after, _ = election(3, 1, 8, chances=chances, mixing=30)
    before, after = (t.rename(columns={"A": "Yes", "B": "No"}) for t in (before, after))
    assert mrp_ei.transfers(before, after, draws=100).matrix().loc["Yes", "Yes"] < 0.55


@pytest.mark.parametrize(("loyalty", "noise"), [(0.8, 0.5), (0.95, 0.2), (0.95, 0.5)])
def test_pooled_intervals_hold_where_there_is_no_context_effect(loyalty, noise):
    rng = np.random.default_rng(0)
    logits = np.log(np.where(np.eye(3), loyalty, (1 - loyalty) / 2))
    logits = logits + rng.normal(0, 0.3, (15, 1, 3, 3)) + rng.normal(0, noise, (15, 50, 3, 3))
    people = rng.multinomial(500, rng.dirichlet([3, 3, 3], (15, 50)))
    names = [range(15), range(50), list("ABC"), list("ABC")]
    cells = pd.MultiIndex.from_product(names, names=["district", "unit", "from", "to"])
    truth = pd.Series(rng.multinomial(people, softmax(logits, axis=3)).ravel(), cells, name="count")
    sides = (truth.groupby(["district", "unit", s]).sum().unstack() for s in ("from", "to"))
    flows = mrp_ei.transfers(*sides, draws=200)
    assert mrp_ei.score(flows, by_district(truth.reset_index()))["coverage"] > 0.85


def test_boxes_at_one_place_see_through_context():
    rng = np.random.default_rng(0)
    mix = rng.uniform(0.3, 0.7, 300).repeat(4)
    first = rng.binomial(300, mix)
    # The groups differ by 20 points, but places with more of the first lean the other way.
    lean = 0.5 - 0.8 * (mix - 0.5) + rng.normal(0, 0.03, 300).repeat(4)
    yes = rng.binomial(first, lean + 0.1) + rng.binomial(300 - first, lean - 0.1)
    units = pd.DataFrame({"unit": range(1200)})
    before = units.assign(A=first, B=300 - first, school=units["unit"] // 4)
    after = units.assign(x=yes, y=300 - yes)

    def gap(before, **options):
        flows = mrp_ei.transfers(before, after, kind="groups", draws=200, **options)
        return flows.gap("A", "B").iloc[0]

    # Over all places the lean takes back about 4 points.
    seen = gap(before, place="school")
    assert seen["lower"] < 0.16 < seen["upper"]
    assert seen["gap"] == pytest.approx(0.16, abs=0.06)
    assert gap(before.drop(columns="school"))["gap"] < -0.1
    with pytest.raises(InputError, match="hall"):
        gap(before.drop(columns="school"), place="hall")


def test_one_unit_with_a_wrong_mix_cannot_steer_a_row():
    chances = np.array([[0.8, 0.2], [0.3, 0.7], [0.15, 0.85]])
    rng = np.random.default_rng(0)
    x = rng.multinomial(1000, rng.dirichlet([20, 20, 3], 200))
    y = rng.multinomial(x, chances).sum(axis=1)
    wrong = x.copy()
    wrong[0] = 0, 0, 1000
    y[0] = 700, 300

    def small_row(x, **changes):
        tables = [
            pd.DataFrame(v, columns=list(c)).rename_axis("unit") for v, c in ((x, "abc"), (y, "pq"))
        ]
        flows = mrp_ei.transfers(*tables, kind="groups", assumptions=Assumptions(**changes))
        cells = flows.unit_summary().query("unit != '0' and `from` == 'c'")
        return cells.query("to == 'p'")["count"].sum() / cells["count"].sum()

    assert small_row(wrong) == pytest.approx(small_row(x), abs=0.02)
    assert small_row(wrong, leverage=1e9) > small_row(x) + 0.05


def test_a_row_of_one_voter_could_have_gone_anywhere():
    before, after, _ = election(districts=1, units=20)
    before = before.assign(D=(before["unit"] == 0) * 1, A=before["A"] - (before["unit"] == 0))
    row = mrp_ei.transfers(before, after).summary().query("`from` == 'D'")
    assert row["lower"].tolist() == [0, 0, 0]
    assert row["upper"].tolist() == pytest.approx([1, 1, 1])


def test_a_folder_of_cases_is_scored_against_tables_and_surveys(tmp_path):
    for name, kind in (("ranked", "final-round"), ("surveyed", "run-off")):
        (folder := tmp_path / name).mkdir()
        before, after, _ = question(kind)
        before.to_csv(folder / "from.csv", index=False)
        after.to_csv(folder / "to.csv", index=False)
    by_district(question("final-round")[2]).to_csv(tmp_path / "ranked" / "truth.csv", index=False)
    survey = {"from": "C", "to": ["A", "B", "Did not vote"], "share": [0.3, 0.2, 0.5]}
    pd.DataFrame(survey).to_csv(folder / "reference.csv", index=False)
    (tmp_path / "index.csv").write_text("case,kind\nranked,final-round\nsurveyed,elections\n")

    cases = mrp_ei.validate(tmp_path, merge_below=[0]).cases().set_index("election")
    assert cases["kind"].tolist() == ["final-round", "elections"]
    assert cases.loc["ranked", "error_index"] < 4
    row = mrp_ei.transfers(before, after, kind="elections").matrix(value="count").loc["C"]
    naive = 100 * abs(row["A"] / (row["A"] + row["B"]) - 0.6)
    assert cases.loc["surveyed", "distance"] == pytest.approx(naive)
    assert mrp_ei.validate(folder, kinds=False).cases()["kind"].tolist() == ["run-off"]


def test_groups_can_differ_over_candidates_who_stand_in_one_district():
    chances = np.array([[0.9, 0.1], [0.2, 0.8]])
    before, after, truth = election(4, 3, 60, chances=chances, mixing=1, to=["x{}", "y{}"])
    flows = mrp_ei.transfers(before, after, kind="groups", draws=100)
    assert mrp_ei.score(flows, by_district(truth))["error_index"] < 2
