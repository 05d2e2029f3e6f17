"""Public functions say what they take and return, and every docstring's examples run."""

import doctest
import importlib
import inspect
import re
import shutil
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot
from simulated import EXAMPLE

import mrp_ei
import poststrat

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in ("mrp_ei", "poststrat")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]
PUBLIC = [mrp_ei, mrp_ei.plot, mrp_ei.report, mrp_ei.history, mrp_ei.datasets]
PUBLIC += [poststrat, poststrat.geography]


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    """What examples may take as given, as docs/api.md says."""
    matplotlib.use("agg")
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("examples") / "project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        frame = poststrat.rake("seed.csv", "margins.csv")
        frame.save("frame.csv")
        yield {
            "mrp_ei": mrp_ei,
            "pd": pd,
            "frame": frame,
            "opinion": mrp_ei.estimate("vote ~ (1|age) + (1|area)", "survey.csv", frame, draws=100),
            "flows": mrp_ei.transfers("first_election.csv", "second_election.csv", draws=100),
            "poll": mrp_ei.exit_poll("~ age + past_vote", "voters.csv", "precincts.csv", draws=100),
        }
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore:More than 20 figures")
@pytest.mark.parametrize("module", MODULES)
def test_examples_run(module, names):
    failed, tried = doctest.testmod(importlib.import_module(module), extraglobs=names)
    assert not failed, f"{failed} of {tried} examples failed"


@pytest.mark.parametrize("package", PUBLIC, ids=lambda package: package.__name__)
def test_public_functions_have_parameters_returns_and_examples(package):
    functions = [getattr(package, name) for name in package.__all__]
    lacking = [
        (function.__name__, section)
        for function in filter(inspect.isfunction, functions)
        for section in ("Parameters", "Returns", "Examples")
        if not re.search(rf"{section}\n\s*---", function.__doc__ or "")
    ]
    assert lacking == []
