"""report.html says what the results say, keeps labels as text, and works in a browser."""

import base64
import html
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import shown
from browser import CHROMIUM, browser
from shown import AREAS, DOLLARS, MAORI, ODD, SCRIPT

import mrp_ei
from mrp_ei import report
from poststrat import DataWarning, InputError

SAVED = Path(__file__).parents[1] / "saved"


def tables(path):
    data = re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"), re.S)[1]
    data = json.loads(data)
    return {t["title"]: np.array(data["texts"])[t["rows"]].tolist() for t in data["tables"]}


def findings(path):
    opening = path.read_text("utf-8").partition('id="pictures"')[0]
    return html.unescape(re.sub("</?span>", "", " ".join(re.findall("<li>(.*)</li>", opening))))


def pictures(path):
    found = re.findall(r'<img alt="(.*?)" src="data:.*?base64,(.*?)"', path.read_text("utf-8"))
    return {html.unescape(title): base64.b64decode(svg).decode() for title, svg in found}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    results = shown.opinion(), {"": shown.flows()}, shown.exit_poll()
    return report.write(
        tmp_path_factory.mktemp("report") / "report.html",
        *results,
        frame=shown.opinion().model.frame,
        title=f"</title>{SCRIPT}",
        boundaries=shown.squares(),
        colours={"māori": "#123456"},
    )


def test_parts_come_in_order(full):
    parts = re.findall(r'<(?:section|div) id="([\w-]+)"', full.read_text("utf-8"))
    assert parts == ["findings", "pictures", "tables", "look-up", "card", "diagnostics", "methods"]
    assert shown.FORMULA in full.read_text("utf-8").partition('id="methods"')[2]


def test_findings_and_tables_are_the_results_figures(full):
    best = shown.opinion().national().nlargest(1, "share").iloc[0]
    stated = f"{best.option} is on {best.share:.0%} ({best.lower:.0%} to {best.upper:.0%})"
    assert stated in findings(full)
    assert f"{shown.flows().loyalty([])['loyal'][0]:.0%} (" in findings(full)
    for title, table, keys in (
        ("Every option in every area", shown.opinion().summary(), 2),
        ("Transfers in every district", shown.flows().summary(), 3),
    ):
        written = {tuple(row[:keys]): float(row[keys].strip("<>%")) for row in tables(full)[title]}
        true = table.set_index(list(table.columns[:keys]))["share"]
        assert written == pytest.approx((100 * true).to_dict(), abs=0.5)


def test_pictures_keep_labels_as_text_and_the_users_colour(full):
    drawn = pictures(full)
    texts = {title: list(ElementTree.fromstring(svg).itertext()) for title, svg in drawn.items()}
    assert set(AREAS) <= set(texts["Areas, from highest to lowest"])
    assert not any("<script" in svg for svg in drawn.values())
    assert all("#123456" in drawn[title] for title in ("Who went where", "By age"))


def test_reports_repeat_whatever_the_users_matplotlib_settings(tmp_path):
    first = report.write(tmp_path / "a.html", shown.exit_poll()).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert report.write(tmp_path / "b.html", shown.exit_poll()).read_bytes() == first
        assert matplotlib.rcParams["text.usetex"]


def test_imports_are_light_and_a_report_needs_no_pyplot(tmp_path):
    script = """
import sys, mrp_ei, mrp_ei.cli
assert not {"matplotlib", "geopandas"} & set(sys.modules)
from mrp_ei import report
report.write(sys.argv[1], *map(mrp_ei.load, sys.argv[2:]))
assert not {"matplotlib.pyplot", "geopandas"} & set(sys.modules)
"""
    path = tmp_path / "report.html"
    subprocess.run([sys.executable, "-c", script, path, *SAVED.glob("format_*/*")], check=True)
    assert {"Who went where", "Areas, from highest to lowest"} <= set(pictures(path))


def test_a_continuous_outcome_has_no_percentages_or_winners(tmp_path):
    path = report.write(tmp_path / "r.html", shown.average(), boundaries=shown.squares())
    assert f"mean is {shown.average().national()['share'][0]:.1f}" in findings(path)
    assert "%" not in findings(path) + json.dumps(tables(path))
    assert "The mean in each area" in pictures(path)
    assert not any("lead" in title for title in pictures(path))


def test_past_vote_calibration_and_excluded_options(tmp_path):
    survey, frame, truth = shown.poll()
    recalled = survey["vote"].where(np.arange(len(survey)) % 4 > 0, MAORI)
    past = {"past_results": truth, "past_vote": "past", "calibrate": truth, "exclude": [SCRIPT]}
    opinion = mrp_ei.estimate(shown.FORMULA, survey.assign(past=recalled), frame, **past, draws=100)
    path = report.write(tmp_path / "r.html", opinion, opinion.transfers())
    assert {row[1] for row in tables(path)["The whole table"]} == {DOLLARS, MAORI}
    for words in ("matched to known results by area", "Shares leave out", "from the survey"):
        assert words in path.read_text("utf-8")


