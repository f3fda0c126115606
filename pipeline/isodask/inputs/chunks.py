"""The input in chunks of whole rows, wherever the chunks are kept."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from crc32c import crc32c

from isodask.inputs.table import Matrix
from isodask.settings.groups import Settings
from isodask.store.blocks import StepResult
from isodask_stages.arrays import Array, Rows, dense, is_sparse
from isodask_stages.errors import InputError, opt
from isodask_stages.preparation.scaling import SPARSE_BELOW
from isodask_stages.thresholds import THRESHOLDS

_MOST_STRIPS = 64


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
        if settings.metric == "precomputed":  # There, an absent entry is not a zero.
            sparse = is_sparse(matrix)
        else:
            # Scaling must centre the columns for a metric that sees shifts. That fills every cell.
            metric = settings.column_metric
            centred = not metric.ignores_shifts and settings.scale != "none"
            sparse = is_sparse(matrix) and metric.keeps_sparse and not centred
            sparse = sparse and matrix.nnz < SPARSE_BELOW * rows * features
        shape = cls(rows, features, int(matrix.nnz) if sparse else None, matrix.dtype.itemsize)
        if not (sparse and rows and hasattr(matrix, "indptr")):
            return shape
        starts = np.r_[matrix.indptr[:: shape.step], matrix.nnz]
        return replace(shape, fullest=int(np.diff(starts).max()))

    def projected(self, components: int | None) -> "Shape":
        """That of the same rows as principal components, if they become those."""
        return Shape(self.rows, components, None, 8) if components else self

    @property
    def sparse(self) -> bool:
        return self.entries is not None

    @property
    def row_values(self) -> int:
        """What a row takes in memory, in float64s."""
        return self.features if self.entries is None else 2 * self.entries // self.rows + 1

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
        return -(-self.rows // self.step)

    @property
    def strips(self) -> list[slice]:
        """The columns in runs, each of which has about as many values as a chunk."""
        count = min(self.chunks, _MOST_STRIPS, self.features)
        ends = [strip * self.features // count for strip in range(count + 1)]
        return [slice(*pair) for pair in itertools.pairwise(ends)]

    def span(self, chunk: int) -> slice:
        return slice(chunk * self.step, min((chunk + 1) * self.step, self.rows))

    def by_chunk(self, rows: Array) -> Iterator[tuple[int, Array]]:
        """For row numbers in rising order: each chunk that has some, and their positions in it."""
        numbers, within = np.divmod(rows, self.step)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        return zip(numbers[starts].tolist(), np.split(within, starts[1:]), strict=True)


def conform(rows: Any, sparse: bool) -> Rows:
    """Rows of any kind as a NumPy array, or as a CSR array with sorted, distinct entries."""
    if not sparse:
        rows = np.asarray(dense(rows.compute() if hasattr(rows, "compute") else rows))
        return np.ascontiguousarray(rows, rows.dtype.newbyteorder("<"))
    from scipy.sparse import csr_array

    rows = csr_array(rows, copy=True)
    rows.sum_duplicates()
    return rows


def to_block(rows: Rows) -> dict[str, Array]:
    if not is_sparse(rows):
        return {"values": rows}
    starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
    return {"values": rows.data, "columns": columns, "starts": starts}


def from_block(block: Mapping[str, Array], features: int) -> Rows:
    if "starts" not in block:
        return block["values"]
    from scipy.sparse import csr_array

    size = len(block["starts"]) - 1, features
    return csr_array((block["values"], block["columns"], block["starts"]), shape=size)


class Blocks(Protocol):
    def read(self, block: int, /) -> dict[str, Any]: ...


@dataclass(frozen=True)
class BlocksInMemory:
    """Blocks in memory."""

    blocks: tuple[dict[str, Any], ...]

    def read(self, block: int) -> dict[str, Any]:
        return self.blocks[block]


@dataclass(frozen=True)
class BlocksOfMatrix:
    """Blocks that are cut from a matrix when they are asked for."""

    matrix: Matrix
    shape: Shape

    def read(self, block: int) -> dict[str, Any]:
        return to_block(conform(self.matrix[self.shape.span(block)], self.shape.sparse))


def checksum(block: Mapping[str, Array]) -> int:
    return sum(crc32c(array.reshape(-1).view(np.uint8).data) for array in block.values())


@dataclass(frozen=True)
class UnchangedBlocks(BlocksOfMatrix):
    """The same, from a matrix of the user's whose blocks had these checksums at the fit."""

    crcs: tuple[int, ...]

    def read(self, block: int) -> dict[str, Any]:
        # A view would go on changing after the check.
        found = {name: array.copy() for name, array in super().read(block).items()}
        if checksum(found) != self.crcs[block]:
            raise InputError(
                "The training rows have been changed since the fit. They were too large to copy "
                f"within {opt.memory}, so the model reads them from your array. Fit again, to a "
                "copy or with a higher limit."
            )
        return found


@dataclass(frozen=True)
class BlocksInStrips:
    """Dense blocks that are stored as an array for each strip, which can be read by itself."""

    step: StepResult

    @staticmethod
    def cut(values: Array, shape: Shape) -> dict[str, Array]:
        return {f"strip{i:02}": values[:, strip] for i, strip in enumerate(shape.strips)}

    def read(self, block: int) -> dict[str, Any]:
        strips = self.step.read(block)
        return {"values": np.hstack([strips[name] for name in sorted(strips)])}

    def strip(self, block: int, strip: int) -> Array:
        (values,) = self.step.read(block, f"strip{strip:02}").values()
        return values


@dataclass(frozen=True)
class Chunks:
    """A matrix that is read by chunk number, from the store, a model file or memory."""

    shape: Shape
    blocks: Blocks

    def __getitem__(self, chunk: int) -> Rows:
        return from_block(self.blocks.read(chunk), self.shape.features)

    @property
    def in_strips(self) -> bool:
        """Whether a strip can be read without the other columns."""
        return isinstance(self.blocks, BlocksInStrips)

    def strip(self, number: int) -> Rows:
        """All rows of one of the shape's strips."""
        chunks, columns = range(self.shape.chunks), self.shape.strips[number]
        if isinstance(self.blocks, BlocksInStrips):
            return stack([self.blocks.strip(chunk, number) for chunk in chunks])
        return stack([self[chunk][:, columns].copy() for chunk in chunks])

    def in_memory(self) -> "Chunks":
        return Chunks(
            self.shape, BlocksInMemory(tuple(map(self.blocks.read, range(self.shape.chunks))))
        )


def stack(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    if not is_sparse(parts[0]):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")
