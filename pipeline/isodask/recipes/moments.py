"""The moments stage of PCA and LDA: the columns' means, and the scatter matrix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import (
    MOST_PASS_TASKS,
    column_moments,
    identical_rows,
    pass_tasks,
    pooled,
    share,
)
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import linear
from isodask_stages.preparation.centred import Centred
from isodask_stages.preparation.scaling import Moments, moments
from isodask_stages.thresholds import THRESHOLDS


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

    def tiles(self, group: int = 0, groups: int = 1) -> Iterator[tuple[Array, Centred]]:
        points, mean, scale = self.stored_points.open(), self.centre["mean"], self.centre["scale"]
        for tile in share(points.tiles, group, groups):
            yield tile, Centred(points.take(tile), mean, scale)

    def strips(self, numbers: Iterable[int]) -> Iterator[Centred]:
        """All vertices, a few columns at a time."""
        points, mean, scale = self.stored_points.open(), self.centre["mean"], self.centre["scale"]
        for number in numbers:
            for columns, rows in points.strip(number):
                yield Centred(rows, mean[columns], scale[columns])


def gram_tasks(shape: Shape, size: int) -> int:
    """Each stores a rows × rows sum, so it should cover many more features than there are rows."""
    return max(1, min(len(shape.strips), shape.features // (8 * size)))


def scatter_tasks(shape: Shape, size: int) -> int:
    """The number of tasks in a pass. Each stores a features × features sum, so it should cover many
    more rows than there are features."""
    rows = max(
        shape.step,
        8 * min(shape.features, THRESHOLDS.scatter_side) if size >= shape.features else 0,
    )
    return max(1, min(MOST_PASS_TASKS, size // rows))


def _side_by_side(parts: list[Moments]) -> Moments:
    return Moments(*map(np.concatenate, zip(*parts, strict=True)))._replace(total=parts[0].total)


def strip_moments(strip: int, stored_points: StoredPoints) -> Block:
    counts = stored_points.vertices["counts"].astype(float)
    parts = [moments(rows, counts) for _, rows in stored_points.open().strip(strip)]
    return _side_by_side(parts)._asdict()


def find_centre(parts: StepResult, of_strips: bool, standardise: bool) -> Block:
    """The columns' means, and for LDA the factors that standardise them."""
    if of_strips:
        columns = _side_by_side([parts.load(Moments, strip) for strip in range(parts.blocks)])
    else:
        columns = pooled(parts)
    if not (deviation := columns.deviation()).any():
        raise identical_rows(int(columns.total[0]))
    scale = np.ones(len(deviation))
    if standardise:
        scale = 1 / np.where(columns.varies(), deviation, np.inf)
    return {
        "mean": columns.mean,
        "scale": scale,
        "total": float(columns.spread @ scale**2),
        "rounding": linear.rounding_scatter(columns),
        "most_axes": int(min(columns.total[0] - 1, np.count_nonzero(deviation))),
    }


def scatter(group: int, centred: CentredPoints) -> Block:
    """A share of XᵀX."""
    return {"scatter": sum(rows.scatter() for _, rows in centred.tiles(group, centred.groups))}


def gram(task: int, centred: CentredPoints, tasks: int) -> Block:
    """A share of XXᵀ, which stands for XᵀX where the features outnumber the rows."""
    strips = range(task, len(centred.stored_points.chunks.shape.strips), tasks)
    return {"scatter": sum(part.gram() for part in centred.strips(strips))}


def centre_points(run: Runner, stored_points: StoredPoints, standardise: bool) -> CentredPoints:
    chunks = stored_points.chunks
    if chunks.in_strips:
        parts = run(MOMENTS.each(len(chunks.shape.strips), strip_moments, stored_points))
    else:
        parts = run(MOMENTS.each(pass_tasks(stored_points), column_moments, stored_points))
    centre = run(MOMENTS.once(find_centre, parts, chunks.in_strips, standardise))
    return CentredPoints(stored_points, centre)


def scatter_matrix(run: Runner, centred: CentredPoints) -> StepResult:
    if not centred.by_rows:
        return run(MOMENTS.each(centred.groups, scatter, centred))
    tasks = gram_tasks(centred.stored_points.chunks.shape, centred.stored_points.size)
    return run(MOMENTS.each(tasks, gram, centred, tasks))


def streaming_memory(sizes: Sizes) -> float:
    """A task that passes over centred tiles, with a dozen numbers for each column."""
    shape = sizes.shape
    working = 3 * sizes.tile
    if sizes.n < shape.features:
        strip = sizes.chunk * shape.chunks / len(shape.strips)
        working = max(working, 2 * strip)
    return sizes.reading + working + 12 * FLOAT64 * shape.features


def scatter_bytes(sizes: Sizes) -> float:
    """0 where PCA iterates, and forms no scatter matrix."""
    side = min(sizes.n, sizes.shape.features)
    if side > THRESHOLDS.scatter_side and not sizes.settings.algorithm.discriminates:
        return 0
    return FLOAT64 * side**2


def _cost(sizes: Sizes) -> Cost:
    shape, square = sizes.shape, scatter_bytes(sizes)
    copies = 5 if shape.sparse else 3  # The sum so far, a tile's part, and the new sum.
    wide = sizes.n < shape.features
    stored = gram_tasks(shape, sizes.n) if wide else scatter_tasks(shape, sizes.n)
    parts = 1 if wide and not shape.sparse else min(MOST_PASS_TASKS, shape.chunks)
    columns = (5 * parts + 3) * FLOAT64 * shape.features
    return Cost(streaming_memory(sizes) + copies * square, disk=stored * square + columns)


MOMENTS = Stage("moments", 4, _cost)
