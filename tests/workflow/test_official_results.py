"""The worked projects read their publishers' files with every vote, and `init` can start them."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mrp_ei
from mrp_ei import DataWarning
from mrp_ei.rxc.api import prepare
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.workflow.project import read_project

EXAMPLES = Path(__file__).parents[2] / "examples"


def poland(path):
    return pd.read_csv(path, sep=";").iloc[:, 28].sum()


def israel(path):
    return pd.read_csv(path, encoding="latin-1").iloc[:, 10].sum()


def vaterstetten(path):
    table = pd.read_csv(path, sep=";")
    if "F" in table:
        return table["F"].sum()
    return table[table["Gebietsname"] == "Vaterstetten"]["Listenstimmen gueltige (F)"].item()


def gwinnett(path):
    return pd.read_csv(path).query("office == 'Secretary Of State'")["votes"].sum()


def north_carolina(path):
    table = pd.read_csv(path, sep="\t", usecols=["Contest Name", "Total Votes"])
    return table.groupby("Contest Name")["Total Votes"].sum()[["US PRESIDENT", "NC GOVERNOR"]]


def votes_read(project):
    job = read_project(project).steps[0].job
    spec = TransfersSpec.taken_from(job, after=job.after[0], method="auto", unequal="options")
    election = prepare(spec).election
    assert not election.left_out
    sides = (
        (d.x[:, election.kinds.votes(d.rows)], d.y[:, election.kinds.votes(d.columns)])
        for d in election.districts
    )
    return np.sum([(x.sum(), y.sum()) for x, y in sides], axis=0), (job.before, job.after[0])


@pytest.mark.parametrize("total", [poland, israel, vaterstetten, gwinnett, north_carolina])
def test_a_worked_project_has_its_files_totals(total, real, tmp_path):
    name = total.__name__
    published = real("nz_2005", "from").parents[1] / "as_published"
    for path in (published / name.replace("gwinnett", "georgia")).iterdir():
        (tmp_path / path.name).symlink_to(path)
    project = Path(shutil.copy(EXAMPLES / name / "project.toml", tmp_path))
    assert len(project.read_text(encoding="utf-8").splitlines()) <= 30
    found, files = votes_read(project)
    expected = total(files[0]) if files[0] == files[1] else list(map(total, files))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def results(seed):
    rng = np.random.default_rng(0)
    sizes = rng.integers(200, 900, 24)
    votes = np.random.default_rng(seed).multinomial(sizes, rng.dirichlet([3, 3, 3], 24))
    table = pd.DataFrame(
        {"Gemeinde": np.repeat(["Au", "Berg", "Dorf"], 8), "Bezirk": [*range(8)] * 3}
    )
    table["Wahlberechtigte"] = (sizes * rng.uniform(1.2, 1.6, 24)).round()
    table["Ungültig"] = rng.poisson(4, 24)
    return table.assign(Gültig=sizes, **dict(zip(["X", "Y", "Z"], votes.T, strict=True)))


def test_init_finds_the_units_options_and_electors_of_wide_files(tmp_path):
    for year in (2025, 2021):
        results(year).to_csv(tmp_path / f"wahl {year}.csv", sep=";", index=False)
    project = mrp_ei.init(out=tmp_path / "project.toml")
    written = tomllib.loads(project.read_text(encoding="utf-8"))["transfers"]
    assert (written["from"], written["turnout"]) == ("wahl 2021.csv", True)
    assert written["read"]["to"]["join"] == {"unit": ["Gemeinde", "Bezirk"]}
    np.testing.assert_allclose(votes_read(project)[0], results(0)["Gültig"].sum())


@pytest.mark.parametrize("seats", [1, 2])
def test_init_takes_two_contests_from_a_long_file_or_says_what_is_missing(tmp_path, seats):
    rows = (
        results(i)
        .rename_axis("Precinct")
        .reset_index()
        .melt("Precinct", ["X", "Y", "Z"], "Candidate", "Early votes")
        .assign(Office=office, **{"Day votes": 9 - i, "Vote for": seats})
        for i, office in enumerate(["Mayor", "Clerk"])
    )
    pd.concat(rows).to_csv(tmp_path / "county.csv", index=False)
    if seats > 1:
        with pytest.warns(DataWarning, match="multi-seat"):
            assert mrp_ei.init(out=tmp_path / "p.toml").read_text().startswith("# TO FILL IN")
        return
    found = votes_read(mrp_ei.init(out=tmp_path / "p.toml"))[0]
    np.testing.assert_allclose(found, results(0)["Gültig"].sum() + np.array([9, 8]) * 72)
