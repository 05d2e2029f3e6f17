"""Run a project's steps in order, skipping those whose inputs and settings have not changed."""

import hashlib
import json
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.loading import load
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.folder import earlier_outputs, publishing
from mrp_ei.results.record import RECORD_FILE, Record, package_versions
from mrp_ei.results.transfers import Transfers
from mrp_ei.workflow.project import Project, read_project
from mrp_ei.workflow.report import with_transfers
from mrp_ei.workflow.settings import folder_name
from poststrat import Frame
from poststrat.io import digest

FRAME_FILE, FRAME_WITH_VOTE_FILE = "frame.csv", "frame_with_vote.csv"


@dataclass
class Outcome:
    """What a project made, and where it went. `skipped` steps were as they had been."""

    folder: Path
    frame: Frame | None = None
    opinions: dict[str, Opinion] = field(default_factory=dict)
    transfers: dict[str, Transfers] = field(default_factory=dict)
    exit_poll: ExitPoll | None = None
    compares_groups: bool = False
    skipped: list[str] = field(default_factory=list)

    @property
    def opinion(self) -> Opinion | None:
        """The first question's."""
        return next(iter(self.opinions.values()), None)


def _fingerprint(name: str) -> dict[str, str]:
    path = Path(name)
    sha256 = digest(path / RECORD_FILE if path.is_dir() else path)
    # A shapefile keeps its labels and its coordinate system in files beside it.
    beside = (path.with_suffix(suffix) for suffix in (".dbf", ".prj") if path.suffix == ".shp")
    return {"name": name, "sha256": "".join([sha256, *(digest(p) for p in beside if p.exists())])}


def _keys(project: Project, inputs: dict[str, dict[str, str]]) -> dict[str, str]:
    """A hash of all that each step's results depend on."""
    keys: dict[str, str] = {}
    for name, step in project.steps().items():
        # A file counts by what it holds, wherever the project is run from.
        settings = {
            k: v for k, v in step if not isinstance(v, Path) and k not in ("after", "margins")
        }
        files = [(Path(file).name, inputs[file]["sha256"]) for file in step.files()]
        given = [key for key, value in step if value]
        earlier = [keys[needed] for needed in project.needs(name)]
        facts = [settings, given, files, earlier, project.shared.recorded(), package_versions()]
        keys[name] = hashlib.sha256(
            json.dumps(facts, sort_keys=True, default=str).encode()
        ).hexdigest()
    return keys


def _owner(name: str) -> str:
    """The step that wrote a file of the output folder."""
    if name == FRAME_WITH_VOTE_FILE:
        return "exit_poll"
    return "frame" if name.startswith("frame") else name.partition("/")[0]


def _reusable(folder: Path, keys: dict[str, str]) -> dict[str, dict[str, Any]]:
    """The last run's steps that still hold, with the `files` and `parts` of each."""
    if not (intact := earlier_outputs(folder, "run")):
        return {}
    steps, files = Record.read(folder).diagnostics.get("steps", {}), Record.files(folder)
    found = {}
    for name, step in steps.items():
        own = [file for file in files if _owner(file) == name]
        if step["key"] == keys.get(name) and all(intact.get((folder / f).resolve()) for f in own):
            found[name] = step | {"files": own}
    return found


def _fresh(project: Project, name: str, outcome: Outcome, scratch: Path) -> dict[str, Any]:
    """Run one step. Returns its results by name."""
    step, shared = getattr(project, name), project.shared
    if name == "frame":
        return {"": step.run(shared, scratch / FRAME_FILE)}
    made = step.run(
        shared, scratch / name, outcome.frame if name == "estimate" else outcome.opinion
    )
    if name == "exit_poll" and step.add_to_frame:
        made.add_to(outcome.frame, step.add_to_frame).save(scratch / FRAME_WITH_VOTE_FILE)
    return made if isinstance(made, dict) else {"": made}


def _reused(name: str, step: dict[str, Any], folder: Path, scratch: Path) -> dict[str, Any]:
    for file in step["files"]:
        (scratch / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / file, scratch / file)
    if name == "frame":
        return {"": replace(Frame.read(folder / FRAME_FILE), notes=tuple(step["notes"]))}
    return {part: load(folder / name / folder_name(part)) for part in step["parts"]}


def run(
    path: str | Path,
    out: str | Path | None = None,
    *,
    seed: int | None = None,
    level: float | None = None,
    force: bool = False,
) -> Outcome:
    """Run every step that has changed, or with `force` every step, and write the report.

    The output folder changes only if all of them succeed.
    """
    path, overrides = Path(path), {"seed": seed, "level": level}
    project = read_project(path)
    project = project.model_copy(update={k: v for k, v in overrides.items() if v is not None})
    steps = project.steps()
    files = [str(path), *(name for s in (*steps.values(), project.report) for name in s.files())]
    # Opening every file first finds a wrong path before any fitting.
    inputs = {name: _fingerprint(name) for name in files}
    outcome, keys = Outcome(Path(out or path.parent / project.out)), _keys(project, inputs)
    reusable = {} if force else _reusable(outcome.folder, keys)
    records, done = dict[str, Record](), dict[str, Any]()
    with publishing(outcome.folder, "run", files) as scratch:
        for name in steps:
            if name in reusable:
                made = _reused(name, reusable[name], outcome.folder, scratch)
                outcome.skipped.append(name)
            else:
                made = _fresh(project, name, outcome, scratch)
            done[name] = {"key": keys[name], "parts": list(made)}
            if name == "frame":
                outcome.frame, done[name]["notes"] = made[""], list(made[""].notes)
                records[name] = Record(name, {}, project.seed, {}, notes=done[name]["notes"])
                continue
            records |= {f"{name} {part}".strip(): result.record for part, result in made.items()}
            if name == "exit_poll":
                outcome.exit_poll = made[""]
                if (scratch / FRAME_WITH_VOTE_FILE).exists():
                    outcome.frame = Frame.read(scratch / FRAME_WITH_VOTE_FILE)
            else:
                setattr(outcome, "opinions" if name == "estimate" else name, made)
        outcome.compares_groups = bool(project.transfers and project.transfers.compares_groups)
        # Tables that have seen the counted precincts replace the survey's own.
        results = [*outcome.opinions.values(), outcome.transfers]
        results = results if outcome.transfers else with_transfers(outcome.opinions)
        project.report.run(
            scratch, *results, *filter(None, [outcome.exit_poll]), frame=outcome.frame
        )
        record = Record.of_parts("run", project.recorded(), project.seed, records, inputs)
        replace(record, diagnostics=record.diagnostics | {"steps": done}).write(scratch)
    return outcome
