"""The geometry of line charts over dimensions, which templates/parts.html draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from isodask.reports.colors import PALETTE

LEFT, RIGHT, TOP, BOTTOM = 48, 14, 20, 40


@dataclass(frozen=True)
class Line:
    name: str
    color: str
    #: (dimensions, value, spread), by rising dimension.
    values: Sequence[tuple[int, float, float]]


@dataclass(frozen=True)
class Frame:
    """Places values in pixels. The dimensions are evenly spaced, whatever their gaps."""

    dims: Sequence[int]
    ticks: Sequence[float]
    width: int
    height: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return LEFT, self.width - RIGHT, TOP, self.height - BOTTOM

    @property
    def labelled_dims(self) -> Sequence[int]:
        return self.dims[:: -(-len(self.dims) // (self.width // 28))]

    def x(self, dims: int) -> float:
        left, right, _, _ = self.box
        return round(left + (right - left) * (self.dims.index(dims) + 0.5) / len(self.dims), 1)

    def y(self, value: float) -> float:
        _, _, top, bottom = self.box
        return round(float(np.interp(value, (self.ticks[0], self.ticks[-1]), (bottom, top))), 1)

    def path(self, line: Line, spreads: int = 0) -> list[str]:
        return [f"{self.x(d)},{self.y(value + spreads * std)}" for d, value, std in line.values]


def frame(lines: Sequence[Line], levels: Sequence[float], width: int, height: int) -> Frame:
    """A frame that holds the lines, their spread and the levels. It stays within 0 to 1, but for an
    R² down to −0.5. What lies beyond is drawn at its edge."""
    values = [value for line in lines for value in line.values]
    ends = [*levels, *(value + side * std for _, value, std in values for side in (-1, 1))]
    least = min(value for _, value, _ in values)
    low, high = max(min(*ends, 0.99), -0.5 if least < 0 else 0), min(max(ends), 1)
    locator = MaxNLocator(height // 40, steps=[1, 2, 5, 10])
    ticks = [round(float(t), 9) + 0.0 for t in locator.tick_values(low, max(high, low + 0.01))]
    return Frame(sorted({dims for dims, _, _ in values}), ticks, width, height)


def curve(name: str, shares: Sequence[float | None]) -> Line:
    """Values at 1, 2, ... dimensions, less those that are undefined."""
    numbered = enumerate(np.array(shares, dtype=float).tolist(), start=1)
    return Line(name, PALETTE[0], [(d, share, 0.0) for d, share in numbered if np.isfinite(share)])
