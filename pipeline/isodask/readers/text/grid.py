"""The cells of a text file or a sheet."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_CELLS = 2**15
Row = list[str]


@dataclass(frozen=True)
class Grid:
    """Cells of text. They are one Arrow array, as an array for each column would cost a wide
    table many times its size."""

    #: Column after column, each `height` long.
    cells: Any
    height: int
    #: The rows and the columns of those that are in the table.
    rows: NDArray[np.int64]
    places: NDArray[np.int64]
    #: Each row's line in the file. None once transposed.
    lines: NDArray[Any] | None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: Any, width: int, lines: NDArray[Any] | None) -> "Grid":
        height = len(cells) // width
        return cls(cells, height, np.arange(height), np.arange(width), lines)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> "Grid":
        """By a slice or a mask."""
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, rows=self.rows[rows], lines=lines)

    @property
    def width(self) -> int:
        return len(self.places)

    def _positions(self, columns: slice) -> NDArray[np.int64]:
        """Where in `cells` they are: columns × rows."""
        return np.add.outer(self.places[columns] * self.height, self.rows)

    def column(self, at: int) -> Any:
        return self.cells.take(self._positions(slice(at, at + 1)).ravel())

    def blocks(self) -> Iterator[tuple[int, Any]]:
        """The cells of a few columns at a time, column after column, and the first of those."""
        if not len(self):
            return
        step = max(1, _BLOCK_CELLS // len(self))
        for first in range(0, self.width, step):
            yield first, self.cells.take(self._positions(slice(first, first + step)).ravel())

    def by_rows(self) -> Any:
        """The cells, row after row."""
        return self.cells.take(self._positions(slice(None)).T.ravel())

    def only(self, columns: Any) -> "Grid":
        """By a slice or by positions."""
        return replace(self, places=self.places[columns])

    def transposed(self) -> "Grid":
        return replace(Grid.of(self.by_rows(), len(self), None), notes=self.notes)

    def head(self) -> list[Row]:
        count = min(60, max(12, 20_000 // self.width), len(self))
        rows = []
        for row in range(count):
            cells = self[row : row + 1].by_rows().to_pylist()
            rows.append([sys.intern(cell.strip()) for cell in cells])
        return rows

    def noting(self, *notes: str) -> "Grid":
        return replace(self, notes=(*self.notes, *notes))

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"sample {row + 1:,}"
        return f"line {self.lines[row]:,}"
