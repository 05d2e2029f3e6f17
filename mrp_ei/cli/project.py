"""The commands that work on a whole project."""

from pathlib import Path
from typing import Annotated

from mrp_ei.cli.options import (
    Level,
    Seed,
    argument,
    option,
)
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def demo(
    out: Annotated[Path, option("Folder for the project.", metavar="DIR")] = Path("demo"),
    seed: Seed = DEFAULT_SEED,
    level: Level = DEFAULT_LEVEL,
) -> None:
    """Simulate a small country, run the whole workflow on it, and compare with the truth."""
    from mrp_ei.cli import display
    from mrp_ei.inputs.settings import check_seed_and_level
    from mrp_ei.validation.country import simulate
    from mrp_ei.workflow import demo, project

    check_seed_and_level(seed, level)
    country = simulate(seed)
    path = demo.write_project(country, out, seed)
    outcome = project.run(path, seed=seed, level=level)
    display.outcome(outcome)
    display.verdict(demo.verdict(country, outcome, level), level, path)


def run(
    project: Annotated[Path, argument("PROJECT", "A project.toml.")],
    out: Annotated[Path | None, option("Folder for the results.", metavar="DIR")] = None,
    seed: Annotated[int | None, option("Replaces the project's seed.")] = None,
    level: Annotated[float | None, option("Replaces the project's level.")] = None,
) -> None:
    """Run the steps of a project: frame, estimate, transfers."""
    from mrp_ei.cli import display
    from mrp_ei.workflow.project import run as run_project

    display.outcome(run_project(project, out, seed=seed, level=level))
