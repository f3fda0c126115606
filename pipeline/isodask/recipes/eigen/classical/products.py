"""A pass: the product of S with some vectors, and whether its blocks are kept for the next."""

from dataclasses import dataclass, field

import numpy as np

from isodask.engine.budget import show_size
from isodask.engine.progress import Forecast
from isodask.engine.runner import Runner
from isodask.recipes.base.reduction import branch, reduce_by_tree
from isodask.recipes.base.sizes import ANNOUNCED_DISK
from isodask.recipes.base.stage import Stage
from isodask.recipes.matrix.distances import Distances, kept_batches, measure_block, pick_pairs
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import opt
from isodask_stages.native.lanes import LANES
from isodask_stages.products import Blocking, Product
from isodask_stages.quality import sample_pairs

#: A larger triangle may not stay in the system's file cache, and is then slower to keep.
_CACHED_ENTRIES = 2**29
_FORECAST = Forecast(remedy=f"{opt.landmarks('auto')} approximates in a small part of that.")


@dataclass(frozen=True)
class Pass:
    """One product with S."""

    distances: Distances
    blocking: Blocking
    #: Blocks to read in place of making them. They give the same bits, so they are in no key.
    kept: StepResult | None = field(default=None, compare=False)


def multiply(task: int, over: Pass, state: StepResult, seed: int) -> Block:
    """One task's share of the product of S with the solver's vectors. The first pass also
    takes a sample of S."""
    blocking, blocks = over.blocking, over.blocking.blocks_of(task)
    sources = blocking.sources_of(blocks)
    if over.kept:
        batches = kept_batches(over.kept, blocking, blocks)
    else:
        batches = over.distances.open()(sources, blocking.mirrored)
    product, sample = Product(state["factor"], sources, blocking.mirrored), []
    pairs = np.empty((2, 0), np.int32)
    if not len(state["values"]):
        pairs = sample_pairs(sources, blocking.size, blocking.size, seed)
    for at, batch in zip(range(0, len(sources), LANES), batches, strict=True):
        product.add(int(sources[at]), batch)
        first_row = blocking.size - len(batch)
        sample.append(pick_pairs(pairs, sources[at : at + LANES], batch, first_row))
    grain = over.distances.grain or 1.0
    return {
        "first": product.first,
        "product": product.rows * grain**2,
        "square_sum": product.square_sum * grain**4,
        "pairs": pairs,
        "sample": np.concatenate(sample).astype(over.distances.dtype) * grain,
    }


def sampled_pairs(parts: StepResult, blocks: range) -> tuple[Array, Array]:
    """2 × pairs, and their distances."""
    read = [parts.read(block, "pairs", "sample") for block in blocks]
    return np.hstack([part["pairs"] for part in read]), np.hstack([part["sample"] for part in read])


def sum_of_products(parts: StepResult, blocks: range) -> tuple[int, Array]:
    """Its first row, and the sum."""
    last = parts.read(blocks[-1], "first", "product")
    first = parts.values(blocks[0])["first"]
    out = np.zeros((last["first"] + len(last["product"]) - first, last["product"].shape[1]))
    for part in (parts.read(block, "first", "product") for block in blocks):
        out[part["first"] - first :][: len(part["product"])] += part["product"]
    return first, out


def square_sum(parts: StepResult, blocks: range) -> float:
    """Of the first pass: the weighted mean of the squares of S."""
    return sum(parts.values(block)["square_sum"] for block in blocks)


def add_products(group: int, parts: StepResult) -> Block:
    blocks = branch(parts, group)
    first, product = sum_of_products(parts, blocks)
    pairs, sample = sampled_pairs(parts, blocks)
    sums = {"first": first, "product": product, "square_sum": square_sum(parts, blocks)}
    return sums | {"pairs": pairs, "sample": sample}


def _pays_to_keep(distances: Distances, passes: int) -> bool:
    """Whether writing the triangle and reading it for this many passes is quicker than making it
    for each."""
    fewest = 2 if Blocking(distances.size, True).entries <= _CACHED_ENTRIES else 3
    return passes >= {"slight": np.inf, "moderate": fewest, "high": 1}[distances.expense()]


def _kept_blocks(run: Runner, distances: Distances, blocking: Blocking) -> StepResult | None:
    """None unless the plan has room for them."""
    step = distances.stage.each(blocking.blocks, measure_block, distances)
    size = distances.batch_dtype.itemsize * blocking.entries
    if size > run.budget.optional_disk and not run.has(step):
        return None
    if size > ANNOUNCED_DISK and not run.has(step):
        run.say(
            f"Keeping {show_size(size)} of distances in the store, to save measuring them again"
        )
    return run(step, forecast=_FORECAST)


def product_with(
    run: Runner, stage: Stage, distances: Distances, state: StepResult, passes: int, seed: int
) -> list[StepResult]:
    """With the `factor` of `state`, as the levels of its sum. `passes` are expected in all. The
    arithmetic follows from that alone, and so is the same whether or not the disk has room."""
    keep = _pays_to_keep(distances, passes)
    blocking = Blocking(distances.size, mirrored=keep)
    step = stage.each(blocking.tasks, multiply, Pass(distances, blocking), state, seed)
    if keep and not run.has(step) and (kept := _kept_blocks(run, distances, blocking)):
        step = stage.each(blocking.tasks, multiply, Pass(distances, blocking, kept), state, seed)
    parts = run(step, forecast=_FORECAST._replace(repeats=passes))
    return reduce_by_tree(run, stage, add_products, parts)
