"""What stands around a table: empty rows and margins, a title, a row of totals."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from isodask.readers.text.grid import Grid
from isodask.readers.text.header import title_rows
from isodask_stages.errors import InputError

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def _filled(column: Any) -> NDArray[np.bool_]:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy(zero_copy_only=False)


def without_empty_rows(grid: Grid) -> Grid:
    filled = np.zeros(len(grid), bool)
    for _, cells in grid.blocks():
        filled |= _filled(cells).reshape(-1, len(grid)).any(axis=0)
        if filled.all():
            break
    if not filled.any():
        raise InputError("The file has no rows. Give a file with data.")
    return grid if filled.all() else grid[filled]


def without_margins(grid: Grid) -> Grid:
    """Without the blank columns at each side, such as a separator at each line's end leaves."""
    first, last = 0, grid.width - 1
    while not _filled(grid.column(first)).any():
        first += 1
    while not _filled(grid.column(last)).any():
        last -= 1
    return grid.only(slice(first, last + 1))


def without_title(grid: Grid) -> Grid:
    head = grid.head()
    count = title_rows(head)
    if count:
        return grid[count:].noting(f"Skipped the title {' '.join(head[0]).strip()[:60]!r}.")
    return grid


def without_total(grid: Grid) -> Grid:
    first = next(cell for cell in grid[-1:].head()[0] if cell)
    if len(grid) > 2 and _TOTAL.fullmatch(first):
        copies = sum(pc.sum(pc.equal(cells, first)).as_py() for _, cells in grid.blocks())
        if copies <= 1:
            return grid[:-1].noting(f"Skipped the row {first!r} at the end.")
    return grid
