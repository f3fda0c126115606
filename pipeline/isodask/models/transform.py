"""The transform stage: new rows are read in pieces, and each task places some with the model.

Here, the tasks have the model and the rows in memory. On a cluster, they find both in the store.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from isodask.engine.progress import Progress
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Key, Threads
from isodask.inputs.checks import CellNames, first_bad_cell, usable_rows
from isodask.inputs.chunks import Chunks, RowBlock, Shape
from isodask.inputs.index import StoredIndex
from isodask.inputs.points import Points
from isodask.inputs.table import Columns, Matrix
from isodask.models.model import Model
from isodask.models.placement import Asked, PlacedRows, Placement
from isodask.models.placing import placing_memory
from isodask.models.rules.scaling import Geodesic
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.ingest import store_blocks, store_record
from isodask.recipes.neighbors.index import build_index
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.recipes.paths import PATHS
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div, equal_part
from isodask_stages.errors import InputError
from isodask_stages.paths.layout import Layout
from isodask_stages.thresholds import THRESHOLDS

#: The most rows in a task here, which share their sweeps; and in one on a cluster.
_TASK_ROWS, _STORED_ROWS = 2**18, 8192
#: The memory of a new row's neighbours, while it waits for those sweeps.
_WAITING_ROW = 400


class Piece(NamedTuple):
    """The new rows from `start` to `stop`, checked."""

    start: int
    stop: int
    #: Those that are not dropped.
    numbers: Array
    block: RowBlock


def _place(
    model: Model, pieces: Iterable[Piece], span: slice, cell_names: CellNames, asked: Asked
) -> PlacedRows:
    """The pieces cover the span."""
    out = PlacedRows.blank(span.stop - span.start, model.embedding.dims)
    features = model.input_shape.features
    numbered = ((piece.numbers, piece.block.rows(features)) for piece in pieces)
    Placement(model, out, asked, span.start).place(numbered, cell_names)
    return out


@dataclass(frozen=True)
class NewRows:
    model: Model
    matrix: Matrix
    cell_names: CellNames
    #: What to do about missing values, if not what the fit did.
    missing: str | None = None
    asked: Asked = field(default_factory=Asked)

    def __post_init__(self) -> None:
        features = self.model.input_shape.features
        if self.matrix.shape[1] != features:
            raise InputError(
                f"The input has {self.matrix.shape[1]} features, and the model was fitted to "
                f"{features}. Give the same columns."
            )

    @property
    def count(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def _piece_rows(self) -> int:
        """Rows take the model's form, and sparse ones grow if that is dense."""
        return min(Shape.of(self.matrix, self.model.settings).step, self.model.input_shape.step)

    def _piece(self, start: int, stop: int) -> Piece:
        settings = self.model.settings
        missing = self.missing or settings.missing
        raw = self.model.input_shape.conform(self.matrix[start:stop])
        flaw = first_bad_cell(raw, start, missing, settings)
        if flaw:
            raise flaw.error(self.cell_names)
        usable = np.flatnonzero(usable_rows(raw, missing))
        return Piece(start, stop, start + usable, RowBlock.of(raw[usable]))

    def _pieces(self, span: slice) -> Iterator[Piece]:
        for start in range(span.start, span.stop, self._piece_rows):
            yield self._piece(start, min(start + self._piece_rows, span.stop))

    def cost(self) -> Cost:
        shape = self.model.input_shape
        placing = TRANSFORM.cost(Sizes(shape, shape.rows, self.model.settings))
        return Cost(placing.task + _WAITING_ROW * min(self.count, _TASK_ROWS))

    def place_here(self, workers: int, progress: Progress) -> PlacedRows:
        self.model.prepare_to_place(self.count, workers)
        count = max(min(workers, self.count // 256), ceil_div(self.count, _TASK_ROWS), 1)
        tasks = {}
        for task in range(count):
            span = equal_part(self.count, task, count)
            tasks[TRANSFORM.name, task] = partial(
                _place, self.model, self._pieces(span), span, self.cell_names, self.asked
            )
        out = PlacedRows.blank(self.count, self.model.embedding.dims)
        with progress(TRANSFORM.name, count, 0) as advance:

            def done(key: Key, placed: PlacedRows) -> None:
                _, task = key
                span = equal_part(self.count, task, count)
                for whole, part in zip(out, placed, strict=True):
                    whole[span] = part
                advance()

            Threads().run(tasks, workers, done)
        return out

    def place_in_store(self, run: Runner) -> PlacedRows:
        step = min(self._piece_rows, _STORED_ROWS)

        def piece(number: int) -> Piece:
            return self._piece(number * step, min((number + 1) * step, self.count))

        pieces = store_blocks(run, ceil_div(self.count, step), piece)
        stored = _store_model(run, self.model, self.count)
        placed = run(TRANSFORM.each(pieces.blocks, place_piece, stored, pieces, self.asked))
        return PlacedRows(placed.read.coordinates, placed.read.isolations, placed.read.pseudotimes)


class ModelState(NamedTuple):
    """`Model.state`, with its arrays apart from their names."""

    names: list[str]
    arrays: list[Array]
    values: dict[str, Any]


@dataclass(frozen=True)
class StoredModel:
    """Where a model is in the store."""

    settings: Settings
    rule: str
    state: StepResult[ModelState]
    chunks: Chunks
    input_shape: Shape
    index: StoredIndex | None = None
    layout: StepResult[Layout] | None = None

    def load(self) -> Model:
        names, arrays, values = self.state.load()
        state = dict(zip(names, arrays, strict=True)) | values
        columns = Columns(self.input_shape.features)
        model = Model.from_state(state, self.settings, columns, self.rule, self.chunks)
        model.unprojected = self.input_shape
        model.index = self.index
        if self.layout and isinstance(model.rule, Geodesic):
            model.rule.layout = self.layout.load()
        return model

    def open(self) -> Points:
        return self.load().points


def lay_out_graph(stored: StoredModel) -> Layout:
    model = stored.load()
    assert isinstance(model.rule, Geodesic)
    return model.rule.lay_out(model.graph)


def place_piece(
    number: int, stored: StoredModel, pieces: StepResult[Piece], asked: Asked
) -> PlacedRows:
    piece = pieces.load(number)
    return _place(stored.load(), [piece], slice(piece.start, piece.stop), CellNames(), asked)


def _store_model(run: Runner, model: Model, new_rows: int) -> StoredModel:
    chunks = model.chunks
    if model.has_rows:
        chunks = Chunks(chunks.shape, store_blocks(run, chunks.shape.chunks, chunks.blocks.load))
    arrays, values = model.arrays_and_values()
    state = store_record(run, ModelState(list(arrays), list(arrays.values()), values))
    stored = StoredModel(model.settings, model.rule.name, state, chunks, model.input_shape)
    if model.settings.takes("neighbors") and new_rows >= THRESHOLDS.indexed_new_rows:
        stored = replace(stored, index=build_index(run, TRANSFORM, stored))
    if isinstance(model.rule, Geodesic):
        stored = replace(stored, layout=run(TRANSFORM.once(lay_out_graph, stored)))
    return stored


def _cost(sizes: Sizes) -> Cost:
    return Cost(placing_memory(sizes.shape, sizes.settings))


#: It builds an index and a layout as those stages do.
TRANSFORM = Stage("transform", [5, NEIGHBORS.version, PATHS.version], _cost)
