"""S, the matrix of squared distances, which the paths stage and the distances stage each define.

It is made in batches whenever it is needed. Blocks of its triangle are sometimes kept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from isodask.recipes.base.stage import Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen.landmarks import rank_landmarks
from isodask_stages.native.lanes import LANES
from isodask_stages.products import Blocking

#: Called with sources in rising order, and whether only the rows from each batch's first source on
#: are wanted. Yields rows × 32 distances for each batch, each of which the next may overwrite.
Batches = Callable[[Array, bool], Iterator[Array]]


@dataclass(frozen=True)
class Distances(ABC):
    """What defines S. Its rows and its sources are numbered by their place in the ordering."""

    #: The stage that its steps belong to.
    stage: ClassVar[Stage]

    #: Up to this size, finding every eigenvalue adds little to the time that S itself takes.
    whole_spectrum: ClassVar[int] = 400
    #: Holds the fields of an `Ordering` and of a `Ranking`.
    ordering: StepResult
    size: int
    dtype: str
    #: If not 0, batches hold whole numbers of this length, in uint16.
    grain: float = field(default=0.0, kw_only=True)

    @property
    def batch_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint16 if self.grain else self.dtype)

    def quantisation_step_for(self, variances: Array) -> float:
        """A grain that is quicker, and fine enough for all but the last of these axes."""
        return 0.0

    @abstractmethod
    def open(self) -> Batches: ...

    def expense(self) -> Literal["slight", "moderate", "high"]:
        """What making S costs, beside writing it once and reading it back."""
        return "high"


def in_batches(
    measure: Callable[[Array, int], Array], width: int, sources: Array, later_only: bool
) -> Iterator[Array]:
    """`Batches`, from a function that measures `width` sources at once against the rows from one
    on. Spare lanes are zero."""
    for group in np.split(sources, range(width, len(sources), width)):
        top = int(group[0]) if later_only else 0
        found = measure(group, top)
        for first in range(0, len(group), LANES):
            part = found[group[first] - top if later_only else 0 :, first : first + LANES]
            batch = np.zeros((len(part), LANES), part.dtype)
            batch[:, : part.shape[1]] = part
            yield batch


def ordering_block(
    order: Array, counts: Array, unit: float, batches: Batches, seed: int
) -> dict[str, Any]:
    """For the vertices in this order. The random choices follow the vertices, not their order."""
    random = np.random.default_rng(seed)
    draws = random.exponential(size=len(order))[order]
    probes = np.flatnonzero(np.isin(order, random.integers(len(order), size=LANES)))
    to_probes = next(batches(probes, False))[:, : len(probes)]
    ranking = rank_landmarks(to_probes, probes, counts[order], draws)
    longest = 2 * float(to_probes.max(axis=0).min())  # Any two vertices are joined through a probe.
    ordering = {"order": order, "counts": counts[order], "unit": unit}
    return {**ordering, **ranking._asdict(), "longest": longest}


def pick_pairs(pairs: Array, sources: Array, batch: Array, first_row: int) -> Array:
    """The distances of those pairs that start at one of a batch's sources."""
    sources = sources.astype(pairs.dtype)  # Or all the pairs would be converted.
    own = pairs[:, slice(*np.searchsorted(pairs[0], (sources[0], sources[-1] + 1)))]
    return batch[own[1] - first_row, np.searchsorted(sources, own[0])]


def measure_block(block: int, distances: Distances) -> Block:
    """A block of the triangle, as its batches one below the other."""
    sources = Blocking(distances.size, mirrored=True).sources_of(range(block, block + 1))
    heights = distances.size - sources[::LANES]
    out = np.empty((heights.sum(), LANES), distances.batch_dtype)
    for batch, stop in zip(distances.open()(sources, True), heights.cumsum(), strict=True):
        out[stop - len(batch) : stop] = batch
    return {"distances": out}


def kept_batches(kept: StepResult, blocking: Blocking, blocks: range) -> Iterator[Array]:
    for block in blocks:
        heights = blocking.size - blocking.sources_of(range(block, block + 1))[::LANES]
        yield from np.split(kept.read(block)["distances"], heights.cumsum()[:-1])
