"""Limits on size, so that a damaged header is refused before it is believed."""

import math
from collections.abc import Sequence

from isodask_stages.errors import InputError

MAX_ROWS = 2**31 - 1
MAX_FEATURES = 100_000_000
#: For formats that are read whole, after decompression.
MAX_BYTES = 16 * 10**9
#: Real tables shrink by 3 to 100 times. Small ones may shrink by any factor.
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 256 * 10**6
#: How much of a streamed file is in memory at a time.
WINDOW_BYTES = 16 * 2**20


def check_shape(shape: Sequence[int]) -> None:
    rows, features = shape
    if rows == 0 or features == 0:
        raise InputError(f"The data is empty: {rows:,} × {features:,}. Give a file with data.")
    if rows > MAX_ROWS or features > MAX_FEATURES:
        raise InputError(
            f"The data claims {rows:,} rows × {features:,} features; the limits are "
            f"{MAX_ROWS:,} and {MAX_FEATURES:,}. Check that the file is not damaged."
        )


def check_bytes(name: str, size: int, packed: float = math.inf) -> None:
    """Refuse to hold `size` bytes that come from `packed` bytes on disk."""
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds {size / 1e9:,.0f} GB, over the {MAX_BYTES / 1e9:.0f} GB limit of "
            "formats that are read whole. Save it as .npy, Zarr or Parquet, which are streamed."
        )
    if size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} expands to over {MAX_EXPANSION} times its compressed size, which is "
            "the limit. If it is real data, unpack it or save it without compression."
        )
