"""Stations that changed, and votes cast at none, keep every vote."""

import numpy as np
import pandas as pd
import pytest
from simulated import LOYAL

import mrp_ei
from mrp_ei import InputError
from mrp_ei.rxc.api import prepare
from mrp_ei.specs.transfers import TransfersSpec

OPTIONS = list("ABC")


def elections(seed=0, turnout=0.03):
    rng = np.random.default_rng(seed)
    x = rng.multinomial(rng.integers(200, 1200, 60), rng.dirichlet([2, 2, 2], 60))
    y = rng.multinomial(x, LOYAL).sum(axis=1) * np.exp(rng.normal(0, turnout, (60, 1)))
    keys = pd.DataFrame(
        {"unit": np.arange(60).astype(str), "town": [f"T{i // 10}" for i in range(60)]}
    )
    return [keys.join(pd.DataFrame(votes.round(), columns=OPTIONS)) for votes in (x, y)]


def joined(before, after, **settings):
    settings = {"unequal": "options"} | settings
    return prepare(TransfersSpec.parse(before=before, after=after, **settings)).election


def assert_every_vote_kept(election, before, after):
    (district,) = election.districts
    np.testing.assert_allclose(district.x[:, :3].sum(axis=0), before[OPTIONS].sum())
    np.testing.assert_allclose(district.y[:, :3].sum(axis=0), after[OPTIONS].sum())


def pools(election):
    rows = election.stations.query("change in ['pooled', 'linked']")
    return sorted(sorted(set(own)) for _, own in rows.groupby("unit")["station"])


def renamed(table, names):
    return table.assign(unit=table["unit"].replace(names))


@pytest.mark.parametrize("seed", range(5))
def test_any_renaming_and_merging_keeps_every_vote(seed):
    (before, after), rng = elections(seed), np.random.default_rng(seed)
    names = {str(i): f"new {i // 10} {rng.integers(2)}" for i in rng.choice(60, 15)}
    after = renamed(after, names).groupby(["unit", "town"], as_index=False).sum()
    found = joined(before, after)
    assert_every_vote_kept(found, before, after)
    assert len(found.districts[0].units) >= 60 - len(names)


def test_unmatched_stations_are_pooled_in_their_own_town():
    before, after = elections()
    found = joined(before, renamed(after, {"1": "x", "2": "y", "31": "z"}))
    assert pools(found) == [["1", "2", "x", "y"], ["31", "z"]]
    assert any("pooled" in warning for warning in found.warnings)


def test_a_split_station_and_a_merged_one_find_their_partners():
    before, after = elections()
    halves = after[after["unit"] == "7"].assign(**{o: lambda t, o=o: t[o] / 2 for o in OPTIONS})
    after = pd.concat([after[after["unit"] != "7"], halves, halves.assign(unit="7A")])
    after = renamed(after, {"25": "24"}).groupby(["unit", "town"], as_index=False).sum()
    found = joined(before, after)
    assert pools(found) == [["24", "25"], ["7", "7A"]]
    assert_every_vote_kept(found, before, after)


@pytest.mark.parametrize("turnout", [0, 0.03])
def test_stations_that_swapped_numbers_are_found(turnout):
    before, after = elections(turnout=turnout)
    sizes = after[OPTIONS][:10].sum(axis=1)
    small, large = str(sizes.idxmin()), str(sizes.idxmax())
    found = joined(before, renamed(after, {small: large, large: small}))
    assert set(found.stations["station"]) == {small, large}
    if not turnout:
        np.testing.assert_array_equal(found.districts[0].y, after[OPTIONS])


