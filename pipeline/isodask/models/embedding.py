"""What a fit says of its training rows: their coordinates, their marks and their identities."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from isodask.models.schema import Indices, Numbers, Part
from isodask.recipes.fit import Fit
from isodask.recipes.generalize import Restored
from isodask_stages.arrays import Array, looked_up


@dataclass
class Embedding(Part):
    coordinates: Annotated[Array, Numbers("float64", "vertices", "dims")]
    #: Each row's vertex. -1 for a row that was dropped.
    vertices: Annotated[Array, Indices("int32", "rows", into="vertices", least=-1)]

    @classmethod
    def of(cls, fit: Fit) -> "Embedding":
        return cls(fit.placed.read.coordinates, fit.stored_points.vertices.read.of_rows)

    @property
    def dims(self) -> int:
        return int(self.coordinates.shape[1])

    def per_row(self, values: Array, absent: Any = np.nan) -> Array:
        """From a value for each vertex to one for each row."""
        return looked_up(values, self.vertices, absent)


@dataclass
class Marks(Part):
    """What a method that denoises found of each vertex."""

    denoised: Annotated[Array, Numbers("bool", "vertices")]
    outlier_score: Annotated[Array, Numbers("float64", "vertices")]

    @classmethod
    def of(cls, fit: Fit) -> "Marks | None":
        if not fit.denoised:
            return None
        restored = fit.placed.expect(Restored).read
        return cls(restored.denoised, restored.outlier_score)

    def per_row(self, embedding: Embedding) -> "Marks":
        return Marks(embedding.per_row(self.denoised, False), embedding.per_row(self.outlier_score))


@dataclass
class Identities(Part):
    """Each vertex's row of the input, and the hash by which a copy of that row is known."""

    rows: Annotated[Array, Indices("int64", "vertices", into="rows", distinct=True)]
    hashes: Annotated[Array, Numbers("uint64", "vertices", "two")]

    @classmethod
    def of(cls, fit: Fit) -> "Identities":
        vertices = fit.stored_points.vertices.read
        return cls(vertices.rows, vertices.hashes)