def test_methods_are_compared_and_contests_are_not(tmp_path):
    methods = {name: shown.flows(name, groups=True) for name in ("bounds", "goodman", "auto")}
    path = report.write(tmp_path / "r.html", methods)
    assert {"The methods compared", "Tomography", "Who went where"} <= set(pictures(path))
    assert {row[3] for row in tables(path)["Every method"] if row[0] == "bounds"} == {""}
    report.write(path, {name: shown.flows(groups=True, seed=i) for i, name in enumerate(ODD[:2])})
    assert "different first choices in 2 of the 2 contests" in findings(path)
    assert "The methods compared" not in pictures(path)


def test_bounds_are_never_given_as_estimates(tmp_path):
    path = report.write(tmp_path / "r.html", shown.flows("bounds"))
    assert "must have gone to" in findings(path)
    assert "Who went where" not in pictures(path)
    assert "95%" not in report.fragment(shown.flows("bounds")).partition("<ul>")[0]
    assert all(" to " in row[2] and len(row) == 3 for row in tables(path)["The whole table"])


def test_warnings_are_shown_and_folders_are_not(tmp_path):
    survey, frame, _ = shown.poll()
    (tmp_path / "secret").mkdir()
    survey.assign(sex=survey["sex"].where(survey.index > 2)).to_csv(tmp_path / "secret/poll.csv")
    opinion = mrp_ei.estimate(shown.FORMULA, tmp_path / "secret/poll.csv", frame, draws=100)
    with pytest.warns(DataWarning) as warned:
        path = report.write(
            tmp_path / "r.html",
            opinion,
            boundaries=shown.squares(AREAS[:-1]),
            colours={"Maori": "r"},
        )
    assert "Did you mean 'Māori'" in str(warned[0].message)
    page = path.read_text("utf-8")
    assert all(words in page for words in ("Left out 3 respondents", "no shape for 1", "poll.csv"))
    assert "secret" not in page


def test_bad_input_leaves_an_earlier_report_alone(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    for results, options, problem in (
        ([], {}, "nothing to report"),
        ([shown.flows().summary()], {}, "a DataFrame is not a result"),
        ([shown.opinion()], {"boundaries": shown.squares(["x"])}, "not those of the estimates"),
        ([shown.opinion()], {"hexes": tmp_path / "absent.hexjson"}, "absent.hexjson"),
    ):
        with pytest.raises(InputError, match=problem):
            report.write(path, *results, **options)
    with pytest.raises(InputError, match="Name a file"):
        report.write(tmp_path / "survey.csv", shown.flows())
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


@pytest.mark.parametrize("result", [shown.opinion, shown.flows, shown.exit_poll])
def test_fragments_are_small_and_inert(result):
    fragment = report.fragment(result())
    root = ElementTree.fromstring(fragment)
    assert len(fragment) < 10_000 and root.find(".//script") is None
    assert set(ODD) <= {"".join(cell.itertext()) for cell in root.iter("td")}
    assert all(words.count("$") < 2 for words in root.itertext())


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("needs chromium on the PATH")
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def page(chromium, full):
    chromium.resize(1200)
    chromium.open(full)
    yield chromium
    assert chromium.run("window.ran") is None
    assert chromium.seen("Runtime.exceptionThrown") + chromium.seen("Log.entryAdded") == []
    asked = {event["request"]["url"] for event in chromium.seen("Network.requestWillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {full.as_uri()}


def test_browser_shows_every_picture_and_label(page):
    assert page.texts("h1") == [page.run("document.title")] == [f"</title>{SCRIPT}"]
    widths = page.run("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 10 and min(widths) > 0
    assert set(ODD) <= set(page.texts("td"))


def test_browser_searches_and_sorts(page, full):
    table, rows = ".table:nth-of-type(3)", tables(full)["Every option in every area"]
    shares = sorted(int(row[2].strip("%")) for row in rows)
    for expected in (shares[::-1], shares):
        page.run(f"document.querySelectorAll('{table} th button')[2].click()")
        assert page.texts(f"{table} td:nth-child(3)") == [f"{share}%" for share in expected[:12]]
    page.run(f"document.querySelector('{table} .more').click()")
    assert len(page.texts(f"{table} tbody tr")) == len(rows)
    page.type(f"{table} input", "a12 MAORI")
    assert page.texts(f"{table} td") == next(row for row in rows if row[:2] == ["a12", MAORI])


@pytest.mark.parametrize(("typed", "place"), [("maori", MAORI), ("$5", DOLLARS), ("<scr", SCRIPT)])
def test_browser_looks_up_a_place(page, typed, place):
    page.type("#place", typed)
    assert page.texts("#card h3") == [place]
    assert page.texts("#card h4") == ["Opinion by area: vote", "Transfers", "Who chose what"]
    best = shown.opinion().summary().query("area == @place").nlargest(1, "share").iloc[0]
    assert page.texts("#card td")[:3] == [best.option, "", f"{best.share:.0%}"]


def test_browser_fits_a_phone_and_prints(page):
    page.resize(360)
    page.type("#place", "maori")
    assert page.run("document.documentElement.scrollWidth") <= 360
    page.run("dispatchEvent(new Event('beforeprint'))")
    assert len(page.texts(".table:nth-of-type(2) tbody tr")) == len(AREAS)
    assert base64.b64decode(page.call("Page.printToPDF")["data"]).startswith(b"%PDF")
