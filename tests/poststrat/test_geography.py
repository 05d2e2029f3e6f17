import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
from census import AREAS, array, census, table
from hypothesis import given
from hypothesis import strategies as st
from shapely import Point, Polygon, box

from poststrat import DataWarning, Frame, InputError, rake
from poststrat.geography import adjacency, assign, move, overlaps, read_boundaries

GRID = "EPSG:27700"


def shapes(crs=GRID, **areas):
    """Areas drawn in kilometres from a point in England."""
    drawn = geopandas.GeoSeries(list(areas.values())).affine_transform([1e3, 0, 0, 1e3, 4e5, 3e5])
    return geopandas.GeoDataFrame({"area": list(areas)}, geometry=drawn, crs=crs)


def strips(cuts, prefix):
    return shapes(
        **{f"{prefix}{i + 1}": box(a, 0, cuts[i + 1], 10) for i, a in enumerate(cuts[:-1])}
    )


def weights(lookup):
    return lookup.pivot(index="from", columns="to", values="weight").fillna(0).to_numpy()


OLD, NEW = strips([0, 10, 20, 30, 40], "a"), strips([0, 15, 40], "n")


@given(st.lists(st.integers(1, 39), min_size=1, max_size=5, unique=True))
def test_moving_by_land_between_coordinate_systems_conserves_people(inner):
    cuts, edges = np.array([0, *sorted(inner), 40]), np.arange(0, 50, 10)
    lookup = overlaps(OLD, strips(cuts, "n").to_crs(4326))
    shared = np.minimum.outer(edges[1:], cuts[1:]) - np.maximum.outer(edges[:-1], cuts[:-1])
    np.testing.assert_allclose(weights(lookup), shared.clip(0) / 10, atol=0.005)
    frame = rake(None, census()[0])
    np.testing.assert_allclose(move(frame, lookup).counts, weights(lookup).T @ frame.counts)
    np.testing.assert_allclose(move(frame, lookup).counts.sum(axis=0), frame.counts.sum(axis=0))


def test_population_weights_from_points_or_polygons():
    points = shapes(p=Point(12, 5), q=Point(19, 5)).assign(population=[90, 10])
    blocks = shapes(p=box(10, 0, 14, 10), q=box(14, 0, 19, 10)).assign(population=[875, 125])
    degrees = points.to_crs(4326).geometry
    listed = pd.DataFrame({"longitude": degrees.x, "latitude": degrees.y, "population": [9, 1]})
    for people in (points, blocks, listed):
        found = weights(overlaps(OLD, NEW, people))
        np.testing.assert_allclose(found, [[1, 0], [0.9, 0.1], [0, 1], [0, 1]], atol=1e-4)
    with pytest.warns(DataWarning, match="Nobody is counted in area 'a3'"):
        overlaps(OLD, strips([0, 25, 40], "n"), points)


def test_tables_move_by_a_lookup():
    truth, lookup = census()[0], AREAS.set_axis(["from", "to"], axis=1)
    moved = move(table(truth, "area", "age"), lookup)
    np.testing.assert_allclose(moved["count"], table(truth, "region", "age")["count"])
    frame = move(rake(None, truth), lookup)
    assert frame.areas["region"].tolist() == ["north", "south"]
    assert frame.population["north"] == pytest.approx(array(truth)[:2].sum())

    votes = pd.DataFrame({"district": list("ddee"), "unit": [1, 2, 1, 2], "Red": [1, 2, 3, 4]})
    links = pd.DataFrame({"district": list("ddeee"), "from": [1, 2, 1, 2, 2], "to": list("xxyyx")})
    moved = move(votes, links.assign(weight=[5, 5, 5, 300, 100]))
    assert moved.set_index("area")["Red"].to_dict() == {"x": 4, "y": 6}
    for data, bad, message in [
        (votes, links, "goes to several areas"),
        (votes, links[:3], "where district 'e', unit '2' goes"),
        (votes, links[:2].drop(columns="district"), "repeat between districts"),
        (votes.rename(columns={"Red": "share"}), links[:4], "no counts to move"),
        (votes.assign(Red=0.25, Blue=0.75), links[:4], "no counts to move"),
    ]:
        with pytest.raises(InputError, match=message):
            move(data, bad)


def test_a_misspelt_part_of_a_split_area_is_noticed():
    lookup = pd.DataFrame({"from": ["Leith", "Lieth"], "to": ["x", "y"], "weight": [0.3, 0.7]})
    with pytest.raises(InputError, match="Did you mean 'Leith'"):
        move(pd.DataFrame({"area": ["Leith"], "votes": 500}), lookup)


def test_points_and_precincts_are_assigned():
    places = shapes(
        p=Point(3, 3), offshore=Point(20, 10.5), q=box(12, 2, 22, 4), r=box(1, 1, 16, 2)
    )
    places.index = [7, 5, 3, 1]
    assert assign(places.to_crs(3857), NEW).to_dict() == {7: "n1", 5: "n2", 3: "n2", 1: "n1"}
    listed = pd.DataFrame({"east": [403_000, 439_000], "north": 305_000})
    assert assign(listed, NEW, x="east", y="north", crs=GRID).tolist() == ["n1", "n2"]
    with pytest.raises(InputError, match="1 of 4 places"):
        assign(places, NEW, reach=100)
    with pytest.raises(InputError, match="said to be degrees"):
        assign(listed, NEW, x="east", y="north")


