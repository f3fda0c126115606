"""Where a fit's points are in the store."""

from dataclasses import dataclass, field, replace

from isodask.inputs.chunks import Chunks
from isodask.inputs.index import StoredIndex
from isodask.inputs.learned import (
    ColumnScaling,
    Medians,
    Normalization,
    Projection,
    Vertices,
    filling,
)
from isodask.inputs.points import Points
from isodask.store.results import StepResult
from isodask_stages.metrics import EUCLIDEAN, Metric
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.preparation.weighting import Weighting


@dataclass(frozen=True)
class StoredPoints:
    """It is small enough to send to any task, which opens it to get the `Points` themselves."""

    chunks: Chunks
    vertices: StepResult[Vertices]
    size: int
    medians: StepResult[Medians] | None = None
    normalization: StepResult[Normalization] | None = None
    scaling: StepResult[ColumnScaling] | None = None
    #: If `chunks` holds principal components: their axes, and the input that they are from.
    projection: StepResult[Projection] | None = None
    input: Chunks | None = None
    weighting: StepResult[Weighting] | None = None
    metric: Metric = EUCLIDEAN
    index: StoredIndex | None = None
    #: Of a dense precomputed matrix. It follows from the rest, and so is in no key.
    missing_pairs: int = field(default=0, compare=False)

    @property
    def is_graph(self) -> bool:
        """Whether the input has the distances between some pairs of rows, and no more."""
        return self.metric.is_precomputed and self.chunks.shape.sparse

    @property
    def has_whole_features(self) -> bool:
        """False where the input holds distances, or its features have holes."""
        return not (self.metric.is_precomputed or self.metric.allows_nan)

    def preparation(self) -> Preparation:
        """From a row of the input to a point."""
        found = filling(self.medians)
        if self.normalization:
            learned = self.normalization.read
            found = found._replace(
                normalize=learned.how, row_total=learned.row_total, zero_share=learned.zero_share
            )
        if self.scaling:
            scaling = self.scaling.load()
            found = found._replace(shift=scaling.shift, scale=scaling.scale)
        if self.projection:
            projection = self.projection.load()
            found = found._replace(pca_mean=projection.mean, pca_axes=projection.axes)
        if self.weighting:
            weighting = self.weighting.load()
            found = found._replace(stretch=weighting.stretch, whitening=weighting.whitening)
        return found

    def with_vertices(self, vertices: StepResult[Vertices]) -> "StoredPoints":
        """Other rows of the same input, prepared in the same way."""
        return replace(self, vertices=vertices, size=vertices.read.size, index=None)

    def in_features(self) -> "StoredPoints":
        """The same vertices by their own columns: before any projection, and whatever the
        metric."""
        plain = replace(self, metric=EUCLIDEAN, weighting=None, index=None)
        return replace(plain, chunks=self.input or self.chunks, projection=None, input=None)

    def open(self) -> Points:
        unapplied = self
        if self.projection:  # The chunks hold the components, so only the weighting is left.
            unapplied = replace(
                self, medians=None, normalization=None, scaling=None, projection=None
            )
        rows = self.vertices.read.rows
        return Points(self.chunks, rows, unapplied.preparation(), self.metric, self.normalization)
