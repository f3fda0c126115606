"""Sums over many tasks' results. The tree's shape follows from their number alone, so a sum has
the same bits on any cluster."""

from collections.abc import Callable

from isodask.engine.runner import Runner
from isodask.recipes.base.stage import Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.thresholds import THRESHOLDS


def branch(parts: StepResult, group: int) -> range:
    """The blocks that one task of the next level adds up."""
    return range(group * THRESHOLDS.branches, min((group + 1) * THRESHOLDS.branches, parts.blocks))


def reduce_by_tree(
    run: Runner, stage: Stage, combine: Callable[[int, StepResult], Block], parts: StepResult
) -> list[StepResult]:
    """Combine the blocks level by level, until one task can read all that are left. Returns the
    levels, from `parts` to that last one."""
    levels = [parts]
    while levels[-1].blocks > 2 * THRESHOLDS.branches:
        groups = -(-levels[-1].blocks // THRESHOLDS.branches)
        levels.append(run(stage.each(groups, combine, levels[-1])))
    return levels


def total(parts: StepResult, name: str) -> Array:
    """Summed in block order, so that the result does not depend on who finished first."""
    result = parts.read(0, name)[name].astype(float)
    for block in range(1, parts.blocks):
        result += parts.read(block, name)[name]
    return result
