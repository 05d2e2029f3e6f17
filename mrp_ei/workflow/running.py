"""Run a project's steps in order, skipping those whose inputs and settings have not changed."""

import json
import shutil
from pathlib import Path
from typing import Any

from mrp_ei.storage.folder import earlier_outputs, publishing
from mrp_ei.storage.record import RECORD_FILE, Record, package_versions
from mrp_ei.workflow.project import Project, read_project
from mrp_ei.workflow.step import Outcome
from poststrat.io import digest


def _fingerprint(name: str) -> dict[str, str]:
    path = Path(name)
    sha256 = digest(path / RECORD_FILE if path.is_dir() else path)
    # A shapefile keeps its labels and its coordinate system in files beside it.
    beside = (path.with_suffix(suffix) for suffix in (".dbf", ".prj") if path.suffix == ".shp")
    return {"name": name, "sha256": "".join([sha256, *(digest(p) for p in beside if p.exists())])}


def _keys(project: Project, inputs: dict[str, dict[str, str]]) -> dict[str, str]:
    """A hash of all that each step's results depend on."""

    def held(value: object) -> object:
        # A file counts by what it holds, wherever the project is run from.
        return (value.name, inputs[str(value)]["sha256"]) if isinstance(value, Path) else str(value)

    keys: dict[str, str] = {}
    for step in project.steps:
        facts = [step.identity(), [keys[name] for name in project.needs(step)], package_versions()]
        keys[step.name] = digest(json.dumps(facts, default=held))
    return keys


def _reusable(project: Project, folder: Path, keys: dict[str, str]) -> dict[str, dict[str, Any]]:
    """The last run's steps that still hold, with the `files` and `notes` of each."""
    if not (intact := earlier_outputs(folder, "run")):
        return {}
    done, files = Record.read(folder).diagnostics.get("steps", {}), Record.files(folder)
    found = {}
    for step in project.steps:
        own = [file for file in files if file.partition("/")[0] in step.writes]
        same = done.get(step.name, {}).get("key") == keys[step.name]
        if same and all(intact.get((folder / file).resolve()) for file in own):
            found[step.name] = done[step.name] | {"files": own}
    return found


def run(
    path: str | Path,
    out: str | Path | None = None,
    *,
    seed: int | None = None,
    level: float | None = None,
    force: bool = False,
) -> Outcome:
    """Run a project's steps, and write its report.

    The output folder changes only if all of them succeed.

    Parameters
    ----------
    path
        A project.toml.
    out, seed, level
        Replace the project's own.
    force
        Also run the steps that have not changed.

    Returns
    -------
    Outcome
        The `folder`, and each step's results, such as `frame`, `opinion` and `transfers`.

    Examples
    --------
    >>> outcome = run("project.toml")  # doctest: +SKIP
    """
    project = read_project(Path(path), seed=seed, level=level)
    files = [str(path), *(name for step in project.steps for name in step.reads)]
    files += [str(file) for _, file in project.report.job.files()]
    # Opening every file first finds a wrong path before any fitting.
    inputs = {name: _fingerprint(name) for name in files}
    folder, keys = Path(out or str(project.top.out)), _keys(project, inputs)
    reusable = {} if force else _reusable(project, folder, keys)
    outcome = Outcome(folder, skipped=list(reusable))
    records, done = dict[str, Record](), dict[str, Any]()
    results = []
    with publishing(folder, "run", files) as scratch:
        for step in project.steps:
            if earlier := reusable.get(step.name):
                for file in earlier["files"]:
                    (scratch / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(folder / file, scratch / file)
                made = step.load(folder / step.writes[0], earlier["notes"])
            else:
                made = step.after(outcome).run(scratch / step.writes[0])
            results.append(made)
            outcome, own = step.added(outcome, made, scratch), step.records(made)
            records |= {f"{step.name} {part}".strip(): record for part, record in own.items()}
            notes = {part: record.notes for part, record in own.items()}
            done[step.name] = {"key": keys[step.name], "notes": notes}
        settings = project.top.recorded() | {step.name: step.described() for step in project.steps}
        settings["report"] = project.report.job.model_dump(mode="json", exclude_none=True)
        record = Record.of_parts("run", settings, project.top.seed, records, inputs)
        record.adding(diagnostics={"steps": done}).write(scratch)
        project.report.run(scratch, *results, frame=outcome.frame, home=folder)
    return outcome
