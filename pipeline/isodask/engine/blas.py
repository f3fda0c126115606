"""BLAS on one thread. Dask owns the parallelism, and no sum then depends on the core count."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()
#: For each library that is limited: how many threads it had, and how many users limit it now.
_original: dict[str, int] = {}
_users: dict[str, int] = {}
#: Its `limits` are the libraries that it limits already.
_this_thread = threading.local()


@functools.cache
def _libraries(with_scipy: bool) -> list[Any]:
    """Finding them takes milliseconds, so it is repeated only once SciPy's is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(library: Any, count: int) -> None:
    """From threadpoolctl 3.8, the thread that sets OpenBLAS's limit keeps control of it, and other
    threads' calls do nothing. So it is handed back at once."""
    library.set_num_threads(count)
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """OpenBLAS keeps its limit for the process, so only its last user may restore it. MKL keeps
    one for each thread, so every task must set its own."""
    libraries = _libraries("scipy.linalg" in sys.modules)
    outer = getattr(_this_thread, "limits", None)
    if outer is libraries:
        yield
        return
    with _lock:
        limited = []
        for library in libraries:
            name = library.filepath
            found = library.get_num_threads()
            # After the first user, only a limit that is kept for each thread can be found above 1.
            limited.append((library, found if _users.get(name) else 1))
            _original.setdefault(name, found)
            _users[name] = _users.get(name, 0) + 1
            _set_threads(library, 1)
    _this_thread.limits = libraries
    try:
        yield
    finally:
        _this_thread.limits = outer
        with _lock:
            for library, own in limited:
                _users[library.filepath] -= 1
                last = not _users[library.filepath]
                _set_threads(library, _original.pop(library.filepath) if last else own)
