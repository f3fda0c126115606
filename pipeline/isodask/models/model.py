"""A fitted model: all that is needed to place new rows, with no tie to a store."""

import os
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.progress import Progress, silent
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.inputs.checks import CellNames, first_bad_cell, usable_rows
from isodask.inputs.chunks import BlocksInMemory, Chunks, Shape, conform
from isodask.inputs.index import StoredIndex
from isodask.inputs.points import Points
from isodask.inputs.table import Columns, Matrix
from isodask.models.placing import INDEX_IN_MEMORY, NEEDS, Placer
from isodask.recipes.index import build_index
from isodask.recipes.methods import Fit
from isodask.recipes.neighbors import NEIGHBORS
from isodask.recipes.sizes import Sizes
from isodask.settings.groups import Settings
from isodask.store.catalog import Store
from isodask.store.temporary import TemporaryFiles
from isodask_stages.arrays import Array, Rows
from isodask_stages.errors import InputError, RowError
from isodask_stages.graph import Graph
from isodask_stages.preparation.duplicates import Lookup, fingerprint
from isodask_stages.preparation.scaling import Preparation

_TASK_ROWS = 2**18
#: Indexing the training rows pays for this many new ones.
INDEX_AFTER = 1000


def per_row(values: Array, vertices: Array, absent: Any = np.nan) -> Array:
    """Each row's vertex's value. A dropped row has no vertex."""
    out = values[vertices]
    out[vertices < 0] = absent
    return out


def row_state(fit: Fit) -> dict[str, Array]:
    """The part of a model's state that the output needs."""
    names = (
        ("coordinates", "denoised", "outlier_score") if "denoise" in fit.facts else ("coordinates",)
    )
    return {
        "vertices": fit.stored_points.vertices["vertices"],
        **{name: fit.placed[name] for name in names},
    }


def _reads_rows(rule: str, settings: Settings) -> bool:
    return rule != "linear" and settings.metric != "precomputed"


@dataclass(frozen=True)
class _HeldPoints:
    """A model's points. Their index has a store of its own, so they need no key."""

    points: Points = field(compare=False)

    def open(self) -> Points:
        return self.points


