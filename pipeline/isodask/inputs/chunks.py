"""The input in chunks of whole rows, wherever the chunks are kept."""

import itertools
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from crc32c import crc32c

from isodask.inputs.table import Matrix
from isodask.settings.groups import Settings
from isodask.store.results import StepResult, arrays_of
from isodask_stages.arrays import Array, Rows, ceil_div, dense, is_sparse
from isodask_stages.errors import InputError, opt
from isodask_stages.preparation.scaling import SPARSE_BELOW
from isodask_stages.thresholds import THRESHOLDS

_MOST_STRIPS = 64


def _stays_sparse(matrix: Any, settings: Settings) -> bool:
    if not is_sparse(matrix):
        return False
    if settings.distance.is_precomputed:  # There, an absent entry is not a zero.
        return True
    if settings.normalize == "clr":  # It fills every cell.
        return False
    metric = settings.column_metric
    if settings.scale != "none" and not metric.ignores_shifts:
        return False  # Scaling must centre the columns for it, which fills every cell.
    rows, features = map(int, matrix.shape)
    return metric.keeps_sparse and matrix.nnz < SPARSE_BELOW * rows * features


@dataclass(frozen=True)
class Shape:
    """A matrix's size, and how it is cut into chunks of rows. The cuts follow from the data alone,
    so that results do not depend on the machine."""

    rows: int
    features: int
    #: The entries of a sparse matrix. None for a dense one.
    entries: int | None
    itemsize: int
    #: The entries of a sparse matrix's fullest chunk, for planning. 0 if that is not known.
    fullest: int = 0

    @classmethod
    def of(cls, matrix: Any, settings: Settings) -> "Shape":
        rows, features = map(int, matrix.shape)
        if not _stays_sparse(matrix, settings):
            return cls(rows, features, None, matrix.dtype.itemsize)
        shape = cls(rows, features, int(matrix.nnz), matrix.dtype.itemsize)
        if not (rows and hasattr(matrix, "indptr")):
            return shape
        starts = np.r_[matrix.indptr[:: shape.step], matrix.nnz]
        return replace(shape, fullest=int(np.diff(starts).max()))

    def projected(self, components: int | None) -> "Shape":
        """That of the same rows as principal components, if they become those."""
        if not components:
            return self
        return Shape(self.rows, components, None, 8)

    @property
    def sparse(self) -> bool:
        return self.entries is not None

    @property
    def row_values(self) -> int:
        """What a row takes in memory, in float64s."""
        if self.entries is None:
            return self.features
        return 2 * self.entries // self.rows + 1

    @property
    def step(self) -> int:
        """Rows in a chunk."""
        return min(2**16, 1 << max(1, THRESHOLDS.chunk_values // self.row_values).bit_length() - 1)

    @property
    def tile(self) -> int:
        """Rows that are worked on at once."""
        return min(THRESHOLDS.tile_rows, self.step)

    @property
    def chunks(self) -> int:
        return ceil_div(self.rows, self.step)

    @property
    def strips(self) -> list[slice]:
        """The columns in runs, each of which has about as many values as a chunk."""
        count = min(self.chunks, _MOST_STRIPS, self.features)
        ends = [strip * self.features // count for strip in range(count + 1)]
        return [slice(*pair) for pair in itertools.pairwise(ends)]

    def span(self, chunk: int) -> slice:
        return slice(chunk * self.step, min((chunk + 1) * self.step, self.rows))

    def conform(self, rows: Any) -> Rows:
        """Rows of any kind, in the form that a matrix of this shape has."""
        return conform(rows, self.sparse)

    def block_of(self, rows: Any) -> "RowBlock":
        return RowBlock.of(self.conform(rows))

    @property
    def stored_bytes(self) -> int:
        if self.entries is None:
            return self.rows * self.features * self.itemsize
        return (
            self.entries * (self.itemsize + 4) + 8 * self.rows
        )  # With the columns and the starts.

    def by_chunk(self, rows: Array) -> Iterator[tuple[int, Array]]:
        """For row numbers in rising order: each chunk that has some, and their positions in it."""
        numbers, within = np.divmod(rows, self.step)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        return zip(numbers[starts].tolist(), np.split(within, starts[1:]), strict=True)


def conform(rows: Any, sparse: bool) -> Rows:
    """Rows of any kind as a NumPy array, or as a CSR array with sorted, distinct entries."""
    if not sparse:
        if hasattr(rows, "compute"):
            rows = rows.compute()
        rows = np.asarray(dense(rows))
        return np.ascontiguousarray(rows, rows.dtype.newbyteorder("<"))
    from scipy.sparse import csr_array

    rows = csr_array(rows, copy=True)
    rows.sum_duplicates()
    return rows


def in_own_form(rows: Any) -> Rows:
    """As `conform`, where sparse rows stay sparse."""
    return conform(rows, is_sparse(rows))


class RowBlock(NamedTuple):
    """A chunk as it is stored: dense values, or the three arrays of a CSR matrix."""

    values: Array
    columns: Array | None = None
    starts: Array | None = None

    @classmethod
    def of(cls, rows: Rows) -> "RowBlock":
        if not is_sparse(rows):
            return cls(rows)
        return cls(
            rows.data, rows.indices.astype(np.int32, copy=False), rows.indptr.astype(np.int64)
        )

    def rows(self, features: int) -> Rows:
        if self.starts is None:
            return self.values
        from scipy.sparse import csr_array

        size = len(self.starts) - 1, features
        # With starts in 64 bits, SciPy would widen the columns too.
        return csr_array((self.values, self.columns, self.starts.astype(np.int32)), shape=size)


class Strips(NamedTuple):
    """A dense chunk as an array for each strip of columns, which can be read by itself."""

    strips: list[Array]


class Blocks(Protocol):
    def load(self, block: int, /) -> RowBlock: ...


@dataclass(frozen=True)
class BlocksInMemory:
    blocks: tuple[RowBlock, ...]

    def load(self, block: int) -> RowBlock:
        return self.blocks[block]


@dataclass(frozen=True)
class BlocksOfMatrix:
    """Blocks that are cut from a matrix when they are asked for."""

    matrix: Matrix
    shape: Shape

    def load(self, block: int) -> RowBlock:
        return self.shape.block_of(self.matrix[self.shape.span(block)])


def checksum(record: Any) -> int:
    total = 0
    for array in arrays_of(record).values():
        total += crc32c(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return total


@dataclass(frozen=True)
class UnchangedBlocks(BlocksOfMatrix):
    """The same, from a matrix of the user's whose blocks had these checksums at the fit."""

    crcs: tuple[int, ...]

    def load(self, block: int) -> RowBlock:
        found = deepcopy(super().load(block))  # A view would go on changing after the check.
        if checksum(found) != self.crcs[block]:
            raise InputError(
                "The training rows have been changed since the fit. They were too large to copy "
                f"within {opt.memory}, so the model reads them from your array. Fit again, to a "
                "copy or with a higher limit."
            )
        return found


@dataclass(frozen=True)
class BlocksInStrips:
    step: StepResult[Strips]

    def load(self, block: int) -> RowBlock:
        return RowBlock(np.hstack(self.step.load(block).strips))


@dataclass(frozen=True)
class Chunks:
    """A matrix that is read by chunk number, from the store, a model file or memory."""

    shape: Shape
    blocks: Blocks

    def __getitem__(self, chunk: int) -> Rows:
        return self.blocks.load(chunk).rows(self.shape.features)

    @property
    def in_strips(self) -> bool:
        """Whether a strip can be read without the other columns."""
        return isinstance(self.blocks, BlocksInStrips)

    def strip(self, number: int) -> Rows:
        """All rows of one of the shape's strips."""
        parts = []
        for chunk in range(self.shape.chunks):
            if isinstance(self.blocks, BlocksInStrips):
                parts.append(self.blocks.step.block(chunk).strips[number])
            else:
                parts.append(self[chunk][:, self.shape.strips[number]].copy())
        return stack(parts)

    def in_memory(self) -> "Chunks":
        blocks = map(self.blocks.load, range(self.shape.chunks))
        return Chunks(self.shape, BlocksInMemory(tuple(blocks)))


def stack(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    if not is_sparse(parts[0]):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")
