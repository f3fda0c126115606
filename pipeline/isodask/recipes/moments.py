"""The moments stage of PCA and LDA: the columns' means, and the scatter matrix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.reduction import Summand
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import (
    MOST_PASS_TASKS,
    column_moments,
    identical_rows,
    pass_tasks,
)
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import linear
from isodask_stages.preparation.centred import Centred
from isodask_stages.preparation.scaling import Moments, moments, pool
from isodask_stages.thresholds import THRESHOLDS


class Centre(NamedTuple):
    #: For each column: its mean, and the factor that standardises it for LDA.
    mean: Array
    scale: Array
    #: For each column, the scatter that rounding can fake.
    rounding: Array
    #: The trace of the scatter matrix, and a bound on its rank.
    total: float
    most_axes: int


@dataclass(frozen=True)
class CentredPoints:
    """The vertices, centred, and for LDA standardised."""

    stored_points: StoredPoints
    centre: StepResult[Centre]

    @property
    def groups(self) -> int:
        return scatter_tasks(self.stored_points.chunks.shape, self.stored_points.size)

    @property
    def by_rows(self) -> bool:
        return self.stored_points.size < self.stored_points.chunks.shape.features

    def tiles(self, group: int = 0, groups: int = 1) -> Iterator[tuple[Array, Centred]]:
        points = self.stored_points.open()
        mean, scale = self.centre.read.mean, self.centre.read.scale
        for tile in points.share(group, groups):
            yield tile, Centred(points.take(tile), mean, scale)

    def strips(self, numbers: Iterable[int]) -> Iterator[Centred]:
        """All vertices, a few columns at a time."""
        points = self.stored_points.open()
        mean, scale = self.centre.read.mean, self.centre.read.scale
        for number in numbers:
            for columns, rows in points.strip(number):
                yield Centred(rows, mean[columns], scale[columns])


def gram_tasks(shape: Shape, size: int) -> int:
    """Each stores a rows × rows sum, so it should cover many more features than there are rows."""
    return max(1, min(len(shape.strips), shape.features // (8 * size)))


def scatter_tasks(shape: Shape, size: int) -> int:
    """The number of tasks in a pass. Each stores a features × features sum, so it should cover many
    more rows than there are features."""
    rows = shape.step
    if size >= shape.features:
        rows = max(rows, 8 * min(shape.features, THRESHOLDS.scatter_side))
    return max(1, min(MOST_PASS_TASKS, size // rows))


def _side_by_side(parts: list[Moments]) -> Moments:
    return Moments(*map(np.concatenate, zip(*parts, strict=True)))._replace(total=parts[0].total)


def strip_moments(strip: int, stored_points: StoredPoints) -> Moments:
    counts = stored_points.vertices.read.counts.astype(float)
    return _side_by_side([moments(rows, counts) for _, rows in stored_points.open().strip(strip)])


def find_centre(parts: StepResult[Moments], of_strips: bool, standardise: bool) -> Centre:
    if of_strips:
        columns = _side_by_side(list(parts.load_each()))
    else:
        columns = pool(parts.load_each())
    rows = int(columns.total[0])
    deviation = columns.deviation()
    if not deviation.any():
        raise identical_rows(rows)
    scale = np.ones(len(deviation))
    if standardise:
        scale = 1 / np.where(columns.varies(), deviation, np.inf)
    return Centre(
        mean=columns.mean,
        scale=scale,
        rounding=linear.rounding_scatter(columns),
        total=float(columns.spread @ scale**2),
        most_axes=min(rows - 1, int(np.count_nonzero(deviation))),
    )


def scatter(group: int, centred: CentredPoints) -> Summand:
    """A share of XᵀX."""
    counts = centred.stored_points.vertices.read.counts
    tiles = centred.tiles(group, centred.groups)
    return Summand.of(rows.scatter(counts[tile]) for tile, rows in tiles)


def gram(task: int, centred: CentredPoints, tasks: int) -> Summand:
    """A share of XXᵀ, which stands for XᵀX where the features outnumber the rows."""
    strips = range(task, len(centred.stored_points.chunks.shape.strips), tasks)
    return Summand.of(map(Centred.gram, centred.strips(strips)))


def centre_points(run: Runner, stored_points: StoredPoints, standardise: bool) -> CentredPoints:
    chunks = stored_points.chunks
    if chunks.in_strips:
        parts = run(MOMENTS.each(len(chunks.shape.strips), strip_moments, stored_points))
    else:
        parts = run(MOMENTS.each(pass_tasks(stored_points), column_moments, stored_points))
    centre = run(MOMENTS.once(find_centre, parts, chunks.in_strips, standardise))
    return CentredPoints(stored_points, centre)


def scatter_matrix(run: Runner, centred: CentredPoints) -> StepResult[Summand]:
    if not centred.by_rows:
        return run(MOMENTS.each(centred.groups, scatter, centred))
    tasks = gram_tasks(centred.stored_points.chunks.shape, centred.stored_points.size)
    return run(MOMENTS.each(tasks, gram, centred, tasks))


def streaming_memory(sizes: Sizes) -> float:
    """A task that passes over centred tiles or strips, with a dozen numbers for each column."""
    shape = sizes.shape
    part = sizes.tile
    if sizes.n < shape.features:
        part = max(part, sizes.chunk * shape.chunks / len(shape.strips))
    return sizes.reading + 2 * part + 12 * sizes.row


def scatter_bytes(sizes: Sizes) -> float:
    """0 where PCA iterates, and forms no scatter matrix."""
    side = min(sizes.n, sizes.shape.features)
    if side > THRESHOLDS.scatter_side and not sizes.settings.algorithm.discriminates:
        return 0
    return FLOAT64 * side**2


def _cost(sizes: Sizes) -> Cost:
    shape = sizes.shape
    square = scatter_bytes(sizes)
    if sizes.n < shape.features:
        tasks = gram_tasks(shape, sizes.n)
    else:
        tasks = scatter_tasks(shape, sizes.n)
    stored_moments = len(Moments._fields) * sizes.row * (min(MOST_PASS_TASKS, shape.chunks) + 1)
    return Cost(streaming_memory(sizes) + 5 * square, disk=tasks * square + stored_moments)


MOMENTS = Stage("moments", 6, _cost)
