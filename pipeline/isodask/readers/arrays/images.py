"""A folder of images: each is a row of pixels, and its subfolder is its class."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from isodask.inputs.table import Column
from isodask.readers.base.arrays import array_source
from isodask.readers.base.files import File, readable
from isodask.readers.base.limits import check_bytes
from isodask.readers.base.source import Source, listing
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_SUFFIXES = ".png .jpg .jpeg .bmp .gif .tif .tiff .webp .mpo .pgm .ppm .pbm"


def _mode(path: Path) -> str:
    """The mode to read an image in."""
    with readable(path), Image.open(path) as image:
        frames = getattr(image, "n_frames", 1)
        if frames > 1 and image.format != "MPO":  # A camera's second frame is a preview.
            raise InputError(
                f"{path} has {frames} pages or frames. Save each as a file of its own, or "
                "all as an array of n × height × width."
            )
        if image.mode[0] in "IF":
            return image.mode
        if any(map(_is_deep, image.tile)):
            raise InputError(
                f"{path} has 16-bit colour, of which Pillow reads only 8 bits. Save the images as "
                "grey or with 8 bits, or all as an array of n × height × width × 3."
            )
        if image.mode in ("P", "PA"):
            shades = np.asarray(image.convert("RGBA"))[..., :3]
            return "RGB" if np.ptp(shades, axis=2).any() else "L"
        return "L" if image.mode in ("1", "L", "LA") else "RGB"


def _is_deep(tile: Any) -> bool:
    """Only the decoder's arguments show it: a raw mode such as RGB;16B, or Netpbm's largest
    value."""
    decoder, _, _, arguments = tile
    return bool(re.search(";16[BLN]", str(arguments))) or (
        decoder.startswith("ppm") and isinstance(arguments, tuple) and arguments[-1] > 255
    )


def _pixels(path: Path, mode: str) -> NDArray[Any]:
    with readable(path), Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
        if image.mode == "P":
            upright = upright.convert("RGBA")
        return np.asarray(upright.convert(mode))


def _unlike(path: Path, own: str, first: Path, its: str) -> InputError:
    return InputError(
        f"{path} is {own}, but {first} is {its}. Convert the images to one size and depth."
    )


def _stack(folder: Path, paths: list[Path]) -> NDArray[Any]:
    modes = list(map(_mode, paths))
    shared = "RGB" if set(modes) == {"L", "RGB"} else modes[0]
    for path, mode in zip(paths, modes, strict=True):
        if mode != shared and (mode, shared) != ("L", "RGB"):
            raise _unlike(path, f"in mode {mode}", paths[0], f"in mode {modes[0]}")
    first = _pixels(paths[0], shared)
    check_bytes(str(folder), len(paths) * first.nbytes)
    rows = np.empty((len(paths), *first.shape), first.dtype)
    for row, path in enumerate(paths):
        pixels = _pixels(path, shared)
        if pixels.shape != first.shape:
            size = "{1} × {0} pixels"
            raise _unlike(path, size.format(*pixels.shape), paths[0], size.format(*first.shape))
        rows[row] = pixels
    return rows


def _images(folder: File) -> list[Path]:
    images = [path for path in folder.contents if path.suffix.lower() in _SUFFIXES.split()]
    if not images:
        raise InputError(
            f"{folder.path} is a folder with no images ({_SUFFIXES}). Give a data file."
        )
    return images


def memory_for_images(folder: File) -> float:
    """An estimate from the first image."""
    images = _images(folder)
    first = folder.path / images[0]
    return float(len(images) * _pixels(first, _mode(first)).nbytes)


def _as_text(name: str) -> str:
    """A file's name may hold bytes that are no UTF-8, which no output could take."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read_images(file: File, reading: Reading) -> Source:
    folder = file.path
    if reading.transpose:
        raise InputError(f"Each image of a folder is a sample. Leave out {opt.transpose}.")
    images = _images(file)
    names = np.array([_as_text(path.as_posix()) for path in images], object)
    classes = np.array([_as_text("/".join(path.parts[:-1])) for path in images], object)
    source = array_source(folder, _stack(folder, [folder / path for path in images]))
    source = source.with_column("file", Column(names), "the image's file")
    if any(classes):
        source = source.with_column("class", Column(classes), "the image's folder")
        source = replace(source, label="class")
    others = sorted(map(str, set(file.contents) - set(images)))
    if others:
        source = source.noting(f"Left out what is not an image: {listing(others, 3)}.")
    return source
