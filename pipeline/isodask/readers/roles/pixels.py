"""Which pixels of a grid are rows, and where each lies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isodask.inputs.table import Column, Pixels
from isodask.readers.base.arrays import matrix_source, take_rows
from isodask.readers.base.limits import WINDOW_BYTES
from isodask.readers.base.names import listing, match
from isodask.readers.base.source import EMPTY, Source
from isodask.readers.roles.label_files import read_grid
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array, spans
from isodask_stages.errors import InputError, opt

#: With no more features than a colour has, black is a value like any other.
_COLOR_CHANNELS = 4
_AXES = {
    1: ["pixel"],
    2: ["pixel_row", "pixel_column"],
    3: ["pixel_plane", "pixel_row", "pixel_column"],
}


def _filled(matrix: Any) -> tuple[Array, Array]:
    """Whether each pixel has data, and each feature. A cube marks a pixel without data by NaN in
    every band, or by one value such as 0 or −9999."""
    count, bands = matrix.shape
    pixels, features = np.empty(count, bool), np.zeros(bands, bool)
    for span in spans(count, max(1, WINDOW_BYTES // (8 * bands))):
        block = matrix[span]
        low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        is_marked = (low == high) & (high <= 0) & (bands > _COLOR_CHANNELS)
        pixels[span] = ~np.isnan(low) & ~is_marked
        features |= ~np.isnan(block[pixels[span]]).all(axis=0)
    return pixels, features


def _mask(source: Source, given: str) -> Array:
    """An array beside the cube, or else a file."""
    name = match(given, source.extras)
    if name:
        column = source.extras[name]()
    elif Path(given).expanduser().exists():
        column = read_grid(Path(given).expanduser(), source)
    else:
        raise InputError(
            f"{opt.mask} is {given!r}, which is no file, and no array beside the input's: "
            f"{listing(source.extras) or 'it has none'}."
        )
    if column.values.dtype.kind not in "biuf":
        raise InputError(
            f"{opt.mask} is {given!r}, which holds text. Give numbers, with 0 outside."
        )
    return np.nan_to_num(column.values) != 0


def _own_mask(source: Source, reading: Reading, filled: Array) -> Array | None:
    """An array named `mask` beside the cube, unless an option gives it another role. One that
    marks only empty pixels means the opposite, and they are left out anyway."""
    name = match("mask", source.extras)
    if not name or match(name, reading.named_columns()):
        return None
    inside = _mask(source, name)
    return inside if (inside & filled).any() else None


def _inside(source: Source, reading: Reading, filled: Array) -> Array:
    inside = None
    if reading.mask is None:
        inside = _own_mask(source, reading, filled)
    elif reading.mask.lower() != "none":
        inside = _mask(source, reading.mask)
    return np.ones(source.rows, bool) if inside is None else inside


def _of_rows(column: Callable[[], Column], rows: Array) -> Column:
    return column()[rows]


def _with_positions(source: Source, pixels: Pixels) -> Source:
    ndim = len(pixels.shape)
    names = _AXES.get(ndim) or [f"pixel_axis{axis + 1}" for axis in range(ndim)]
    for name, positions in zip(names, np.unravel_index(pixels.places, pixels.shape), strict=True):
        source = source.with_column(name, Column.of(positions), "its position")
    return replace(source, pixels=pixels)


def with_pixels_as_rows(grid: Source, reading: Reading) -> Source:
    """From a source that has every pixel."""
    if grid.pixels is None:
        raise InputError(
            f"{opt.pixels} takes an array or an image, and this is none. Leave it out."
        )
    matrix = grid.matrix(range(grid.width))
    filled_pixels, filled_features = _filled(matrix)
    inside = _inside(grid, reading, filled_pixels)
    places = np.flatnonzero(inside & filled_pixels)
    if not len(places):
        raise InputError("Every pixel is empty or masked. Give data, and a mask that is not all 0.")
    notes = list(grid.notes)
    if not inside.all():
        notes.append(f"Left out the {(~inside).sum():,} pixels where the mask is 0.")
    if len(places) < inside.sum():
        notes.append(f"Left out {inside.sum() - len(places):,} empty pixels.")
    source = replace(
        matrix_source(take_rows(matrix, places)),
        reasons=dict.fromkeys(np.flatnonzero(~filled_features).tolist(), EMPTY),
        extras={name: partial(_of_rows, column, places) for name, column in grid.extras.items()},
        notes=tuple(notes),
    )
    return _with_positions(source, Pixels(grid.pixels.shape, places))
