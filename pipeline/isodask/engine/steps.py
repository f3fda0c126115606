"""A step: a function, the parameters that it reads, and how many blocks it makes."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec

from isodask.engine.budget import Budget
from isodask.store.blocks import Block, Stored, digest
from isodask.store.catalog import Store

P = ParamSpec("P")

#: The stages, each with a version. Raise it when the same parameters would give other blocks.
STAGES = {
    "input": 2,
    "neighbors": 2,
    "graph": 2,
    "denoise": 2,
    "paths": 2,
    "distances": 2,
    "centering": 2,
    "moments": 2,
    "weights": 2,
    "eigen": 2,
    "generalize": 2,
    "quality": 2,
    "evaluate": 2,
}


@dataclass(frozen=True)
class Step:
    stage: str
    task: Callable[..., Block]
    arguments: dict[str, Any]
    #: None for a step of one block, whose task takes no block number.
    split: int | None = None

    @property
    def blocks(self) -> int:
        return self.split or 1

    @functools.cached_property
    def record(self) -> dict[str, Any]:
        """All that the result depends on. A parent counts by its key and by its content, so
        blocks that were recomputed with other rounding are never mixed with older ones."""
        parents: dict[str, str] = {}
        parameters: dict[str, Any] = {}
        for name, value in self.arguments.items():
            _describe(name, value, parents, parameters)
        # An evaluation runs the other stages inside its tasks.
        version = STAGES if self.stage == "evaluate" else STAGES[self.stage]
        about = {"stage": self.stage, "version": version, "task": self.task.__name__}
        return {**about, "blocks": self.blocks, "parents": parents, "parameters": parameters}

    @functools.cached_property
    def name(self) -> str:
        return f"{self.stage}-{digest(self.record)[:32]}"

    def compute(self, block: int, *fed: Any) -> Block:
        return self.task(*([] if self.split is None else [block]), *fed, **self.arguments)


def _describe(name: str, value: Any, parents: dict[str, str], parameters: dict[str, Any]) -> None:
    if isinstance(value, Budget | Store):
        return  # Where and within what a step runs does not change its result.
    if isinstance(value, Stored):
        parents[name] = f"{value.name}:{value.content[:32]}"
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            _describe(f"{name}.{field.name}", getattr(value, field.name), parents, parameters)
    else:
        parameters[name] = list(value) if isinstance(value, tuple) else value


def once(stage: str, task: Callable[P, Block], *args: P.args, **kwargs: P.kwargs) -> Step:
    return Step(stage, task, dict(inspect.signature(task).bind(*args, **kwargs).arguments))


def each(
    stage: str,
    blocks: int,
    task: Callable[Concatenate[int, P], Block],
    *args: P.args,
    **kwargs: P.kwargs,
) -> Step:
    """A step whose task is called with each block number in turn."""
    _, *arguments = inspect.signature(task).bind(0, *args, **kwargs).arguments.items()
    return Step(stage, task, dict(arguments), blocks)
