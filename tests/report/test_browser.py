"""report.html as a reader meets it, in the system's Chromium."""

import base64
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shown
import simulated
from playwright.sync_api import expect, sync_playwright
from shown import AREAS, DOLLARS, MAORI, ODD, SCRIPT

import mrp_ei
from mrp_ei import report

PHONE, A4 = {"width": 360, "height": 740}, {"width": 680, "height": 1000}
EVERY_AREA = "#table-1-3"


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet).new_context()


@pytest.fixture
def page(chromium, full):
    """Every test also checks that nothing fails, is fetched, or is run from a label."""
    page, problems = chromium.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    page.goto(f"{full.as_uri()}#page-1")
    yield page
    assert (problems, page.evaluate("window.ran")) == ([], None)
    page.close()


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Fifteen candidates with parties, and one row that is too small for the totals to show."""
    rng, parties = np.random.default_rng(0), [f"The Long-Named Party {i}" for i in range(15)]
    places = pd.DataFrame({"district": np.repeat(["Seat 3", "Seat 31"], 8), "unit": range(16)})
    votes = rng.multinomial(900, rng.dirichlet(np.r_[np.ones(14), 1e-9], 16))
    votes[::8, -1] = 1
    candidates = [f"CANDIDATE, Number {i}" for i in range(15)]
    before = places.join(pd.DataFrame(votes, columns=parties))
    later = rng.multinomial(votes.sum(axis=1), (votes + 5) / (votes + 5).sum(axis=1)[:, None])
    after = places.join(pd.DataFrame(later, columns=candidates))
    ties = pd.DataFrame({"option": candidates, "party": parties})
    flows = mrp_ei.transfers(before, after, parties=ties, draws=100)
    return report.write(tmp_path_factory.mktemp("wide") / "report.html", flows)


def open_page(page, number):
    link = page.locator(f"nav a[href='#page-{number}']")
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


@pytest.mark.parametrize("size", [{"width": 1280, "height": 720}, PHONE], ids=["desk", "phone"])
def test_each_page_opens_with_its_answer_and_fits_the_screen(page, size):
    page.set_viewport_size(size)
    assert texts(page, "h1") == [page.title()] == [f"</title>{SCRIPT}"]
    for number in (3, 2, 1):
        open_page(page, number)
        for part in (".headline", ".covers"):
            expect(page.locator(f"#page-{number} {part}")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        page.locator("footer").scroll_into_view_if_needed()
        expect(page.locator("nav")).to_be_in_viewport()


def test_text_is_legible_on_a_phone(page):
    page.set_viewport_size(PHONE)
    sizes = "all => all.map(e => parseFloat(getComputedStyle(e).fontSize))"
    assert min(page.eval_on_selector_all("figure :is(span, small, td, th, p)", sizes)) >= 12
    for number in (1, 2):
        open_page(page, number)
        for picture in page.locator(f"#page-{number} img").all():
            expect(picture).to_have_js_property("currentSrc", picture.get_attribute("src"))
            svg = base64.b64decode(picture.get_attribute("src").partition(",")[2]).decode()
            width = float(ElementTree.fromstring(svg).get("viewBox").split()[2])
            smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
            assert smallest * picture.bounding_box()["width"] / width >= 10


def test_tables_sort_and_search_their_labels_only(page):
    summary = shown.opinion().summary()
    for ascending in (False, True):
        page.click(f"{EVERY_AREA} th:nth-child(3) button")
        expected = summary["share"].sort_values(ascending=ascending)[:12]
        assert texts(page, f"{EVERY_AREA} td:nth-child(3)") == [f"{s:.0%}" for s in expected]
    digits = texts(page, f"{EVERY_AREA} td:nth-child(3)")[-1].rstrip("%")
    page.click(f"{EVERY_AREA} .more")
    assert page.locator(f"{EVERY_AREA} tbody tr").count() == len(summary)
    page.fill(f"{EVERY_AREA} input", "a12 MAORI")
    assert texts(page, f"{EVERY_AREA} td:nth-child(-n + 2)") == ["a12", MAORI]
    page.fill(f"{EVERY_AREA} input", f"a4 {digits}%")
    assert texts(page, f"{EVERY_AREA} td") == []


def test_a_number_in_a_name_is_matched_whole(page, wide):
    page.goto(wide.as_uri())
    table = page.locator(".table", has_text="Transfers in every district")
    for name in ("Seat 3", "Seat 31"):
        table.locator("input").fill(name.lower())
        table.locator(".more").click()
        assert set(table.locator("td:first-child").all_text_contents()) == {name}


def test_a_download_has_every_row_as_numbers(page):
    with page.expect_download() as download:
        page.click(f"{EVERY_AREA} .download")
    saved = pd.read_csv(download.value.path()).set_index(["Area", "Option"])
    true = shown.opinion().summary().set_index(["area", "option"]).loc[list(saved.index)]
    assert len(saved) == 3 * len(AREAS)
    np.testing.assert_allclose(saved[["share", "lower"]], true[["share", "lower"]], atol=1e-4)


def test_a_download_does_not_let_a_spreadsheet_run_a_label(page, tmp_path):
    tables = [table.replace({"x": '=1+"1"'}) for table in simulated.poll(areas=3)[:2]]
    opinion = mrp_ei.estimate("vote ~ (1|area)", *tables, draws=100)
    page.goto(report.write(tmp_path / "r.html", opinion).as_uri())
    with page.expect_download() as download:
        page.locator(".download").first.click()
    assert '\'=1+"1"' in set(pd.read_csv(download.value.path())["Option"])


@pytest.mark.parametrize(("typed", "place"), [("maori", MAORI), ("$5", DOLLARS), ("<scr", SCRIPT)])
def test_a_place_is_looked_up_and_linked_to(page, typed, place):
    page.click("nav >> text=Look up a place")
    expect(page.locator("nav [aria-current]")).to_have_text("Look up a place")
    page.fill("#place", typed)
    expect(page).to_have_url(re.compile("#place="))
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator("#card h3")).to_have_text(place)
    expect(page.locator("#card h3")).to_be_in_viewport()
    assert texts(page, "#card h4") == ["Seat forecast: vote", "Voter flows", "Exit poll"]
    best = shown.opinion().summary().query("area == @place").nlargest(1, "share").iloc[0]
    assert texts(page, "#card td")[:3] == [best.option, "", f"{best.share:.0%}"]


def test_a_map_names_the_area_that_is_pointed_at(page):
    chart = page.locator("figure.map").first
    for place in ODD:
        areas = chart.locator("use[data-place]").all()
        next(area for area in areas if area.get_attribute("data-place") == place).click()
        expect(chart.locator(".readout")).to_contain_text(f"{place}: ")
    chart.locator(".readout a").click()
    expect(page.locator("#card h3")).to_have_text(ODD[-1])


def test_a_places_transfers_have_sizes_parties_sources_and_print_whole(page, wide):
    page.goto(f"{wide.as_uri()}#place=Seat%2031")
    rows = texts(page, "#card .grid >> nth=0 >> tbody th")
    parties = texts(page, "#card .grid thead th:not(:first-child) small")
    assert len(rows) == 15 and all(row.endswith(("people", "person")) for row in rows)
    assert all(row.startswith(party) for row, party in zip(rows, parties, strict=True))
    assert rows[-1].endswith("†1 person") and "†" not in rows[0]
    assert texts(page, "#card .sources td:last-child")[0].startswith(parties[0])

    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    edges = "all => all.map(table => table.getBoundingClientRect().right)"
    assert 0 < min(found := page.eval_on_selector_all("table", edges)) <= max(found) <= A4["width"]


def test_print_has_every_page_and_whole_tables(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#table-1-2 tbody tr").count() == len(AREAS)
    page.emulate_media(media="print")
    for part in ("#summary .headline >> nth=0", "#page-3 .headline", "#methods dl >> nth=0"):
        expect(page.locator(part)).to_be_visible()
    assert page.pdf().count(b"/Type /Page\n") >= 6
