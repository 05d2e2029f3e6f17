"""The options that several commands take."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from mrp_ei.workflow.settings import Shared

BAD_INPUT, FAILED = 2, 1


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def file(text: str) -> Any:
    return option(text, metavar="FILE")


def column(text: str) -> Any:
    return option(text, metavar="COL")


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


Out = Annotated[Path, option("Folder for the results.", metavar="DIR")]
Seed = Annotated[int, option("Seed of the random draws.", "--seed")]
Level = Annotated[float, option("Probability that an interval holds.")]
Draws = Annotated[int | None, option("Number of draws.")]
Columns = Annotated[
    list[str] | None,
    option("Your name for a standard column: unit=precinct.", "--column", metavar="OURS=YOURS"),
]
Engine = Annotated[str, option("laplace (fast) or nuts (exact).")]
Report = Annotated[bool, option("Also write report.html.", "--report")]
Boundaries = Annotated[Path | None, file("Areas' shapes, for the report's maps.")]
Opinion = Annotated[Path | None, option("A saved estimate, as the prior.", metavar="DIR")]
Pool = Annotated[bool, option("Let districts inform each other.", "--pool/--no-pool")]


def shared_settings(seed: int, level: float, columns: list[str] | None) -> "Shared":
    from mrp_ei.workflow.settings import Shared

    return Shared(seed=seed, level=level, columns=pairs(columns, "--column", "unit=precinct", str))


def pairs(
    texts: list[str] | None, flag: str, example: str, convert: Callable[[str], Any]
) -> dict[str, Any]:
    """The values of an option that is written NAME=VALUE."""
    parts = [text.partition("=") for text in texts or []]
    with suppress(ValueError):
        if all(name and value for name, _, value in parts):
            return {name: convert(value) for name, _, value in parts}
    raise typer.BadParameter(f"write it as {example}", param_hint=flag)


def step_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments that belong to its step."""
    apart = ("out", "seed", "level", "columns", "report", "boundaries")
    return {k: v for k, v in arguments.items() if k not in apart and v is not None}
