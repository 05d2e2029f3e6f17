"""Plots draw the result's own numbers, legibly, in one colour for each option."""

import json
from itertools import combinations

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import shown
import simulated
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text
from scipy.spatial.distance import pdist
from shown import AREAS, DOLLARS, MAORI, ODD, SCRIPT

import mrp_ei
from mrp_ei import plot
from mrp_ei.plot import digits, style
from mrp_ei.plot.colours import SAFE
from mrp_ei.simulation.tracker import tracker
from mrp_ei.validation.scores import compare
from poststrat import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


def axes():
    figure = style.Sheet((style.WIDTH, 4), layout="constrained")
    FigureCanvasAgg(figure)
    return figure.add_subplot()


def words(texts):
    return [text.get_text().replace(r"\$", "$").replace("\n", " ") for text in texts]


def compared():
    return compare(shown.flows(), simulated.by_district(shown.election()[2]))


def many_options():
    rng = np.random.default_rng(0)
    names = [f"The {n} National Progressive Alliance of the Islands" for n in range(12)]
    before, after = (
        pd.DataFrame(rng.multinomial(900, 0.7 ** np.arange(12) / 3.3, 20), columns=names)
        .rename_axis("unit")
        .reset_index()
        for _ in range(2)
    )
    return mrp_ei.transfers(before, after, draws=100)


def methods():
    return {name: shown.flows(name) for name in ("auto", "goodman", "bounds")}


def contests():
    return {f"${seed}$": shown.flows(groups=True, seed=seed) for seed in (0, 1)}


def rights():
    groups, votes = (t[t["district"] == shown.MAORI] for t in shown.election(groups=True)[:2])
    contests = dict.fromkeys([shown.DOLLARS, "Mayor"], votes.drop(columns="district"))
    return mrp_ei.voting_rights(groups.drop(columns="district"), contests, draws=100)


def tracked():
    waves = tracker(waves=4, respondents=300, areas=4, options=3)
    return mrp_ei.estimate("vote ~ (1|area)", waves.survey, waves.frame, date="date", draws=100)


TRANSFERS = "flows matrix intervals densities polarisation tomography unit_bounds unit_estimates"
CASES = [
    *((name, shown.flows, {}) for name in TRANSFERS.split()),
    *((name, many_options, {}) for name in ("flows", "matrix", "intervals")),
    *((name, lambda: shown.flows("bounds"), {}) for name in ("matrix", "intervals", "tomography")),
    ("methods", methods, {}),
    *((name, rights, {}) for name in ("vote_against_share", "support_across_contests")),
    ("trend", tracked, {}),
    ("polarisation", contests, {}),
    ("choropleth", shown.opinion, {"boundaries": shown.squares()}),
    ("hex_map", shown.average, {"hexes": shown.squares()}),
    ("winners", shown.opinion, {"hexes": shown.squares()}),
    *((name, shown.opinion, {}) for name in ("ranked", "seats", "subgroups", "coefficients")),
    ("raw_against_modelled", shown.opinion, {}),
    *((name, shown.exit_poll, {}) for name in ("group_bars", "coefficients")),
    *((name, compared, {}) for name in ("against_truth", "coverage")),
    ("rank", lambda: pd.DataFrame({"rank": np.linspace(0, 1, 200)}), {}),
]


@pytest.mark.parametrize(("name", "result", "options"), CASES, ids=[case[0] for case in CASES])
def test_no_label_is_clipped_overlapped_or_typeset(name, result, options):
    ax = axes()
    assert getattr(plot, name)(result(), ax, **options) is ax
    drawn = set()
    for text in ax.figure.findobj(Text):
        text.draw = lambda renderer, text=text: drawn.add(text)
    ax.figure.draw_without_rendering()
    texts = [text for text in drawn if text.get_visible() and text.get_text()]
    assert texts
    assert not any(text._preprocess_math(text.get_text())[1] for text in texts)
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
    page = ax.figure.bbox
    assert [t for t, box in boxes if (box.min < page.min).any() or (box.max > page.max).any()] == []
    assert [(s, t) for (s, a), (t, b) in combinations(boxes, 2) if a.overlaps(b)] == []


def test_every_plot_is_checked():
    assert set(plot.__all__) - {case[0] for case in CASES} == {"palette", "outlines", "hexagons"}


def test_without_axes_a_figure_is_made():
    from matplotlib import pyplot

    ax = plot.flows(shown.flows())
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_bands_are_as_wide_as_the_counts():
    ax, table = plot.flows(shown.flows(), axes(), district="māori"), shown.flows().summary()
    counts = table.query("district == @MAORI")["count"]
    widths = [abs(p.vertices[0, 1] - p.vertices[-2, 1]) for p in ax.collections[0].get_paths()]
    assert sorted(widths) == pytest.approx(sorted(counts / counts.sum()))


