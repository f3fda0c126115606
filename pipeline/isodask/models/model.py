"""A fitted model: all that is needed to place new rows, with no tie to a store."""

import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.inputs.chunks import BlocksInMemory, Chunks, Shape
from isodask.inputs.index import StoredIndex
from isodask.inputs.points import Points
from isodask.inputs.searching import Searcher, searcher_for
from isodask.inputs.table import Columns
from isodask.models.embedding import Embedding, Identities, Marks
from isodask.models.novelty import Gauge, TrainingSample
from isodask.models.placing import INDEX_IN_MEMORY, TrainingMap
from isodask.models.rules import RULES
from isodask.models.rules.base import Rule
from isodask.models.rules.linear import Linear
from isodask.models.rules.local import Along
from isodask.models.rules.scaling import Geodesic
from isodask.models.schema import Part, require_names
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.fit import Fit
from isodask.recipes.neighbors.index import build_index
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.settings.groups import Settings
from isodask.store.catalog import Store
from isodask.store.temporary import TemporaryFiles
from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.preparation.duplicates import Lookup
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.thresholds import THRESHOLDS


def _preparation_names(settings: Settings) -> list[str]:
    """The arrays that every release saved for these settings."""
    names = ["fill", "shift", "scale"]
    if settings.distance.is_weighted:
        names += ["stretch", "whitening"]
    if settings.pca:
        names += ["pca_mean", "pca_axes"]
    return names


@dataclass(frozen=True)
class _HeldPoints:
    """A model's points. Their index has a store of its own, so they need no key."""

    points: Points = field(compare=False)

    def open(self) -> Points:
        return self.points


