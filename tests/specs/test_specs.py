"""Functions, commands and project tables agree with their specs."""

import inspect
import subprocess
import sys
from importlib import metadata

import pytest
import typer.main

import mrp_ei
from mrp_ei.cli.commands import app
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.specs.frame import RakingSpec
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.workflow.project import read_project
from poststrat import InputError, rake
from poststrat.spec import Reading, ReadingArguments

VERBS = {
    mrp_ei.transfers: TransfersSpec,
    mrp_ei.estimate: EstimateSpec,
    mrp_ei.exit_poll: ExitPollSpec,
    mrp_ei.voting_rights: VotingRightsSpec,
}


def named(function):
    parameters = inspect.signature(function).parameters
    return {name: p for name, p in parameters.items() if p.kind != p.VAR_KEYWORD}


@pytest.mark.parametrize(("function", "spec"), [*VERBS.items(), (rake, RakingSpec)])
def test_a_signature_has_its_specs_settings_and_defaults(function, spec):
    assert set(ReadingArguments.__annotations__) == set(Reading.model_fields)
    assert {*named(function), *Reading.model_fields} == set(spec.model_fields)
    for name, parameter in named(function).items():
        if parameter.default is not parameter.empty:
            default = spec.model_fields[name].default
            empty = default in ([], {}) and parameter.default in ((), None)
            assert empty or parameter.default == default, name


@pytest.mark.parametrize(("function", "spec"), VERBS.items())
def test_every_argument_reaches_the_spec_and_the_docstring(function, spec, monkeypatch):
    def parse(**values):
        raise LookupError(values)

    monkeypatch.setattr(spec, "parse", parse)
    given = {name: object() for name in spec.model_fields}
    with pytest.raises(LookupError) as passed:
        function(**given)
    assert passed.value.args[0] == given
    assert set(given) < set(function.__doc__.splitlines())


def test_every_option_has_help():
    for command in typer.main.get_command(app).commands.values():
        assert [p.name for p in command.params if not p.help] == [], command.name


def test_help_loads_no_heavy_library():
    code = "import sys, mrp_ei.cli; assert not {'pandas', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_wrong_setting_is_named():
    with pytest.raises(TypeError, match="Did you mean 'method'"):
        mrp_ei.transfers("a.csv", "b.csv", metod="king")
    with pytest.raises(InputError, match="draws: cannot be 'many'"):
        mrp_ei.transfers("a.csv", "b.csv", draws="many")


def test_a_table_of_a_project_adds_to_the_settings_at_its_top(tmp_path):
    (tmp_path / "project.toml").write_text(
        """
        seed = 3
        columns = {unit = "box", area = "seat"}
        frame = {margins = "m.csv"}
        transfers = {from = "a.csv", to = "b.csv", opinion = false, columns = {unit = "station"}}
        """
    )
    frame, flows = (step.job for step in read_project(tmp_path / "project.toml").steps)
    assert (frame.seed, frame.random_seed, flows.seed, flows.opinion) == (None, 3, 3, None)
    assert flows.columns == {"unit": "station", "area": "seat"}
    assert flows.after == [tmp_path / "b.csv"]


def test_version(cli):
    assert cli("--version") == (0, f"mrp-ei {metadata.version('mrp-ei')}\n")
