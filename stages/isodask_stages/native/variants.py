"""A kernel is compiled for each combination of types that it is called with: its *variants*."""

import ast
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_LIST = Path(__file__).with_name("variants.txt")


def signature_of(value: Any) -> Any:
    """An array is described by its type and its number of axes, as in "f8[2]"."""
    if isinstance(value, tuple):
        return tuple(map(signature_of, value))
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and value.dtype.isnative:
        return f"{value.dtype.kind}{value.itemsize}[{value.ndim}]"
    if isinstance(value, float):
        return "float"
    if type(value) is int:
        return "int"
    raise TypeError(f"A kernel takes contiguous arrays, ints and floats, not {value!r}.")


def _example(signature: Any, annotation: Any = None) -> Any:
    """A value that has this signature. A named tuple's class is known from its annotation."""
    if signature == "int":
        return 0
    if signature == "float":
        return 0.0
    if isinstance(signature, str):
        dtype, _, axes = signature.removesuffix("]").partition("[")
        return np.zeros((1,) * int(axes), dtype)
    if hasattr(annotation, "_fields"):
        return annotation(*map(_example, signature, annotation.__annotations__.values()))
    return tuple(map(_example, signature))


class Variant(NamedTuple):
    function: Callable[..., int]
    signature: tuple[Any, ...]

    def example_arguments(self) -> tuple[Any, ...]:
        return tuple(map(_example, self.signature, self.function.__annotations__.values()))

    def line(self) -> str:
        """As variants.txt has it."""
        module = self.function.__module__.removeprefix("isodask_stages.")
        return f"{module}.{self.function.__name__} {self.signature}"

    @classmethod
    def from_line(cls, line: str) -> "Variant":
        path, _, signature = line.partition(" ")
        module, _, name = f"isodask_stages.{path}".rpartition(".")
        kernel = getattr(importlib.import_module(module), name)
        return cls(kernel.__wrapped__, ast.literal_eval(signature))


def listed_lines() -> tuple[list[str], list[str]]:
    """The two parts of variants.txt: what most Isomaps need, and the rest."""
    usual, others = _LIST.read_text(encoding="ascii").split("\n\n")
    return _without_comments(usual), _without_comments(others)


def _without_comments(text: str) -> list[str]:
    return [line for line in text.splitlines() if not line.startswith("#")]
