"""Each local method's eigenproblem."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.scipy_networkx import to_scipy


class Problem(NamedTuple):
    """Minimise yᵀ A y with yᵀ diag(mass) y = 1, where A is zero for a constant y."""

    #: A, scaled by 1/√mass on both sides.
    matrix: Any
    mass: Array
    #: Whether that is not `matrix` itself but matrixᵀ matrix, which has far more entries.
    is_root: bool = False

    @property
    def size(self) -> int:
        return len(self.mass)

    @property
    def constant(self) -> Array:
        """The unit eigenvector that stands for a constant y, and is not wanted."""
        return np.sqrt(self.mass / self.mass.sum())

    def form(self, vectors: Any) -> Any:
        """vectorsᵀ A vectors."""
        images = self.matrix @ vectors
        if self.is_root:
            return images.T @ images
        return vectors.T @ images


class Room(NamedTuple):
    """What a solver may use."""

    #: Is told the bytes that it is about to need, and raises if they are too many.
    reserve: Callable[[float], None]
    #: The result has the same bits on any number.
    threads: int = 1


def lle_problem(lists: NeighborLists, weights: Array, counts: Array) -> Problem:
    """A = (I − W)ᵀ(I − W), where W rebuilds each row from its neighbours."""
    size, k = weights.shape
    rebuild = sparse.csr_array(
        (weights.ravel(), lists.vertices.ravel(), np.arange(size + 1) * k), shape=(size, size)
    )
    root = np.sqrt(counts)
    error = (sparse.eye_array(size) - rebuild) * root[:, None] / root
    return Problem(error.tocsr(), counts.astype(float), is_root=True)


def problem_of(matrix: Any, mass: Array) -> Problem:
    """From A itself, as a CSR array. It is scaled in place."""
    factors = 1 / np.sqrt(mass)
    matrix.data *= factors[matrix.indices]
    matrix.data *= np.repeat(factors, np.diff(matrix.indptr))
    return Problem(matrix, mass.astype(float))


def laplacian_problem(affinities: Graph, mass: Array | None = None) -> Problem:
    """A = D − W, where W has the affinities and D their sums. By default, D is also the mass."""
    weights = to_scipy(affinities)
    degrees = weights.sum(axis=1)
    if mass is None:
        mass = np.where(degrees > 0, degrees, 1.0)
    return problem_of(sparse.diags_array(degrees, format="csr") - weights, mass)
