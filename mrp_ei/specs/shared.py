"""The settings that several verbs take, and docstrings made from a spec."""

import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BeforeValidator, StrictBool

from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED
from poststrat.spec import Reading, Source, Spec, setting

DEFAULT_DRAWS = 1000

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


class Shared(Reading):
    """What the top of project.toml sets for every step."""

    seed: int = setting(DEFAULT_SEED, "Seed of the random draws.")
    level: float = setting(DEFAULT_LEVEL, "Probability that an interval holds.")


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
