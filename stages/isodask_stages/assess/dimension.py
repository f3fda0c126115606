"""The intrinsic dimension, from the principal axes of neighbourhoods of growing size.

Small neighbourhoods see the noise, and large ones the curvature. Between those, a manifold's
neighbourhoods are flat: d axes hold nearly equal shares of the variance, and the next holds little.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array

#: So many neighbourhoods are looked at. Of a large one, only so many rows are.
_CENTRES, _MEMBERS = 64, 128
#: The rows in the smallest neighbourhood. Each next size is twice the last.
_FINEST = 16
#: A neighbourhood has jumped to another cluster if this share of its radius holds no row.
_GAP = 0.25
#: A dimension is clear from this clarity, if this share of the neighbourhoods find it too. A cube
#: of five dimensions reaches 0.45, and images stay under 0.25.
_CLEAR, _AGREED = 0.35, 0.9


class LocalDimension(NamedTuple):
    """At one scale."""

    #: The rows in a neighbourhood.
    neighbors: int
    dimension: int
    #: d (s_d − s_{d+1}), of the median shares s of the variance. It is 1 for a flat, round patch.
    clarity: float
    #: The share of the neighbourhoods in which it is at least half as clear as any other.
    agreement: float

    @property
    def is_clear(self) -> bool:
        return self.clarity >= _CLEAR and self.agreement >= _AGREED


def _variance_shares(distances: Array) -> Array:
    """Of a neighbourhood's principal axes, by classical scaling. The largest is first."""
    if not distances.any():
        return np.zeros(len(distances))
    squares = (distances / distances.max()) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    variances = np.maximum(-np.linalg.eigvalsh(squares), 0)
    return variances / variances.sum()


def _clarities(shares: Array) -> Array:
    """Of each dimension from 1, along the last axis. Any m rows lie flat in m − 1 dimensions, so
    they can only show up to half as many."""
    most = shares.shape[-1] // 2
    return np.arange(1, most + 1) * -np.diff(shares[..., : most + 1])


def _has_gap(radii: Array) -> bool:
    """In many dimensions even the nearest row is far, so the centre itself does not count."""
    return bool(np.diff(radii[1:]).max() > _GAP * radii[-1])


def local_dimensions(distances: Array) -> list[LocalDimension]:
    """At 16 neighbours, 32 and so on, up to a quarter of the rows. `distances` has those among
    rows in a random order."""
    from_centres = distances[:_CENTRES]
    order = np.argsort(from_centres, axis=1, kind="stable")
    radii = np.take_along_axis(from_centres, order, axis=1)
    curve = []
    count = _FINEST
    while count <= order.shape[1] / 4:
        places = np.linspace(0, count - 1, min(count, _MEMBERS)).round().astype(int)
        shares = np.array([_variance_shares(distances[np.ix_(m, m)]) for m in order[:, places]])
        typical = _clarities(np.median(shares, axis=0))
        each = _clarities(shares)
        agrees = each[:, typical.argmax()] >= each.max(axis=1) / 2
        has_gap = np.array([_has_gap(own) for own in radii[:, :count]])
        agreement = float(np.mean(agrees & ~has_gap))
        dimension = int(typical.argmax()) + 1
        curve.append(LocalDimension(count, dimension, float(typical.max()), agreement))
        count *= 2
    return curve


def intrinsic_dimension(curve: list[LocalDimension]) -> int | None:
    """That of the clearest scale, if any is clear. Where it rises with the scale, the larger
    neighbourhoods only see the manifold bend, so they do not count."""
    clear = []
    lowest = np.inf
    for scale in curve:
        if scale.is_clear and scale.dimension <= lowest:
            clear.append(scale)
        if scale.clarity >= _CLEAR:
            lowest = min(lowest, scale.dimension)
    if not clear:
        return None
    return max(clear, key=lambda scale: scale.clarity).dimension
