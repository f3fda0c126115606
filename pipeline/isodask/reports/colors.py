"""Which colour each row gets. Plots and reports share it, so that they look alike."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Normalize, to_hex
from numpy.typing import NDArray

from isodask.reports.content import Picture
from isodask.reports.quantities import Range, range_for

#: Twenty colours that can be told apart, strongest first. Grey is kept for unknown values.
PALETTE = (
    *("#2f6fb5", "#ee8422", "#2f9e56", "#d43d3d", "#8a62c0"),
    *("#8c5a44", "#e377c2", "#1fb5c6", "#b5b324", "#1d2f5e"),
    *("#9cc3ec", "#ffc184", "#98df8a", "#ff9896", "#c9b2e0"),
    *("#7a1238", "#0c5c4c", "#f2d024", "#c213a5", "#66701c"),
)
UNKNOWN = "#b8bcc2"
SHADES = 256


@dataclass(frozen=True)
class Plain:
    """One colour for all rows. In every scale, a row's colour is `palette[code]`."""

    name: str = ""
    palette: Sequence[str] = PALETTE[:1]

    def codes(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.zeros(len(values), dtype=int)


@dataclass(frozen=True)
class Categories:
    name: str
    #: The largest classes come first, so those that a legend lists never share a colour.
    labels: list[str]
    #: Ends with the colour of code -1, an unknown class.
    palette: Sequence[str]

    def codes(self, values: NDArray[Any]) -> NDArray[Any]:
        return pd.Index(self.labels).get_indexer(as_text(values))


@dataclass(frozen=True)
class Quantity:
    name: str
    low: float
    high: float
    #: Ends with the colour of code -1, an unknown value.
    palette: Sequence[str]
    #: Whether some values lie beyond an end, and so have its colour.
    has_lower: bool = False
    has_higher: bool = False

    def codes(self, values: NDArray[Any]) -> NDArray[Any]:
        shares = Normalize(self.low, self.high)(np.ma.masked_invalid(values)).clip(0, 1)
        return np.ma.filled((shares * (SHADES - 1)).round(), -1).astype(int)


Scale = Plain | Categories | Quantity


def scales(pictures: Sequence[Picture]) -> list[Scale]:
    """One for each picture. Pictures coloured by the same column get the same object."""
    sharing = defaultdict(list)
    for picture in pictures:
        sharing[_column(picture)].append(picture)
    shared = {column: _scale(group) for column, group in sharing.items()}
    return [shared[_column(picture)] for picture in pictures]


def as_text(values: Any) -> list[str]:
    return list(map(str, values.tolist()))


def natural(label: str) -> tuple[float, list[Any], str]:
    """A sort key: numbers by value, then text, with `run 2` before `run 10`."""
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", label):
        value = float(label)
    else:
        value = math.inf
    parts: list[Any] = re.split(r"(\d+)", label.casefold())
    parts[1::2] = map(float, parts[1::2])
    return value, parts, label


def natural_order(labels: Sequence[str]) -> list[int]:
    return sorted(range(len(labels)), key=lambda at: natural(labels[at]))


def _column(picture: Picture) -> tuple[str | None, bool] | None:
    if picture.colors is None:
        return None
    return picture.color_name, picture.colors.dtype.kind == "f"


def _scale(pictures: Sequence[Picture]) -> Scale:
    columns = [picture.colors for picture in pictures if picture.colors is not None]
    if not columns:
        return Plain()
    return scale_for(pictures[0].color_name or "", np.concatenate(columns), pictures[0].limits)


def scale_for(
    name: str, values: NDArray[Any], limits: tuple[float, float] | None = None
) -> Quantity | Categories:
    if values.dtype.kind != "f":
        return _classes(name, values)
    low, high, is_cyclic = Range(*limits) if limits else range_for(name, values)
    if is_cyclic:
        return Quantity(name, low, high, [*map(to_hex, _hues()), UNKNOWN])
    shades = colormaps["viridis"](np.linspace(0, 1, SHADES))
    known = values[np.isfinite(values)]
    has_lower, has_higher = bool((known < low).any()), bool((known > high).any())
    return Quantity(name, low, high, [*map(to_hex, shades), UNKNOWN], has_lower, has_higher)


def _hues() -> NDArray[Any]:
    """Once round the colour wheel. matplotlib's cyclic maps pass through white or glaring yellow,
    which a white page would hide."""
    turns = np.linspace(0, 1, SHADES)[:, None] - np.array([0, 1, 2]) / 3
    return np.array([0.52, 0.46, 0.55]) + np.array([0.42, 0.3, 0.42]) * np.cos(2 * np.pi * turns)


def _classes(name: str, values: NDArray[Any]) -> Categories:
    counts = Counter(as_text(values))
    del counts[""]
    by_size = sorted(counts, key=lambda label: (-counts[label], label))
    labels = sorted(by_size[: len(PALETTE)], key=natural) + by_size[len(PALETTE) :]
    palette = [PALETTE[code % len(PALETTE)] for code in range(len(labels))]
    return Categories(name, labels, [*palette, UNKNOWN])