def test_islands_and_separate_groups_are_joined_to_the_nearest_area():
    boxes = {"a": (0, 0), "b": (1, 0), "c": (2, 1), "d": (6, 1), "e": (7, 1), "f": (0, -4)}
    drawn = shapes(**{name: box(x, y, x + 1, y + 1) for name, (x, y) in boxes.items()})

    def pairs(**options):
        found = set(adjacency(drawn, **options).sum(axis=1))
        assert found == {pair[::-1] for pair in found}
        return {pair for pair in found if pair[0] < pair[1]}

    assert pairs(connect=False) == {"ab", "bc", "de"}
    assert pairs() - {"af", "bf"} == {"ab", "bc", "cd", "de"}
    assert len(pairs()) == 5
    assert "ac" in pairs(gap=1100, connect=False)


@pytest.mark.parametrize("name", ["b.geojson", "b.gpkg", "b.shp", "b.parquet"])
def test_boundaries_are_mended_and_merged(tmp_path, name):
    bow = Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    drawn = shapes(x=bow, y=box(5, 0, 6, 1), z=box(8, 0, 9, 1)).assign(area=["10", "2", "2 "])
    drawn = drawn.rename(columns={"area": "Code"})
    (drawn.to_parquet if "parquet" in name else drawn.to_file)(tmp_path / name)
    found = read_boundaries(tmp_path / name, area="code")
    assert found["area"].tolist() == ["2", "10"] and found.is_valid.all()
    np.testing.assert_allclose(found.area, 2e6)
    assert assign(tmp_path / name, found).tolist() == ["10", "2", "2"]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (NEW.set_crs(None, allow_override=True), "coordinate system is not stated"),
        (NEW.set_crs(4326, allow_override=True), "said to be degrees"),
        (NEW[:1], "'a3', 'a4' lies mostly outside"),
        (shapes(n=Point(1, 1)), "'n' has no polygon"),
        (NEW.rename(columns={"area": "seat"}), "no column 'area'"),
        ("absent.geojson", "cannot be opened"),
    ],
)
def test_bad_boundaries(new, message):
    with pytest.raises(InputError, match=message):
        overlaps(OLD, new)


@pytest.mark.parametrize("name", ["scotland_2021", "us_2020"])
def test_real_neighbours_equal_libpysals(real, name):
    from libpysal.graph import Graph

    drawn = read_boundaries(real(name, "boundaries"))
    peer = Graph.build_fuzzy_contiguity(drawn.set_index("area")).adjacency
    ours = adjacency(drawn, connect=False)
    assert set(ours.itertuples(index=False)) == set(peer[peer > 0].index)
    joined = adjacency(drawn).assign(weight=1)
    assert Graph.from_adjacency(joined, "area", "neighbour").n_components == 1


def test_scotlands_frame_moves_to_westminsters_seats(real):
    seats = read_boundaries(real("gb_2010_2019", "boundaries")).to_crs(GRID)
    frame = Frame.read(real("scotland_2021", "frame"))
    lookup = overlaps(real("scotland_2021", "boundaries"), seats[seats["area"].str[0] == "S"])
    moved = move(frame, lookup)
    assert len(moved.areas) == 59
    np.testing.assert_allclose(moved.counts.sum(axis=0), frame.counts.sum(axis=0))
    # Orkney and Shetland are one seat at Westminster, and two at Holyrood.
    islands = frame.population[["S16000135", "S16000142"]].sum()
    assert moved.population["S14000051"] == pytest.approx(islands)


def test_unstated_degrees_are_not_taken_for_metres():
    apart = [box(0, 50, 1, 51), box(1.0003, 50, 2, 51), box(3, 50, 4, 51)]
    drawn = geopandas.GeoDataFrame({"area": list("abc")}, geometry=apart)
    far = geopandas.GeoDataFrame(geometry=[Point(9, 50)])
    with pytest.warns(DataWarning, match="taken to be degrees"):
        assert set(adjacency(drawn, gap=50, connect=False).sum(axis=1)) == {"ab", "ba"}
    with pytest.raises(InputError, match="no area is within 1,000 m"):
        assign(far, drawn)
    in_metres = shapes(None, a=box(0, 0, 1, 1), b=box(1.04, 0, 2, 1), c=box(2.06, 0, 3, 1))
    assert set(adjacency(in_metres, gap=50, connect=False).sum(axis=1)) == {"ab", "ba"}


@pytest.mark.parametrize("crs", [4326, None])
def test_areas_meet_at_the_antimeridian(crs):
    cut = [box(179, -17, 180, -16), box(-180, -17, -179, -16), box(-180, -10, -179, -9)]
    drawn = geopandas.GeoDataFrame({"area": list("abc")}, geometry=cut, crs=crs)
    assert set(adjacency(drawn, connect=False).sum(axis=1)) == {"ab", "ba"}


def test_maps_in_a_zipped_folder_and_in_layers(tmp_path):
    folder = tmp_path / "download" / "seats 2024"
    folder.mkdir(parents=True)
    OLD.to_file(folder / "old.shp")
    (folder / "._old.shp").write_text("macOS adds these")
    (folder / "metadata.json").write_text("{}")
    one = shutil.make_archive(tmp_path / "one", "zip", folder.parent)
    assert read_boundaries(one)["area"].tolist() == OLD["area"].tolist()

    NEW.to_file(folder / "new.shp")
    for name, drawn in {"old": OLD, "new": NEW}.items():
        drawn.to_file(tmp_path / "two.gpkg", layer=name)
    for two in (tmp_path / "two.gpkg", shutil.make_archive(tmp_path / "two", "zip", folder.parent)):
        assert read_boundaries(two, layer="New")["area"].tolist() == ["n1", "n2"]
        with pytest.raises(InputError, match=r"several maps.*`layer`.*'new'"):
            read_boundaries(two)
        with pytest.raises(InputError, match="no layer 'newer'"):
            read_boundaries(two, layer="newer")
