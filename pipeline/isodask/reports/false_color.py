"""Pixels on their grid, with the first three axes of their map as red, green and blue."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isodask.reports.content import CHANNELS, Picture

#: An axis fills its channel between these percentiles, so that a few far pixels do not dim it.
_STRETCH = 2, 98
#: A larger picture shows every second pixel, or every third, and so on.
LONGEST_SIDE = 2048
_KEYS = {
    1: "Dimension 1 runs from black to white.",
    2: "Dimension 1 is red and 2 is green. Where both are low, it is blue.",
    3: "Dimension 1 is red, 2 is green and 3 is blue.",
}


def false_colors(coordinates: NDArray[Any], placed: NDArray[Any]) -> NDArray[np.uint8]:
    """RGBA, stretched as suits all the `placed` rows. A row of NaN is transparent."""
    low, high = np.nanpercentile(placed[:, :CHANNELS], _STRETCH, axis=0)
    shades = (coordinates[..., :CHANNELS] - low) / np.where(high > low, high - low, 1)
    is_placed = ~np.isnan(shades[..., :1])
    shades = np.nan_to_num(shades).clip(0, 1)
    if shades.shape[-1] == 1:
        shades = np.repeat(shades, CHANNELS, axis=-1)
    elif shades.shape[-1] == 2:
        shades = np.concatenate([shades, 1 - shades.max(axis=-1, keepdims=True)], axis=-1)
    return np.round(255 * np.concatenate([shades, is_placed], axis=-1)).astype(np.uint8)


class FalseColor(NamedTuple):
    #: height × width × RGBA
    image: NDArray[np.uint8]
    #: The height and the width of the grid, which the image may only sample.
    size: tuple[int, int]
    #: What its colours mean, and which plane it shows.
    caption: str

    @classmethod
    def of(cls, picture: Picture) -> "FalseColor | None":
        """Of a stack of planes, the one with most pixels, and nearest the middle."""
        if picture.on_grid is None:
            return None
        *stack, height, width, axes = picture.on_grid.shape
        planes = picture.on_grid.reshape(-1, height, width, axes)
        filled = np.isfinite(planes[..., 0]).sum(axis=(1, 2))
        fullest = np.flatnonzero(filled == filled.max())
        shown = fullest[len(fullest) // 2]
        caption = _KEYS[axes]
        if stack:
            caption += f" This is plane {shown + 1:,} of {len(planes):,}."
        step = math.ceil(max(height, width) / LONGEST_SIDE)
        image = false_colors(planes[shown, ::step, ::step], picture.coordinates)
        return cls(image, (height, width), caption)