def test_files_that_mostly_differ_are_refused_unless_a_lookup_joins_them():
    before, after = elections()
    lookup = pd.DataFrame({"from": before["unit"], "to": "n" + (before.index // 2).astype(str)})
    new = after.assign(unit=lookup["to"]).groupby(["unit", "town"], as_index=False).sum()
    with pytest.raises(InputError, match="most of their units do not match"):
        joined(before, new)
    for given in (lookup, lookup.assign(weight=1)):
        found = joined(before, new, lookup=given)
        assert_every_vote_kept(found, before, new)
        np.testing.assert_allclose(found.districts[0].x[0, :3], before[OPTIONS][:2].sum())
    assert len(joined(before, new, columns={"place": "town"}).districts[0].units) == 6


def test_boundaries_share_out_the_old_stations(tmp_path):
    from geopandas import GeoDataFrame
    from shapely import box

    before, after = elections()
    new = after[:40].assign(unit="n" + after["unit"])
    for name, table, width in (("old", before, 200), ("new", new, 300)):
        strips = [box(i * width, 0, (i + 1) * width, 500) for i in range(len(table))]
        shapes = GeoDataFrame({"unit": table["unit"]}, geometry=strips, crs=27700)
        shapes.to_file(tmp_path / f"{name}.gpkg")
    found = joined(
        before, new, from_boundaries=tmp_path / "old.gpkg", to_boundaries=tmp_path / "new.gpkg"
    )
    assert_every_vote_kept(found, before, new)
    expected = before[OPTIONS].iloc[0] + before[OPTIONS].iloc[1] / 2
    np.testing.assert_allclose(found.districts[0].x[0, :3], expected, rtol=1e-3)


@pytest.mark.parametrize("blank", [None, np.nan, 0])
def test_a_contest_in_some_precincts_runs_on_those(blank):
    before, after = elections()
    rest = [] if blank is None else [after[20:].assign(**dict.fromkeys(OPTIONS, blank))]
    found = joined(before, pd.concat([after[:20], *rest]))
    assert_every_vote_kept(found, before[:20], after[:20])
    assert (found.stations["change"] == "left out").sum() == 40


def test_a_precinct_that_is_split_between_districts_is_shared_out():
    before, after = elections()
    parts = [
        after[:1].assign(**after[OPTIONS][:1] * share, district=d)
        for d, share in (("N", 0.25), ("S", 0.75))
    ]
    after = pd.concat([*parts, after[1:30].assign(district="N"), after[30:].assign(district="S")])
    north, south = joined(before, after).districts
    np.testing.assert_allclose(north.x[0, :3], before[OPTIONS].iloc[0] / 4)
    np.testing.assert_allclose(north.x[:, :3].sum(0) + south.x[:, :3].sum(0), before[OPTIONS].sum())


def with_postal(table, share):
    posted = (table[OPTIONS] * np.multiply(share, [1.2, 1, 0.8])).round()
    boxes = posted.groupby(table["town"]).sum().reset_index()
    stations = table.assign(**table[OPTIONS] - posted)
    return pd.concat([stations, boxes.assign(unit="Absentee " + boxes["town"])], ignore_index=True)


def test_postal_votes_go_back_to_their_town():
    before, after = elections()
    found = joined(with_postal(before, 0.1), with_postal(after, 0.4))
    (district,) = found.districts
    np.testing.assert_allclose(district.y[:10, :3].sum(axis=0), after[OPTIONS][:10].sum())
    np.testing.assert_allclose(district.y[:, :3], after[OPTIONS], rtol=0.1, atol=3)


def test_the_same_postal_voters_stay_units_of_their_own():
    before = with_postal(elections()[0], 0.3)
    after = before.assign(
        A=before["A"] - 5, B=before["B"] + before.index % 5, C=before["C"] + 5 - before.index % 5
    )
    assert len(joined(before, after).districts[0].units) == 66
    assert len(joined(before, after, postal="allocate").districts[0].units) == 60


@pytest.mark.parametrize("postal", ["auto", "own"])
def test_turnout_counts_each_elector_once(postal):
    sides = elections()
    electors = (1.3 * sides[0][OPTIONS].sum(axis=1)).round()
    before, after = (
        with_postal(t, 0.4).assign(electorate=electors, unit=range(66)).fillna(0) for t in sides
    )
    (district,) = joined(before, after, turnout=True, postal=postal).districts
    assert district.columns[3] == "Did not vote" and len(district.units) == (
        66 if postal == "own" else 60
    )
    assert district.y[:, :4].sum() == pytest.approx(electors.sum())
    np.testing.assert_allclose(district.y[:, :3].sum(axis=0), sides[1][OPTIONS].sum())


def test_places_covariates_and_the_list_of_stations_reach_the_result():
    before, after = elections()
    after = renamed(after, {"1": "x", "2": "y"})
    places = joined(before, after, place="town").districts[0].places
    assert np.bincount(places).tolist() == [9, 10, 10, 10, 10, 10]
    covariates = before[["unit"]].assign(z=np.arange(60) % 7)
    flows = mrp_ei.transfers(before, after, method="rosen-nls", covariates=covariates, draws=100)
    assert flows.tables()["stations.csv"]["station"].tolist() == ["1", "2", "x", "y"]
