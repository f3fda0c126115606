"""A pass: tasks that share all the batches of S, and each reduce theirs to something small.

Classical scaling's product is one such reduction. Where several passes are to come, blocks of the
triangle may be kept for them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from isodask.engine.budget import show_size
from isodask.engine.progress import Forecast
from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.sizes import ANNOUNCED_DISK
from isodask.recipes.matrix.distances import Distances
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.batches import Batch, pack_triangle, unpack_triangle
from isodask_stages.errors import opt
from isodask_stages.products import Blocking

R = TypeVar("R")

#: A larger triangle may not stay in the system's file cache, and is then slower to keep.
_CACHED_ENTRIES = 2**29
FORECAST = Forecast(remedy=f"{opt.landmarks('auto')} approximates in a small part of that.")


class TriangleBlock(NamedTuple):
    packed: Array


def measure_block(block: int, distances: Distances) -> TriangleBlock:
    sources = Blocking(distances.size, mirrored=True).sources_of(range(block, block + 1))
    batches = distances.batches(sources, later_only=True)
    return TriangleBlock(pack_triangle(batches, sources, distances.size, distances.batch_dtype))


@dataclass(frozen=True)
class Pass:
    distances: Distances
    blocking: Blocking
    #: How many such passes are expected in all.
    expected: int = field(compare=False)
    #: Blocks to read in place of making them. They give the same bits, so they are in no key.
    kept: StepResult[TriangleBlock] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, distances: Distances, expected: int) -> "Pass":
        """It covers only the triangle if that is worth keeping. The arithmetic follows from that
        alone, and so is the same whether or not the disk has room."""
        blocking = Blocking(distances.size, mirrored=_pays_to_keep(distances, expected))
        return cls(distances, blocking, expected)

    def sources(self, task: int) -> Array:
        return self.blocking.sources_of(self.blocking.blocks_of(task))

    def batches(self, task: int) -> Iterator[Batch]:
        if self.kept is None:
            yield from self.distances.batches(self.sources(task), self.blocking.mirrored)
            return
        for block in self.blocking.blocks_of(task):
            sources = self.blocking.sources_of(range(block, block + 1))
            yield from unpack_triangle(self.kept.load(block).packed, sources, self.blocking.size)


def _pays_to_keep(distances: Distances, passes: int) -> bool:
    """Whether writing the triangle and reading it for this many passes is quicker than making it
    for each."""
    expense = distances.expense()
    if expense != "moderate":
        return expense == "high"
    is_cached = Blocking(distances.size, mirrored=True).entries <= _CACHED_ENTRIES
    return passes >= (2 if is_cached else 3)


def kept_if_room(
    run: Runner, step: Step[TriangleBlock], size: float
) -> StepResult[TriangleBlock] | None:
    """Blocks of so many bytes in all. None unless the plan has room for them."""
    if size > run.budget.optional_disk and not run.has(step):
        return None
    if size > ANNOUNCED_DISK and not run.has(step):
        run.say(
            f"Keeping {show_size(size)} of distances in the store, to save measuring them again"
        )
    return run(step, forecast=FORECAST)


def run_pass(run: Runner, over: Pass, reduction: Callable[[Pass], Step[R]]) -> StepResult[R]:
    """`reduction` makes the step, which has a block for each of the pass's tasks."""
    if over.blocking.mirrored and not run.has(reduction(over)):
        distances = over.distances
        blocks = distances.stage.each(over.blocking.blocks, measure_block, distances)
        size = distances.batch_dtype.itemsize * over.blocking.entries
        over = replace(over, kept=kept_if_room(run, blocks, size))
    return run(reduction(over), forecast=FORECAST._replace(repeats=over.expected))
