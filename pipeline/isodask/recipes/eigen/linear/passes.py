"""A pass of PCA's solver: the product of the scatter matrix with some vectors, from the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.reduction import Summand, total
from isodask.recipes.eigen.linear.axes import LINEAR_EIGEN, packed_bytes, product_tasks
from isodask.recipes.moments import CentredPoints
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div, equal_part, unit_of
from isodask_stages.preparation.centred import Centred
from isodask_stages.preparation.packed import PackedRows, scatter_times


@dataclass(frozen=True)
class RowPass:
    centred: CentredPoints
    dtype: str
    #: The packed rows, to read in place of making them. They give the same bits, so they are in no
    #: key.
    kept: StepResult[PackedRows] | None = field(default=None, compare=False)

    @property
    def part_rows(self) -> int:
        """A sparse part costs much for each feature, so in float32 it is long. In float64 the sums
        are short, as `rounding_scatter` assumes."""
        shape = self.centred.stored_points.chunks.shape
        if shape.sparse and self.dtype == "float32":
            return shape.step
        return shape.tile

    @property
    def parts(self) -> int:
        return ceil_div(self.centred.stored_points.size, self.part_rows)

    @property
    def tasks(self) -> int:
        return min(self.parts, product_tasks(self.centred.stored_points.chunks.shape))

    @property
    def unit(self) -> float:
        """It keeps the products in float32's range."""
        return unit_of(np.sqrt(self.centred.centre.read.total))

    def packed(self, parts: range) -> Iterator[PackedRows]:
        if self.kept:
            yield from map(self.kept.load, parts)
            return
        points = self.centred.stored_points.open()
        mean = self.centred.centre.read.mean
        for part in parts:
            first = part * self.part_rows
            vertices = np.arange(first, min(first + self.part_rows, points.size))
            yield PackedRows.of(Centred(points.take(vertices), mean), self.unit, self.dtype)

    def product(self, task: int, vectors: Array) -> Summand:
        """One task's share, in multiples of `unit` squared."""
        parts = range(self.parts)[equal_part(self.parts, task, self.tasks)]
        return Summand(scatter_times(self.packed(parts), vectors, self.dtype))

    def total(self, shares: StepResult[Summand]) -> Array:
        return total(shares) * self.unit**2


def pack_part(part: int, over: RowPass) -> PackedRows:
    return next(over.packed(range(part, part + 1)))


def with_kept_rows(run: Runner, over: RowPass) -> RowPass:
    """If they are in float32, and the plan has room for them."""
    step = LINEAR_EIGEN.each(over.parts, pack_part, over)
    has_room = packed_bytes(over.centred.stored_points.chunks.shape) <= run.budget.optional_disk
    if over.dtype == "float32" and (has_room or run.has(step)):
        return replace(over, kept=run(step))
    return over
