"""The commands that work on a whole project."""

from pathlib import Path
from typing import Annotated, Any

import typer

import mrp_ei
from mrp_ei.cli.options import (
    BAD_INPUT,
    Columns,
    Level,
    Seed,
    argument,
    file,
    from_spec,
    option,
    renames,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED
from mrp_ei.specs.report import ReportJob

ProjectFile = Annotated[Path, argument("PROJECT", "A project.toml.")]


def demo(
    out: Annotated[Path, option("Folder for the project.", metavar="DIR")] = Path("demo"),
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Simulate a small country, run the whole workflow on it, and compare with the truth."""
    from mrp_ei.cli import display

    outcome, verdict = mrp_ei.demo(out, seed=seed, level=level)
    display.outcome(outcome)
    display.verdict(verdict, level, out / "project.toml")


def init(
    files: Annotated[
        list[Path] | None, argument("[FILES]...", "Files or folders. Default: this folder.")
    ] = None,
    out: Annotated[Path, file("The project to write.")] = Path("project.toml"),
    columns: Columns = None,
) -> None:
    """Write a commented project.toml for your files."""
    from mrp_ei.cli import display

    out = out if out.suffix else out / "project.toml"
    with display.warnings_after():
        display.written(mrp_ei.init(files or [], out, renames(columns)))


def check(project: ProjectFile = Path("project.toml")) -> None:
    """Check every input of a project, and fit nothing."""
    from mrp_ei.cli import display

    display.checked(found := mrp_ei.check(project))
    if not found.ok:
        raise typer.Exit(BAD_INPUT)


@from_spec(ReportJob)
def report(
    folder: Annotated[Path, argument("DIR", "The results of a command or a project.")],
    **settings: Any,
) -> None:
    """Write report.html beside saved results, with its earlier settings unless others are given."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.report import ReportStep

    display.written(ReportStep(ReportJob.parse(**settings)).rerun(folder))


def run(
    project: ProjectFile,
    out: Annotated[Path | None, option("Folder for the results.", metavar="DIR")] = None,
    seed: Annotated[int | None, option("Replaces the project's seed.")] = None,
    level: Annotated[float | None, option("Replaces the project's level.")] = None,
    force: Annotated[bool, option("Also run steps that have not changed.", "--force")] = False,
) -> None:
    """Run the steps of a project, and write its report."""
    from mrp_ei.cli import display

    display.outcome(mrp_ei.run(project, out, seed=seed, level=level, force=force))
