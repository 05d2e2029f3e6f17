"""Check every input of a project, fitting nothing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mrp_ei.mrp.questions import OF_THE_VOTE
from mrp_ei.runtime import Scratch, only_checking
from mrp_ei.workflow.estimate import EstimateStep
from mrp_ei.workflow.project import Project, read_project
from mrp_ei.workflow.settings import Settings
from poststrat import DataWarning, Frame, InputError
from poststrat.io import read_bytes, read_table

# The columns that each table must have, by its key in project.toml.
_REQUIRED = {
    ("frame", "margins"): [],
    ("estimate", "survey"): ["area"],
    ("estimate", "frame"): ["area", "count"],
    ("estimate", "areas"): ["area"],
    ("estimate", "past_results"): [],
    ("estimate", "calibrate"): [],
    ("estimate", "standing"): ["area", "option"],
    ("transfers", "before"): ["unit"],
    ("transfers", "after"): ["unit"],
    ("transfers", "parties"): ["option", "party"],
    ("transfers", "survey"): ["from", "to"],
    ("transfers", "known"): ["from", "to", "count"],
    ("transfers", "zeros"): ["from", "to"],
    ("transfers", "covariates"): ["unit"],
    ("transfers", "electorate"): ["unit"],
    ("exit_poll", "results"): ["unit"],
    ("exit_poll", "survey"): ["option"],
}


@dataclass
class Checked:
    """Each step's `errors`. A step that is `waiting` needs another's result to be checked fully."""

    errors: dict[str, list[InputError]] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not any(self.errors.values())

    def attempt(self, step: str, action: Callable[[], object]) -> object:
        try:
            return action()
        except InputError as error:
            self.errors[step].append(error)
            return None


def _open(project: Project, path: Path, required: list[str] | None) -> None:
    if required is None:
        if not path.is_dir():
            read_bytes(path, 0)
        return
    table = read_table(path, "", required, project.columns)
    for column in required:
        table.require(column)
    for column in filter(table.find, ("count", "votes")):
        table.counts(column, blanks=True)


def _check_files(project: Project, name: str, step: Settings, found: Checked) -> None:
    found.errors[name] = []
    for key, value in step:
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path):
                found.attempt(name, partial(_open, project, path, _REQUIRED.get((name, key))))


def _singly(step: Settings) -> list[Any]:
    """A step for each question, since checking stops at the first model."""
    if not isinstance(step, EstimateStep):
        return [step]
    plain = {
        key: EstimateStep.model_fields[key].get_default(call_default_factory=True)
        for key in (*OF_THE_VOTE, "by", "order")
    }
    first, *others = step.formula
    alone = step.model_copy(update={"formula": [first], **({"order": None} if others else {})})
    return [alone, *(step.model_copy(update={"formula": [other], **plain}) for other in others)]


def check(path: str | Path) -> Checked:
    """Read each file on its own, then each step's files against each other and its settings."""
    project, found, frame = read_project(Path(path)), Checked(), None
    with Scratch() as folder, warnings.catch_warnings(action="ignore", category=DataWarning):
        for name, step in project.steps().items():
            _check_files(project, name, step, found)
            if found.errors[name]:
                continue
            if name == "estimate" and project.needs(name) not in ([], ["frame"] * bool(frame)):
                found.waiting.append(name)
            elif project.frame and name == "frame":
                frame = found.attempt(name, partial(project.frame.build, project.shared))
            else:
                own = step.model_copy(update={"opinion": False}) if name != "estimate" else step
                earlier = frame if name == "estimate" and isinstance(frame, Frame) else None
                for single in _singly(own):
                    with only_checking():
                        found.attempt(
                            name, partial(single.run, project.shared, folder / name, earlier)
                        )
        _check_files(project, "report", project.report, found)
        if project.report.boundaries and not found.errors["report"]:
            found.attempt("report", partial(project.report.shapes, project.columns))
    return found