@dataclass
class Model:
    """A fit, apart from its store. `rule` names how it places new rows."""

    settings: Settings
    columns: Columns
    rule: str
    #: Arrays and numbers, by name.
    state: dict[str, Any]
    #: The training rows. Only their shape, where the rule does not read them.
    chunks: Chunks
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
        # Once rows were removed, the graph lacks them, and new rows are placed as those were.
        repaired = fit.facts.get("denoise", {}).get("applied")
        rule = "along" if repaired else settings.algorithm.placing
        stored_points, needs = fit.stored_points, NEEDS[rule]
        state = stored_points.preparation()._asdict()
        for step in filter(None, (fit.lists.step if fit.lists else None, fit.graph, fit.solved)):
            state |= step.read(0, *Graph._fields, "dtype", "loadings", *needs)
        state |= row_state(fit)
        if rule != "linear":
            state |= stored_points.vertices.read(0, "rows", "hashes")
        chunks = (
            stored_points.chunks
            if _reads_rows(rule, settings)
            else Chunks(stored_points.chunks.shape, BlocksInMemory(()))
        )
        unprojected = stored_points.input.shape if stored_points.input else None
        return cls(settings, columns, rule, state, chunks, unprojected=unprojected)

    @property
    def input_shape(self) -> Shape:
        return self.unprojected or self.chunks.shape

    @cached_property
    def preparation(self) -> Preparation:
        return Preparation.of(self.state)

    @property
    def has_rows(self) -> bool:
        return _reads_rows(self.rule, self.settings)

    @cached_property
    def placer(self) -> Placer:
        rows, preparation = (
            self.state.get("rows", np.empty(0, int)),
            self.preparation.after_projection(),
        )
        points = Points(self.chunks, rows, preparation, self.settings.distance, self.index)
        return Placer(self.settings, self.state, points)

    @cached_property
    def _lookup(self) -> Lookup | None:
        return Lookup(self.state["hashes"]) if "hashes" in self.state else None

    def _consider_index(self, count: int, workers: int) -> None:
        """Index the training rows once enough rows were placed for that to pay. A call counts as
        at least a few rows, since it reads all the training rows."""
        if self._process != os.getpid():  # After a fork, the index's files are the parent's.
            self._process, self._placed, self.index = os.getpid(), 0, None
            self.__dict__.pop("placer", None)
        before, self._placed = self._placed, self._placed + max(count, INDEX_AFTER // 8)
        if not (before < INDEX_AFTER <= self._placed and self.settings.takes("neighbors")):
            return
        sizes = Sizes(self.input_shape, self.placer.points.size, self.settings).projected
        if sizes.may_have_index:
            files = TemporaryFiles(INDEX_IN_MEMORY)
            weakref.finalize(self, files.close)
            run = Runner(Store(files), Budget(np.inf), workers={NEIGHBORS.name: workers})
            self.index = build_index(run, NEIGHBORS, _HeldPoints(self.placer.points))
            del self.placer  # It is made again, with the index.

    def piece_rows(self, matrix: Matrix) -> int:
        """How many new rows to read at once. Raises if they have the wrong number of features."""
        if matrix.shape[1] != self.input_shape.features:
            raise InputError(
                f"The input has {matrix.shape[1]} features, and the model was fitted to "
                f"{self.input_shape.features}. Give the same columns."
            )
        # Rows take the model's form, and sparse ones grow if that is dense.
        return min(Shape.of(matrix, self.settings).step, self.input_shape.step)

    def piece(
        self, matrix: Matrix, span: slice, cell_names: CellNames, missing: str | None
    ) -> tuple[Array, Rows]:
        """The numbers of the rows in the span that are not dropped, and those rows, checked."""
        raw, how = conform(matrix[span], self.input_shape.sparse), missing or self.settings.missing
        if flaw := first_bad_cell(raw, span.start, how, self.settings):
            raise flaw.error(cell_names)
        rows = np.flatnonzero(usable_rows(raw, how))
        return span.start + rows, raw[rows]

    def transform(
        self,
        matrix: Matrix,
        cell_names: CellNames,
        workers: int,
        missing: str | None = None,
        progress: Progress = silent,
    ) -> Array:
        """Coordinates for any number of rows, a chunk at a time."""
        count, step = matrix.shape[0], self.piece_rows(matrix)
        self._consider_index(count, workers)
        tasks = max(min(workers, count // 256), -(-count // _TASK_ROWS), 1)
        out = np.full((count, self.state["coordinates"].shape[1]), np.nan)

        def pieces(task: int) -> Iterator[tuple[Array, Rows]]:
            stop = (task + 1) * count // tasks
            for first in range(task * count // tasks, stop, step):
                yield self.piece(matrix, slice(first, min(first + step, stop)), cell_names, missing)

        _ = self._lookup  # Built once, before the threads need it.
        if self.rule == "geodesic":
            _ = self.placer.layout
        work = {
            ("transform", i): partial(self.place, pieces(i), out, cell_names) for i in range(tasks)
        }
        with progress("transform", tasks, 0) as advance:
            Threads().run(work, workers, lambda *_: advance())
        return out

    def place(
        self,
        pieces: Iterable[tuple[Array, Rows]],
        out: Array,
        cell_names: CellNames,
        start: int = 0,
    ) -> None:
        """Fill in out[numbers − start] for pieces of (numbers, raw rows).

        A row that is identical to a training row gets that row's coordinates.
        """
        preparation, tile = self.preparation, self.placer.points.batch
        new: list[Array] = []

        def unseen_tiles() -> Iterator[Rows]:
            for all_numbers, all_raw in pieces:
                for first in range(0, len(all_numbers), tile):
                    numbers, raw = all_numbers[first : first + tile], all_raw[first : first + tile]
                    if self._lookup:
                        same = self._lookup.find(fingerprint(preparation.filled(raw)).hashes)
                        out[numbers[same >= 0] - start] = self.state["coordinates"][same[same >= 0]]
                        numbers, raw = numbers[same < 0], raw[same < 0]
                    if len(numbers):
                        new.append(numbers)
                        yield preparation.apply(raw, self.settings.distance)

        try:
            placed = list(self.placer.rule(self.rule)(unseen_tiles()))
        except RowError as error:
            raise error.naming(cell_names.row(int(new[-1][error.position]))) from None
        if new:
            out[np.concatenate(new) - start] = np.vstack(placed)
