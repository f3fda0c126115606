"""PCA and LDA, from a scatter matrix in whichever is smaller: the features or the rows."""

from collections.abc import Iterable

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import signs, without
from isodask_stages.errors import InputError
from isodask_stages.preparation.centred import Centred
from isodask_stages.preparation.scaling import Moments

#: LDA's ridge, as a share of a standardised column's variance.
RIDGE = 1e-4
#: A scatter matrix squares the range of the data, so it gives only the variances above this share
#: of its largest to eight digits. PCA finds the rest with those axes taken out of the rows.
SCATTER_RANGE = 1e-8
_TIE = 1e-9
#: The rows are added up a tile at a time.
_LONGEST_SUM = 2048
_EPSILON = float(np.finfo(float).eps)


def spectrum(scatter: Array, floor: float) -> tuple[Array, Array]:
    """The eigenpairs above this share of the largest, the largest first."""
    values, vectors = np.linalg.eigh(scatter)
    rank = (values > floor * values[-1]).sum()
    return values[::-1][:rank], vectors[:, ::-1][:, :rank]


def row_weights(values: Array, vectors: Array) -> Array:
    """From the eigenpairs of the rows' Gram matrix: each principal axis as a sum of the rows."""
    return vectors / np.sqrt(values)


def deflate(vectors: Array, axes: Array) -> Array:
    """The vectors less their parts along orthonormal axes. After the second round even a tiny
    entry is right to its last digits, as it must be if its column is in huge units."""
    return without(without(vectors, axes), axes)


def extend(axes: Array, vectors: Array) -> Array:
    """Orthonormal axes, followed by the vectors made orthonormal in turn (Gram–Schmidt)."""
    basis = np.asfortranarray(np.hstack([axes, vectors]))
    for column in range(axes.shape[1], basis.shape[1]):
        new = deflate(basis[:, column], basis[:, :column])
        basis[:, column] = new / np.linalg.norm(new)
    return basis


def power_step(settled: Array, images: Array, values: Array) -> Array:
    """Axes from their images under the scatter matrix, after the settled ones. This step of the
    power method makes even an axis's tiny entries right."""
    return extend(settled, images / values)


def rounding_scatter(columns: Moments) -> Array:
    """For each column, the scatter that rounding its values, and products with them, can fake.

    Beside a far row, all the others are equal but for their last digits. Their roundings then add
    up within a sum, rather than cancel.
    """
    stored = columns.total * (2 * _EPSILON * columns.mean) ** 2
    roundings = 64 + 4 * min(columns.total[0], _LONGEST_SUM)
    computed = (roundings * _EPSILON) ** 2 * columns.spread
    return np.where(columns.low < columns.high, stored + computed, 0)


def dims_for_share(values: Array, total: float, share: float) -> int:
    """The fewest axes that hold this share of the total; one more than given if none do."""
    return int(np.searchsorted(np.cumsum(values), share * total * (1 - 1e-12))) + 1


def tied_groups(values: Array, dims: int) -> list[slice]:
    """Runs of equal eigenvalues, up to the run that holds the last wanted one."""
    starts = np.flatnonzero(np.r_[True, values[1:] < values[:-1] * (1 - _TIE), True]).tolist()
    return [slice(start, stop) for start, stop in zip(starts, starts[1:]) if start < dims]  # noqa: B905, RUF007


def canonical_axes(values: Array, axes: Array, dims: int) -> Array:
    """The first `dims` axes, in a form that does not depend on the eigensolver.

    Among equal eigenvalues any rotation is valid, and rounding would pick one. Instead, each axis
    points as nearly as it can along one feature. For a lone eigenvalue that only fixes the sign.
    """
    settled = []
    for group in tied_groups(values, dims):
        free = axes[:, group]
        for _ in range(group.start, min(group.stop, dims)):
            reach = np.sqrt(np.einsum("ij,ij->i", free, free))
            direction = free[(reach >= reach.max() * (1 - 1e-6)).argmax()]
            direction = direction / np.linalg.norm(direction)
            settled.append(free @ direction)
            free = free - np.outer(settled[-1], direction)
    result = np.column_stack(settled)
    return result * signs(result)


def discriminants(values: Array, class_sums: Array, counts: Array) -> tuple[Array, Array]:
    """Solve S_b w = λ (S_w + ρ I) w in the basis where the total scatter is diag(values).

    `class_sums` is classes × basis, of centred rows. As S_w = S_t − S_b, the same w solve
    S_b w = μ (S_t + ρ I) w with λ = μ / (1 − μ), which is one small SVD. The axes have unit
    variance within classes.
    """
    total = counts.sum()
    whitening = 1 / np.sqrt(values + RIDGE * total)
    between = class_sums / np.sqrt(counts)[:, None] * whitening
    _, singular, directions = np.linalg.svd(between, full_matrices=False)
    shares = singular[singular > 1e-7][: len(counts) - 1] ** 2
    if not len(shares):
        raise InputError(
            "Every class has the same mean, so LDA has no direction that separates them. "
            "Try a method that is not linear, such as s-isomap."
        )
    axes = directions[: len(shares)].T * whitening[:, None]
    return shares / (1 - shares), axes * np.sqrt(total / (1 - shares))


def class_sums_from_gram(values: Array, vectors: Array, labels: Array) -> Array:
    """Each class's sum of rows along the principal axes, from the Gram matrix's eigenpairs."""
    sums = np.zeros((labels.max() + 1, len(values)))
    np.add.at(sums, labels, vectors * np.sqrt(values))
    return sums


def class_sums_from_tiles(
    tiles: Iterable[tuple[Array, Centred]], labels: Array, axes: Array
) -> Array:
    """The same, from the rows themselves. Each tile comes with its rows' numbers."""
    sums = np.zeros((labels.max() + 1, len(axes)))
    for numbers, rows in tiles:
        present, local = np.unique(labels[numbers], return_inverse=True)
        membership = np.eye(len(present))[local]
        sums[present] += rows.transposed_times(membership).T
    return sums @ axes


def loadings(axes: Array, images: Array, scale: Array) -> Array:
    """The regression of the rows on their coordinates along `axes`, in the units before `scale`.
    `images` span the same space, multiplied by the scatter matrix."""
    standardised = images @ np.linalg.pinv(axes.T @ images)
    return standardised / np.where(scale > 0, scale, np.inf)
