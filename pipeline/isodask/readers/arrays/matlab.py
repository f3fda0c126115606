"""MATLAB's .mat, versions 4 to 7."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.io import loadmat, matlab, whosmat

from isodask.readers.base.arrays import container_source
from isodask.readers.base.files import File
from isodask.readers.base.limits import check_bytes
from isodask.readers.base.source import Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A variable's arrays: a struct's fields as name.field, and a cell array as text. A function
    handle, and an object such as a string or a table, have none that SciPy reads."""
    if isinstance(value, matlab.MatlabFunction | matlab.MatlabOpaque | str):
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _arrays(f"{name}.{field}", value[field].item())
    elif value.dtype == object:
        yield name, np.array(["".join(map(str, np.ravel(cell))) for cell in value.flat], object)
    else:
        yield name, value


def load_mat(file: File) -> dict[str, Any]:
    if matlab.matfile_version(file.handle())[0] == 2:
        raise InputError(f"{file.path} is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
    # MATLAB stores small whole numbers in one byte each, whatever their class.
    with suppress(TypeError):  # whosmat fails on an object, which has no shape.
        sizes = (math.prod(shape) for _, shape, kind in whosmat(file.handle()) if kind != "sparse")
        check_bytes(str(file.path), sum(sizes), file.path.stat().st_size)
    with warnings.catch_warnings():  # Every object has the same name, None.
        warnings.simplefilter("ignore", matlab.MatReadWarning)
        variables = loadmat(file.handle(), spmatrix=False)
    arrays: dict[str, Any] = {}
    for variable, value in variables.items():
        if not variable.startswith("__"):
            arrays.update(_arrays(variable, value))
    return arrays


def read_mat(file: File, reading: Reading) -> Source:
    return container_source(file.path, load_mat(file), reading)
