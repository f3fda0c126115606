"""Small operations on axes that all the eigensolvers share."""

import numpy as np

from isodask_stages.arrays import Array, padded


def without(vectors: Array, basis: Array) -> Array:
    """The vectors less their parts along an orthonormal basis."""
    return vectors - basis @ (basis.T @ vectors)


def signs(axes: Array) -> Array:
    """±1 for each column, making its entry of largest magnitude (the first, in a tie) positive."""
    sizes = np.abs(axes)
    leaders = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
    return np.where(axes[leaders, np.arange(axes.shape[1])] < 0, -1.0, 1.0)


def on_principal_axes(coordinates: Array, counts: Array) -> Array:
    """Centred, and turned so that each axis has more variance than the next. An axis that is lost
    in the rounding of the first becomes zero."""
    centred = coordinates - np.average(coordinates, axis=0, weights=counts)
    _, lengths, axes = np.linalg.svd(centred * np.sqrt(counts)[:, None], full_matrices=False)
    turned = padded(centred @ axes[lengths > 1e-14 * lengths[0]].T, coordinates.shape[1])
    return turned * signs(turned) + 0.0
