"""A step: a function, the parameters that it reads, and how many blocks it makes."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from isodask.engine.budget import Budget
from isodask.store.blocks import digest
from isodask.store.catalog import Store
from isodask.store.results import StepResult

R = TypeVar("R", covariant=True)


@dataclass(frozen=True)
class Step(Generic[R]):
    """The unit of caching: a task with its arguments. Its name is a hash of those."""

    stage: str
    #: The stage's version, or a list of versions if its tasks run other stages.
    version: int | list[Any]
    task: Callable[..., R]
    #: The class of the record that the task returns.
    kind: type[R]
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
        about = {"stage": self.stage, "version": self.version, "task": self.task.__name__}
        return {**about, "blocks": self.blocks, "parents": parents, "parameters": parameters}

    @functools.cached_property
    def name(self) -> str:
        return f"{self.stage}-{digest(self.record)[:32]}"

    def compute(self, block: int, *piece: Any) -> R:
        if self.split is None:
            return self.task(*piece, **self.arguments)
        return self.task(block, *piece, **self.arguments)


def _describe(name: str, value: Any, parents: dict[str, str], parameters: dict[str, Any]) -> None:
    if isinstance(value, Budget | Store):
        return  # Where and within what a step runs does not change its result.
    if isinstance(value, StepResult):
        parents[name] = f"{value.name}:{value.content[:32]}"
    elif isinstance(value, tuple) and any(map(dataclasses.is_dataclass, value)):
        for number, item in enumerate(value):
            _describe(f"{name}.{number}", item, parents, parameters)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if field.compare:
                _describe(f"{name}.{field.name}", getattr(value, field.name), parents, parameters)
    elif isinstance(value, tuple):
        parameters[name] = list(value)
    else:
        parameters[name] = value
