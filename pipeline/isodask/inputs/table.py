"""What a reader returns: the features, and the columns that travel beside them."""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Matrix(Protocol):
    """Rows × features of real numbers, read a range of rows at a time from any thread.

    A slice is a NumPy array or a SciPy CSR array. NaN marks a missing value.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


@dataclass(frozen=True)
class Column:
    #: As the file has them.
    values: NDArray[Any]
    #: The same as numbers, with NaN where missing. None unless all are numbers.
    numbers: NDArray[Any] | None = None

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Column":
        """From an array whose type says whether it holds numbers."""
        return cls(values, values if values.dtype.kind in "iuf" else None)

    def __getitem__(self, rows: NDArray[Any]) -> "Column":
        return Column(self.values[rows], None if self.numbers is None else self.numbers[rows])


@dataclass(frozen=True)
class Columns:
    """Which of a file's columns were the features. A model finds them again in new files."""

    count: int
    #: None where the file has no column names.
    names: tuple[str, ...] | None = None
    #: The features' places, from 0, among the file's `width` columns. None for all of them.
    positions: tuple[int, ...] | None = None
    width: int | None = None


@dataclass(frozen=True)
class Pixels:
    """Where the rows lie, if they are the cells of a grid."""

    shape: tuple[int, ...]
    #: Each row's place in the flattened grid, in rising order.
    places: NDArray[np.intp]

    def on_grid(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """With NaN for the pixels that were left out."""
        grid = np.full((math.prod(self.shape), rows.shape[1]), np.nan)
        grid[self.places] = rows
        return grid.reshape(*self.shape, -1)


@dataclass(frozen=True)
class Table:
    features: Matrix
    columns: Columns
    #: The columns that are not features, in the file's order, as the output should repeat them.
    carried: dict[str, NDArray[Any]] = field(default_factory=dict)
    #: Those of them that hold numbers, as numbers.
    numbers: dict[str, NDArray[Any]] = field(default_factory=dict)
    #: Why each carried column is not a feature, such as "text" or "numbers the rows".
    set_aside: dict[str, str] = field(default_factory=dict)
    #: Those of them that came from the metadata.
    joined: tuple[str, ...] = ()
    label_name: str | None = None
    #: Each row's class as text, equal for equal classes (1 and 1.0); "" where it is missing.
    labels: NDArray[Any] | None = None
    #: The carried columns that the evaluation's options name.
    target_name: str | None = None
    groups_name: str | None = None
    color_name: str | None = None
    #: Floats for a quantity, text for classes.
    colors: NDArray[Any] | None = None
    #: Each row's line in a text file or row in a sheet, from 1, for messages.
    lines: NDArray[Any] | None = None
    #: What the reader decided that the user should know, a sentence each.
    notes: tuple[str, ...] = ()
    #: What else a report may colour by, in the form of `colors`.
    overlays: dict[str, NDArray[Any]] = field(default_factory=dict)
    #: The carried column with a name for each row, if there is one.
    names_column: str | None = None
    #: height × width, and perhaps × channels, if each row is an image.
    image_shape: tuple[int, ...] | None = None
    #: The array's own shape, if it may be a cube of pixels and was not read as one.
    cube_shape: tuple[int, ...] | None = None
    pixels: Pixels | None = None
    #: The AnnData that it was read from, for the output to repeat.
    anndata: Any = None

    def column(self, name: str) -> Column:
        return Column(self.carried[name], self.numbers.get(name))