@dataclass
class Model:
    """A fit, apart from its store."""

    settings: Settings
    columns: Columns
    preparation: Preparation
    embedding: Embedding
    rule: Rule
    #: The training rows. Only their shape, where the rule does not read them.
    chunks: Chunks
    #: The graph that was embedded, of a method that takes neighbours.
    graph: Graph | None = None
    marks: Marks | None = None
    #: A linear rule needs none.
    identities: Identities | None = None
    sample: TrainingSample = field(default_factory=TrainingSample)
    #: Whether the estimator was given no `n_neighbors`, so that a loaded one has equal parameters.
    default_neighbors: bool = False
    #: The row that `isodask embed` measured a pseudotime from.
    root: int | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    #: If `chunks` holds principal components, the shape of the input.
    unprojected: Shape | None = None
    #: The training rows in cells. A fit's own is gone with its store, so it is never saved.
    index: StoredIndex | None = None
    _placed: int = 0
    _process: int = field(default_factory=os.getpid)

    @classmethod
    def of(cls, fit: Fit, settings: Settings, columns: Columns) -> "Model":
        """Its training rows are still those in the store."""
        kind = RULES[settings.algorithm.placing]
        if fit.is_repaired:
            kind = Along  # The graph lacks the removed rows, and new rows are placed as those were.
        points = fit.stored_points
        model = cls(
            settings, columns, points.preparation(), Embedding.of(fit), kind.of(fit), points.chunks
        )
        model.marks = Marks.of(fit)
        if fit.graph:
            model.graph = fit.graph.read.graph
        if kind is not Linear:
            model.identities = Identities.of(fit)
        if not model.has_rows:
            model.chunks = Chunks(points.chunks.shape, BlocksInMemory(()))
        if points.input:
            model.unprojected = points.input.shape
        return model

    @classmethod
    def to_keep(
        cls, fit: Fit, settings: Settings, columns: Columns, summary: dict[str, Any]
    ) -> "Model":
        """With all that a user may ask of it later."""
        model = cls.of(fit, settings, columns)
        model.sample = TrainingSample.of(fit, settings, model.rule)
        model.summary = summary
        return model

    @classmethod
    def from_state(
        cls,
        state: Mapping[str, Any],
        settings: Settings,
        columns: Columns,
        rule: str,
        chunks: Chunks,
    ) -> "Model":
        """Raises ValueError if the state lacks a part that the settings call for."""
        require_names(state, _preparation_names(settings))
        kind = RULES[rule]
        embedding = Embedding.from_state(state)
        model = cls(
            settings, columns, Preparation.of(state), embedding, kind.from_state(state), chunks
        )
        if settings.takes("neighbors"):
            require_names(state, Graph._fields)
            model.graph = Graph(state["starts"], state["heads"], state["weights"])
        if settings.algorithm.denoises:
            model.marks = Marks.from_state(state)
        if kind is not Linear:
            model.identities = Identities.from_state(state)
        model.sample = TrainingSample.from_state(state)
        model.default_neighbors = state.get("default_neighbors") is True
        model.root = state.get("root")
        return model

    def parts(self) -> list[Part]:
        parts = self.embedding, self.marks, self.identities, self.rule, self.sample
        return [part for part in parts if part]

    def arrays_and_values(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """Its state by name, as a file or a store holds it."""
        state = self.preparation._asdict()
        for part in self.parts():
            state |= part.state()
        if self.graph is not None:
            state |= self.graph._asdict()
        if self.default_neighbors:
            state["default_neighbors"] = True
        if self.root is not None:
            state["root"] = self.root
        arrays, values = {}, {}
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                arrays[name] = value
            else:
                values[name] = value
        return arrays, values

    @property
    def input_shape(self) -> Shape:
        return self.unprojected or self.chunks.shape

    @property
    def has_rows(self) -> bool:
        return not (isinstance(self.rule, Linear) or self.settings.distance.is_precomputed)

    @property
    def vertex_rows(self) -> Array:
        """Each vertex's row of the input. Empty under a linear rule."""
        if self.identities:
            return self.identities.rows
        return np.empty(0, int)

    @property
    def kept(self) -> Array | None:
        """The vertices that the graph joins, if denoising removed the others."""
        return self.rule.kept if isinstance(self.rule, Along) else None

    @cached_property
    def points(self) -> Points:
        preparation = self.preparation.after_projection()
        metric = self.settings.distance
        return Points(self.chunks, self.vertex_rows, preparation, metric)

    @cached_property
    def searcher(self) -> Searcher:
        return searcher_for(self.points, self.index)

    @cached_property
    def _spacing(self) -> float:
        return self.rule.spacing(self.embedding.coordinates, self.graph)

    def training_map(self) -> TrainingMap:
        coordinates = self.embedding.coordinates
        return TrainingMap(
            self.settings, self.searcher, coordinates, self.graph, lambda: self._spacing
        )

    @property
    def knows_novelty(self) -> bool:
        """A model of an earlier release does only if it has the training rows."""
        return self.has_rows or bool(self.sample.state())

    @cached_property
    def usual_isolations(self) -> Array:
        return Gauge.of(self.training_map(), self.rule, self.sample).usual_isolations()

    @cached_property
    def lookup(self) -> Lookup | None:
        if not self.identities:
            return None
        return Lookup(self.identities.hashes)

    def _consider_index(self, count: int, workers: int) -> None:
        """Index the training rows once enough rows were placed for that to pay. A call counts as
        at least a few rows, since it reads all the training rows."""
        if self._process != os.getpid():  # After a fork, the index's files are the parent's.
            self._process = os.getpid()
            self._placed = 0
            self.index = None
            self.__dict__.pop("searcher", None)
        before = self._placed
        self._placed += max(count, THRESHOLDS.indexed_new_rows // 8)
        if not (
            before < THRESHOLDS.indexed_new_rows <= self._placed
            and self.settings.takes("neighbors")
        ):
            return
        sizes = Sizes(self.input_shape, self.points.size, self.settings).projected
        if sizes.may_have_index:
            files = TemporaryFiles(INDEX_IN_MEMORY)
            weakref.finalize(self, files.close)
            run = Runner(Store(files), Budget(np.inf), workers={NEIGHBORS.name: workers})
            self.index = build_index(run, NEIGHBORS, _HeldPoints(self.points))
            self.__dict__.pop("searcher", None)  # It is made again, with the index.

    def prepare_to_place(self, count: int, workers: int) -> None:
        """Build what placing so many rows needs once, before threads would each build it."""
        self._consider_index(count, workers)
        _ = self.lookup
        if isinstance(self.rule, Geodesic):
            self.rule.lay_out(self.graph)
