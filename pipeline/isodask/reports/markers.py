"""Which rows of a picture are drawn, where, and in what order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.reports.content import Picture

#: Past this ratio of the axes' extents, one scale for both would flatten the picture to a line.
MOST_ELONGATED = 12


@dataclass(frozen=True)
class Markers:
    #: Row numbers from 0, shuffled, so that no class hides another by coming last in the file.
    rows: NDArray[Any]
    #: len(rows) × at least 2. A one-dimensional embedding gets a random second axis.
    places: NDArray[Any]
    denoised: NDArray[Any]


def markers(picture: Picture, axes: int = 2) -> Markers:
    random = np.random.default_rng(0)
    coordinates = picture.coordinates[:, :axes]
    rows = random.permutation(np.flatnonzero(np.isfinite(coordinates).all(axis=1)))
    places = coordinates[rows].astype(float)
    if places.shape[1] == 1:
        places = np.column_stack([places, random.random(len(rows))])
    if picture.denoised is None:
        denoised = np.zeros(len(rows))
    else:
        denoised = picture.denoised[rows]
    return Markers(rows, places, denoised.astype(bool))
