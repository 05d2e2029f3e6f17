"""Totals are found by arithmetic, and counts that only look large are not."""

import itertools

import numpy as np
import pandas as pd
import pytest

from mrp_ei.inputs.options import kinds_of
from poststrat import InputError, sums
from poststrat.roles import total_labels, without_totals
from poststrat.table import Table

SEEDS = range(5)
KEYS = ["area", "age", "sex"]


def votes(rng, units=30, mix=(4, 3, 2, 1)):
    return rng.multinomial(rng.integers(200, 900, units), rng.dirichlet(np.multiply(mix, 4), units))


def frame(rng, areas):
    cells = itertools.product([f"a{i}" for i in range(areas)], ["young", "mid", "old"], "FM")
    return pd.DataFrame(cells, columns=KEYS).assign(count=rng.integers(50, 900, 6 * areas))


def cleaned(rows, **stated):
    return without_totals(Table("frame", rows), KEYS, "count", stated)[0].rows


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("slip", [0, 2])
def test_a_total_and_a_subtotal_among_columns(seed, slip):
    rng = np.random.default_rng(seed)
    parts = votes(rng)
    total = parts.sum(axis=1) + rng.integers(-slip, slip + 1, len(parts))
    table = np.column_stack([total, parts, parts[:, 0] + parts[:, 2]]).astype(float)
    found = sums.summing_columns(table, np.zeros(6, dtype=bool))
    assert {k: v.tolist() for k, v in found.items()} == {5: [1, 3], 0: [1, 2, 3, 4]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("size", [40, 400, 40_000])
def test_a_party_with_half_the_votes_everywhere_is_no_total(seed, size):
    table = np.random.default_rng(seed).multinomial(size, [0.5, 0.3, 0.2], 50).astype(float)
    assert not sums.summing_columns(table, np.zeros(3, dtype=bool))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("above", [True, False])
def test_subtotals_and_a_grand_total_among_rows(seed, above):
    rng = np.random.default_rng(seed)
    counties = [votes(rng, units) for units in (5, 1, 12, 2, 7)]
    rows = [row for own in counties for row in (*own, own.sum(axis=0))]
    rows = np.array([*rows, np.vstack(counties).sum(axis=0) + rng.integers(0, 3, 4)], dtype=float)
    rows = rows[::-1] if above else rows
    found = total_labels("votes", [f"r{i}" for i in range(len(rows))], rows, {})
    np.testing.assert_array_equal(rows[~found][:: -1 if above else 1], np.vstack(counties))


@pytest.mark.parametrize("options", [1, 2, 5])
def test_many_small_units_hold_no_total_by_accident(options):
    rng = np.random.default_rng(options)
    rows = rng.poisson(rng.lognormal(3, 1.2, (20_000, 1)), (20_000, options)).astype(float)
    groups = [np.arange(len(rows)) // 3]
    assert not sums.summing_rows(rows, np.zeros(len(rows), dtype=bool), groups).any()


def test_places_with_one_mix_hold_no_total_by_accident():
    sizes = np.random.default_rng(0).lognormal(10, 0.8, 3000)
    rows = np.outer(sizes, [0.131, 0.207, 0.173, 0.292, 0.111, 0.086]).round()
    assert not sums.summing_rows(rows, np.zeros(len(rows), dtype=bool), []).any()


def test_places_that_only_sound_like_totals():
    names = ["Allier 2", "All Saints", "Total Fitness", "Gesamtschule", "Bothwell"]
    sizes = np.array([[8001.0], [8012], [8023], [8034], [8045]])
    assert not total_labels("electors", names, sizes, {}).any()


@pytest.mark.parametrize("areas", [4, 80])
@pytest.mark.parametrize("keys", [["age"], ["sex"], ["area"], ["age", "sex"]])
def test_totals_of_a_frame_in_any_language(areas, keys):
    rows = frame(np.random.default_rng(areas), areas)
    totals = rows.assign(**dict.fromkeys(keys, "Samtals")).groupby(KEYS, as_index=False).sum()
    pd.testing.assert_frame_equal(cleaned(pd.concat([rows, totals])), rows)


def test_equal_counts_in_a_sample_are_not_totals():
    rows = frame(np.random.default_rng(0), 300)
    rows["count"] = np.random.default_rng(0).poisson(30, len(rows))
    rows["share"] = rows["count"] / rows.groupby("area")["count"].transform("sum")
    assert not without_totals(Table("frame", rows), [*KEYS, "share"], "count", {})[1]


def test_round_shares_that_add_up_are_not_totals():
    rows = frame(np.random.default_rng(0), 3)
    size = rows["area"].map({"a0": 1100, "a1": 2200, "a2": 3300})
    rows["count"] = size * rows["age"].map({"young": 0.2, "mid": 0.3, "old": 0.5})
    assert len(cleaned(rows)) == len(rows)


def test_a_total_that_is_not_the_sum_is_refused_until_its_role_is_given():
    rows = frame(np.random.default_rng(0), 4).replace("old", "Total")
    with pytest.raises(InputError, match='--role "Total=total"'):
        cleaned(rows)
    assert len(cleaned(rows, Total="option")) == 24
    assert len(cleaned(rows, Total="total")) == 16


def test_kinds_of_option_are_stated_or_said_to_be_guessed():
    options = ["Left", "Did not vote", "Otros", "Other", "Home", "No"]
    kinds, notes = kinds_of(options, {"home": "non-voting", "Other": "option"})
    assert (kinds.non_voting, kinds.catch_all) == (("Did not vote", "Home"), ("Otros",))
    assert kinds.candidates(options).tolist() == [True, False, False, True, False, True]
    assert "'Did not vote'" in notes[0] and "'Otros'" in notes[1]
