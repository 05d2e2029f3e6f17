"""Check every input of a project, fitting nothing."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from mrp_ei.workflow.project import read_project
from mrp_ei.workflow.step import Outcome
from poststrat import DataWarning, Frame, InputError
from poststrat.io import read_bytes, read_table
from poststrat.spec import Reading, Spec


@dataclass
class Checked:
    """Each step's `errors`. A step that is `waiting` needs another's result to be checked fully."""

    errors: dict[str, list[InputError]] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not any(self.errors.values())


def _file_errors(job: Spec, reading: Reading | None) -> Iterator[InputError]:
    """What is wrong with each file on its own."""
    for name, path in job.files():
        try:
            if (header := (usage := job.usages()[name]).header) is not None:
                table = read_table(path, usage.key or name, header, reading)
                for column in header:
                    table.require(column)
            elif not path.is_dir():
                read_bytes(path, 0)
        except InputError as error:
            yield error


def check(path: str | Path) -> Checked:
    """Check a project's files, alone and against each other, without fitting.

    Parameters
    ----------
    path
        A project.toml.

    Returns
    -------
    Checked
        Each step's `errors`, and whether all is `ok`.

    Examples
    --------
    >>> found = check("project.toml")
    """
    project, found, outcome = read_project(Path(path)), Checked(), Outcome(Path())
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        for step in project.steps:
            errors = found.errors[step.name] = list[InputError]()
            if "frame" in step.takes and "frame" not in step.gives and not outcome.frame:
                found.waiting.append(step.name)
            else:
                try:
                    if isinstance(made := step.after(outcome).check(), Frame):
                        outcome = replace(outcome, frame=made)
                except InputError as error:
                    errors.append(error)
            if "frame" in step.gives and "frame" in step.takes:
                outcome = replace(outcome, frame=None)
            if errors or step.name in found.waiting:
                named, others = [e.source for e in errors], _file_errors(step.job, step.job)
                errors += [error for error in others if error.source not in named]
        errors = found.errors["report"] = list(_file_errors(project.report.job, None))
        try:
            if not errors:
                project.report.shapes(project.top.columns)
        except InputError as error:
            errors.append(error)
    return found
