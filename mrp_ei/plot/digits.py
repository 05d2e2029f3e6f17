"""Numbers for reading, with no more digits than their uncertainty supports."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

# Shares whose intervals are narrower than this get a decimal place.
NARROW = 0.02


def percent(share: float, places: int = 0) -> str:
    """`<1%` and `>99%` keep a near miss from reading as none or all."""
    step = 10.0**-places
    if 1e-9 < 100 * share <= step / 2:
        return f"<{step:.{places}f}%"
    if 1e-9 < 100 - 100 * share <= step / 2:
        return f">{100 - step:.{places}f}%"
    return f"{number(100 * share, places)}%"


def chance(probability: float) -> str:
    """Draws cannot show that anything is certain."""
    return percent(min(max(probability, 0.001), 0.999))


def number(value: float, places: int = 0) -> str:
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


def whole_span(lower: float, upper: float) -> str:
    """An interval for a number of things, widened to whole numbers."""
    return Scale(shares=False).span(math.floor(lower), math.ceil(upper))


def people(count: float) -> str:
    """An estimated count, to two figures, or three from 100,000."""
    size = len(f"{abs(count):.0f}")
    return number(round(count, min(0, (3 if size > 5 else 2) - size)))


@dataclass(frozen=True)
class Scale:
    """How to write the estimates of one table: as percentages, or as plain numbers."""

    shares: bool = True
    places: int = 0

    @classmethod
    def of(cls, table: pd.DataFrame, shares: bool = True) -> "Scale":
        """The scale that suits the table's `lower` and `upper`."""
        widths = (table["upper"] - table["lower"]).to_numpy()
        widths = widths[widths > 1e-9]
        if not len(widths):
            return cls(shares, 1 if shares else 2)
        if shares:
            return cls(True, int(np.quantile(widths, 0.9) < NARROW))
        return cls(False, max(0, -math.floor(math.log10(np.median(widths) / 3))))

    def __call__(self, value: float) -> str:
        if not math.isfinite(value):
            return ""
        return percent(value, self.places) if self.shares else number(value, self.places)

    def span(self, lower: float, upper: float) -> str:
        low, high = self(lower), self(upper)
        return low if low == high else f"{low} to {high}"

    def spans(self, table: pd.DataFrame) -> list[str]:
        return list(map(self.span, table["lower"].tolist(), table["upper"].tolist()))
