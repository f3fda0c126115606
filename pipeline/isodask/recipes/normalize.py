"""The normalize stage: each row's size, and the total that counts are brought to. The rows
themselves are normalised as they are read."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Chunks
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.preparation.normalization import row_sizes, usual_total
from isodask_stages.preparation.scaling import Preparation


def measure_rows(chunk: int, chunks: Chunks, fill: StepResult | None, how: str) -> Block:
    preparation, raw, tile = (
        Preparation.of(fill.read() if fill else {}),
        chunks[chunk],
        chunks.shape.tile,
    )
    tiles = (
        preparation.filled(raw[first : first + tile]) for first in range(0, raw.shape[0], tile)
    )
    with np.errstate(invalid="ignore"):  # A row that is dropped may hold infinities.
        return {"sizes": np.concatenate([row_sizes(rows, how) for rows in tiles])}


def learn_total(measured: StepResult, selected: StepResult, how: str) -> Block:
    sizes = measured["sizes"]
    return {"normalize": how, "row_total": usual_total(sizes[selected["rows"]]), "sizes": sizes}


def normalization(
    run: Runner, chunks: Chunks, selected: StepResult, fill: StepResult | None, how: str
) -> StepResult:
    measured = run(NORMALIZE.each(chunks.shape.chunks, measure_rows, chunks, fill, how))
    return run(NORMALIZE.once(learn_total, measured, selected, how))


def _cost(sizes: Sizes) -> Cost:
    each_row = FLOAT64 * sizes.shape.rows
    return Cost(sizes.reading + sizes.tile, 4 * each_row, 2 * each_row)


NORMALIZE = Stage("normalize", 1, _cost)
