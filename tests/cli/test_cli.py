import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from simulated import EXAMPLE, by_district, election

import mrp_ei

ELECTIONS = "first_election.csv", "second_election.csv"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("results"))
    monkeypatch.chdir(tmp_path)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def test_help_loads_nothing_heavy():
    code = "import sys, mrp_ei.cli; print({'numpy', 'pymc', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_demo_beats_no_model_and_spares_a_real_project(cli):
    code, printed = cli("demo", "--out", "demo")
    assert code == 0
    assert "Warning" not in printed
    for ours, naive, held in re.findall(r"(\d+\.\d) +(\d+\.\d) +(\d+)%", printed)[-2:]:
        assert float(ours) < 0.6 * float(naive)
        assert int(held) >= 88
    assert len(json.loads(Path("demo/boundaries.geojson").read_text())["features"]) == 36
    assert cli("demo", "--out", "demo")[0] == 0
    assert cli("demo", "--out", ".")[0] == 2
    edit("demo/project.toml", "sex + ", "")
    assert cli("demo", "--out", "demo")[0] == 2
    assert cli("transfers", "first_election.csv", "second_election.csv", "--out", "demo")[0] == 0
    assert Path("demo/survey.csv").exists()


def test_a_project_equals_its_commands(cli):
    formula = mrp_ei.run("project.toml").opinion.record.settings["formula"]
    assert cli("frame", "seed.csv", "margins.csv", "--out", "frame.parquet")[0] == 0
    assert (
        cli(
            "estimate",
            "survey.csv",
            "frame.parquet",
            "--areas",
            "areas.csv",
            "--formula",
            formula,
            *("--past-vote", "past_vote", "--past-results", "first_election.csv"),
            "--out",
            "e",
        )[0]
        == 0
    )
    assert cli("transfers", *ELECTIONS, "--opinion", "e", "--units", "--out", "t")[0] == 0
    for chained, single in (
        ("estimate/estimates.csv", "e/estimates.csv"),
        ("transfers/transfers.csv", "t/transfers.csv"),
    ):
        pd.testing.assert_frame_equal(pd.read_csv("results/" + chained), pd.read_csv(single))
    columns = ["district", "from", "to", "count", "share", "sd", "lower", "upper"]
    assert list(pd.read_csv("t/transfers.csv")) == columns
    assert list(pd.read_csv("t/unit_transfers.csv")) == ["district", "unit", *columns[1:]]
    record = json.loads(Path("results/run.json").read_text())
    assert record["format_version"] == 3
    assert len(record["inputs"]["survey.csv"]["sha256"]) == 64


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (
            "project.toml",
            "formula =",
            "formla =",
            ["project.toml", "'formla'", "Did you mean 'formula'"],
        ),
        ("project.toml", "[transfers]", "[transfer]", ["Did you mean 'transfers'"]),
        (
            "project.toml",
            "[transfers]",
            '[transfers]\nmerge_below = "a"',
            ["merge_below", "number"],
        ),
        ("project.toml", '"survey.csv"', "survey.csv", ["not valid TOML"]),
        (
            "project.toml",
            '"survey.csv"',
            '"surveys.csv"',
            ["surveys.csv", "Did you mean 'survey.csv'"],
        ),
        ("project.toml", "(1|age)", "(1|agee)", ["areas.csv", "'agee'", "Did you mean 'age'"]),
        ("survey.csv", "Degree", "PhD", ["survey.csv", "'PhD'", "--recode"]),
        (
            "second_election.csv",
            "Anchor,",
            "Anchor,-",
            ["second_election.csv", "negative", "row 2"],
        ),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, name, old, new, words):
    edit(name, old, new)
    code, printed = cli("run", "project.toml")
    assert code == 2
    assert all(word in printed for word in words), printed
    assert not Path("results").exists()


def test_several_contests_give_one_table(cli):
    before, after, _ = election(districts=1, to=["[bold]x", "y", "home"])
    before.drop(columns="district").rename(columns={"unit": "precinct"}).to_csv(
        "race.csv", index=False
    )
    after = after.drop(columns=["district", "home"]).rename(columns={"unit": "precinct"})
    after.to_csv("mayor.csv", index=False)
    after.rename(columns={"y": "z"}).to_csv("council.csv", index=False)
    options = [
        "--abstain",
        "--exclude",
        "Did not vote",
        "--column",
        "unit=precinct",
        "--out",
        "rpv",
    ]
    code, printed = cli("transfers", "race.csv", "mayor.csv", "council.csv", *options)
    assert code == 0
    assert "[bold]x" in printed
    table = pd.read_csv("rpv/polarisation.csv").query("group == 'B' and versus == 'A'")
    assert table[["contest", "preferred"]].to_numpy().tolist() == [["mayor", "y"], ["council", "z"]]
    assert table["p_polarised"].min() > 0.99


def test_validate_scores_a_method_and_its_saved_estimates_alike(cli):
    before, after, truth = election()
    Path("known").mkdir()
    for name, table in (("from", before), ("to", after), ("truth", by_district(truth))):
        table.to_csv(f"known/{name}.csv", index=False)
    assert cli("validate", "known", "--out", "ours")[0] == 0
    assert cli("transfers", "known/from.csv", "known/to.csv", "--out", "t")[0] == 0
    assert cli("validate", "known", "--estimates", "t/transfers.csv", "--out", "yours")[0] == 0
    measures = ["error_index", "coverage", "interval_score"]
    ours, yours = (pd.read_csv(f"{folder}/scores.csv")[measures] for folder in ("ours", "yours"))
    pd.testing.assert_frame_equal(ours, yours, atol=1e-3)
