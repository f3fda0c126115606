"""Sums over many tasks' results. Their order follows from their number alone, so a sum has the same
bits on any cluster."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.stage import Stage
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div
from isodask_stages.thresholds import THRESHOLDS

R = TypeVar("R")


class Summand(NamedTuple):
    """One task's share of a sum."""

    array: Array

    @classmethod
    def of(cls, terms: Iterable[Array]) -> "Summand":
        return cls(reduce(np.add, terms))


def total(parts: StepResult[Summand]) -> Array:
    result = parts.load(0).array.astype(float)
    for block in range(1, parts.blocks):
        result += parts.load(block).array
    return result


def branch(parts: StepResult[Any], group: int) -> range:
    """The blocks that one task of the next level adds up."""
    first = group * THRESHOLDS.branches
    return range(first, min(first + THRESHOLDS.branches, parts.blocks))


def reduce_by_tree(
    run: Runner, stage: Stage, combine: Callable[[int, StepResult[R]], R], parts: StepResult[R]
) -> list[StepResult[R]]:
    """Combine the blocks level by level, until one task can read all that are left. Returns the
    levels, from `parts` to that last one."""
    levels = [parts]
    while levels[-1].blocks > 2 * THRESHOLDS.branches:
        groups = ceil_div(levels[-1].blocks, THRESHOLDS.branches)
        levels.append(run(stage.each(groups, combine, levels[-1])))
    return levels
