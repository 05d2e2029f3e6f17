"""report.html says what the results say, and keeps labels as text."""

import base64
import datetime
import html
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import shown
from shown import AREAS, DOLLARS, MAORI, ODD, SCRIPT

import mrp_ei
from mrp_ei import report
from mrp_ei.plot.digits import chance
from mrp_ei.simulation.tracker import tracker
from poststrat import DataWarning, InputError

SAVED = Path(__file__).parents[1] / "saved"


def tables(path):
    """Each table's text, without the plain numbers behind it."""
    data = re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"), re.S)[1]
    data = json.loads(data)
    return {
        t["title"]: np.array(data["texts"])[t["rows"]][:, : len(t["columns"])].tolist()
        for t in data["tables"]
    }


def found(path, pattern):
    parts = re.findall(pattern, path.read_text("utf-8"), re.S)
    return [html.unescape(re.sub("</?span>", "", part)) for part in parts]


def findings(path):
    headlines = found(path, r'class="headline">(.*?)</p>')
    return " ".join(headlines + found(path, r'class="findings">\s*<ul>(.*?)</ul>'))


def figures(path):
    return found(path, "<figcaption><h3>(.*?)</h3>")


def pictures(path):
    found = re.findall(r'<img alt="(.*?)" src="data:.*?base64,(.*?)"', path.read_text("utf-8"))
    return {html.unescape(title): base64.b64decode(svg).decode() for title, svg in found}


def test_each_job_has_a_page(full):
    pages = ["Seat forecast: vote", "Voter flows", "Exit poll", "Population"]
    assert found(full, r'<a href="#page-\d">(.*?)</a>')[:4] == pages
    methods = full.read_text("utf-8").partition('id="methods"')[2].partition("</section>")[0]
    assert shown.FORMULA in methods and "{" not in methods
    assert datetime.date.today().strftime("%B %Y") in methods


def test_a_forecast_gives_every_partys_seats_the_majority_and_the_close_seats(full):
    for row in shown.opinion().seats().query("upper > 0").itertuples():
        assert f"{row.seats:.0f} ({row.lower:.0f} to {row.upper:.0f})" in findings(full)
    leader = shown.opinion().seats().nlargest(1, "seats").iloc[0]
    assert f"chance of a majority is {chance(leader.p_majority)}" in findings(full)
    closest = shown.opinion().summary().groupby("area")["p_win"].max().idxmin()
    assert f"From the closest: {closest}" in findings(full)


def test_a_chamber_gains_and_scenarios(tmp_path):
    survey, frame, truth = shown.poll()
    stated = {"past_results": truth, "chamber": 21, "other_seats": {"Islands": 2}}
    opinion = mrp_ei.estimate(shown.FORMULA, survey, frame, **stated, draws=100)
    cases = {"Slump": opinion.scenario(swing={MAORI: -0.05}, stand_down=[DOLLARS])}
    names = pd.DataFrame({"area": ["a4"], "PCON24NM": ["Aldershot"]})
    path = report.write(tmp_path / "r.html", opinion, cases, names=names)
    assert "Aldershot (a4)" in {row[0] for row in tables(path)["Every seat, the closest first"]}
    assert "nobody the 3 seats outside" in findings(path)
    assert "of the 21 seats" in findings(path) and "the 11 needed" in findings(path)
    assert f"If {MAORI} is down 5 points and {DOLLARS} stands down: " in findings(path)
    assert "Scenario: Slump" in found(path, "<h2>(.*?)</h2>")
    gains = cases["Slump"].gains().set_index("option")["past_seats"]
    assert {row[0]: float(row[1]) for row in tables(path)["Gains and losses"]} == dict(gains)


def test_every_figure_says_whom_it_covers(full):
    page = full.read_text("utf-8").partition('id="page-3"')[2].partition("</section>")[0]
    assert "Overall" not in findings(full)
    charts = page.count("<figure") + page.count('class="table"')
    assert page.count("2,000 voters on file in 40 units, in 3 of the 16 districts") == 1 + charts


def test_findings_and_tables_are_the_results_figures(full):
    best = shown.opinion().national().nlargest(1, "share").iloc[0]
    stated = f"{best.option} {best.share:.0%} ({best.lower:.0%} to {best.upper:.0%})"
    assert stated in findings(full)
    assert f"{shown.flows().loyalty([])['loyal'][0]:.0%} (" in findings(full)
    for title, table, keys in (
        ("Every option in every area", shown.opinion().summary(), 2),
        ("Transfers in every district", shown.flows().summary(), 3),
    ):
        written = {tuple(row[:keys]): float(row[keys].strip("<>%")) for row in tables(full)[title]}
        true = table.set_index(list(table.columns[:keys]))["share"]
        assert written == pytest.approx((100 * true).to_dict(), abs=0.5)


