"""One record for each metric.

A search compares *reduced* distances, Σ |a − b| to the metric's power, which order pairs as the
metric does and are cheaper. It restores only the few that it keeps.

The options list these names, so this module must not import NumPy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class Metric(NamedTuple):
    #: 1 or 2.
    power: int
    #: From a distance to the reduced distance, and back. They take numbers and arrays.
    reduce: Callable[[Any], Any] = lambda distance: distance
    restore: Callable[[Any], Any] = lambda reduced: reduced
    #: What is done to each row first: a name in `preparation.scaling.ROW_MAPS`.
    row_map: str | None = None
    #: Whether shifting a column leaves every distance as it was.
    ignores_shifts: bool = True


METRICS = {
    "euclidean": Metric(2, lambda distance: distance * distance, lambda reduced: reduced**0.5),
    # For rows of length 1, 1 − cos is half the squared distance.
    "cosine": Metric(
        2,
        lambda distance: 2 * distance,
        lambda reduced: reduced / 2,
        row_map="unit length",
        ignores_shifts=False,
    ),
    "manhattan": Metric(1),
    # The input holds the distances, so a search reads them and computes nothing.
    "precomputed": Metric(1, row_map="not negative"),
}
