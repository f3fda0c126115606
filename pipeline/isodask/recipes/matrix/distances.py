"""What defines S. It is made in batches whenever it is needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Stage
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.batches import Batch, as_batches
from isodask_stages.eigen.classical import Ordering
from isodask_stages.eigen.krylov import PRECISIONS, Precision
from isodask_stages.eigen.landmarks import Ranking, rank_landmarks
from isodask_stages.native.lanes import LANES
from isodask_stages.products import Blocking
from isodask_stages.thresholds import THRESHOLDS


class Sources(NamedTuple):
    """The vertices as the rows of S, and as landmarks."""

    ordering: Ordering
    ranking: Ranking
    #: No distance is longer.
    longest: float


class HasSources(Protocol):
    @property
    def ordering(self) -> Ordering: ...

    @property
    def ranking(self) -> Ranking: ...


@dataclass(frozen=True)
class Distances(ABC):
    """The rows and the sources of S are numbered by their place in the ordering."""

    #: The stage that its steps belong to.
    stage: ClassVar[Stage]
    #: The sources in a batch.
    width: ClassVar[int] = LANES
    #: Up to this size, finding every eigenvalue adds little to the time that S itself takes.
    whole_spectrum: ClassVar[int] = 400

    sources: StepResult[HasSources]
    size: int
    dtype: str
    #: If not 0, batches hold whole numbers of this length, in uint16.
    quantisation_step: float = field(default=0.0, kw_only=True)

    @abstractmethod
    def measure(self, sources: Array, later_only: bool) -> Iterator[Array]:
        """The array of each of `batches`."""

    def batches(self, sources: Array, later_only: bool = False) -> Iterator[Batch]:
        """From sources in rising order: to all rows, or to those from a batch's first source on."""
        return as_batches(self.measure(sources, later_only), sources, self.size)

    def ordering(self) -> Ordering:
        return self.sources.read.ordering

    def ranking(self) -> Ranking:
        return self.sources.read.ranking

    def weights(self) -> Array:
        """How many rows of the input each row of S stands for."""
        return self.ordering().counts.astype(float)

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    @property
    def batch_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint16 if self.quantisation_step else self.dtype)

    @property
    def batch_unit(self) -> float:
        return self.quantisation_step or 1.0

    def as_lengths(self, from_a_batch: Array) -> Array:
        return np.multiply(from_a_batch, self.batch_unit, dtype=self.dtype)

    def for_landmarks(self) -> "Distances":
        """In the quickest form that may do for an approximate result."""
        return self

    def quantisation_step_for(self, variances: Array) -> float:
        """One that is quicker, and fine enough for all but the last of these axes."""
        return 0.0

    def expense(self) -> Literal["slight", "moderate", "high"]:
        """What making S costs, beside writing it once and reading it back."""
        return "high"


def rank_sources(
    ordering: Ordering, measure: Callable[[Array, bool], Iterator[Array]], seed: int
) -> Sources:
    """`measure` is as in `Distances`. The random choices follow the vertices, not their order."""
    order = ordering.order
    random = np.random.default_rng(seed)
    draws = random.exponential(size=len(order))[order]
    probes = np.flatnonzero(np.isin(order, random.integers(len(order), size=Distances.width)))
    to_probes = next(measure(probes, False))[:, : len(probes)]
    ranking = rank_landmarks(to_probes, probes, ordering.counts, draws)
    longest = 2 * float(to_probes.max(axis=0).min())  # Any two vertices are joined through a probe.
    return Sources(ordering, ranking, longest)


def block_memory(sizes: Sizes) -> float:
    """A block of the triangle, or one of landmarks with a copy of one band."""
    rows = sizes.n + min(sizes.n, THRESHOLDS.band_rows)
    return FLOAT64 * rows * Blocking(sizes.n, mirrored=True).width
