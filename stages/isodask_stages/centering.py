"""Double centering, B = −½ H S H, as an operator on the blocks of S.

With row multiplicities w, H subtracts the weighted mean, and the symmetric operator that is
solved is √w B √w. B itself is never formed.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.triangle import Triangle

SAMPLED_PAIRS = 60_000


class BlockSummary(NamedTuple):
    """What later stages need from a block, taken while it is still in memory."""

    #: The block's part of S w, for the sources from its first on.
    sums: Array
    #: Its rows and its columns that belong to pivots.
    pivot_rows: Array
    pivot_columns: Array
    #: 2 × sample, and their squared distances.
    pairs: Array
    sample: Array


class Centering(NamedTuple):
    """All that the eigensolver needs of S, apart from products with it."""

    #: Each source's weighted mean squared distance to the sources.
    means: Array
    #: sources × pivots: a sketch of S that starts the eigensolver.
    sketch: Array
    pairs: Array
    sample: Array


def pivots(triangle: Triangle) -> Array:
    """A few evenly spaced sources. Their own small solution is the eigensolver's first guess, and
    is kept small enough to cost less than the pass that it saves."""
    count = min(triangle.sources, 256, max(96, triangle.sources // 16))
    return np.arange(count) * triangle.sources // count


def summarise_block(
    triangle: Triangle, block: int, squares: Array, weights: Array, seed: int
) -> BlockSummary:
    """Take a block's row sums, its distances to the pivots, and a sample of its pairs."""
    first, last = triangle.span(block)
    among, width = squares[: triangle.sources - first], last - first
    weights = weights[first : triangle.sources].astype(squares.dtype)
    sums = (among @ weights[:width]).astype(float)
    sums[:width] += weights[width:] @ among[width:]
    chosen = pivots(triangle) - first
    chosen = chosen[chosen >= 0]
    if triangle.entries <= SAMPLED_PAIRS:
        rows, columns = np.indices(squares.shape).reshape(2, -1)
    else:
        count = squares.size * SAMPLED_PAIRS // triangle.entries + 1
        picks = np.sort(np.random.default_rng([seed, block]).integers(squares.size, size=count))
        rows, columns = np.divmod(picks, width)
    rows, columns = rows[rows > columns], columns[rows > columns]
    pairs = (np.stack([rows, columns]) + first).astype(np.int32)
    return BlockSummary(
        sums, among[chosen], among.take(chosen[chosen < width], 1), pairs, squares[rows, columns]
    )


def center(
    triangle: Triangle, summaries: Iterable[BlockSummary], weights: Array, dtype: str
) -> Centering:
    """Put the blocks' summaries together."""
    chosen, sums = pivots(triangle), np.zeros(triangle.sources)
    sketch, pairs, sample = np.empty((len(chosen), triangle.sources), dtype), [], []
    for block, part in enumerate(summaries):
        first, last = triangle.span(block)
        start, stop = np.searchsorted(chosen, (first, last))
        sums[first:] += part.sums
        sketch[start:, first:last] = part.pivot_rows
        sketch[start:stop, first:] = part.pivot_columns.T
        pairs.append(part.pairs.copy())
        sample.append(part.sample.copy())
    means = sums / weights[: triangle.sources].sum()
    return Centering(means, sketch.T, np.hstack(pairs), np.concatenate(sample))


def before_product(vectors: Array, weights: Array) -> Array:
    """Hᵀ √w x: what S is to multiply."""
    scaled = vectors * np.sqrt(weights)[:, None]
    return scaled - np.outer(weights, scaled.sum(axis=0) / weights.sum())


def after_product(products: Array, weights: Array) -> Array:
    """−½ √w H y: from what S returned to the operator's result."""
    return (products - weights @ products / weights.sum()) * (-0.5 * np.sqrt(weights))[:, None]
