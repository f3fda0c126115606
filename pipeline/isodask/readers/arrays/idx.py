"""IDX, MNIST's format: two zero bytes, a type, the number of axes, their sizes, the values."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.readers.base.files import File
from isodask_stages.errors import InputError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(data: bytes) -> bool:
    return len(data) >= 4 and data[:2] == b"\0\0" and data[2] in _TYPES


def load_idx(file: File) -> NDArray[Any]:
    data = file.data
    dtype = np.dtype(_TYPES[data[2]])
    start = 4 + 4 * data[3]
    shape = struct.unpack(f">{data[3]}I", data[4:start])
    claimed = math.prod(shape) * dtype.itemsize
    if claimed != len(data) - start:
        raise InputError(
            f"{file.path} claims the shape {shape}, or {claimed:,} bytes, but holds "
            f"{len(data) - start:,}. It is damaged or cut short. Download or copy it again."
        )
    return np.frombuffer(data, dtype, offset=start).reshape(shape)
