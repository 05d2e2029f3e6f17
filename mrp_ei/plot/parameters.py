"""What the plots' arguments mean, written once for all their docstrings."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Plot = TypeVar("_Plot", bound=Callable[..., Any])

_USUAL = {
    "ax": "Where to draw. By default, a new figure.",
    "boundaries": "Shapes with an `area` column, or what `outlines` made of them.",
    "by": "One variable or several. By default, those of the fit's `by`.",
    "colours": "Colours by option.",
    "district": "One district. By default, all together.",
    "group": "A from-option. By default, the largest.",
    "hexes": "A HexJSON file, boundaries to derive hexagons from, or what `hexagons` made.",
    "most": "The most options to show apart.",
    "option": "By default, the largest.",
    "options": "Those to show. By default, the largest.",
    "result": "A fitted or loaded result.",
}


def described(**own: str) -> Callable[[_Plot], _Plot]:
    """Put Parameters and Returns before a plot's Examples. `own` are its unusual arguments."""

    def extended(plot: _Plot) -> _Plot:
        meanings = _USUAL | own
        lines = [f"{name}\n    {meanings[name]}\n" for name in inspect.signature(plot).parameters]
        sections = f"Parameters\n----------\n{''.join(lines)}\nReturns\n-------\nAxes\n\nExamples\n"
        plot.__doc__ = inspect.cleandoc(plot.__doc__ or "").replace("Examples\n", sections, 1)
        return plot

    return extended
