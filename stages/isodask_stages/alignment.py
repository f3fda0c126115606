"""The variants of LLE. Each has a quadratic form for a row's *patch*: the row and then its k
neighbours. It is zero for the maps that suit the patch, and their sum is the *alignment matrix*.

Each function takes `local_grams`, and gives patches × (k + 1) × (k + 1).
"""

from typing import Any

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.weights import LLE_REGULARISATION, barycentric

#: A direction with less of its patch's largest variance is rounding.
_FLAT = 1e-13
#: With a smaller α, any reflection would do, and the form is their mean.
_NO_SUM = 1e-10


def _outer(left: Array, right: Array) -> Array:
    return left[:, :, None] * right[:, None, :]


def _with_own_row(matrices: Array) -> Array:
    return np.pad(matrices, ((0, 0), (1, 0), (1, 0)))


def _tangent_coordinates(grams: Array, centring: Array, dims: int) -> Array:
    """patches × (k + 1) × dims, as unit columns. One in which the patch has no extent is zero."""
    values, vectors = np.linalg.eigh(centring @ _with_own_row(grams) @ centring)
    has_extent = values[:, -dims:] > _FLAT * values[:, -1:]
    return centring @ vectors[:, :, -dims:] * has_extent[:, None, :]


def _centring(members: Array) -> Array:
    """Takes the mean off those of each patch that are members, and drops the others."""
    members = members.astype(float)
    mean = _outer(members, members / members.sum(axis=1, keepdims=True))
    return members[:, :, None] * np.eye(members.shape[1]) - mean


def tangent_forms(grams: Array, dims: int, with_own_row: Array) -> Array:
    """LTSA: how far a map is from an affine function of the tangent coordinates."""
    members = np.ones((len(grams), grams.shape[1] + 1), bool)
    members[:, 0] = with_own_row
    centring = _centring(members)
    tangents = _tangent_coordinates(grams, centring, dims)
    return centring - tangents @ tangents.swapaxes(1, 2)


def hessian_forms(grams: Array, dims: int) -> Array:
    """Hessian LLE: the part of a map that is quadratic in the tangent coordinates."""
    k = grams.shape[1]
    tangents = _tangent_coordinates(grams, _centring(np.ones((1, k + 1))), dims)
    one, other = np.triu_indices(dims)
    squares = tangents[:, :, one] * tangents[:, :, other]
    squares -= squares.mean(axis=1, keepdims=True)
    squares -= tangents @ (tangents.swapaxes(1, 2) @ squares)
    basis, lengths, _ = np.linalg.svd(squares, full_matrices=False)
    basis *= lengths[:, None, :] ** 2 > _FLAT
    return basis @ basis.swapaxes(1, 2)


def _tail_ratios(values: Array) -> Array:
    """From k eigenvalues in rising order: the sum of the first s over that of the others, for s
    from 1 to k − 1."""
    values = np.where(values > _FLAT * values[:, -1:], values, 0)
    tails = np.cumsum(values, axis=1)
    heads = tails[:, -1:] - tails[:, :-1]
    return tails[:, :-1] / np.where(heads > 0, heads, 1)


def thicknesses(grams: Array, dims: int) -> Array:
    """Each patch's variance beyond its first `dims` directions, over that within them."""
    if dims >= grams.shape[1]:
        return np.zeros(len(grams))
    return _tail_ratios(np.linalg.eigvalsh(grams))[:, -dims]


def modified_forms(grams: Array, usual_thickness: float) -> Array:
    """Modified LLE: the errors of rebuilding the row by s sets of weights, one for each direction
    in which its patch is thinner than is usual.

    Zhang and Wang's weights are V H + (1 − α) w 1ᵀ. V has those directions, w is LLE's weights,
    and the reflection H gives each column of V H the sum α. The form needs only V Vᵀ, and not H.
    """
    k = grams.shape[1]
    values, vectors = np.linalg.eigh(grams)
    # The patch whose own thickness is the median must not be decided by rounding.
    is_thinner = _tail_ratios(values) <= usual_thickness * (1 - 1e-9)
    sets = np.maximum(is_thinner.sum(axis=1, keepdims=True), 1)
    thin = vectors * (np.arange(k) < sets)[:, None, :]
    projector = _with_own_row(thin @ thin.swapaxes(1, 2))

    sums = np.pad(np.einsum("qks,qs->qk", thin, thin.sum(axis=1)), ((0, 0), (1, 0)))
    alpha = np.linalg.norm(sums, axis=1, keepdims=True) / np.sqrt(sets)
    reflected = sums / np.where(alpha > _NO_SUM, alpha, np.inf)  # V H 1.
    shared = np.c_[-np.ones(len(grams)), (1 - alpha) * barycentric(grams, LLE_REGULARISATION)]
    across = _outer(shared, reflected)
    return projector + across + across.swapaxes(1, 2) + _outer(sets * shared, shared)


def summed(forms: Array, patches: Array, size: int) -> Any:
    """The alignment matrix of some patches, as a CSR array. `patches` has their vertices."""
    from scipy.sparse import csr_array

    width = patches.shape[1]
    lines = np.arange(patches.size + 1, dtype=np.int32)
    shape = patches.size, size
    members = csr_array((np.ones(patches.size), patches.ravel(), lines), shape)
    stacked = csr_array((forms.ravel(), np.tile(patches, width).ravel(), width * lines), shape)
    return members.T.tocsr() @ stacked  # A product adds up repeated entries with no sort.
