"""The geometry of a Shepard diagram, which stress.html draws as SVG."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from isodask.reports.charts import BOTTOM, LEFT, RIGHT, TOP
from isodask_stages.arrays import Array
from isodask_stages.stress.isotonic import Shepard

_WIDTH, _HEIGHT = 520, 380
#: The vertical axis has a title, and its numbers may be long.
_LEFT = LEFT + 26


class Tick(NamedTuple):
    label: str
    pixel: float


class Diagram(NamedTuple):
    across: list[Tick]
    up: list[Tick]
    #: Each is an x and a y in pixels, as SVG writes them.
    dots: list[str]
    line: list[str]
    width: int = _WIDTH
    height: int = _HEIGHT


class _Axis:
    def __init__(self, longest: float, first_pixel: int, last_pixel: int) -> None:
        self.values = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, longest))
        self.ends = first_pixel, last_pixel

    def pixels(self, values: Array) -> Array:
        return np.interp(values, self.values[[0, -1]], self.ends).round(1)

    def ticks(self) -> list[Tick]:
        labels = [f"{value:.3g}" for value in self.values]
        return list(map(Tick, labels, self.pixels(self.values).tolist()))


def diagram_of(pairs: Shepard) -> Diagram:
    across = _Axis(pairs.dissimilarities.max(), _LEFT, _WIDTH - 2 * RIGHT)
    up = _Axis(max(pairs.distances.max(), pairs.disparities.max()), _HEIGHT - BOTTOM, TOP)

    def points(heights: Array) -> list[str]:
        places = zip(across.pixels(pairs.dissimilarities), up.pixels(heights), strict=True)
        return list(dict.fromkeys(f"{x:g},{y:g}" for x, y in places))

    return Diagram(across.ticks(), up.ticks(), points(pairs.distances), points(pairs.disparities))
