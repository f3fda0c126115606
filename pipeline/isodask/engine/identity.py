"""What stands for a Python object, such as a function, in a step's key.

A name will not do, as a notebook redefines names. So the identity covers the object's code and
state, and all that this refers to, down to installed libraries.
"""

import hashlib
import pickle
import secrets
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any


def identity_of(thing: object) -> str:
    content = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=content.update)).dump(thing)
    except Exception:  # Pickling raises errors of every type. What has no identity is never reused.
        return secrets.token_hex(32)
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
