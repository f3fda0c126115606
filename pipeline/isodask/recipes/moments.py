"""The moments stage of PCA and LDA: the columns' means, and the scatter matrix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.inputs.points import StoredPoints
from isodask.recipes.prepare import column_moments, identical_rows, pass_tasks, pooled, share
from isodask.recipes.sizes import FLOAT64, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import linear
from isodask_stages.eigen.linear import Centred

#: If both sides of the input are longer, PCA iterates rather than form a scatter matrix.
DIRECT_SIDE = 2048


@dataclass(frozen=True)
class CentredPoints:
    """The vertices, centred, and for LDA standardised."""

    stored_points: StoredPoints
    centre: StepResult

    @property
    def groups(self) -> int:
        return scatter_tasks(self.stored_points.chunks.shape, self.stored_points.size)

    @property
    def by_rows(self) -> bool:
        return self.stored_points.size < self.stored_points.chunks.shape.features

    def tiles(self, group: int | None = None) -> Iterator[tuple[Array, Centred]]:
        points, mean, scale = self.stored_points.open(), self.centre["mean"], self.centre["scale"]
        for tile in points.tiles if group is None else share(points.tiles, group, self.groups):
            yield tile, Centred(points.take(tile), mean, scale)


def scatter_tasks(shape: Shape, size: int) -> int:
    """The number of tasks in a pass. Each stores a features × features sum, so it should cover many
    more rows than there are features."""
    rows = max(shape.step, 8 * min(shape.features, DIRECT_SIDE) if size >= shape.features else 0)
    return max(1, min(32, size // rows))


def find_centre(parts: StepResult, standardise: bool) -> Block:
    """The columns' means, and for LDA the factors that standardise them."""
    columns = pooled(parts)
    if not (deviation := columns.deviation()).any():
        raise identical_rows(int(columns.total[0]))
    scale = (
        1 / np.where(deviation > 0, deviation, np.inf) if standardise else np.ones(len(deviation))
    )
    return {
        "mean": columns.mean,
        "scale": scale,
        "total": float(columns.spread @ scale**2),
        "rounding": linear.rounding_scatter(columns),
        "most_axes": int(min(columns.total[0] - 1, np.count_nonzero(deviation))),
    }


def scatter(group: int, centred: CentredPoints) -> Block:
    """A share of XᵀX or, where the features outnumber the rows, some rows of XXᵀ."""
    if centred.by_rows:
        strips = [
            [own.gram(other) for _, other in centred.tiles()] for _, own in centred.tiles(group)
        ]
        return {"scatter": np.block(strips)}
    return {"scatter": sum(rows.scatter() for _, rows in centred.tiles(group))}


def centre_points(run: Runner, stored_points: StoredPoints, standardise: bool) -> CentredPoints:
    parts = run(MOMENTS.each(pass_tasks(stored_points), column_moments, stored_points))
    return CentredPoints(stored_points, run(MOMENTS.once(find_centre, parts, standardise)))


def scatter_matrix(run: Runner, centred: CentredPoints) -> StepResult:
    return run(MOMENTS.each(centred.groups, scatter, centred))


def streaming_memory(sizes: Sizes) -> float:
    """A task that passes over centred tiles, with a dozen numbers for each column."""
    return sizes.reading + 3 * sizes.tile + 12 * FLOAT64 * sizes.shape.features


def scatter_bytes(sizes: Sizes) -> float:
    """0 where PCA iterates, and forms no scatter matrix."""
    side = min(sizes.n, sizes.shape.features)
    return FLOAT64 * side**2 * (side <= DIRECT_SIDE or sizes.settings.algorithm.discriminates)


def _cost(sizes: Sizes) -> Cost:
    shape, square = sizes.shape, scatter_bytes(sizes)
    copies = 5 if shape.sparse else 3  # The sum so far, a tile's part, and the new sum.
    stored = scatter_tasks(shape, sizes.n) if sizes.n >= shape.features else 1
    columns = 5 * FLOAT64 * shape.features * min(32, shape.chunks)
    return Cost(streaming_memory(sizes) + copies * square, disk=stored * square + columns)


MOMENTS = Stage("moments", 2, _cost)
