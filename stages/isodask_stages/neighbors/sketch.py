"""Short stand-ins for rows. Two sketches are never further apart than their rows are."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, spans
from isodask_stages.distances.matrix import norms
from isodask_stages.distances.pairs import SMALLEST

_STRIP_VALUES = 2**17
#: A difference of two squared lengths under this share of them has lost too many digits.
_CANCELLED = 1e-3


class Sketcher(NamedTuple):
    """A sketch is a row's place on some orthonormal axes, and then its distance from their span.
    With no axes, it is the whole row."""

    origin: Array
    #: features × axes.
    axes: Array

    @property
    def width(self) -> int:
        if self.axes.size:
            return self.axes.shape[1] + 1
        return len(self.origin)

    def __call__(self, rows: Array) -> Array:
        if not self.axes.size:
            return rows - self.origin
        out = np.empty((len(rows), self.width))
        step = max(32, _STRIP_VALUES // rows.shape[1])
        for strip in spans(len(rows), step):
            moved = rows[strip] - self.origin
            out[strip, :-1] = along = moved @ self.axes
            whole = norms(moved, 2)
            rest = whole - norms(along, 2)
            cancelled = rest < _CANCELLED * whole
            if cancelled.any():
                rest[cancelled] = norms(moved[cancelled] - along[cancelled] @ self.axes.T, 2)
            out[strip, -1] = np.sqrt(rest)
        return out

    def rounding(self, sketches: Array) -> Array:
        """How much further from these sketches rounding can have put their neighbours' sketches."""
        lengths = np.sqrt(norms(sketches, 2))
        return 2e-14 * (len(self.origin) + self.width) * np.sqrt(self.width) * lengths + SMALLEST


def leading_axes(centred: Array, count: int) -> Array:
    """Roughly the principal axes of these rows, by a randomised SVD. Any orthonormal axes give
    right bounds, and better ones give tighter bounds."""
    lengths = np.sqrt(norms(centred, 2))
    # No far row may outweigh the rest.
    usual = np.quantile(lengths, 0.9) or 1.0
    rows = (centred / np.maximum(lengths, usual)[:, None]).astype(np.float32)
    mixtures = np.random.default_rng(0).standard_normal((len(rows), count), np.float32)
    basis = np.linalg.qr((rows.T @ (rows @ (rows.T @ mixtures))).astype(float))[0]
    scores = rows @ basis.astype(np.float32)
    return basis @ np.linalg.eigh((scores.T @ scores).astype(float))[1][:, ::-1]
