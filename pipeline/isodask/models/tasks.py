"""The transform stage: a cluster places new rows, which it finds with the model in the store."""

from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Chunks, from_block, to_block
from isodask.inputs.index import StoredIndex
from isodask.inputs.points import Points
from isodask.inputs.table import Columns, Matrix
from isodask.models.model import Model
from isodask.models.placing import placing_memory
from isodask.models.rules import Geodesic
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.ingest import store_blocks
from isodask.recipes.neighbors.index import build_index
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.recipes.paths import PATHS
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.paths.sweep import Layout
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.thresholds import THRESHOLDS

_PIECE_ROWS = 8192


@dataclass(frozen=True)
class StoredModel:
    """Where a model is in the store."""

    settings: Settings
    rule: str
    state: StepResult
    chunks: Chunks
    features: int
    index: StoredIndex | None = None
    layout: StepResult | None = None

    def load(self) -> Model:
        columns = Columns(self.features)
        model = Model.from_state(self.state.read(), self.settings, columns, self.rule, self.chunks)
        model.index = self.index
        if self.layout and isinstance(model.rule, Geodesic):
            model.rule.layout = self.layout.load(Layout)
        return model

    def open(self) -> Points:
        """The training rows, without the rest of the model."""
        preparation = self.state.load(Preparation).after_projection()
        metric = self.settings.distance
        return Points(self.chunks, self.state["rows"], preparation, metric)


def lay_out_graph(model: StoredModel) -> Block:
    loaded = model.load()
    assert isinstance(loaded.rule, Geodesic)
    return loaded.rule.lay_out(loaded.graph)._asdict()


def place_piece(piece: int, model: StoredModel, pieces: StepResult) -> Block:
    block, loaded = pieces.read(piece), model.load()
    out = np.full((block["stop"] - block["start"], loaded.embedding.dims), np.nan)
    rows = from_block(block, loaded.columns.count)
    loaded.place([(block["numbers"], rows)], out, CellNames(), block["start"])
    return {"coordinates": out}


def _store_model(run: Runner, model: Model, new_rows: int) -> StoredModel:
    chunks = model.chunks
    if model.has_rows:
        chunks = Chunks(chunks.shape, store_blocks(run, chunks.shape.chunks, chunks.blocks.read))
    stored = StoredModel(
        model.settings,
        model.rule.name,
        store_blocks(run, 1, lambda _: model.state()),
        chunks,
        model.input_shape.features,
    )
    if model.settings.takes("neighbors") and new_rows >= THRESHOLDS.indexed_new_rows:
        stored = replace(stored, index=build_index(run, TRANSFORM, stored))
    if isinstance(model.rule, Geodesic):
        stored = replace(stored, layout=run(TRANSFORM.once(lay_out_graph, stored)))
    return stored


def transform_in_store(
    model: Model, matrix: Matrix, cell_names: CellNames, missing: str | None, run: Runner
) -> Array:
    """As `Model.transform`, with a task for each piece of the rows."""
    count, step = matrix.shape[0], min(model.piece_rows(matrix), _PIECE_ROWS)

    def piece(number: int) -> Block:
        span = slice(number * step, min((number + 1) * step, count))
        numbers, rows = model.piece(matrix, span, cell_names, missing)
        return {**to_block(rows), "numbers": numbers, "start": span.start, "stop": span.stop}

    pieces = store_blocks(run, -(-count // step), piece)
    stored = _store_model(run, model, count)
    return run(TRANSFORM.each(pieces.blocks, place_piece, stored, pieces))["coordinates"]


def _cost(sizes: Sizes) -> Cost:
    return Cost(placing_memory(sizes.shape, sizes.settings))


def transform_cost(model: Model) -> Cost:
    return _cost(Sizes(model.input_shape, model.input_shape.rows, model.settings))


#: It builds an index and a layout as those stages do.
TRANSFORM = Stage("transform", [1, NEIGHBORS.version, PATHS.version], _cost)
