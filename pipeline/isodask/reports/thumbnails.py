"""Small copies of rows that are images, and where on a map there is room for them."""

import base64
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from isodask.reports.content import ATLAS_PIXELS, Images
from isodask_stages.arrays import ceil_div, rows_by_windows

_LONGEST_SIDE, _READ_VALUES = 64, 2**22
#: A larger sheet of them is a JPEG.
_LOSSLESS_PIXELS = 2_000_000
#: An axis is drawn as so many mean images, of so many rows in all.
_STRETCHES, _AVERAGED_ROWS = 9, 2000


def _images(images: Images, rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Those of rows in rising order, with their channels last and without transparency."""
    step = max(1, _READ_VALUES // math.prod(images.shape))
    for block in rows_by_windows(images.pixels, rows, step):
        yield from block.reshape(len(block), *images.shape[:2], -1)[..., :3]


def _as_image(pixels: NDArray[Any], low: float, high: float) -> Image.Image:
    shades = np.nan_to_num((pixels.astype(float) - low) * (255 / ((high - low) or 1))).clip(0, 255)
    return Image.fromarray(np.squeeze(shades.round().astype(np.uint8)))


def data_url(image: Image.Image, kind: str) -> str:
    saved = io.BytesIO()
    image.save(saved, kind, quality=80)
    return f"data:image/{kind};base64,{base64.b64encode(saved.getvalue()).decode()}"


def thumbnails(
    images: Images, rows: NDArray[Any], side: int = _LONGEST_SIDE
) -> Iterator[Image.Image]:
    """For rows in rising order. All share one range of brightness, which a sample of them sets."""
    sample = np.array(list(_images(images, rows[:: ceil_div(len(rows), 32)])), float)
    known = sample[np.isfinite(sample)]
    if images.pixels.dtype == np.uint8 and known.max() > 31:
        low, high = 0, 255
    else:
        low, high = known.min(), known.max()
    for pixels in _images(images, rows):
        image = _as_image(pixels, low, high)
        image.thumbnail((side, side))
        yield image


def atlas(images: Images, rows: NDArray[Any]) -> dict[str, Any]:
    """All of them on one sheet, row after row. More rows get smaller ones."""
    side = min(_LONGEST_SIDE, math.isqrt(ATLAS_PIXELS // len(rows)))
    across = math.isqrt(len(rows)) + 1
    for at, image in enumerate(thumbnails(images, rows, side)):
        if not at:
            sheet = Image.new(image.mode, (across * image.width, across * image.height))
        sheet.paste(image, (at % across * image.width, at // across * image.height))
    if sheet.width * sheet.height <= _LOSSLESS_PIXELS:
        kind = "png"
    else:
        kind = "jpeg"
    url = data_url(sheet, kind)
    return {"url": url, "across": across, "width": image.width, "height": image.height}


def along_axes(images: Images, coordinates: NDArray[Any]) -> list[list[str]]:
    """For each axis, the mean image of the rows in each stretch of it, from its low end to its high
    one. Each is a URL."""
    placed = np.flatnonzero(np.isfinite(coordinates[:, 0]))
    rows = np.sort(np.random.default_rng(0).permutation(placed)[:_AVERAGED_ROWS])
    small = np.array([np.asarray(image) for image in thumbnails(images, rows)])
    strips = []
    for axis in coordinates[rows].T:
        stretches = np.array_split(np.argsort(axis), min(_STRETCHES, len(rows)))
        means = [small[stretch].mean(axis=0) for stretch in stretches]
        strips.append([data_url(_as_image(mean, 0, 255), "png") for mean in means])
    return strips


def spread_out(places: NDArray[Any], gap: float) -> NDArray[Any]:
    """The positions of some places that are at least `gap` apart along one axis or the other."""
    free = np.ones(len(places), bool)
    chosen = []
    while free.any():
        chosen.append(int(free.argmax()))
        free &= (np.abs(places - places[chosen[-1]]) >= gap).any(axis=1)
    return np.array(chosen, int)
