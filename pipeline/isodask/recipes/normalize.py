"""The normalize stage: each row's size, and what is learned from those. The rows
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
from isodask_stages.preparation.normalization import row_sizes, share_for_zeros, usual_total


class RowSizes(NamedTuple):
    sizes: Array


def measure_rows(
    chunk: int, chunks: Chunks, medians: StepResult[Medians] | None, how: str
) -> RowSizes:
    with np.errstate(
        invalid="ignore", divide="ignore"
    ):  # A row that is dropped may hold infinities.
        parts = [row_sizes(rows, how) for rows in filled_tiles(chunks, chunk, medians)]
    return RowSizes(np.concatenate(parts))


def learn_total(
    measured: StepResult[RowSizes], selected: StepResult[Vertices], how: str
) -> Normalization:
    sizes = measured.read.sizes
    in_use = sizes[selected.read.rows]
    if how == "clr":
        return Normalization(how, sizes, zero_share=share_for_zeros(in_use))
    return Normalization(how, sizes, row_total=usual_total(in_use))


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
    if sizes.settings.normalize == "clr":
        each_row *= 4
    return Cost(sizes.reading, 4 * each_row, 2 * each_row)


NORMALIZE = Stage("normalize", 3, _cost)
