"""Subspace iteration with a Chebyshev filter (Zhou, Saad, Tiago and Chelikowsky, 2006).

A block of vectors is multiplied by a polynomial of the matrix that stays within ±1 above a cut,
and grows quickly below it. The block's own eigenvalues then give a better cut. That needs only
products, which take 16 vectors at once in the lanes.
"""

import itertools
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from isodask_stages.arrays import Array, spans, whole_groups
from isodask_stages.eigen.axes import without
from isodask_stages.eigen.sparse.problems import Problem
from isodask_stages.native.lanes import HALF
from isodask_stages.sparse_products import Compressed, empty_table, gather

#: The share of an axis that may lie outside the block.
_TOLERANCE = 1e-6
#: Eigenvalues within this share of each other need not be told apart.
_EQUAL = 1e-3
#: Residuals, as shares of the largest eigenvalue: the least that float64 reaches, and the least
#: that float32 is used for.
_ROUNDING, _FLOAT32_RESIDUAL = 1e-14, 1e-5
#: The most that one filter magnifies anything, so that the rest keeps some digits in float32.
_MOST_GROWTH = 1e4
#: Few solutions take under the first number of products. After the second, it is given up.
_FEWEST_PRODUCTS, _MOST_PRODUCTS = 50, 20_000
#: Fewer entries are multiplied sooner than a thread wakes.
_BAND_ENTRIES = 100_000


def block_width(count: int) -> int:
    """With spare vectors, whose eigenvalues set the cut well above the wanted ones."""
    return whole_groups(count + max(8, count // 2))


class _RitzPairs(NamedTuple):
    """The best approximations within a block, the smallest first."""

    values: Array
    vectors: Array
    #: Of the wanted ones.
    residuals: Array


class _Multiplier(NamedTuple):
    """Multiplies by one matrix, with a band of its rows on each thread."""

    lines: Compressed
    bands: list[slice]
    pool: Executor

    @classmethod
    def of(cls, matrix: Any, threads: int, pool: Executor) -> "_Multiplier":
        count = max(1, min(threads, matrix.nnz // _BAND_ENTRIES))
        edges = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, count + 1))
        bands = [slice(first, stop) for first, stop in itertools.pairwise(edges)]
        return cls(Compressed.of_rows(matrix), bands, pool)

    def times(self, factor: float, dtype: np.dtype[np.generic]) -> "_Multiplier":
        values = np.multiply(self.lines.values, factor, dtype=dtype)
        return self._replace(lines=self.lines._replace(values=values))

    def add_product(self, table: Array, out: Array, column: int = 0) -> None:
        """As `gather`."""

        def add(band: slice) -> None:
            starts = self.lines.starts[band.start : band.stop + 1]
            gather(self.lines._replace(starts=starts), table, out[band], column)

        running = [self.pool.submit(add, band) for band in self.bands[1:]]
        add(self.bands[0])
        for each in running:
            each.result()


def smallest_span(
    part: Problem, count: int, operations: float, seed: int, threads: int
) -> Array | None:
    """None if it would take more than so many multiplications."""
    width = block_width(count)
    products_left = min(operations / (part.matrix.nnz * width), _MOST_PRODUCTS)
    if products_left < _FEWEST_PRODUCTS:
        return None
    constant = part.constant
    top = float((abs(part.matrix) @ constant / constant).max())  # Gershgorin's bound.
    block = np.random.default_rng(seed).standard_normal((part.size, width))
    with ThreadPoolExecutor(threads, "isodask") as pool:
        matrix = _Multiplier.of(part.matrix, threads, pool)
        while True:
            values, block, residuals = _ritz_pairs(matrix, block, constant, count)
            wanted = values[:count]
            gaps = np.maximum(values[-1] - wanted, _EQUAL * wanted)
            excess = residuals / (_TOLERANCE * gaps + _ROUNDING * top)
            if excess.max() <= 1:
                return block[:, :count]

            # Were the whole block one cluster, a cut at its end would magnify none of it.
            cut = max(values[-1], min(1.05 * wanted[-1], (values[-1] + top) / 2), _ROUNDING * top)
            degree = _degree(wanted, excess, cut, top)
            products_left -= degree
            if products_left < 0:
                return None
            dtype = np.dtype("f4" if residuals.max() > _FLOAT32_RESIDUAL * top else "f8")
            _filter(matrix, block, degree, cut, top, dtype)


def _ritz_pairs(matrix: _Multiplier, block: Array, constant: Array, count: int) -> _RitzPairs:
    block = without(block, constant[:, None])
    images = np.zeros_like(block)
    table = empty_table(len(block), block.dtype)
    for columns in spans(block.shape[1], HALF):
        table[:] = block[:, columns]
        matrix.add_product(table, images, columns.start)
    values, rotation = linalg.eigh(block.T @ images, block.T @ block)
    misses = images @ rotation[:, :count]
    del images
    block = block @ rotation
    misses -= block[:, :count] * values[:count]
    # A vertex of little mass counts for nothing in a vector, and for as much as any in the map.
    in_map = _lengths(misses, 1 / constant) / _lengths(block[:, :count], 1 / constant)
    return _RitzPairs(values, block, np.maximum(np.linalg.norm(misses, axis=0), in_map))


def _lengths(vectors: Array, factors: Array) -> Array:
    return np.sqrt(factors**2 @ vectors**2)


def _degree(wanted: Array, excess: Array, cut: float, top: float) -> int:
    """One that shrinks each residual by twice its excess, if the growth at zero allows."""

    def rate(values: Array | float) -> Array:
        return np.arccosh(1 + 2 * (cut - values) / (top - cut))

    needed = (np.arccosh(1 + 2 * excess) / rate(wanted)).max()
    return int(np.ceil(min(needed, np.arccosh(_MOST_GROWTH) / rate(min(wanted[0], 0)))))


def _filter(
    matrix: _Multiplier,
    block: Array,
    degree: int,
    cut: float,
    top: float,
    dtype: np.dtype[np.generic],
) -> None:
    """Multiply the block by Tₙ(x), where x falls from 1 to −1 as an eigenvalue rises from `cut` to
    `top`. The recurrence is T₀ = 1, T₁ = x and Tₙ₊₁ = 2x Tₙ − Tₙ₋₁."""
    # 2x is the offset plus this.
    scaled = matrix.times(-4 / (top - cut), dtype)
    offset = float(2 * (top + cut) / (top - cut))
    earlier, latest, following = (empty_table(len(block), dtype) for _ in range(3))
    for columns in spans(block.shape[1], HALF):
        earlier[:] = 0
        latest[:] = block[:, columns]
        for power in range(degree):
            np.multiply(latest, offset, out=following)
            following -= earlier
            scaled.add_product(latest, following)
            if power == 0:
                following /= 2
            earlier, latest, following = latest, following, earlier
        block[:, columns] = latest
