"""Plots as SVG, made without a display, pyplot or the user's matplotlib settings."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.layout_engine import TightLayoutEngine

from mrp_ei.plot.style import INK, WIDTH, Sheet
from mrp_ei.report.parts import Figure

# Text stays text, so the reader's browser supplies any script's letters. Verdana is as wide as
# the font that the labels are measured in.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mrp-ei",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
}
# Marks with more points than this are smaller as pixels, at this many to the inch.
MOST_POINTS, DPI = 6000, 220
# Inches. At this width, the smallest text is 10 px or more on a phone.
NARROW = 3.7


@dataclass(frozen=True)
class Picture(Figure):
    """The addresses of a plot for phones and half a page, and perhaps of a wider one."""

    narrow: str
    wide: str


def draw(
    title: str,
    caption: str,
    plot: Callable[..., Axes],
    result: object,
    wide: bool = False,
    **options: Any,
) -> Picture:
    wider = _address(plot, result, WIDTH, options) if wide else ""
    return Picture(title, caption, _address(plot, result, NARROW, options), wider)


def _address(plot: Callable[..., Axes], result: object, width: float, options: Any) -> str:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        sheet = Sheet((width, width), dpi=72)
        FigureCanvasSVG(sheet)
        ax = plot(result, sheet.add_subplot(), **options)
        for marks in ax.collections:
            points = sum(len(path) for path in marks.get_paths())
            marks.set_rasterized(points + 8 * len(np.asarray(marks.get_offsets())) > MOST_POINTS)
        TightLayoutEngine(pad=0.6).execute(sheet)
        file = io.BytesIO()
        sheet.savefig(file, format="svg", dpi=DPI, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