def test_an_issue_poll_has_no_seats_or_leaders(tmp_path):
    survey, frame, _ = shown.poll()
    survey = survey.assign(ban=(survey["vote"] == MAORI).astype(int))
    opinion = mrp_ei.estimate("ban ~ sex + (1|area)", survey, frame, draws=100)
    path = report.write(tmp_path / "r.html", opinion, boundaries=shown.squares())
    assert found(path, "<h1>(.*?)</h1>") == ["Opinion by area"]
    assert findings(path).startswith(f"{opinion.national()['share'][1]:.0%} (")
    assert "answer “ban = 1”" in findings(path)
    assert not re.search("lead|seat|vote", findings(path) + " ".join(figures(path)))
    assert "seats" in findings(report.write(path, opinion, front="seats"))


@pytest.mark.parametrize(
    ("outcome", "answer"), [(f"vote['{MAORI}']", MAORI), ("view", "Agree"), ("scale", None)]
)
def test_an_issue_poll_speaks_of_the_answer_that_was_asked_about(tmp_path, outcome, answer):
    survey, frame, _ = shown.poll()
    scale = dict(zip(ODD, ["Mid", "Low", "High"], strict=True))
    view = np.where(survey["vote"] == MAORI, "Agree", "Disagree")
    survey = survey.assign(view=view, scale=survey["vote"].map(scale).fillna("Mid"))
    ordered = {} if answer else {"family": "ordered", "order": {"scale": ["Low", "Mid", "High"]}}
    opinion = mrp_ei.estimate(f"{outcome} ~ (1|area)", survey, frame, **ordered, draws=100)
    path = report.write(tmp_path / "r.html", opinion)
    if answer:
        assert f"of people answer “{answer}”" in findings(path)
    else:
        assert found(path, 'class="label">(.*?)</span>')[:3] == ["Low", "Mid", "High"]


