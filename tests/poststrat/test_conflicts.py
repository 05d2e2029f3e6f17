"""Margins that cannot be met: the diagnosis and the remedies, against scipy's solvers."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from census import AREAS, SHAPE, VARIABLES, array, assert_meets, census, table
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, nnls

from poststrat import InputError, rake
from poststrat.newton import LEAST_TARGET

TRUTH, SEED = census()
MARGINS = [table(TRUTH, "area", name) for name in VARIABLES]
# The young, and nobody else, have little education.
TIED = SEED[(SEED["age"] == "18-24") == (SEED["educ"] == "low")]
GRID = np.indices(SHAPE[1:]).reshape(3, -1)
MEMBERS = np.vstack([np.eye(size)[codes].T for size, codes in zip(SHAPE[1:], GRID, strict=True)])


def sparse_problem(number):
    """A seed with many empty cells and no empty category, and margins in people and as shares."""
    rng, (truth, seed) = np.random.default_rng(number), census(number)
    held = rng.random(len(seed)) < 0.15
    held[[rng.choice(np.flatnonzero(members)) for members in MEMBERS if not members @ held]] = True
    people = array(truth).reshape(4, -1)
    shares = people @ MEMBERS.T / people.sum(axis=1, keepdims=True)
    return seed[held], [table(truth, "area", name) for name in VARIABLES], held, shares


@given(st.integers(0, 1000))
def test_a_conflict_is_found_exactly_when_a_linear_program_finds_one(number):
    seed, margins, held, shares = sparse_problem(number)
    programs = (linprog(np.zeros(held.sum()), A_eq=MEMBERS[:, held], b_eq=s) for s in shares)
    if failed := sum(not program.success for program in programs):
        with pytest.raises(InputError, match=f"cannot all be met in {failed} area"):
            rake(seed, margins)
    else:
        assert_meets(rake(seed, margins), *margins)


@given(st.integers(0, 1000), st.booleans())
def test_the_nearest_frame_is_the_least_squares_one(number, ranked):
    seed, margins, held, shares = sparse_problem(number)
    frame = rake(seed, margins[::-1], nearest=True, rank=["age"] if ranked else [])
    for people, target in zip(array(frame).reshape(4, -1), shares, strict=True):
        weights = np.append((target + LEAST_TARGET) ** -0.5, 1e5)
        weights[:4] = 1e5 if ranked else weights[:4]
        members = np.vstack([MEMBERS[:, held], np.ones(held.sum())])
        best = nnls(members * weights[:, None], np.append(target, 1) * weights)[0]
        np.testing.assert_allclose(MEMBERS @ people / people.sum(), members[:-1] @ best, atol=1e-5)
    assert not ranked or frame.misses().query("margin == 'age'")["miss"].abs().max() < 1e-3


def in_shares(margin):
    return margin.assign(count=margin["count"] / margin.groupby("area")["count"].transform("sum"))


def test_the_diagnosis_names_the_categories_and_the_gap():
    true = array(TRUTH)
    gap = np.abs(true[:, 0].sum(axis=(1, 2)) - true[..., 1].sum(axis=(1, 2))).sum()
    with pytest.raises(InputError) as raised:
        rake(TIED, MARGINS)
    message = str(raised.value)
    assert f"age '18-24' and educ 'low' conflict in 4 areas, by {gap:,.0f} people" in message
    assert "everyone with age '18-24' has educ 'low', and nobody else does" in message


def test_each_remedy():
    ranked = rake(TIED, MARGINS, rank=["educ", "age"])
    assert_meets(ranked, *MARGINS[1:])
    assert any("Margin 'age' is missed in 4 areas" in note for note in ranked.notes)
    assert set(ranked.diagnostics()["worst_margin"]) == {"age"}
    assert_meets(rake(TIED, MARGINS, nearest=True), MARGINS[1])
    assert_meets(rake(TIED, MARGINS, smooth=0.01), *MARGINS)


def test_margins_that_force_cells_to_zero_are_met():
    # Sweeps alone close this gap only as 1 / sweeps.
    seed = pd.DataFrame({"x": list("aab"), "y": list("cdd"), "count": 1})
    rows = [("x", "a", 5e6), ("x", "b", 5e6), ("y", "c", 5e6), ("y", "d", 5e6)]
    margins = pd.DataFrame(rows, columns=["variable", "category", "count"]).assign(area="one")
    np.testing.assert_allclose(rake(seed, margins).counts, [[5e6, 0, 5e6]], atol=0.01)


def test_zeros_give_no_nan():
    truth = TRUTH.assign(
        count=TRUTH["count"].where((TRUTH["area"] != "a1") & (TRUTH["sex"] < "m"), 0)
    )
    margins = [table(truth, "area", name) for name in VARIABLES]
    frame = rake(SEED, [*margins, table(truth, "region", "age", "educ")], areas=AREAS)
    assert_meets(frame, *margins)
    assert not array(frame)[:, :, 1].any()
    assert frame.diagnostics().notna().all(axis=None)
    assert np.isfinite(rake(TIED, margins, nearest=True).rounded().counts).all()


def test_a_zero_target_can_be_a_party_to_a_conflict():
    educ = MARGINS[2].assign(count=MARGINS[2]["count"] * (MARGINS[2]["educ"] != "low"))
    educ = in_shares(educ)
    with pytest.raises(InputError, match="age '18-24' and educ 'low' conflict"):
        rake(TIED, [MARGINS[0], educ])
    assert_meets(rake(TIED, [MARGINS[0], educ], rank=["age"]), MARGINS[0])
    assert not rake(TIED, [MARGINS[0], educ], rank=["educ"]).margin("age").counts[:, 0].any()


def test_smoothing_adds_a_category_that_the_seed_lacks():
    seed = SEED[SEED["educ"] != "mid"]
    with pytest.raises(InputError, match=r"nobody has educ 'mid'.*--smooth"):
        rake(seed, MARGINS)
    assert_meets(rake(seed, MARGINS, smooth=0.01), *MARGINS)


def test_a_margin_is_not_erased_to_agree_with_a_fuller_one():
    full, ages = table(TRUTH, "area", "age", "sex"), in_shares(table(census(1)[0], "area", "age"))
    with pytest.raises(InputError, match="cannot all be met") as raised:
        rake(None, [full, ages])
    assert "--smooth" not in str(raised.value)
    assert_meets(rake(None, [full, ages], rank=["age:sex"]), full)
    assert_meets(rake(None, [full, MARGINS[0].round(-1)]), full)


def test_a_wider_margin_that_conflicts():
    national = table(TRUTH, "age").assign(count=TRUTH["count"].sum() / 4)
    with pytest.raises(InputError, match="'national:age' is missed in the nation"):
        rake(SEED, [*MARGINS, national])
    assert_meets(rake(SEED, [*MARGINS, national], rank=["age"]), *MARGINS)
    assert_meets(rake(SEED, [*MARGINS, national], rank=["national:age"]), national, *MARGINS[1:])
    tied = [MARGINS[0], table(TRUTH, "region", "educ")]
    with pytest.raises(InputError, match="'region:educ' is missed in 2 places"):
        rake(TIED, tied, areas=AREAS)
    for name, margin in zip(("age", "region:educ"), tied, strict=True):
        assert_meets(rake(TIED, tied, areas=AREAS, rank=[name]), margin)


def test_a_wider_margin_that_converges_slowly_is_no_conflict():
    seed = SEED.assign(count=SEED["count"] * np.where(SEED.index.isin(TIED.index), 1, 1e-4))
    true = rake(seed, MARGINS[:1], keep=VARIABLES).to_pandas().merge(AREAS)
    true["count"] *= np.where(true["educ"] == "low", 1.5, 1)
    margins = [table(true, "area", "age"), table(true, "region", "educ"), table(true, "sex")]
    frame = rake(seed, margins, areas=AREAS)
    np.testing.assert_allclose(array(frame), array(true), rtol=1e-4)
    assert frame.diagnostics()["newton_steps"].all()


def test_scotlands_conflict_and_every_remedy_offered(real, cli, tmp_path):
    out = tmp_path / "frame.parquet"
    command = ["frame", real("scotland_2021", "seed"), real("scotland_2021", "margins")]
    status, printed = cli(*command, "--out", out)
    counts = pd.read_csv(command[2]).groupby("category")["count"].sum()
    gap = f"by {counts['16-19'] - counts['ineligible']:,} people"
    assert f"age '16-19' and past_vote 'ineligible' conflict in 73 areas, {gap}" in printed
    assert status == 2 and not out.exists()
    remedies = re.findall(r"^  (--.*?)  ", printed, re.M)
    assert len(remedies) == 3
    for remedy in remedies:
        status, printed = cli(*command, *shlex.split(remedy), "--out", out)
        assert status == 0
        assert ("is missed in 73 areas" in printed) != ("smooth" in remedy)
        assert pd.read_parquet(out, columns=["count"])["count"].sum() == pytest.approx(4_541_903)
