"""The symmetric matrix S of squared distances, kept as one triangle in blocks.

Vertices are ordered with the sources first: all of them, or the landmarks. A block holds a run
of sources as columns, and as rows every vertex from its first source on.
"""

from dataclasses import dataclass

import numpy as np

from isodask_stages.arrays import Array

_BLOCK_ENTRIES = 2**23
_STRIP_ENTRIES = 2**16


@dataclass(frozen=True)
class Triangle:
    size: int
    sources: int

    @property
    def width(self) -> int:
        """Sources in a block: whole batches of 32, and enough blocks to share among cores."""
        return 32 * max(1, min(16, _BLOCK_ENTRIES // (32 * self.size), self.sources // 256))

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
        out[first:last] += squares[: last - first] @ vectors[first:last]
        # Each strip serves both halves of the matrix while it is in cache.
        height = _STRIP_ENTRIES // self.width
        mirrored = np.zeros((vectors.shape[1], last - first))
        for top in range(last, len(out), height):
            strip = squares[top - first : min(top + height, len(out)) - first]
            out[top : top + len(strip)] += strip @ vectors[first:last]
            if len(opposite := vectors[top : top + height]):
                mirrored += opposite.T @ strip[: len(opposite)]
        out[first:last] += mirrored.T
