"""The worked projects for frames and surveys run on the published files, and keep their totals."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from mrp_ei.workflow.project import read_project
from poststrat import Frame

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def step(real, tmp_path):
    def of(example, publisher):
        for path in (real("nz_2005", "from").parents[1] / "as_published" / publisher).iterdir():
            (tmp_path / path.name).symlink_to(path)
        return read_project(Path(shutil.copy(EXAMPLES / example / "project.toml", tmp_path))).steps[
            0
        ]

    return of


def test_england_and_wales(step, tmp_path):
    frame = step("england_wales", "britain").check()
    ages = pd.read_csv(tmp_path / "census21_wpc_age.csv")
    adults = ages[ages.iloc[:, 2] > 3].groupby(ages.columns[0])["Observation"].sum()
    assert frame.population.tolist() == pytest.approx(adults.tolist())
    assert frame.cells.nunique().tolist() == [15, 2, 7]


def test_scotland(step, tmp_path):
    frame = step("scotland", "britain").check()
    sheets = pd.read_excel(
        tmp_path / "sc_census22_wpc_agebysex.xlsx", None, header=None, engine="calamine"
    )
    adults = {s.iat[10, 0]: s.iloc[30:100, 3:].sum(axis=None) for s in [*sheets.values()][:57]}
    assert frame.population.to_dict() == pytest.approx(adults)


def test_automrp(step, tmp_path):
    opinion = step("automrp", "automrp").run(tmp_path / "out")[""]
    assert opinion.facts.respondents == 1500
    assert isinstance(frame := opinion.model.frame, Frame)
    assert (frame.counts.sum(), len(frame.areas)) == (50483, 48)
