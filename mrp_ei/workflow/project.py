"""project.toml: its settings, and what is said when they are wrong."""

import tomllib
from pathlib import Path
from typing import get_args

from pydantic import Field, ValidationError

from mrp_ei.workflow.estimate import EstimateStep
from mrp_ei.workflow.exit_poll import ExitPollStep
from mrp_ei.workflow.frame import FrameStep
from mrp_ei.workflow.report import ReportStep
from mrp_ei.workflow.settings import Settings, Shared
from mrp_ei.workflow.transfers import TransfersStep
from poststrat import InputError, labels
from poststrat.io import read_bytes, read_text


class Project(Shared):
    out: Path = Path("results")
    frame: FrameStep | None = None
    estimate: EstimateStep | None = None
    transfers: TransfersStep | None = None
    exit_poll: ExitPollStep | None = None
    report: ReportStep = Field(default_factory=ReportStep)

    @property
    def shared(self) -> Shared:
        return Shared(seed=self.seed, level=self.level, columns=self.columns)

    def steps(self) -> dict[str, Settings]:
        """The steps that it has, in the order in which they run."""
        names = ["frame", "estimate", "transfers"]
        names.insert(1 if self.exit_poll and self.exit_poll.add_to_frame else 3, "exit_poll")
        return {name: step for name in names if (step := getattr(self, name))}

    def needs(self, name: str) -> list[str]:
        """The steps whose results a step uses."""
        step, adds = getattr(self, name), bool(self.exit_poll and self.exit_poll.add_to_frame)
        if name == "estimate":
            return [] if step.frame else ["frame", "exit_poll"][: 1 + adds]
        takes_opinion = getattr(step, "opinion", None) is True
        return ["estimate"] * takes_opinion + ["frame"] * (name == "exit_poll" and adds)


def read_project(path: Path) -> Project:
    raw = read_bytes(path)
    try:
        settings = {key.replace("-", "_"): v for key, v in tomllib.loads(read_text(raw)).items()}
    except ValueError as error:
        remedy = "Put text in quotes, and write paths with / between folders."
        raise InputError(str(path), f"is not valid TOML ({error})", remedy) from None
    try:
        project = Project.model_validate(settings, context={"folder": path.parent})
    except ValidationError as error:
        raise _explained(path, error) from None
    steps = list(project.steps())
    if not steps:
        remedy = "Add [frame], [estimate], [transfers] or [exit_poll]."
        raise InputError(str(path), "it has no steps", remedy)
    for i, name in enumerate(steps):
        for needed in (needed for needed in project.needs(name) if needed not in steps[:i]):
            remedy = "Add that step" + (', or frame = "FILE".' if name == "estimate" else ".")
            if needed in steps:
                remedy = "An exit poll can add to the frame, or take the opinion, but not both."
            raise InputError(str(path), f"[{name}] needs the result of [{needed}]", remedy)
    return project


def _explained(path: Path, errors: ValidationError) -> InputError:
    # A misspelt key is also a missing one; the misspelling is the cause.
    error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    place = [part for part in error["loc"] if isinstance(part, str)]
    is_step = place[0] in ("frame", "estimate", "transfers", "exit_poll", "report")
    *tables, key = place[: 1 + is_step]
    where = f"'{key}' in [{tables[0]}]" if tables else f"'{key}'"
    if error["type"] == "missing":
        return InputError(str(path), f"{where} is missing", "Add it.")
    if error["type"] != "extra_forbidden":
        return InputError(str(path), f"{where} cannot be {error['input']!r}", f"{error['msg']}.")
    model: type[Settings] = Project
    if tables:
        model = (*get_args(Project.model_fields[tables[0]].annotation), ReportStep)[0]
    keys = [info.alias or name for name, info in model.model_fields.items()]
    remedy = f"{labels.hint(key, keys)}The keys here are {', '.join(keys)}."
    return InputError(str(path), f"{where} is not a setting", remedy)
