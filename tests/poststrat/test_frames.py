"""The three kinds of frame, their margins, and what can be done with one."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from census import AREAS, SHAPE, VARIABLES, array, assert_meets, census, table
from hypothesis import given
from hypothesis import strategies as st
from ipfn.ipfn import ipfn

from poststrat import Frame, InputError, rake
from poststrat.io import write_table

TRUTH, SEED = census()
SUBSETS = [s for size in (1, 2) for s in itertools.combinations(VARIABLES, size)]
seeds = st.integers(0, 1000)
subsets = st.lists(st.sampled_from(SUBSETS), min_size=1, max_size=4, unique=True)


def problem(number, chosen):
    """Our frame, and for a peer: the seed array, each margin's axes, and each area's margins."""
    truth, seed = census(number)
    frame = rake(seed, [table(truth, "area", *names) for names in chosen], keep=VARIABLES)
    axes = [[VARIABLES.index(name) for name in names] for names in chosen]
    targets = [[np.einsum(area, [0, 1, 2], kept) for kept in axes] for area in array(truth)]
    return array(frame), seed["count"].to_numpy().reshape(SHAPE[1:]), axes, targets


@given(seeds, subsets)
def test_equals_ipfn(number, chosen):
    ours, seed, axes, targets = problem(number, chosen)
    for area, margins in zip(ours, targets, strict=True):
        peer = ipfn(seed.copy(), margins, axes, convergence_rate=1e-11, rate_tolerance=0)
        np.testing.assert_allclose(area, peer.iteration(), rtol=1e-6)


@pytest.mark.parametrize("chosen", [SUBSETS[:3], SUBSETS[3:5], SUBSETS[3:]])
def test_equals_humanleague(chosen):
    humanleague = pytest.importorskip("humanleague", reason="humanleague needs a compiler")
    ours, seed, axes, targets = problem(1, chosen)
    for area, margins in zip(ours, targets, strict=True):
        peer = humanleague.ipf(seed.copy(), list(map(np.array, axes)), margins)[0]
        np.testing.assert_allclose(area, peer, rtol=1e-6)


@given(seeds, subsets, st.randoms())
def test_margins_are_met_in_any_order_and_odds_ratios_kept(number, chosen, random):
    truth, seed = census(number)
    margins = [table(truth, "area", *names) for names in chosen]
    frame = rake(seed, margins, keep=VARIABLES)
    assert_meets(frame, *margins)
    random.shuffle(margins)
    np.testing.assert_allclose(array(rake(seed, margins, keep=VARIABLES)), array(frame), rtol=1e-6)
    change = np.log(array(frame) / seed["count"].to_numpy().reshape(SHAPE[1:]))
    for pair in set(SUBSETS[3:]) - set(chosen):
        one, other = (1 + VARIABLES.index(name) for name in pair)
        np.testing.assert_allclose(np.diff(np.diff(change, axis=one), axis=other), 0, atol=1e-8)


def test_an_analytic_frame_from_counts_or_proportions():
    frame = rake(None, TRUTH)
    np.testing.assert_allclose(array(frame), array(TRUTH))
    assert frame.areas["region"].tolist() == AREAS["region"].tolist()
    np.testing.assert_allclose(array(rake(None, TRUTH.assign(population=5))), array(TRUTH))
    people = TRUTH.groupby("area")["count"].transform("sum")
    shares = TRUTH.drop(columns="count").assign(share=100 * TRUTH["count"] / people)
    totals = table(TRUTH, "area").rename(columns={"count": "population"})
    for built in (rake(None, shares, populations=totals), rake(None, shares.merge(totals))):
        np.testing.assert_allclose(array(built), array(TRUTH))


def test_a_synthetic_frame_is_the_product_of_its_margins():
    true = array(TRUTH)
    frame = rake(None, [table(TRUTH, "area", name) for name in VARIABLES])
    parts = [np.einsum(true, range(4), [0, axis]) for axis in (1, 2, 3)]
    product = np.einsum("ai,aj,ak,a->aijk", *parts, true.sum(axis=(1, 2, 3)) ** -2.0)
    np.testing.assert_allclose(array(frame), product)


def test_a_weighted_survey_by_region_is_each_regions_own_seed():
    survey = TRUTH.drop(columns="area").rename(columns={"count": "wt"})
    survey = pd.concat([survey, survey.head(2).assign(age=None)])
    margins = [table(TRUTH, "area", name) for name in VARIABLES]
    frame = rake(survey, margins, weights="wt", seed_by="region", areas=AREAS)
    assert "left out 2 rows with a blank in 'age'" in frame.notes[0]
    by_area = rake(TRUTH.drop(columns="region"), margins, seed_by="region", areas=AREAS)
    np.testing.assert_allclose(array(by_area), array(frame))
    for region, areas in (("north", slice(0, 2)), ("south", slice(2, 4))):
        alone = rake(table(TRUTH[TRUTH["region"] == region], *VARIABLES), margins)
        np.testing.assert_allclose(array(frame)[areas], array(alone)[areas], rtol=1e-7)
    with pytest.raises(InputError, match="nobody is in region 'south'"):
        rake(survey.query("region == 'north'"), margins, seed_by="region", areas=AREAS)


@pytest.mark.parametrize("column", ["region", "nation", "area"])
def test_levels_of_geography_equal_one_big_rake(column):
    local, regional = table(TRUTH, "area", "age"), table(TRUTH, "region", "age", "educ")
    national = table(TRUTH, "sex", "educ")
    level = "region" if column == "area" else column
    shares = national.assign(count=national["count"] / national["count"].sum())
    margins = [shares, regional.rename(columns={"region": column}), local]
    frame = rake(SEED, margins, areas=AREAS.rename(columns={"region": level}))
    true = array(TRUTH).reshape(2, 2, *SHAPE[1:])
    axes = [[0, 1, 2], [0, 2, 4], [3, 4]]
    start = np.ones(true.shape) * SEED["count"].to_numpy().reshape(SHAPE[1:])
    targets = [np.einsum(true, range(5), kept) for kept in axes]
    peer = ipfn(start, targets, axes, convergence_rate=1e-11, rate_tolerance=0).iteration()
    np.testing.assert_allclose(array(frame), peer.reshape(SHAPE), rtol=1e-6)
    assert list(frame.areas) == ["area", level]


def test_margins_may_be_coarser_than_the_seed():
    wide = {"18-24": "Under 45", "25-44": "Under 45", "45-64": "45 and over", "65+": "45 and over"}
    degree = {"educ": {"low": "none", "mid": "none"}}
    coarse = TRUTH.replace({"age": wide} | degree)
    margins = [table(coarse, "area", "age", "sex"), table(coarse, "area", "educ")]
    fine = table(TRUTH, "area", "age")
    doubled = margins[0].assign(count=margins[0]["count"] * (1 + (margins[0]["age"] < "U")))
    frame = rake(SEED, [fine, doubled, margins[1]], groups=degree, population="age")
    assert len(frame.cells) == len(SEED)
    assert_meets(frame, fine)
    assert_meets(frame.recode({"age": wide} | degree), *margins)


def test_overlapping_tables_are_scaled_to_the_leader_on_what_they_share():
    first, second = table(TRUTH, "area", "age", "sex"), table(census(1)[0], "area", "age", "educ")
    for leader, follower, name in ((first, second, "sex:age"), (second, first, "age:educ")):
        frame = rake(None, [first, second], population=name)
        ages = table(leader, "area", "age")
        own = follower.groupby(["area", "age"])["count"].transform("sum")
        scaled = follower["count"] / own * follower[["area", "age"]].merge(ages)["count"]
        assert_meets(frame, leader, follower.assign(count=scaled))
        assert any("on the variables that they share in 4 areas" in n for n in frame.notes)


def test_new_york(real):
    paths = [real("new_york", name) for name in ("age_sex_education", "age_sex_race")]
    education, race = map(pd.read_csv, paths)
    keys = ["area", "female", "age"]
    race["share"] = race["count"] / race.groupby(keys)["count"].transform("sum")
    both = education.merge(race.drop(columns="count"))
    expected = both.assign(count=both["count"] * both["share"])
    assert_meets(rake(None, paths), table(expected, *keys, "educ", "race"))


@pytest.mark.parametrize(
    ("margins", "options", "message"),
    [
        ([("age",)], {}, "no column 'area'"),
        ([("area", "age"), ("region", "sex")], {}, "no column 'region'"),
        ([("area", "age"), ("region", "sex")], {"areas": AREAS[:3]}, "no row for area 'a4'"),
        ([("area", "age")], {"seed_by": "region"}, "which region each area is in"),
        ([("area", "age")], {"rank": ["ages"]}, "Did you mean 'age'"),
        ([("area", "age")], {"smooth": 5}, "not a share"),
        ([("area", "age")], {"populations": table(TRUTH, "area")[1:]}, "lacks area 'a1'"),
    ],
)
def test_bad_input(margins, options, message):
    with pytest.raises(InputError, match=message):
        rake(SEED, [table(TRUTH, *columns) for columns in margins], **options)


def test_a_misnamed_area_column_is_not_taken_for_a_variable():
    misnamed = table(TRUTH, "area", "sex").rename(columns={"area": "seat"})
    with pytest.raises(InputError, match="'seat' looks like one"):
        rake(None, [table(TRUTH, "area", "age"), misnamed])
    with pytest.raises(InputError, match="no column 'area', and 'seat'"):
        rake(SEED, misnamed.rename(columns={"sex": "category"}).assign(variable="sex"))


def test_subtotals_are_not_counted_as_people():
    ages = pd.concat([table(TRUTH, "area", "age"), table(TRUTH, "area").assign(age="All ages")])
    frame = rake(None, ages)
    assert_meets(frame, table(TRUTH, "area", "age"))
    assert "'All ages' in 'age' is a total" in frame.notes[0]


@given(seeds)
def test_sparse_tables_at_three_levels_are_met(number):
    rng, (truth, seed) = np.random.default_rng(number), census(number)
    seed["count"] **= 4
    truth["count"] *= (rng.random(len(truth)) < 0.3) * np.repeat(10 ** rng.uniform(0, 3, 4), 24)
    margins = [table(truth, "area", "age", "sex"), table(truth, "region", "age", "educ")]
    margins += [table(truth, "area", "educ"), table(truth, "sex", "educ")]
    misses = rake(seed, margins, areas=AREAS).misses()
    np.testing.assert_allclose(misses["fitted"], misses["given"], atol=0.1)


def test_diagnostics():
    margins = [table(TRUTH, "area", "age"), table(census(1)[0], "area", "sex", "educ")]
    frame = rake(SEED, margins, population="age")
    found, true = frame.diagnostics(), array(frame).reshape(4, -1)
    ratios = true / true.sum(axis=1, keepdims=True) / (SEED["count"] / SEED["count"].sum()).values
    np.testing.assert_allclose(found["lowest_ratio"], ratios.min(axis=1))
    np.testing.assert_allclose(found["highest_ratio"], ratios.max(axis=1))
    assert found["largest_miss"].max() < 1e-4 < found["sweeps"].min()
    misses = frame.misses().query("margin == 'sex:educ'")
    np.testing.assert_allclose(misses["given"], table(census(1)[0], "area", "sex", "educ")["count"])
    np.testing.assert_allclose(misses["fitted"], table(frame, "area", "sex", "educ")["count"])


@given(seeds, st.sampled_from([0.001, 0.01, 1]))
def test_integer_frames_keep_each_total(number, scale):
    truth = census(number)[0]
    frame = rake(None, truth.assign(count=truth["count"] * scale))
    whole = frame.rounded(number)
    assert (whole.counts % 1 == 0).all()
    assert np.abs(whole.counts - frame.counts).max() < 1
    assert whole.population.tolist() == frame.population.round().tolist()


def test_rounding_keeps_rare_types_and_the_margins():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([range(8)] * 3, names=list("xyz")).to_frame(index=False)
    rare = rng.random(len(cells)) < 0.5
    counts = np.tile(np.where(rare, 0.1, 3.6), (200, 1))
    whole = Frame(pd.DataFrame({"area": range(200)}), cells, counts).rounded()
    assert whole.counts[:, rare].mean() == pytest.approx(0.1, abs=0.01)
    errors = (whole.counts - counts).reshape(200, 64, 8).sum(axis=1)
    # Rounding each cell independently would give a standard deviation of 3.2.
    assert errors.std() < 1


@pytest.mark.parametrize("name", ["frame.csv", "frame.TSV.gz", "frame.parquet"])
def test_saving_in_parts_equals_writing_the_long_table(tmp_path, monkeypatch, name):
    monkeypatch.setattr("poststrat.frame.ROWS_AT_ONCE", 7)
    odd = TRUTH.replace({"a1": '=1,"é"', "f": "@f\t", "low": "50%"}).rename(columns={"sex": "+s"})
    frame = rake(None, odd.assign(count=odd["count"] * 10.0 ** (odd.index % 20 - 12)))
    frame.save(tmp_path / name)
    write_table(frame.to_pandas(), tmp_path / f"whole{name}")
    separator = "\t" if "TSV" in name else ","
    read = pd.read_parquet if "parquet" in name else lambda path: pd.read_csv(path, sep=separator)
    pd.testing.assert_frame_equal(
        read(tmp_path / name), read(tmp_path / f"whole{name}"), rtol=1e-10
    )
    with pytest.raises(InputError, match="cannot be written"):
        frame.save(tmp_path / "frame.xlsx")


def test_importing_loads_no_maps():
    code = "import poststrat, sys; assert not {'geopandas', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
