"""The rule of PCA and LDA."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from isodask.models.placing import TrainingMap
from isodask.models.rules.base import Rule
from isodask.models.schema import Numbers
from isodask.recipes.eigen.linear.axes import LinearAxes
from isodask.recipes.fit import Fit
from isodask_stages.arrays import Array, Rows
from isodask_stages.graph import Graph
from isodask_stages.preparation.centred import Centred


@dataclass
class Linear(Rule):
    """Project on the axes."""

    name = "linear"
    mean: Annotated[Array, Numbers("float64", "features")]
    axes: Annotated[Array, Numbers("float64", "features", "dims")]
    #: For axes that are not orthogonal: the regression of the rows on their coordinates.
    loadings: Annotated[Array | None, Numbers("float64", "features", "dims")] = None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        solved = fit.solved.expect(LinearAxes).read
        return cls(solved.mean, solved.axes, solved.loadings)

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            yield Centred(rows, self.mean).times(self.axes)

    def spacing(self, coordinates: Array, graph: Graph | None) -> float:
        """No row is too far to project."""
        return np.inf

    @cached_property
    def _plane(self) -> Array:
        """The orthonormal axes that are nearest to `axes`. An axis that is zero stays so."""
        left, values, right = np.linalg.svd(self.axes, full_matrices=False)
        return (left * (values > 1e-12 * values.max())) @ right

    def outlines(self, rows: Rows) -> Array:
        """Each row's place in the plane of the axes, and then its distance from that plane."""
        centred = Centred(rows, self.mean)
        places = centred.times(self._plane)
        heights = np.sqrt(np.maximum(centred.squares() - (places**2).sum(axis=1), 0))
        return np.column_stack([places, heights])
