"""What a square matrix shows of itself: whether it holds distances, or something else."""

from typing import NamedTuple

import numpy as np

from isodask.inputs.checks import rounding_below_zero
from isodask.inputs.chunks import Shape
from isodask.settings.groups import Settings
from isodask_stages.arrays import Rows, dense, stored_values
from isodask_stages.errors import InputError, opt


class Evidence(NamedTuple):
    """Sums over the rows of a square matrix D, which show what it holds."""

    #: uᵀ(D − Dᵀ)v for random u and v.
    skew: float
    #: The squares of all entries, and of the diagonal's.
    squares: float
    diagonal: float
    #: Counts of the entries that are not zero, and of those that are negative.
    entries: float
    negative: float
    #: Counts of the rows whose largest entry is 1, and of the different values.
    peaks_at_one: float
    values: float

    @classmethod
    def of(cls, rows: Rows, first_row: int) -> "Evidence":
        """A chunk's share."""
        u, v = np.random.default_rng(0).standard_normal((2, rows.shape[1]))
        own = slice(first_row, first_row + rows.shape[0])
        rows = rows.astype(float)
        diagonal = np.sum(rows.diagonal(first_row) ** 2)
        np.nan_to_num(stored_values(rows), copy=False)  # A distance must be missing both ways.
        values = stored_values(rows).ravel()
        at_one = int(np.sum(abs(dense(rows.max(axis=1)) - 1) < 1e-5))
        negative = different = 0
        if values.size:
            negative = int(np.sum(values < -rounding_below_zero(values)))
        if at_one == rows.shape[0]:
            different = len(np.unique(values[values > 0]))
        return cls(
            skew=u[own] @ (rows @ v) - v[own] @ (rows @ u),
            squares=float(values @ values),
            diagonal=diagonal,
            entries=np.sum(values != 0),
            negative=negative,
            peaks_at_one=at_one,
            values=different,
        )

    @property
    def symmetric(self) -> bool:
        return bool(abs(self.skew) <= 1e-5 * np.sqrt(self.squares))

    def has_zero_diagonal(self, size: int) -> bool:
        return bool(self.diagonal / size <= 1e-6 * self.squares / max(self.entries, 1))

    def suggests_distances(self, size: int) -> bool:
        plausible = size > 2 and self.entries > 0 and not self.negative
        return bool(plausible and self.symmetric and self.has_zero_diagonal(size))

    def check_distances(self, size: int, sparse: bool) -> None:
        if not self.has_zero_diagonal(size):
            raise InputError(
                "The precomputed matrix has a diagonal that is not zero, so it does not hold "
                "distances. If it holds similarities, convert them first."
            )
        if not sparse and not self.symmetric:
            raise InputError(
                "The precomputed matrix is not symmetric. Give (D + D.T) / 2, in full."
            )
        # UMAP weighs each row's nearest neighbour with 1, and the others with less.
        few = self.entries < size**2 / 2 and self.symmetric
        if few and self.peaks_at_one == size and self.values > size:
            raise _not_distances("In every row the largest value is 1")


def _not_distances(sign: str) -> InputError:
    return InputError(
        f"{sign}, so the precomputed matrix holds connectivities, which are large for rows that "
        "are near. Give the distances: in AnnData, those of obsp['distances']."
    )


def check_square(shape: Shape, settings: Settings) -> None:
    """Of an input that holds distances."""
    if not settings.distance.is_precomputed:
        return
    if shape.rows != shape.features:
        raise InputError(
            f"Precomputed distances must be square, and the input is {shape.rows} × "
            f"{shape.features}."
        )
    if shape.sparse and settings.algorithm.family in ("direct", "stress"):
        raise InputError(
            f"MDS takes no sparse graph. Give a dense matrix, or use {opt.method('isomap')}."
        )


def passes_for_distances(evidence: Evidence, shape: Shape, settings: Settings) -> bool:
    """Whether an input that was given as features looks like distances. Raises if one that was
    given as distances does not."""
    if not settings.distance.is_precomputed:
        return evidence.suggests_distances(shape.rows)
    evidence.check_distances(shape.rows, shape.sparse)
    return False


def check_key(key: str | None, metric: object) -> None:
    if str(metric).lower() == "precomputed" and str(key).lower().endswith("connectivities"):
        raise _not_distances(f"{opt.key} is {key}")
