"""project.toml: its steps, and what is said when it is wrong."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mrp_ei.specs.report import ReportJob
from mrp_ei.specs.shared import Shared
from mrp_ei.workflow.estimate import EstimateStep
from mrp_ei.workflow.exit_poll import ExitPollStep
from mrp_ei.workflow.frame import FrameStep
from mrp_ei.workflow.geography import AssignStep, MoveStep
from mrp_ei.workflow.report import ReportStep
from mrp_ei.workflow.scenario import ScenarioStep
from mrp_ei.workflow.step import Step
from mrp_ei.workflow.transfers import TransfersStep
from mrp_ei.workflow.voting_rights import VotingRightsStep
from poststrat import InputError
from poststrat.io import read_bytes, read_text
from poststrat.spec import Source, Spec, file, unknown

_Spec = TypeVar("_Spec", bound=Spec)

# In the order in which they run, but that a step that adds to the frame precedes those that use it.
STEPS: list[type[Step[Any]]] = [
    FrameStep,
    AssignStep,
    MoveStep,
    EstimateStep,
    ScenarioStep,
    TransfersStep,
    ExitPollStep,
    VotingRightsStep,
]
TABLES = [*(step.name for step in STEPS), "report"]


class Top(Shared):
    out: Source = file(None, "Folder for the results.")


@dataclass(frozen=True)
class Project:
    top: Top
    steps: list[Step[Any]]
    report: ReportStep

    def needs(self, step: Step[Any]) -> list[str]:
        """The earlier steps whose results a step uses."""
        earlier = self.steps[: self.steps.index(step)]
        return [other.name for other in earlier if set(other.gives) & set(step.takes)]


def read_project(path: Path, **overrides: Any) -> Project:
    """`overrides` replace the settings at the top of the file."""
    raw = read_bytes(path)
    try:
        given = {key.replace("-", "_"): v for key, v in tomllib.loads(read_text(raw)).items()}
    except ValueError as error:
        remedy = "Put text in quotes, and write paths with / between folders."
        raise InputError(str(path), f"is not valid TOML ({error})", remedy) from None
    tables = {name: given.pop(name) for name in TABLES if name in given}
    given |= {key: value for key, value in overrides.items() if value is not None}
    top = _parsed(Top, path, "", {"out": "results"} | given)
    shared = {key: value for key, value in given.items() if key != "out"}
    if "seed" in shared:
        shared["random_seed"] = shared["seed"]
    steps = []
    for kind in STEPS:
        if (own := tables.get(kind.name)) is not None:
            steps.append(kind(_parsed(kind.spec, path, kind.name, own, **shared)))
    steps.sort(key=lambda step: "frame" not in step.gives)
    _check_order(path, steps)
    report = ReportStep(_parsed(ReportJob, path, "report", tables.get("report", {})))
    return Project(top, steps, report)


def _parsed(spec: type[_Spec], path: Path, table: str, given: Any, **shared: Any) -> _Spec:
    """One table's settings, or with no `table` the top's, over the `shared` ones."""
    if not isinstance(given, dict):
        raise InputError(
            str(path), f"'{table}' cannot be {given!r}", f"Make it a table: [{table}]."
        )
    usages = spec.usages()
    names = {usage.key or name: name for name, usage in usages.items() if usage.key != ""}
    # The frame's own `seed` is a file.
    values = {
        k: v for k, v in shared.items() if k in usages and not (k == "seed" and usages[k].file)
    }
    try:
        for key, value in given.items():
            if key not in names:
                raise unknown(key, [*names, *([] if table else TABLES)])
            if isinstance(value, dict) and isinstance(above := values.get(key), dict):
                value = above | value
            values[names[key]] = None if value is False and usages[names[key]].file else value
        return spec.parse(path.parent, **values)
    except InputError as error:
        key = usages[error.source].key if error.source in usages else None
        where = f"'{key or error.source}'" + (f" in [{table}]" if table else "")
        raise InputError(str(path), f"{where} {error.problem}", error.remedy) from None


def _check_order(path: Path, steps: list[Step[Any]]) -> None:
    if not steps:
        remedy = "Add [frame], [estimate], [transfers], [exit_poll] or [voting_rights]."
        raise InputError(str(path), "it has no steps", remedy)
    for i, step in enumerate(steps):
        for taken in set(step.takes).difference(*(earlier.gives for earlier in steps[:i])):
            needed = "estimate" if taken == "opinion" else taken
            remedy = "Add that step" + (', or frame = "FILE".' if step.name == "estimate" else ".")
            if any(other.name == needed for other in steps):
                remedy = "An exit poll can add to the frame, or take the opinion, but not both."
            raise InputError(str(path), f"[{step.name}] needs the result of [{needed}]", remedy)