def test_matrix_adds_up_small_options_and_loses_nobody():
    result = many_options()
    ax, counts = plot.matrix(result, axes(), most=3), result.matrix(value="count")
    assert words(ax.get_yticklabels())[-1] == "All others"
    small = counts.drop(index=counts.sum(axis=1).nlargest(2).index)
    rest = small.drop(columns=counts.sum().nlargest(2).index).sum().sum() / small.sum().sum()
    assert words(ax.texts)[-2] == f"{100 * rest:.0f}"


def test_unit_plots_agree_with_the_inputs_and_contain_the_truth():
    before, after, truth = shown.election()
    chosen = {"group": MAORI, "option": DOLLARS}
    x, t = (side[o] / side[ODD].sum(axis=1) for side, o in ((before, MAORI), (after, DOLLARS)))
    true = truth.set_index(["from", "to"]).sort_index().loc[MAORI, DOLLARS]
    true = before.merge(true, on=["district", "unit"])["count"] / before[MAORI]
    units = pd.DataFrame({"x": x, "t": t, "true": true}).query("x > 0")
    lines = np.array(
        plot.unit_bounds(shown.flows(), axes(), **chosen).collections[0].get_segments()
    )
    naive = units.assign(low=((t - 1 + x) / x).clip(0), high=(t / x).clip(upper=1))
    assert naive["true"].between(naive["low"] - 1e-9, naive["high"] + 1e-9).all()
    for drawn, column in ((lines[:, 0, 0], "x"), (lines[:, 0, 1], "low"), (lines[:, 1, 1], "high")):
        assert sorted(drawn) == pytest.approx(sorted(naive[column]), abs=1e-3)
    ends = np.array(plot.tomography(shown.flows(), axes(), **chosen).collections[0].get_segments())
    share = lines[:, :1, 0]
    for totals in (share * ends[..., 0] + (1 - share) * ends[..., 1]).T:
        assert sorted(totals) == pytest.approx(sorted(units["t"]), abs=1e-3)


def test_ranked_areas_are_beside_their_own_estimates():
    ax = plot.ranked(shown.opinion(), axes(), option="MĀORI")
    table = shown.opinion().summary().query("option == @MAORI").set_index("area")["share"]
    drawn = ax.collections[1].get_offsets()[:, 0].tolist()
    assert drawn == sorted(drawn, reverse=True) == table[words(ax.get_yticklabels())].tolist()


def test_maps_fill_each_shape_from_its_own_area():
    shapes = shown.squares([*AREAS[1:], "nowhere"]).assign(area=lambda s: s["area"].str.upper())
    with pytest.warns(DataWarning, match="no shape for 1 area"):
        ax = plot.winners(shown.opinion(), axes(), boundaries=shapes)
    best = shown.opinion().summary().sort_values("p_win").groupby("area")["option"].last()
    colours, marks = plot.palette(shown.opinion()), ax.collections[0]
    for path, fill in zip(marks.get_paths(), marks.get_facecolors(), strict=True):
        column, row = path.vertices.min(axis=0).astype(int)
        place = 4 * row + column + 1
        assert to_hex(fill) == (colours[best[AREAS[place]]] if place < len(AREAS) else "#dcdcdc")
    with pytest.raises(InputError, match="are not those of the estimates"):
        plot.choropleth(shown.opinion(), axes(), boundaries=shown.squares(["x", "y"]))


def test_far_areas_move_to_boxes_and_holes_stay_empty():
    ring = shapely.box(40, 40, 43, 43).difference(shapely.box(41, 41, 42, 42))
    far = geopandas.GeoDataFrame({"area": ["far"]}, geometry=[ring])
    layout = plot.outlines(pd.concat([shown.squares(), far]))
    ((left, bottom, width, height),) = layout.insets
    rings = layout.paths[layout.areas.index("far")].to_polygons()
    assert (rings[0] > [left, bottom]).all() and (rings[0] < [left + width, bottom + height]).all()
    assert {shapely.LinearRing(ring).is_ccw for ring in rings} == {True, False}
    assert plot.outlines(shown.squares()).insets == []


