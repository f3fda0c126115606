"""A stage of the pipeline: its name, its version, and what it will cost."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

from isodask.engine.steps import Step
from isodask.recipes.base.sizes import Sizes

P = ParamSpec("P")
R = TypeVar("R")
#: The JSON files that describe a stage's steps, blocks and arrays take at most so many bytes, and
#: this share of the arrays' size.
_METADATA_BYTES, _METADATA_SHARE = 50_000, 0.01
_signature_of = functools.cache(inspect.signature)


@dataclass(frozen=True)
class Cost:
    """Coarse upper bounds, in bytes. benchmarks/budgets.py holds them against measured runs."""

    #: The memory of one of the tasks that run side by side.
    task: float = 0
    #: The memory of the largest task that runs alone.
    alone: float = 0
    disk: float = 0
    #: For blocks that only save time. They are kept if the disk has ample room beside the rest.
    optional_disk: float = 0
    #: What only the data can show to be needed. The step that finds so reserves it.
    possible_disk: float = 0

    @property
    def memory(self) -> float:
        return max(self.task, self.alone)

    def then(self, other: "Cost") -> "Cost":
        """Of both, one after the other."""
        return Cost(
            task=max(self.task, other.task),
            alone=max(self.alone, other.alone),
            disk=self.disk + other.disk,
            optional_disk=self.optional_disk + other.optional_disk,
            possible_disk=self.possible_disk + other.possible_disk,
        )


@dataclass(frozen=True)
class Stage:
    name: str
    #: Raise it when the same parameters would give other blocks, or stores will serve stale ones.
    version: int | list[Any]
    array_cost: Callable[[Sizes], Cost]

    def cost(self, sizes: Sizes) -> Cost:
        arrays = self.array_cost(sizes)
        metadata = _METADATA_BYTES + _METADATA_SHARE * arrays.disk
        return replace(arrays, disk=arrays.disk + metadata)

    def once(self, task: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Step[R]:
        """A step of one block."""
        signature = _signature_of(task)
        arguments = signature.bind(*args, **kwargs).arguments
        return Step(self.name, self.version, task, signature.return_annotation, dict(arguments))

    def each(
        self, blocks: int, task: Callable[Concatenate[int, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> Step[R]:
        """A step whose task is called with each block number in turn."""
        signature = _signature_of(task)
        _, *arguments = signature.bind(0, *args, **kwargs).arguments.items()
        kind = signature.return_annotation
        return Step(self.name, self.version, task, kind, dict(arguments), blocks)
