"""TIFF's grey values, colours and bands, by tifffile. Pillow misreads many of their layouts."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from isodask.readers.base.limits import check_bytes
from isodask_stages.errors import InputError

_MEASURED = tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB
_TRANSPARENCY = tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA
#: By the Orientation tag: the axes to flip. From 5 on, they are exchanged first.
_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}


def holds_shades(path: Path) -> bool:
    """Whether its values stand for shades, as those of a palette, CMYK or a fax do."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if page.bitspersample == 8:
            return page.photometric not in _MEASURED
        return bool(page.bitspersample < 8 or page.photometric == tifffile.PHOTOMETRIC.PALETTE)


def unpacked_size(path: Path) -> int:
    with tifffile.TiffFile(path) as tiff:
        return int(tiff.series[0].nbytes)


def _load(path: Path, tiff: Any) -> tuple[NDArray[Any], str]:
    """Its array, set upright, and a letter for each axis. Y and X come first."""
    if len(tiff.series) > 1:
        raise several_pages(path, len(tiff.pages))
    (series,) = tiff.series
    check_bytes(str(path), series.nbytes, path.stat().st_size)
    plane = [series.axes.index(letter) for letter in "YX"]
    array = np.moveaxis(series.asarray(), plane, (0, 1))
    orientation = tiff.pages.first.tags.valueof("Orientation", 1)
    if orientation >= 5:
        array = array.swapaxes(0, 1)
    others = series.axes.replace("Y", "").replace("X", "")
    return np.flip(array, _FLIPS.get(orientation, ())), f"YX{others}"


def several_pages(path: Path, count: int) -> InputError:
    return InputError(
        f"{path} has {count} pages or frames. Save each as a file of its own, or all as an array "
        "of n × height × width."
    )


def load_page(path: Path) -> NDArray[Any]:
    """height × width, and perhaps × channels, without transparency."""
    with tifffile.TiffFile(path, is_ome=False) as tiff:  # OME's series may span many files.
        array, axes = _load(path, tiff)
        extras = tiff.pages.first.extrasamples
    pages = 1
    for letter, size in zip(axes, array.shape, strict=True):
        if letter not in "YXS":
            pages *= size
    if pages > 1:
        raise several_pages(path, pages)
    array = array.reshape(*array.shape[:2], -1)
    first_extra = array.shape[2] - len(extras)
    transparent = [at for at, kind in enumerate(extras, first_extra) if kind in _TRANSPARENCY]
    array = np.delete(array, transparent, axis=2)
    return array[..., 0] if array.shape[2] == 1 else array


def load_cube(path: Path) -> tuple[NDArray[Any], bool]:
    """Its array, and whether the file says which axis holds the bands. That axis is then last: the
    samples, or else the channels, or else the pages. An array that tifffile saved may not say."""
    with tifffile.TiffFile(path) as tiff:
        array, axes = _load(path, tiff)
    if array.ndim == 2:
        return array[..., None], True
    if set(axes[2:]) == {"Q"}:
        return np.moveaxis(array, (0, 1), (-2, -1)), False
    bands = max(axes.find("S"), axes.find("C"))
    return np.moveaxis(np.moveaxis(array, bands, -1), (0, 1), (-3, -2)), True