@given(st.integers(0, 1000), st.integers(8, 60))
def test_derived_hexagons_never_overlap_and_keep_their_bearings(seed, n):
    points = shapely.multipoints(np.random.default_rng(seed).random((n, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(points))
    shapes = geopandas.GeoDataFrame({"area": range(n)}, geometry=cells).clip((0, 0, 1, 1))
    true, drawn = plot.outlines(shapes).centres, plot.hexagons(shapes).centres
    assert pdist(drawn).min() > 0.999
    assert min(np.corrcoef(true[:, i], drawn[:, i])[0, 1] for i in (0, 1)) > 0.75


@pytest.mark.parametrize(
    ("layout", "neighbour"),
    [("odd-r", (-1, -1)), ("even-r", (1, -1)), ("odd-q", (-1, -1)), ("even-q", (-1, 1))],
)
def test_hexjson_layouts(layout, neighbour, tmp_path):
    hexes = {"a": {"q": 0, "r": 0, "n": "Ayr"}, "b": dict(zip("qr", neighbour, strict=True))}
    path = tmp_path / "map.hexjson"
    path.write_text(json.dumps({"layout": layout, "hexes": hexes}), encoding="utf-8-sig")
    read = plot.hexagons(path)
    first, second = (shapely.Polygon(path.vertices) for path in read.paths)
    assert first.distance(second) < 1e-9 > first.intersection(second).area
    assert read.names == {"a": "Ayr"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("area,q,r", "cannot be read"),
        ('{"layout": "odd-r", "hexes": {}}', "cannot be read"),
        ('{"layout": "odd-r", "hexes": {"a": {"q": 1}}}', "lacks 'r'"),
        ('{"layout": "square", "hexes": {"a": {"q": 1, "r": 1}}}', "no layout 'square'"),
        ('{"layout": "odd-r", "hexes": {"a": {"q": 1, "r": 1}, "b": {"q": 1, "r": 1}}}', "share"),
    ],
)
def test_bad_hexjson(text, problem, tmp_path):
    (tmp_path / "map.hexjson").write_text(text)
    with pytest.raises(InputError, match=problem):
        plot.hexagons(tmp_path / "map.hexjson")


def test_real_hexagons_resemble_the_published_ones(real):
    drawn, published = (plot.hexagons(real("gb_2010_2019", n)) for n in ("boundaries", "hexes"))
    theirs = published.centres[[published.areas.index(area) for area in drawn.areas]]
    assert np.corrcoef(pdist(drawn.centres), pdist(theirs))[0, 1] > 0.9


def test_colours_are_the_users_or_safe_and_candidates_take_their_partys():
    before, after, _ = simulated.election(districts=2, to=["Ann {}", "Bo {}", "Cy {}"])
    before = before.rename(columns={"C": "Greens"})
    ties = [(f"D{d}", f"{n} {d}", p) for d in (0, 1) for n, p in (("Ann", "A"), ("Cy", "Greens"))]
    parties = pd.DataFrame(ties, columns=["district", "option", "party"])
    result = mrp_ei.transfers(before, simulated.long(after), parties=parties, draws=100)
    colours = plot.palette(result, colours={"a": "#0070b0"})
    assert colours["A"] == colours["Ann 0"] == colours["Ann 1"] == "#0070b0"
    assert colours["Greens"] == colours["Cy 1"] == "#009e73"
    assert colours["B"] in SAFE[1:]
    ax = plot.intervals(result, axes(), district="D1", colours=colours)
    key = dict(zip(words(ax.get_legend().get_texts()), ax.get_legend().legend_handles, strict=True))
    assert key["Ann 1"].get_color() == "#0070b0"
    by_party = plot.unit_estimates(result, axes(), group="A", option="A")
    assert by_party.lines[0].get_ydata()[0] == pytest.approx(result.matrix().loc["A", "A"], 1e-4)


def test_coverage_is_that_of_the_scores():
    scores = mrp_ei.score(shown.flows(), simulated.by_district(shown.election()[2]))
    stated, held = plot.coverage(compared(), axes()).lines[0].get_data()
    assert list(stated) == [0.5, 0.8, 0.9, 0.95]
    assert list(held) == [scores[f"coverage{end}"] for end in ("_50", "_80", "_90", "")]


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda ax: plot.flows(shown.flows("bounds"), ax), "no estimates"),
        (lambda ax: plot.tomography(shown.flows("goodman"), ax), "no tables for units"),
        (lambda ax: plot.matrix(shown.flows(), ax, district="Maori"), "Did you mean 'Māori'"),
        (lambda ax: plot.ranked(shown.opinion(), ax, option="z"), "no option 'z'"),
        (lambda ax: plot.seats(shown.average(), ax), "no winners"),
        (lambda ax: plot.flows(shown.flows(), ax, colours={SCRIPT: "url(x)"}), "not a colour"),
        (lambda ax: plot.rank(pd.DataFrame({"rank": [3, 40]}), ax), "from 0 to 1"),
    ],
)
def test_refusals(call, problem):
    with pytest.raises(InputError, match=problem):
        call(axes())


@given(st.floats(1e-6, 1 - 1e-6), st.integers(0, 1))
def test_a_near_miss_never_reads_as_none_or_all(share, places):
    written = digits.percent(share, places)
    value = float(written.strip("<>%"))
    assert 0 < value < 100 and abs(value - 100 * share) <= 10**-places


def test_digits_follow_the_uncertainty():
    wide, narrow = (pd.DataFrame({"lower": [0.4], "upper": [end]}) for end in (0.5, 0.41))
    assert [digits.Scale.of(table)(0.4049) for table in (wide, narrow)] == ["40%", "40.5%"]
    assert digits.Scale.of(wide * 1000, shares=False)(-1234.56) == "−1,235"
    assert [digits.people(n) for n in (7.4, 1234, 721_456)] == ["7", "1,200", "721,000"]
