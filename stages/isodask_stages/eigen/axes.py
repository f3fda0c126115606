"""Small operations on axes that all the eigensolvers share."""

import numpy as np

from isodask_stages.arrays import Array


def without(vectors: Array, basis: Array) -> Array:
    """The vectors less their parts along an orthonormal basis."""
    return vectors - basis @ (basis.T @ vectors)


def signs(axes: Array) -> Array:
    """±1 for each column, making its entry of largest magnitude (the first, in a tie) positive."""
    sizes = np.abs(axes)
    leaders = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
    return np.where(axes[leaders, np.arange(axes.shape[1])] < 0, -1.0, 1.0)


def padded(array: Array, dims: int) -> Array:
    """The array with its last axis cut, or filled with zeros, to `dims`."""
    out = np.zeros((*array.shape[:-1], dims))
    out[..., : array.shape[-1]] = array[..., :dims]
    return out
