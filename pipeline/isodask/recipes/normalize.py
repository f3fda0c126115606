"""The normalize stage: each row's size, and the total that counts are brought to. The rows
themselves are normalised as they are read."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Chunks
from isodask.inputs.learned import Medians, Normalization, Vertices, filled_tiles
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.preparation.normalization import row_sizes, usual_total


class RowSizes(NamedTuple):
    sizes: Array


def measure_rows(
    chunk: int, chunks: Chunks, medians: StepResult[Medians] | None, how: str
) -> RowSizes:
    with np.errstate(invalid="ignore"):  # A row that is dropped may hold infinities.
        parts = [row_sizes(rows, how) for rows in filled_tiles(chunks, chunk, medians)]
    return RowSizes(np.concatenate(parts))


def learn_total(
    measured: StepResult[RowSizes], selected: StepResult[Vertices], how: str
) -> Normalization:
    sizes = measured.read.sizes
    return Normalization(how, usual_total(sizes[selected.read.rows]), sizes)


def normalization(
    run: Runner,
    chunks: Chunks,
    selected: StepResult[Vertices],
    medians: StepResult[Medians] | None,
    how: str,
) -> StepResult[Normalization]:
    measured = run(NORMALIZE.each(chunks.shape.chunks, measure_rows, chunks, medians, how))
    return run(NORMALIZE.once(learn_total, measured, selected, how))


def _cost(sizes: Sizes) -> Cost:
    each_row = FLOAT64 * sizes.shape.rows
    return Cost(sizes.reading, 4 * each_row, 2 * each_row)


NORMALIZE = Stage("normalize", 2, _cost)
