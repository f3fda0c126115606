"""Lanczos's method on the inverse of a sparse matrix, whose smallest eigenvalues that makes the
largest by far."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import without
from isodask_stages.eigen.sparse.factoring import Factorisation, factorise
from isodask_stages.eigen.sparse.problems import Problem, Room
from isodask_stages.errors import RunError, opt

#: The spare vectors in the basis and the most restarts, in one attempt after the other. Eigenvalues
#: that are equal but for their last digits need room in the basis for all.
_ATTEMPTS = (6, 100), (120, 2000)
#: This share of the diagonal makes the matrix regular, and is too little to move an axis.
_SHIFT = 1e-14
#: An eigenvalue of the inverse under this share of the largest is swamped by that one's rounding.
_RANGE = 1e-3


def smallest_span(part: Problem, count: int, seed: int, room: Room) -> Array:
    shift = _SHIFT * part.matrix.diagonal().max()
    factors = factorise(part.matrix + sparse.eye_array(part.size) * shift, room.reserve)
    for spare, restarts in _ATTEMPTS:
        lanczos = _Lanczos(factors, part.is_root, np.random.default_rng(seed), spare, restarts)
        with suppress(ArpackNoConvergence):
            return lanczos.next_vectors(part.constant[:, None], count)
    raise RunError(f"The eigensolver did not converge. Try other {opt.dims}.")


@dataclass
class _Lanczos:
    """Each of its methods leaves out the `known` eigenvectors, which is called deflation."""

    factors: Factorisation
    is_root: bool
    random: np.random.Generator
    spare: int
    restarts: int

    def next_vectors(self, known: Array, count: int) -> Array:
        """Those that are far below the largest are found again, with the others taken out."""
        wanted = known.shape[1] + count
        while known.shape[1] < wanted:
            values, vectors = self._with_all_copies(known, wanted - known.shape[1])
            is_accurate = np.abs(values) >= _RANGE * np.abs(values).max()
            known = np.c_[known, vectors[:, is_accurate]]
        return known[:, -count:]

    def _with_all_copies(self, known: Array, count: int) -> tuple[Array, Array]:
        """One run sees one vector of each eigenspace, and so may skip the copies of a repeated
        eigenvalue. So it is run again with all that it found taken out, until that shows nothing
        larger."""
        values, vectors = self._run(known, count, 1e-10)
        for _ in range(count - 1):
            found = np.asfortranarray(np.c_[known, vectors])
            least = np.abs(values).argmin()
            (rough,), _ = self._run(found, 1, 1e-4)
            if abs(rough) <= abs(values[least]) * (1 + 1e-8):
                break
            (values[least],), vectors[:, [least]] = self._run(found, 1, 1e-10)
        return values, vectors

    def _run(self, known: Array, count: int, tolerance: float) -> tuple[Array, Array]:
        """Rounding may make an eigenvalue near zero negative, so it takes the largest in size."""
        start = without(self.random.standard_normal(len(known)), known)
        options = {"ncv": 2 * count + self.spare, "maxiter": self.restarts, "tol": tolerance}
        values, vectors = eigsh(self._inverse(known), count, v0=start, which="LM", **options)
        return values, without(vectors, known)  # The next run would magnify what is left of those.

    def _inverse(self, known: Array) -> LinearOperator:
        """With a root, it takes two solves. The first magnifies any trace of a known vector so much
        that its image must be taken out before the second."""
        solve, solve_transposed = self.factors
        if self.is_root:
            images = np.linalg.qr(solve_transposed(known))[0]

        def multiply(vector: Array) -> Array:
            vector = without(vector, known)
            if self.is_root:
                vector = without(solve_transposed(vector), images)
            return without(solve(vector), known)

        return LinearOperator((len(known),) * 2, multiply, dtype=float)
