"""A folder of images: each is a row of pixels, and its subfolder is its class."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from isodask.inputs.table import Column
from isodask.readers.arrays import array_source
from isodask.readers.files import File, readable
from isodask.readers.limits import check_bytes
from isodask.readers.source import Source, listing
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_SUFFIXES = ".png .jpg .jpeg .bmp .gif .tif .tiff .webp .pgm .ppm .pbm"


def _describe(path: Path) -> tuple[str, str]:
    """An image's size and the mode to read it in, from its header."""
    with readable(path), Image.open(path) as image:
        turned = image.format == "JPEG" and image.getexif().get(0x0112, 1) > 4  # EXIF orientation
        size = "{} × {}".format(*(image.size[::-1] if turned else image.size))
        if image.mode[0] in "IF":
            return size, image.mode
        return size, "L" if image.mode in ("1", "L", "LA") else "RGB"


def _pixels(path: Path, mode: str) -> NDArray[Any]:
    with readable(path), Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert(mode)).ravel()


def _common_mode(paths: list[Path]) -> str:
    sizes, modes = zip(*map(_describe, paths), strict=True)
    shared = "RGB" if set(modes) == {"L", "RGB"} else modes[0]
    for path, size, mode in zip(paths, sizes, modes, strict=True):
        if size != sizes[0] or (mode != shared and (mode, shared) != ("L", "RGB")):
            raise InputError(
                f"{path} is {size} pixels in mode {mode}, but {paths[0]} is {sizes[0]} in mode "
                f"{modes[0]}. Convert the images to one size and depth."
            )
    return shared


def _stack(folder: Path, paths: list[Path]) -> NDArray[Any]:
    mode = _common_mode(paths)
    first = _pixels(paths[0], mode)
    check_bytes(str(folder), len(paths) * first.nbytes)
    rows = np.empty((len(paths), first.size), first.dtype)
    for row, path in enumerate(paths):
        rows[row] = _pixels(path, mode)
    return rows


def _find_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images, and all files, relative to the folder."""
    # The second pattern follows class folders that are links, which ** does not.
    found = {*folder.glob("*"), *folder.glob("*/**/*")}
    files = sorted(path.relative_to(folder) for path in found if path.is_file())
    files = [path for path in files if not any(part.startswith(".") for part in path.parts)]
    images = [path for path in files if path.suffix.lower() in _SUFFIXES.split()]
    if not images:
        raise InputError(f"{folder} is a folder with no images ({_SUFFIXES}). Give a data file.")
    return images, files


def memory_for_images(folder: Path) -> float:
    """An estimate from the first image."""
    images = _find_images(folder)[0]
    first = folder / images[0]
    return float(len(images) * _pixels(first, _describe(first)[1]).nbytes)


def read_images(file: File, reading: Reading) -> Source:
    folder = file.path
    if reading.transpose:
        raise InputError(f"Each image of a folder is a sample. Leave out {opt.transpose}.")
    images, files = _find_images(folder)
    names = np.array([path.as_posix() for path in images], object)
    classes = np.array(["/".join(path.parts[:-1]) for path in images], object)
    extras, attached = {"file": lambda: Column(names)}, {"file": "the image's file"}
    if any(classes):
        extras["class"], attached["class"] = lambda: Column(classes), "the image's folder"
    others = sorted(map(str, set(files) - set(images)))
    return replace(
        array_source(folder, _stack(folder, [folder / path for path in images])),
        extras=extras,
        attached=attached,
        label="class" if any(classes) else None,
        notes=(f"Left out what is not an image: {listing(others, 3)}.",) if others else (),
    )
