import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poststrat import Frame, InputError, rake
from poststrat.shifting import shift_tables

SEED = pd.DataFrame(
    {"age": ["young", "young", "old", "old"], "sex": ["f", "m", "f", "m"], "count": [4, 1, 2, 3]}
)


def margins(**changes):
    counts = {"young": 600, "old": 400, "f": 550, "m": 450} | changes
    rows = [
        (area, "sex" if category in ("f", "m") else "age", category, count * scale)
        for area, scale in (("north", 1), ("south", 2))
        for category, count in counts.items()
        if count is not None
    ]
    return pd.DataFrame(rows, columns=["area", "variable", "category", "count"])


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 5), st.integers(1, 70))
def test_raking_equals_the_naive_loop(seed, height, width, problems):
    rng = np.random.default_rng(seed)
    naive, other = rng.lognormal(size=(2, height, width, problems))
    rows, columns = other.sum(axis=1), other.sum(axis=0)
    tables, misses = shift_tables(naive, rows, columns, 1e-11)
    for _ in range(1000):
        naive = naive * (rows / naive.sum(axis=1))[:, None]
        naive = naive * columns / naive.sum(axis=0)
    np.testing.assert_allclose(tables, naive, rtol=1e-6)
    assert misses.max() < 1e-8


def test_margins_are_met_and_the_odds_ratio_kept():
    frame = rake(SEED, margins())
    north = (
        frame.to_pandas().query("area == 'north'").pivot(index="age", columns="sex", values="count")
    )
    np.testing.assert_allclose(north.sum(axis=1), [400, 600])
    np.testing.assert_allclose(north.sum(axis=0), [550, 450])
    (old_f, old_m), (young_f, young_m) = north.to_numpy()
    assert young_f * old_m / (young_m * old_f) == pytest.approx(6)


def test_people_or_counts_in_any_order_give_one_frame():
    people = SEED.loc[SEED.index.repeat(SEED["count"]), ["age", "sex"]].assign(job="any")
    shuffled = rake(people.sample(frac=1, random_state=1), margins().iloc[::-1])
    np.testing.assert_allclose(shuffled.counts, rake(SEED, margins()).counts)
    assert shuffled.variables == ["age", "sex"]
    assert rake(people, margins(), keep=["job"]).variables == ["age", "sex", "job"]


def test_totals_that_disagree_are_scaled_and_reported():
    frame = rake(SEED, margins(f=660, m=540))
    np.testing.assert_allclose(frame.population, [1000, 2000])
    assert "'sex' was scaled to the totals of 'age' in 2 areas" in frame.notes[0]
    np.testing.assert_allclose(
        rake(SEED, margins(f=660, m=540), population="sex").population, [1200, 2400]
    )


def test_a_cross_table_is_a_margin():
    target = rake(SEED, margins())
    np.testing.assert_allclose(rake(SEED.assign(count=1), target.to_pandas()).counts, target.counts)


def test_a_zero_target_empties_its_cells():
    assert rake(SEED, margins(young=1000, old=0)).margin("age").counts[:, 0].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("seed", "targets", "message"),
    [
        (SEED.assign(count=[1, 0, 0, 1]), margins(), "cannot all be met in 2 areas"),
        (SEED, margins(middle=10), "nobody has age 'middle'"),
        (SEED, margins(old=None, older=400), "age 'old' is in the seed table but not"),
        (SEED.rename(columns={"sex": "gender"}), margins(), "no column 'sex'"),
        (SEED, margins().iloc[:6], "lacks area 'south'"),
        (SEED.rename(columns={"count": "n"}), margins(), "'n' seems to count"),
        (SEED, margins(f=-1), "negative"),
        (SEED, pd.concat([margins(), margins()]), "more than once"),
    ],
)
def test_bad_input(seed, targets, message):
    with pytest.raises(InputError, match=message):
        rake(seed, targets)


@pytest.mark.parametrize("name", ["frame.csv", "frame.parquet", "frame.tsv.gz"])
def test_a_frame_saves_and_reads(tmp_path, name):
    frame = rake(SEED, margins())
    frame.save(tmp_path / name)
    np.testing.assert_allclose(Frame.read(tmp_path / name).counts, frame.counts)


def test_columns_that_describe_areas_do_not_multiply_the_cells():
    rows = rake(SEED, margins()).to_pandas()
    frame = Frame.read(rows.assign(region=rows["area"].astype(str).str[0]))
    assert frame.counts.shape == (2, 4)
    assert frame.areas["region"].tolist() == ["n", "s"]


def test_scotland(real):
    seed, targets = real("scotland_2021", "seed"), real("scotland_2021", "margins")
    built = rake(seed, targets, use=["age", "gender", "quals"]).to_pandas()
    wanted = pd.read_csv(targets).set_index(["variable", "area", "category"])["count"].sort_index()
    population = wanted["age"].groupby("area").sum()
    for variable in ("age", "gender", "quals"):
        scaled = wanted[variable] * population / wanted[variable].groupby("area").sum()
        found = (
            built.astype({"area": str, variable: str}).groupby(["area", variable])["count"].sum()
        )
        np.testing.assert_allclose(found, scaled, atol=0.01)
    with pytest.raises(InputError, match="cannot all be met"):
        rake(seed, targets)
