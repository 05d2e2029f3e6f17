"""The settings that several verbs take, and docstrings made from a spec."""

import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, StrictBool

from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED
from poststrat.errors import InputError
from poststrat.spec import Reading, Source, Spec, setting

DEFAULT_DRAWS = 1000
ENGINES = ("laplace", "nuts")
# Fewer draws cannot place the ends of an interval; more add nothing but memory.
FEWEST_DRAWS, MOST_DRAWS = 100, 20_000
DrawCount = Annotated[int, Field(ge=FEWEST_DRAWS, le=MOST_DRAWS)]
Context = Annotated[float, Field(ge=0, le=3)]

_Function = TypeVar("_Function", bound=Callable[..., Any])

Text = Annotated[str, BeforeValidator(str)]
if TYPE_CHECKING:
    # These may be objects of the layers above, which check them.
    Object = Any
    EarlierResult = Any
else:
    Object = Source
    # True stands for the project's own.
    EarlierResult = StrictBool | Source


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError("level", f"{level} is not between 0 and 1", "For 95% intervals give 0.95.")
    return level


def _share_to_merge(share: float) -> float:
    if not 0 <= share < 1:
        raise ValueError("to merge options under 3%, give 0.03")
    return share


MergeShare = Annotated[float, AfterValidator(_share_to_merge)]


class Shared(Reading):
    """What the top of project.toml sets for every step."""

    seed: NonNegativeInt = setting(DEFAULT_SEED, "Seed of the random draws.")
    level: Annotated[float, AfterValidator(check_level)] = setting(
        DEFAULT_LEVEL, "Probability that an interval holds."
    )


def documented(spec: type[Spec]) -> Callable[[_Function], _Function]:
    """Give a function's docstring a section of Parameters, from the help of each setting."""

    def extended(function: _Function) -> _Function:
        lines = ["Parameters", "----------"]
        for name, field in sorted(spec.model_fields.items(), key=lambda f: not f[1].is_required()):
            lines += [name, textwrap.indent(textwrap.fill(field.description or "", 90), "    ")]
        summary, _, body = (function.__doc__ or "").partition("\n")
        section = "\n".join(lines) + "\n\nReturns\n"
        function.__doc__ = f"{summary}\n{textwrap.dedent(body)}".replace("Returns\n", section, 1)
        return function

    return extended
