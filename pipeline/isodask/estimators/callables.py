"""What stands for a Python function in a step's key, so that a store never serves another's steps.

A name will not do, as a notebook redefines names. So the identity covers the function's code and
all that this refers to, down to installed libraries. It also covers the function's results on a
few rows, which shows a change in a library or in a file that it reads.
"""

import hashlib
import itertools
import pickle
import secrets
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from isodask.inputs.checks import complete_rows
from isodask.inputs.chunks import conform
from isodask.inputs.table import Matrix

_PROBED_ROWS = 16


def identity_of(function: Callable[[Any, Any], float], matrix: Matrix) -> str:
    content = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=content.update)).dump(function)
    except Exception:  # Pickling raises errors of every type. What has no identity is never reused.
        return secrets.token_hex(32)
    step = max(1, matrix.shape[0] // _PROBED_ROWS)
    rows = (conform(matrix[at : at + 1], False) for at in range(0, matrix.shape[0], step))
    probes = [row[0].astype(float) for row in rows if complete_rows(row)[0]]
    content.update(np.array([function(a, b) for a, b in itertools.pairwise(probes)], float).data)
    return content.hexdigest()


def _is_installed(name: str | None) -> bool:
    if (name or "").partition(".")[0] in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return bool(file and Path(file).is_relative_to(sysconfig.get_path("purelib")))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _global_names(inner) if isinstance(inner, CodeType) else ()


def _members(owner: Any) -> dict[str, Any]:
    """Without what Python itself adds to a module or a class."""
    return {
        name: value
        for name, value in vars(owner).items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    }


class _Describer(pickle.Pickler):
    """Pickles the user's own functions, classes and modules by their content, where `pickle` would
    write only their names. Nothing ever reads what it writes."""

    def reducer_override(self, thing: Any) -> Any:
        content: Any
        if isinstance(thing, CodeType):
            arguments = thing.co_varnames, thing.co_argcount, thing.co_flags
            content = thing.co_code, thing.co_consts, thing.co_names, arguments
        elif isinstance(thing, ModuleType):
            content = thing.__name__ if _is_installed(thing.__name__) else _members(thing)
        elif isinstance(thing, FunctionType) and not _is_installed(
            thing.__globals__.get("__name__")
        ):
            known, names = thing.__globals__, _global_names(thing.__code__)
            used = {name: known[name] for name in names if name in known}
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            defaults = thing.__defaults__, thing.__kwdefaults__
            content = thing.__code__, defaults, cells, used, vars(thing)
        elif isinstance(thing, type) and not _is_installed(thing.__module__):
            content = thing.__bases__, _members(thing)
        else:
            return NotImplemented
        return SimpleNamespace, (), {"content": content}  # As state, it may refer to itself.
