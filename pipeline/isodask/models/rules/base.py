"""What every rule for new rows has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from isodask.models.placing import TrainingMap
from isodask.models.schema import Part
from isodask.recipes.fit import Fit
from isodask_stages.arrays import Array, Rows
from isodask_stages.graph import Graph


@dataclass
class Rule(Part, ABC):
    #: What a method's record and a model file call it.
    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def of(cls, fit: Fit) -> Self: ...

    @abstractmethod
    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        """The coordinates of some tiles of prepared rows, in order."""

    def spacing(self, coordinates: Array, graph: Graph | None) -> float:
        """A distance that is usual between training rows."""
        if graph is None:
            lengths = np.abs(coordinates[:, 0])
        else:
            lengths = graph.weights
        if not lengths.any():
            return np.inf
        return float(np.median(lengths[lengths > 0]))
