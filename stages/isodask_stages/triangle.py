"""The symmetric matrix S of squared distances, kept as one triangle in blocks.

Vertices are ordered with the sources first: all of them, or the landmarks. A block holds a run
of sources as columns, and as rows every vertex from its first source on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array

_FEWEST_ENTRIES, _MOST_ENTRIES = 2**17, 2**23
_STRIP_ENTRIES = 2**18
# OpenBLAS multiplies matrices up to this many products in place, twice as fast as when it packs.
_SMALL_PRODUCT = 10**6


class Ordering(NamedTuple):
    """The rows of S."""

    #: The vertex in each row, and how many rows of the input it stands for.
    order: Array
    counts: Array
    #: S holds (distance / unit)².
    unit: float


@dataclass(frozen=True)
class Triangle:
    """The shape of S: `size` vertices by `sources` sources, and how it is cut into blocks."""

    size: int
    sources: int

    @classmethod
    def of(cls, size: int, landmarks: int | None) -> "Triangle":
        return cls(size, min(landmarks or size, size))

    def sources_first(self, seed: int, order: Array) -> Array:
        """Positions in `order` that bring the sources, a random choice, to the front."""
        is_source = np.zeros(self.size, bool)
        is_source[np.random.default_rng(seed).permutation(self.size)[: self.sources]] = True
        return np.argsort(~is_source[order], kind="stable").astype(np.int32)

    @property
    def width(self) -> int:
        """Sources in a block: whole batches of 32, and enough blocks to share among cores."""
        shared = max(self.sources // 8, _FEWEST_ENTRIES // self.size)
        return 32 * max(1, min(512, _MOST_ENTRIES // self.size, shared, self.sources + 31) // 32)

    @property
    def blocks(self) -> int:
        return -(-self.sources // self.width)

    @property
    def entries(self) -> int:
        return self.sources * self.size - self.sources * max(self.sources - self.width, 0) // 2

    def span(self, block: int) -> tuple[int, int]:
        return block * self.width, min((block + 1) * self.width, self.sources)

    def multiply(self, block: int, squares: Array, vectors: Array, out: Array) -> None:
        """Add this block's part of S · vectors to `out`, for as many rows as `out` has.

        `vectors` has a row for each source.
        """
        first, last = self.span(block)
        width, count = last - first, vectors.shape[1]
        own, mirrored = vectors[first:last], np.zeros((last - first, count))
        height = max(16, _SMALL_PRODUCT // (width * count))
        # Each strip serves both halves of the matrix while it is in cache.
        for top, bottom in _strips(last, self.sources, height, _STRIP_ENTRIES // width):
            shape = (-1, min(height, bottom - top))
            strip = squares[top - first : bottom - first].reshape(*shape, width)
            out[top:bottom] += (strip @ own).reshape(-1, count)
            mirrored += (strip.mT @ vectors[top:bottom].reshape(*shape, count)).sum(axis=0)
        out[first:last] += mirrored + squares[:width] @ own
        out[self.sources :] += squares[self.sources - first : len(out) - first] @ own


def _strips(start: int, stop: int, height: int, rows: int) -> Iterator[tuple[int, int]]:
    """Ranges of about `rows` that are whole multiples of `height`, and then the remainder."""
    step, even = max(1, rows // height) * height, stop - (stop - start) % height
    yield from ((top, min(top + step, even)) for top in range(start, even, step))
    if even < stop:
        yield even, stop
