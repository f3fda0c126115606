"""Object code is compiled once, and kept on disk for later runs."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from isodask_stages.native.calling import processor
from isodask_stages.native.variants import Variant

_PACKAGE = Path(__file__).parent.parent
_COMPILERS = "numba", "llvmlite"


@functools.cache
def _announce() -> None:
    logging.getLogger("isodask").warning(
        "Compiling for this processor, which takes some seconds and is done once. "
        "`isodask compile` does it ahead."
    )


#: These are called whenever a variant has to be compiled.
BEFORE_COMPILING: list[Callable[[], None]] = [_announce]


@functools.cache
def _build_key() -> str:
    """All that object code depends on: the target, the compilers, and every file that holds
    compiled code, since a kernel inlines helpers from others."""
    from importlib.metadata import version

    import llvmlite.binding as llvm

    compiled = b""
    for file in sorted(_PACKAGE.rglob("*.py")):
        text = file.read_bytes()
        if file.parent.name == "native" or b"isodask_stages.native" in text:
            compiled += text
    target = (llvm.get_process_triple(), *processor())
    compilers = map(version, _COMPILERS)
    return " ".join([hashlib.sha256(compiled).hexdigest(), *target, *compilers])


def folders() -> list[Path]:
    """The first that is writable is used."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen, "isodask")]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_PACKAGE / "__pycache__", Path(user, "isodask")]


def _files_for(variant: Variant) -> list[Path]:
    key = hashlib.sha256(f"{_build_key()} {variant.line()}".encode()).hexdigest()
    return [folder / f"{variant.function.__name__}-{key[:20]}.o" for folder in folders()]


def cached_code(variant: Variant) -> bytes | None:
    """A file has the SHA-256 of its code, and then the code."""
    for file in _files_for(variant):
        with suppress(OSError):
            stored = file.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]
    return None


def compile_and_keep(variant: Variant) -> bytes:
    from isodask_stages.native.compiler import compile_kernel

    code = compile_kernel(variant.function, variant.example_arguments())
    for file in _files_for(variant):
        with suppress(OSError):  # Where nothing is writable, each process compiles for itself.
            file.parent.mkdir(parents=True, exist_ok=True)
            partial = file.with_suffix(f".{os.getpid()}.partial")
            partial.write_bytes(hashlib.sha256(code).digest() + code)
            partial.replace(file)
            break
    return code


def object_code(variant: Variant) -> bytes:
    code = cached_code(variant)
    if code is not None:
        return code
    for listener in list(BEFORE_COMPILING):
        listener()
    return compile_and_keep(variant)
