"""Evidence that an eigensolver has missed nothing.

Small residuals show that some pairs are eigenpairs, but not that they are the largest: a good guess
may lack a larger one altogether. Either of two things rules that out.

- The Frobenius norm bounds every eigenvalue outside the basis. That is certain and costs no pass,
  but it is too coarse where the spectrum has a long tail.
- A *witness* is a few Gaussian columns. Each pass takes from it only what has no part along a
  missing eigenvector. So if one exists, the witness stays as long as its random part along it.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import without

#: A witness's part along any one direction has a length of χ with this many degrees of freedom.
#: The chance that it is shorter than the limit is one in a million.
WITNESS_COLUMNS, _WITNESS_LIMIT = 6, 0.19
#: The error that eigenvectors outside the basis may at worst leave in an axis.
_WORST_ERROR = 4e-3


class RitzPairs(NamedTuple):
    """All those of a basis, the largest first."""

    values: Array
    #: The Ritz vectors are basis × rotation.
    rotation: Array
    basis: Array
    #: The operator applied to the basis.
    images: Array


def frobenius_rules_out(ritz: RitzPairs, dims: int, threshold: float, frobenius: float) -> bool:
    """Whether an operator with at most this Frobenius norm can have no further eigenvalue above the
    threshold, nor one so near below it that a wanted axis would lean towards it."""
    wanted, unwanted = ritz.values[:dims], ritz.values[dims:]
    if frobenius == np.inf or wanted[-1] <= 0:
        return False
    known = 2 * np.vdot(ritz.images, ritz.images) - ritz.values @ ritz.values
    outside = np.sqrt(max(frobenius**2 - known, 0))
    if outside >= wanted[-1]:
        return False
    products = ritz.rotation.T @ (ritz.images.T @ ritz.images) @ ritz.rotation
    squared_residuals = np.maximum(products.diagonal() - ritz.values**2, 0)
    # The Schur complement: each unwanted pair may raise what lies outside by so much.
    raised = outside + (squared_residuals[dims:] / (threshold - unwanted)).sum()
    if raised >= threshold:
        return False
    errors = np.sqrt(squared_residuals[:dims]) / wanted * outside / (wanted - outside)
    return bool(errors.max() <= _WORST_ERROR)


def shortened(witness: Array, ritz: RitzPairs, pairs: Array, threshold: float) -> Array:
    """The witness without its parts along some Ritz pairs that lie below the threshold μ.

    An eigenvector of μ is orthogonal to (μ − B) y for any y, so those may be subtracted, as
    conjugate gradients would. The part along an eigenvector above μ only grows by that.
    """
    rotation = ritz.rotation[:, pairs]
    parts = rotation.T @ (ritz.basis.T @ witness)
    solution = rotation @ (parts / (threshold - ritz.values[pairs, None]))
    return witness + ritz.images @ solution - ritz.basis @ (threshold * solution)


def unexplained(witness: Array, ritz: RitzPairs, found: int, threshold: float) -> Array:
    """What the basis leaves of the witness. The first `found` pairs are not missing, so the parts
    along them are simply dropped."""
    others = np.arange(found, len(ritz.values))
    return without(shortened(witness, ritz, others, threshold), ritz.basis)


def witness_rules_out(left: Array) -> bool:
    """Whether what is left of it is too short to hold its part along any one direction."""
    largest_square = np.linalg.eigvalsh(left.T @ left).max()
    return bool(largest_square < _WITNESS_LIMIT**2)
