"""The options that several commands take, and those made from a spec."""

from collections.abc import Callable, Collection
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from mrp_ei.specs.shared import Shared
from poststrat.spec import Reading, Spec, Usage

BAD_INPUT, FAILED = 2, 1


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def file(text: str) -> Any:
    return option(text, metavar="FILE")


def argument(metavar: str | None, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


def renames(columns: list[str] | None) -> dict[str, str]:
    return Reading.parse(columns=columns).columns


Out = Annotated[Path, option("Folder for the results.", metavar="DIR")]
Seed = Annotated[int, option("Seed of the random draws.", "--seed")]
Level = Annotated[float, option("Probability that an interval holds.")]
Columns = Annotated[
    list[str] | None,
    option("Your name for a standard column: unit=precinct.", "--column", metavar="OURS=YOURS"),
]
Report = Annotated[bool, option("Also write report.html.", "--report")]
Boundaries = Annotated[Path | None, file("Areas' shapes, for the report's maps.")]


def from_spec(
    spec: type[Spec], *arguments: str, without: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command an option for each setting, which it takes as `**settings`.

    `arguments` are given by position. Repeated options arrive as lists of text.
    """

    def extended(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = signature(command).parameters.values()
        made = [
            _parameter(name, spec.model_fields[name], usage, name in arguments)
            for name, usage in spec.usages().items()
            if usage.flag != "" and name not in without
        ]
        parameters = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in (*own, *made)]
        parameters.sort(key=lambda p: (p.default is not p.empty, p.name in Shared.model_fields))
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return extended


def _parameter(name: str, field: FieldInfo, usage: Usage, is_argument: bool) -> Parameter:
    kind: Any = field.annotation
    if get_origin(kind) in (Union, UnionType):
        kind = get_args(kind)[0]
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[0]
    repeats = (
        get_origin(kind) is list or (get_origin(kind) is dict and not usage.file) or usage.repeats
    )
    kind = Path if usage.file else kind if kind in (bool, int, float) else str
    text, flag = field.description or "", usage.flag or "--" + name.replace("_", "-")
    default = Parameter.empty if is_argument or field.is_required() else field.default
    if kind is bool and default is not False:
        flag += f"/--no-{flag[2:]}"
    if repeats and not is_argument:
        text, default = f"{text} Repeatable.", default or None
    kind = list[kind] if repeats else kind
    typed = (
        argument(usage.metavar, text) if is_argument else option(text, flag, metavar=usage.metavar)
    )
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, typed]
    )
