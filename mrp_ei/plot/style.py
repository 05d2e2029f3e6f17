"""What the plots share: their canvas, axes, legends, and the way users' labels are written."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation

# Inches.
WIDTH = 5.6
TEXT, SMALL = 9.5, 8.0
INK, MUTED, GRID = "#222222", "#666666", "#e6e6e6"
# Characters in one line of a row's label, and across a legend.
LABEL_WIDTH, LEGEND_WIDTH = 22, 58


class Sheet(Figure):
    """A figure that takes the height its plot asks for."""


def canvas(ax: Axes | None, height: float) -> Axes:
    """The Axes to draw on. Only when none is given is pyplot loaded."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH, height), layout="constrained").add_subplot()
    elif isinstance(ax.figure, Sheet):
        ax.figure.set_figheight(height * np.sqrt(narrowness(ax)))
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(labelsize=TEXT, color=MUTED)
    ax.set_axisbelow(True)
    return ax


def narrowness(ax: Axes) -> float:
    """The figure's width as a fraction of the usual, by which lines of text are shortened."""
    return min(float(ax.figure.bbox.width / ax.figure.dpi) / WIDTH, 1.0)


def text(label: object, width: int = LABEL_WIDTH, lines: int = 2) -> str:
    """A label wrapped to fit, and escaped so that matplotlib does not read it as mathematics."""
    printable = "".join(c for c in str(label) if c >= " " and c not in "\ufffe\uffff")
    wrapped = textwrap.wrap(printable, width) or [""]
    if len(wrapped) > lines:
        # Labels that start alike often differ at the end.
        rest, half = " ".join(wrapped[lines - 1 :]), (width - 1) // 2
        wrapped[lines - 1 :] = [f"{rest[:half]}…{rest[-half:]}" if len(rest) > width else rest]
    return "\n".join(wrapped).replace("$", r"\$")


def measure(axis: Axis, title: str, shares: bool = True) -> None:
    """Make this the axis of values."""
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if shares:
        axis.set_major_formatter(_Percent(1))
    axis.grid(True, color=GRID, linewidth=0.7)
    axis.set_label_text(text(title, int(50 * narrowness(axis.axes)), 3), fontsize=TEXT, color=MUTED)


class _Percent(PercentFormatter):
    def format_pct(self, x: float, display_range: float) -> str:
        return self.fix_minus(f"{round(100 * x, 6) + 0.0:g}%")


def name_rows(ax: Axes, names: Sequence[str], lines: int = 2, size: float = TEXT) -> None:
    """Label rows 0, 1, 2 and so on, from the top."""
    width = int(narrowness(ax) * LABEL_WIDTH * (1 if lines > 1 else 1.4 * TEXT / size))
    ax.set_yticks(range(len(names)), [text(name, width, lines) for name in names], fontsize=size)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def legend(
    ax: Axes, colours: Mapping[str, str], marker: str = "o", lines: Mapping[str, str] | None = None
) -> None:
    """A key below the plot, where it covers no data and leaves the title free.

    `lines` gives the line style of those names that stand for lines.
    """
    styles = lines or {}
    signs = [
        Line2D([], [], color=colour, marker="" if n in styles else marker, ls=styles.get(n, ""))
        for n, colour in colours.items()
    ]
    across = int(LEGEND_WIDTH * narrowness(ax))
    names = [text(name, across // 2 - 1) for name in colours]
    widest = max(len(line) for name in names for line in name.split("\n"))
    in_a_row = sum(len(name) + 4 for name in names) <= across
    rows = 1 if in_a_row else -(-len(names) // max(across // (widest + 4), 2))
    points = 26 + 12 * len(ax.get_xlabel().splitlines()) if ax.axison else 2
    below = ScaledTranslation(0, -points / 72, ax.figure.dpi_scale_trans)
    key = ax.legend(
        signs,
        ["-"] * len(names),
        ncols=-(-len(names) // rows),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + below,
        fontsize=SMALL + 0.5,
        frameon=False,
        borderaxespad=0,
        handlelength=1.6 if lines else 1,
        handletextpad=0.3,
        columnspacing=1.2,
    )
    # Set afterwards, as matplotlib leaves out labels that start with an underscore.
    for label, name in zip(key.get_texts(), names, strict=True):
        label.set_text(name)
