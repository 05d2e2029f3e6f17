"""Maps whose areas give their names and figures when pointed at."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize, to_hex
from matplotlib.path import Path

from mrp_ei.plot.colours import ink_on, ramp
from mrp_ei.plot.digits import Scale, chance
from mrp_ei.plot.layout import Layout
from mrp_ei.plot.maps import BLANK, LIKELY, is_labelled
from mrp_ei.report.parts import Figure, Look
from poststrat import labels
from poststrat.arrays import Ints

# The longer side of a map, in whole units of its drawing.
GRID = 2000


@dataclass(frozen=True)
class Drawing:
    """A layout as SVG. The page holds it once, however many maps use it."""

    name: str
    size: tuple[int, int]
    paths: list[str]
    boxes: list[list[int]]
    labels: list[tuple[str, int, int]]
    hexagon: float


def drawing(layout: Layout) -> Drawing:
    boxes = [np.array([box[:2], box[:2] + box[2:]]) for box in layout.insets]
    corners = np.vstack([*(path.vertices for path in layout.paths), *boxes])
    low, high = corners.min(axis=0), corners.max(axis=0)
    zoom = GRID / (high - low).max()

    def placed(points: object) -> Ints:
        return np.asarray(((np.asarray(points) - [low[0], high[1]]) * [zoom, -zoom]).round(), int)

    def outline(path: Path) -> str:
        starts = np.flatnonzero(np.asarray(path.codes) == Path.MOVETO)[1:]
        rings = []
        for ring in np.split(placed(path.vertices), starts):
            steps = np.diff(ring[:-1], axis=0)
            moves = " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist()))
            rings.append(f"M{ring[0, 0]} {ring[0, 1]}l{moves or '0 0'}z")
        return "".join(rings).replace(" -", "-")

    named = zip(layout.areas, placed(layout.centres).tolist(), strict=True)
    return Drawing(
        _name(layout),
        (round(zoom * (high - low)[0]), round(zoom * (high - low)[1])),
        [outline(path) for path in layout.paths],
        [[*placed(box).min(axis=0), *np.ptp(placed(box), axis=0)] for box in boxes],
        [(area, x, y) for area, (x, y) in named] if is_labelled(layout) else [],
        zoom if layout.hexagonal else 0,
    )


def _name(layout: Layout) -> str:
    return "h" if layout.hexagonal else "o"


@dataclass(frozen=True)
class Area:
    place: str
    words: str
    fill: str
    ink: str
    striped: bool


@dataclass(frozen=True)
class Map(Figure):
    """An area for each shape of the `drawing`. The `key` is colours by name, or along a `ramp`."""

    drawing: str
    areas: list[Area]
    key: list[tuple[str, str]]
    ramp: bool


def _areas(layout: Layout, table: pd.DataFrame, look: Look) -> list[Area]:
    shown = table["area"].map(look.place), table["words"], table["fill"]
    found = list(map(Area, *shown, map(ink_on, table["fill"]), table["striped"]))
    rows = labels.locate(layout.areas, table["area"].tolist())
    return [
        found[row] if row >= 0 else Area(look.place(area), "no estimate", BLANK, "", False)
        for area, row in zip(layout.areas, rows, strict=True)
    ]


def _caption(layout: Layout, areas: list[Area], words: str = "") -> str:
    words += " Pale grey has no estimate." * any(area.fill == BLANK for area in areas)
    words += " Each area is one hexagon, near its true place." * layout.hexagonal
    return (words + " Areas in boxes are far away, and not to scale." * bool(layout.insets)).strip()


def winners(title: str, layout: Layout, leaders: pd.DataFrame, look: Look) -> Map:
    """Each area in the colour of its likeliest leader."""
    words = leaders["option"] + " leads, with a chance of " + leaders["p_win"].map(chance)
    fills, doubtful = leaders["option"].map(look.colours), leaders["p_win"] < LIKELY
    areas = _areas(layout, leaders.assign(words=words, fill=fills, striped=doubtful), look)
    led = leaders["option"].value_counts()
    key = [(f"{option} ({count:,})", look.colours[str(option)]) for option, count in led.items()]
    caption = "The key counts likeliest leaders, which can differ from the expected seats."
    caption += f" Stripes mark a chance of under {LIKELY:.0%}." * bool(doubtful.any())
    return Map(title, _caption(layout, areas, caption), _name(layout), areas, key, False)


def shaded(
    title: str, layout: Layout, table: pd.DataFrame, scale: Scale, colour: str, look: Look
) -> Map:
    """Each area shaded by its `share`."""
    low, high, shades = table["share"].min(), table["share"].max(), ramp(colour)
    fills = [to_hex(rgba) for rgba in shades(Normalize(low, high)(table["share"].to_numpy()))]
    words = list(map("{} ({})".format, map(scale, table["share"]), scale.spans(table)))
    areas = _areas(layout, table.assign(words=words, fill=fills, striped=False), look)
    key = [
        (scale(low + step * (high - low)), to_hex(shades(step))) for step in np.linspace(0, 1, 5)
    ]
    return Map(title, _caption(layout, areas), _name(layout), areas, key, True)
