"""project.toml: read it, and run its steps in order."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from mrp_ei.results.folder import publishing
from mrp_ei.results.opinion import Opinion
from mrp_ei.results.record import Record
from mrp_ei.results.transfers import Transfers
from mrp_ei.workflow.estimate import EstimateStep
from mrp_ei.workflow.frame import FrameStep
from mrp_ei.workflow.settings import Settings, Shared
from mrp_ei.workflow.transfers import TransfersStep
from poststrat import Frame, InputError, labels
from poststrat.io import digest, read_bytes, read_text


class Project(Shared):
    out: Path = Path("results")
    frame: FrameStep | None = None
    estimate: EstimateStep | None = None
    transfers: TransfersStep | None = None


@dataclass
class Outcome:
    """What a project made, and where it went."""

    folder: Path
    frame: Frame | None = None
    opinions: dict[str, Opinion] = field(default_factory=dict)
    transfers: dict[str, Transfers] = field(default_factory=dict)
    compares_groups: bool = False

    @property
    def opinion(self) -> Opinion | None:
        """The first question's."""
        return next(iter(self.opinions.values()), None)


def read_project(path: Path) -> Project:
    raw = read_bytes(path)
    try:
        settings = tomllib.loads(read_text(raw))
    except ValueError as error:
        remedy = "Put text in quotes, and write paths with / between folders."
        raise InputError(str(path), f"is not valid TOML ({error})", remedy) from None
    try:
        project = Project.model_validate(settings, context={"folder": path.parent})
    except ValidationError as error:
        raise _explained(path, error) from None
    if not (project.frame or project.estimate or project.transfers):
        raise InputError(str(path), "it has no steps", "Add [frame], [estimate] or [transfers].")
    return project


def _explained(path: Path, errors: ValidationError) -> InputError:
    # A misspelt key is also a missing one; the misspelling is the cause.
    error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    *tables, key = [part for part in error["loc"] if isinstance(part, str)]
    where = f"'{key}' in [{'.'.join(tables)}]" if tables else f"'{key}'"
    if error["type"] == "missing":
        return InputError(str(path), f"{where} is missing", "Add it.")
    if error["type"] != "extra_forbidden":
        return InputError(str(path), f"{where} cannot be {error['input']!r}", f"{error['msg']}.")
    model: type[Settings] = Project
    if tables:
        model = get_args(Project.model_fields[tables[0]].annotation)[0]
    keys = [info.alias or name for name, info in model.model_fields.items()]
    remedy = f"{labels.hint(key, keys)}The keys here are {', '.join(keys)}."
    return InputError(str(path), f"{where} is not a setting", remedy)


def run(
    path: str | Path,
    out: str | Path | None = None,
    *,
    seed: int | None = None,
    level: float | None = None,
) -> Outcome:
    """Run every step. The output folder changes only if all of them succeed."""
    path, overrides = Path(path), {"seed": seed, "level": level}
    project = read_project(path)
    project = project.model_copy(update={k: v for k, v in overrides.items() if v is not None})
    shared = Shared(seed=project.seed, level=project.level, columns=project.columns)
    steps = filter(None, (project.frame, project.estimate, project.transfers))
    files = [str(path), *(name for step in steps for name in step.files())]
    # Opening every file first finds a wrong path before any fitting.
    inputs = {name: {"name": name, "sha256": digest(Path(name))} for name in files}
    outcome, records = Outcome(Path(out or path.parent / project.out)), {}
    with publishing(outcome.folder, "run", files) as scratch:
        if project.frame:
            outcome.frame = project.frame.run(shared, scratch / "frame.csv")
            records["frame"] = Record("frame", {}, shared.seed, {}, notes=list(outcome.frame.notes))
        if project.estimate:
            outcome.opinions = project.estimate.run(shared, scratch / "estimate", outcome.frame)
            records |= {f"estimate {n}".strip(): r.record for n, r in outcome.opinions.items()}
        if project.transfers:
            outcome.transfers = project.transfers.run(shared, scratch / "transfers")
            outcome.compares_groups = project.transfers.compares_groups
            records |= {f"transfers {n}".strip(): r.record for n, r in outcome.transfers.items()}
        settings = project.model_dump(mode="json", by_alias=True, exclude_none=True)
        Record.of_parts("run", settings, shared.seed, records, inputs).write(scratch)
    return outcome
