"""The geometry of line charts over dimensions or scales, which parts.html draws as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from isodask.reports.colors import PALETTE

LEFT, RIGHT, TOP, BOTTOM = 48, 14, 20, 40
_DASHES = "none", "9 6", "2 5", "14 5 2 5", "5 8"


@dataclass(frozen=True)
class Line:
    name: str
    color: str
    #: (dimensions, value, spread), by rising dimension.
    values: Sequence[tuple[int, float, float]]
    #: Lines that coincide still show, if their dashes differ and they are moved by some pixels.
    dashes: str = "none"
    shift: float = 0.0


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
        points = []
        for dims, value, std in line.values:
            points.append(f"{self.x(dims) + line.shift:g},{self.y(value + spreads * std)}")
        return points


def frame(
    lines: Sequence[Line], levels: Sequence[float], width: int, height: int, spreads: int = 1
) -> Frame:
    """A frame that holds the lines, their spread and the levels. It stays within 0 to 1, but for an
    R² down to −0.5. What lies beyond is drawn at its edge."""
    dims = set()
    ends = list(levels)
    floor = 0.0
    for line in lines:
        for dimension, value, spread in line.values:
            dims.add(dimension)
            ends += [value - spreads * spread, value + spreads * spread]
            if value < 0:
                floor = -0.5
    low = max(min(*ends, 0.99), floor)
    high = max(min(max(ends), 1), low + 0.01)
    locator = MaxNLocator(height // 40, steps=[1, 2, 5, 10])
    ticks = [round(float(tick), 9) + 0.0 for tick in locator.tick_values(low, high)]
    return Frame(sorted(dims), ticks, width, height)


def curve(name: str, shares: Sequence[float | None]) -> Line:
    """Values at 1, 2, ... dimensions, less those that are undefined."""
    numbered = enumerate(np.array(shares, dtype=float).tolist(), start=1)
    return Line(name, PALETTE[0], [(d, share, 0.0) for d, share in numbered if np.isfinite(share)])


def dimension_by_scale(scales: Sequence[Mapping[str, Any]]) -> tuple[Frame, Line]:
    values = [(scale["neighbors"], scale["dimension"], 0.0) for scale in scales]
    most = max(scale["dimension"] for scale in scales)
    ticks = list(map(float, MaxNLocator(5, integer=True).tick_values(0, most + 1)))
    sizes = [scale["neighbors"] for scale in scales]
    return Frame(sizes, ticks, 520, 230), Line("dimension", PALETTE[0], values)


def told_apart(lines: Sequence[Line]) -> list[Line]:
    """The same lines, drawn so that none hides another."""
    changed = []
    for at, (line, dashes) in enumerate(zip(lines, cycle(_DASHES))):
        shift = min(3, 24 / len(lines)) * (at - (len(lines) - 1) / 2)
        changed.append(replace(line, dashes=dashes, shift=round(shift, 1)))
    return changed
