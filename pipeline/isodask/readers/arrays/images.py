"""Images. In a folder each is a row, and its subfolder is its class. One alone is a cube."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from isodask.inputs.table import Column
from isodask.readers.arrays import tiff
from isodask.readers.base.arrays import array_source, read_array
from isodask.readers.base.files import File, readable
from isodask.readers.base.limits import check_bytes
from isodask.readers.base.names import listing
from isodask.readers.base.source import FILE_NAME, Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_SUFFIXES = ".png .jpg .jpeg .bmp .gif .tif .tiff .webp .mpo .pgm .ppm .pbm"
_TIFF_SIGNS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"


def _mode(path: Path, image: ImageFile.ImageFile) -> str:
    """The mode to read an image in."""
    frames = getattr(image, "n_frames", 1)
    if frames > 1 and image.format != "MPO":  # A camera's second frame is a preview.
        raise tiff.several_pages(path, frames)
    if image.mode[0] in "IF":
        return image.mode
    if any(map(_is_deep, image.tile)):
        raise InputError(
            f"{path} has 16-bit colour, of which Pillow reads only 8 bits. Save the images as "
            "TIFF, or all as an array of n × height × width × 3."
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


def _is_for_tifffile(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) in _TIFF_SIGNS and not tiff.holds_shades(path)


def load_image(path: Path) -> NDArray[Any]:
    """Upright: height × width, and perhaps × channels."""
    with readable(path):
        if _is_for_tifffile(path):
            return tiff.load_page(path)
        # Given a path, Pillow may map the file, and then scrambles a TIFF that is to be turned.
        with path.open("rb") as stream, Image.open(stream) as image:
            mode = _mode(path, image)
            upright = ImageOps.exif_transpose(image)
            if image.mode == "P":
                upright = upright.convert("RGBA")
            pixels = np.asarray(upright.convert(mode))
            return pixels.astype(pixels.dtype.name, copy=False)


def load_codes(path: Path) -> NDArray[Any]:
    """An image of classes, as one number for each pixel. A colour's is its 0xRRGGBB."""
    pixels = load_image(path)
    if pixels.shape[2:] != (3,) or pixels.dtype != np.uint8:
        return pixels
    return pixels @ np.array([2**16, 2**8, 1])


def _described(pixels: NDArray[Any]) -> str:
    height, width, *channels = pixels.shape
    return f"{width} × {height} pixels of {math.prod(channels)} × {pixels.dtype}"


def _stack(folder: Path, paths: list[Path]) -> NDArray[Any]:
    """If any image has colour, the grey ones get three channels too."""
    first = load_image(paths[0])
    check_bytes(str(folder), len(paths) * first.nbytes)
    rows = np.empty((len(paths), *first.shape), first.dtype)
    for row, path in enumerate(paths):
        pixels = load_image(path)
        if pixels.shape == (*rows.shape[1:], 3):
            rows = np.stack([rows] * 3, axis=-1)
        elif rows.shape[1:] == (*pixels.shape, 3):
            pixels = np.stack([pixels] * 3, axis=-1)
        if (pixels.shape, pixels.dtype) != (rows.shape[1:], rows.dtype):
            raise InputError(
                f"{path} is {_described(pixels)}, but {paths[0]} is {_described(first)}. Convert "
                "the images to one size and depth."
            )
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
    return float(len(images) * load_image(folder.path / images[0]).nbytes)


def memory_for_one_image(file: File) -> float:
    """Its pixels as they are decoded, and again in order."""
    if _is_for_tifffile(file.path):
        return 2.0 * tiff.unpacked_size(file.path)
    with Image.open(file.path) as image:
        return 12.0 * image.width * image.height


def read_one_image(file: File, reading: Reading) -> Source:
    if not reading.pixels:
        raise InputError(
            f"{file.path} is an image. To embed its pixels, give {opt.pixels}. To embed whole "
            "images, give their folder."
        )
    if _is_for_tifffile(file.path):
        cube, knows_its_bands = tiff.load_cube(file.path)
    else:
        cube, knows_its_bands = np.atleast_3d(load_image(file.path)), True
    if reading.transpose and knows_its_bands:
        raise InputError(f"The image says which axis holds its bands. Leave out {opt.transpose}.")
    return read_array(file.path, np.ascontiguousarray(cube), reading)


def _as_text(name: str) -> str:
    """A file's name may hold bytes that are no UTF-8, which no output could take."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read_images(file: File, reading: Reading) -> Source:
    folder = file.path
    if reading.pixels:
        raise InputError(f"{opt.pixels} takes one image or one array, and {folder} is a folder.")
    if reading.transpose:
        raise InputError(f"Each image of a folder is a sample. Leave out {opt.transpose}.")
    images = _images(file)
    names = np.array([_as_text(path.as_posix()) for path in images], object)
    classes = np.array([_as_text("/".join(path.parts[:-1])) for path in images], object)
    source = array_source(folder, _stack(folder, [folder / path for path in images]))
    source = source.with_column("file", Column(names), FILE_NAME)
    if any(classes):
        source = source.with_column("class", Column(classes), "the image's folder")
        source = replace(source, label="class")
    others = sorted(map(str, set(file.contents) - set(images)))
    if others:
        source = source.noting(f"Left out what is not an image: {listing(others, 3)}.")
    return source