def test_flows_name_those_who_dropped_out_and_the_context_effect(tmp_path):
    before, after, *_ = shown.election()
    flows = mrp_ei.transfers(
        before, after.assign(**{o: after[o] // 2 for o in ODD}), unequal="options", draws=100
    )
    path = report.write(tmp_path / "r.html", flows)
    assert "dropped out of the count" in found(path, 'class="headline">(.*?)</p>')[0]
    assert "context effect" in findings(path)


def test_every_group_has_its_gap_and_the_context_effect_is_explained(tmp_path):
    groups, votes, *_ = shown.election(groups=True)
    groups = groups.assign(A=groups["A"] - groups["A"] // 3, D=groups["A"] // 3)
    flows = mrp_ei.transfers(groups, votes, draws=100)
    path = report.write(tmp_path / "r.html", flows)
    assert all(f"“{group}” prefer" in findings(path) for group in "ABCD")
    assert findings(path).count("The gap from") == 3 and "context effect" in findings(path)
    gaps = {(r[0], r[2]): r[5].replace("−", "-") for r in tables(path)["Gaps between groups"]}
    true = 100 * flows.total().polarisation().set_index(["group", "versus"])["gap"]
    assert {pair: float(gap) for pair, gap in gaps.items()} == pytest.approx(dict(true), abs=0.5)


def test_a_voting_rights_analysis_opens_with_polarisation_and_the_plan(tmp_path):
    groups = shown.election(groups=True)[0].query("district == @MAORI").drop(columns="district")
    votes = shown.election(groups=True)[1].query("district == @MAORI").drop(columns="district")
    plan = groups[["unit"]].assign(district=np.arange(len(groups)) % 2)
    found = mrp_ei.voting_rights(groups, {"Mayor": votes}, plans={"Ours": plan}, draws=100)
    path = report.write(tmp_path / "r.html", found)
    largest, second = groups[[*"ABC"]].sum().nlargest(2).index
    gap = found.polarisation().set_index(["group", "versus"])["gap"][second, largest]
    assert f"different candidates in 1 of 1 contest, by {100 * gap:.0f} points" in findings(path)
    assert "Under the plan “Ours”" in findings(path)
    assert len(tables(path)["How each district performs"]) == len(found.performance())
    assert "Cohesion" in report.fragment(found)


@pytest.mark.parametrize("numbered", [False, True])
def test_a_tracker_opens_with_its_change(tmp_path, numbered):
    waves = tracker(waves=3, respondents=300, areas=4, options=3)
    survey = waves.survey
    survey = survey.assign(date=survey["date"].factorize(sort=True)[0] + 1) if numbered else survey
    opinion = mrp_ei.estimate(
        "vote ~ (1|area)", survey, waves.frame, date="date", track=True, draws=100
    )
    path = report.write(tmp_path / "r.html", opinion)
    assert found(path, "<h1>(.*?)</h1>") == ["Tracker"] and "Through time" in pictures(path)
    best = opinion.change(by=[]).nlargest(1, "last").iloc[0]
    headline = found(path, 'class="headline">(.*?)</p>')[0]
    assert f"“{best.option}” is on {best['last']:.0%} (" in headline
    assert f"{abs(100 * best.change):.0f} points" in headline
    assert headline.endswith("since wave 1." if numbered else "since 1 January 2024.")
    assert len(tables(path)["Every area on every date"]) == 3 * 4 * 3


def test_pictures_keep_labels_as_text_and_the_users_colour(full):
    drawn = pictures(full)
    assert MAORI in list(ElementTree.fromstring(drawn["Who went where"]).itertext())
    assert not any("<script" in svg for svg in drawn.values())
    assert "#123456" in drawn["Who went where"] and "--colour:#123456" in full.read_text("utf-8")


def test_reports_repeat_whatever_the_users_matplotlib_settings(tmp_path):
    first = report.write(tmp_path / "a.html", shown.flows()).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert report.write(tmp_path / "b.html", shown.flows()).read_bytes() == first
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
    assert {"Who went where", "What modelling changed"} <= set(pictures(path))


def test_a_continuous_outcome_has_no_percentages_or_winners(tmp_path):
    path = report.write(tmp_path / "r.html", shown.average(), boundaries=shown.squares())
    assert f"mean is {shown.average().national()['share'][0]:.1f}" in findings(path)
    assert "%" not in findings(path) + json.dumps(tables(path))
    assert "The mean in each area" in figures(path)
    assert not any("lead" in title for title in figures(path))


def test_past_vote_calibration_and_excluded_options(tmp_path):
    survey, frame, truth = shown.poll()
    recalled = survey["vote"].where(np.arange(len(survey)) % 4 > 0, MAORI)
    past = {"past_results": truth, "past_vote": "past", "calibrate": truth, "exclude": [SCRIPT]}
    opinion = mrp_ei.estimate(shown.FORMULA, survey.assign(past=recalled), frame, **past, draws=100)
    path = report.write(tmp_path / "r.html", opinion, opinion.transfers())
    assert {row[1] for row in tables(path)["The whole table"]} == {DOLLARS, MAORI}
    for words in ("matched to known results by area", "leaving out", "from the survey"):
        assert words in path.read_text("utf-8")


def test_methods_are_compared_and_contests_are_not(tmp_path):
    methods = {name: shown.flows(name, groups=True) for name in ("bounds", "goodman", "auto")}
    path = report.write(tmp_path / "r.html", methods)
    assert {"The methods compared", "Tomography", "How each group divided"} <= set(figures(path))
    assert {row[3] for row in tables(path)["Every method"] if row[0] == "bounds"} == {""}
    report.write(path, {name: shown.flows(groups=True, seed=i) for i, name in enumerate(ODD[:2])})
    assert "different first choices in 2 of the 2 contests" in findings(path)
    assert "The methods compared" not in figures(path)


def test_bounds_are_never_given_as_estimates(tmp_path):
    path = report.write(tmp_path / "r.html", shown.flows("bounds"))
    assert "must have gone to" in findings(path)
    assert "Who went where" not in pictures(path)
    assert "95%" not in report.fragment(shown.flows("bounds")).partition("<ul>")[0]
    assert all(" to " in row[2] and len(row) == 3 for row in tables(path)["The whole table"])


def test_warnings_are_shown_and_folders_are_not(tmp_path):
    survey, frame, _ = shown.poll()
    (tmp_path / "secret").mkdir()
    survey.assign(vote=survey["vote"].where(survey.index > 2)).to_csv(tmp_path / "secret/poll.csv")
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
