"""What stands for a Python object, such as a function, in a step's key.

A name will not do, as a notebook redefines names. So the identity covers the object's code and
state, and all that this refers to, down to installed libraries. An object that reaches
anything else, such as a module that it imports as it runs, gets an identity that never recurs.
"""

import dis
import hashlib
import pickle
import secrets
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

#: Names by which code reaches what no description of it shows.
_DYNAMIC = {
    "__import__",
    "import_module",
    "modules",
    "globals",
    "eval",
    "exec",
    "environ",
    "getenv",
}


def unique_identity() -> str:
    return secrets.token_hex(32)


def installed_versions() -> list[str]:
    return sorted(f"{each.name} {each.version}" for each in metadata.distributions())


def identity_of(thing: object) -> str:
    content = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=content.update)).dump(thing)
    except Exception:  # Pickling raises errors of every type. What has no identity is never reused.
        return unique_identity()
    return content.hexdigest()


def _is_installed(name: str | None) -> bool:
    if (name or "").partition(".")[0] in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return bool(file and Path(file).is_relative_to(sysconfig.get_path("purelib")))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)


def _check_self_contained(code: CodeType) -> None:
    dynamic = _DYNAMIC.intersection(code.co_names)
    if dynamic:
        raise pickle.PicklingError(f"It uses {dynamic}.")
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME" and not _is_installed(instruction.argval):
            raise pickle.PicklingError(f"It imports {instruction.argval}.")


def _is_users(function: FunctionType) -> bool:
    """A library's decorator gives its own function the user's module and name."""
    modules = function.__globals__.get("__name__"), function.__module__
    return not all(map(_is_installed, modules))


def _is_only_a_name(thing: Any) -> bool:
    """Whether pickle would write no more than the name of a user's callable, as it does behind
    `functools.cache`. What that holds cannot be read."""
    module = None
    if callable(thing):
        module = getattr(thing, "__module__", None)
    if module is None or isinstance(thing, type) or _is_installed(module):
        return False
    return isinstance(thing.__reduce_ex__(pickle.DEFAULT_PROTOCOL), str)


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
            _check_self_contained(thing)
            arguments = thing.co_varnames, thing.co_argcount, thing.co_flags
            content = thing.co_code, thing.co_consts, thing.co_names, arguments
        elif isinstance(thing, ModuleType):
            if _is_installed(thing.__name__):
                content = thing.__name__
            else:
                content = _members(thing)
        elif isinstance(thing, FunctionType) and _is_users(thing):
            known = thing.__globals__
            names = _global_names(thing.__code__)
            used = {name: known[name] for name in names if name in known}
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            defaults = thing.__defaults__, thing.__kwdefaults__
            content = thing.__code__, defaults, cells, used, vars(thing)
        elif isinstance(thing, type) and not _is_installed(thing.__module__):
            content = thing.__bases__, _members(thing)
        elif _is_only_a_name(thing):
            raise pickle.PicklingError(f"{thing!r} is hidden behind its name.")
        else:
            return NotImplemented
        return SimpleNamespace, (), {"content": content}  # As state, it may refer to itself.
