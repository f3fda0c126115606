"""Subspace iteration with a Chebyshev filter (Zhou, Saad, Tiago and Chelikowsky, 2006).

A block of vectors is multiplied by a polynomial of the matrix that stays within ±1 above a cut,
and grows quickly below it. The block's own eigenvalues then give a better cut. That needs only
products, which take 16 vectors at once in the lanes.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg

from isodask_stages.arrays import Array, whole_groups
from isodask_stages.eigen.krylov import EQUAL
from isodask_stages.eigen.sparse.blocks import BandedMatrix
from isodask_stages.eigen.sparse.problems import Problem
from isodask_stages.sparse_products import empty_block

#: The share of an axis that may lie outside the block.
_TOLERANCE = 1e-6
#: Residuals, as shares of the largest eigenvalue: the least that float64 reaches, and the least
#: that float32 is used for.
_ROUNDING, _FLOAT32_RESIDUAL = 1e-14, 1e-5
#: The most that one filter magnifies anything, so that the rest keeps some digits in float32.
_MOST_GROWTH = 1e4
#: Few solutions take under the first number of products. After the second, it is given up.
_FEWEST_PRODUCTS, _MOST_PRODUCTS = 50, 20_000


def _block_width(count: int) -> int:
    """With spare vectors, whose eigenvalues set the cut well above the wanted ones."""
    return whole_groups(count + max(8, count // 2))


def smallest_span(
    part: Problem, count: int, operations: float, seed: int, threads: int
) -> Array | None:
    """None if it would take more than so many multiplications."""
    width = _block_width(count)
    products_left = min(operations / (part.matrix.nnz * width), _MOST_PRODUCTS)
    if products_left < _FEWEST_PRODUCTS:
        return None
    constant = part.constant
    top = float((abs(part.matrix) @ constant / constant).max())  # Gershgorin's bound.
    block = empty_block((part.size, width), float)
    np.random.default_rng(seed).standard_normal(out=block)
    with ThreadPoolExecutor(threads, "isodask") as pool:
        matrix = BandedMatrix.of(part.matrix, pool)
        while True:
            values, residuals = _turn_to_ritz_vectors(matrix, block, constant, count)
            wanted = values[:count]
            gaps = np.maximum(values[-1] - wanted, EQUAL * wanted)
            excess = residuals / (_TOLERANCE * gaps + _ROUNDING * top)
            if excess.max() <= 1:
                return block[:, :count]

            # Were the whole block one cluster, a cut at its end would magnify none of it.
            cut = max(values[-1], min(1.05 * wanted[-1], (values[-1] + top) / 2), _ROUNDING * top)
            degree = _degree(wanted, excess, cut, top)
            products_left -= degree
            if products_left < 0:
                return None
            dtype = np.float32 if residuals.max() > _FLOAT32_RESIDUAL * top else np.float64
            _filter(matrix, block, degree, cut, top, dtype)


def _turn_to_ritz_vectors(
    matrix: BandedMatrix, block: Array, constant: Array, count: int
) -> tuple[Array, Array]:
    """Make the block the best approximations within its span, the smallest first. Returns their
    eigenvalues, and the residuals of the wanted ones."""
    along_constant = constant @ block
    images = empty_block(block.shape, float)

    def centre(rows: slice) -> None:
        block[rows] -= constant[rows, None] * along_constant
        images[rows] = 0

    def products(rows: slice) -> Array:
        return np.array([block[rows].T @ images[rows], block[rows].T @ block[rows]])

    matrix.in_bands(centre)
    matrix.step(0.0, block, images)
    values, rotation = linalg.eigh(*np.sum(matrix.in_bands(products), axis=0))

    def turn(rows: slice) -> Array:
        block[rows] = block[rows] @ rotation
        wanted = block[rows, :count]
        misses = (images[rows] @ rotation[:, :count] - wanted * values[:count]) ** 2
        in_map = constant[rows] ** -2
        return np.array([misses.sum(axis=0), in_map @ misses, in_map @ wanted**2])

    misses, misses_in_map, lengths_in_map = np.sum(matrix.in_bands(turn), axis=0)
    # A vertex of little mass counts for nothing in a vector, and for as much as any in the map.
    return values, np.sqrt(np.maximum(misses, misses_in_map / lengths_in_map))


def _degree(wanted: Array, excess: Array, cut: float, top: float) -> int:
    """One that shrinks each residual by twice its excess, if the growth at zero allows."""

    def rate(values: Array | float) -> Array:
        return np.arccosh(1 + 2 * (cut - values) / (top - cut))

    needed = (np.arccosh(1 + 2 * excess) / rate(wanted)).max()
    return int(np.ceil(min(needed, np.arccosh(_MOST_GROWTH) / rate(min(wanted[0], 0)))))


def _filter(
    matrix: BandedMatrix, block: Array, degree: int, cut: float, top: float, dtype: type
) -> None:
    """Multiply the block by Tₙ(x), where x falls from 1 to −1 as an eigenvalue rises from `cut` to
    `top`. The recurrence is T₀ = 1, T₁ = x and Tₙ₊₁ = 2x Tₙ − Tₙ₋₁."""
    # 2x is the offset plus this.
    scaled = matrix.times(-4 / (top - cut), dtype)
    offset = float(2 * (top + cut) / (top - cut))
    earlier, latest = (empty_block(block.shape, dtype) for _ in range(2))
    earlier[:] = block
    latest[:] = 0
    scaled.step(offset, earlier, latest)
    latest /= 2
    for _ in range(degree - 1):
        scaled.step(offset, latest, earlier)
        earlier, latest = latest, earlier
    block[:] = latest
