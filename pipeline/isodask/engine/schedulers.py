"""Where tasks run: on Dask's threaded scheduler, or on a dask.distributed cluster."""

import functools
import secrets
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from isodask.store.files import Files
from isodask_stages.errors import InputError, RunError

#: A step's name and a block number.
Key = tuple[str, int]
Done = Callable[[Key, Any], None]


class Scheduler(Protocol):
    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        """Call the tasks, at most `workers` at once here, and report each result."""


@dataclass(frozen=True)
class Threads:
    #: Use only the calling thread: for tiny jobs, and for the steps that a task runs itself.
    inline: bool = False

    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        from dask.local import get_async, synchronous_executor

        graph = {key: (task,) for key, task in tasks.items()}
        hooks = [(None, None, None, lambda key, result, *_: done(key, result), None)]
        with ThreadPoolExecutor(workers, "isodask") as pool:  # Tasks in flight always finish.
            submit = (synchronous_executor if self.inline else pool).submit
            get_async(submit, workers, graph, list(graph), callbacks=hooks, chunksize=1)


@dataclass(frozen=True)
class Cluster:
    client: Any
    #: If not, its workers' own threads and memory limits decide how many tasks run at once.
    limited: bool = False
    #: A Dask value for each block number, which its task is called with.
    feeds: Any = None
    #: Holding these keeps the finished stages on the dashboard.
    futures: list[Any] = field(default_factory=list)

    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        from dask.delayed import delayed
        from distributed import KilledWorker, as_completed

        # The scheduler takes equal keys for equal work, but the store may differ or need repair.
        attempt, calls = secrets.token_hex(4), list[Any]()
        for (name, block), task in tasks.items():
            # Waiting for an earlier task keeps the limit, and the dashboard still sees them all.
            earlier = calls[-workers] if self.limited and len(calls) >= workers else None
            fed = [] if self.feeds is None else [self.feeds[block]]
            key = name + attempt, block
            calls.append(delayed(_call)(_Sealed(task), earlier, *fed, dask_key_name=key))
        try:
            keys = dict(zip(self.client.compute(calls), tasks, strict=True))
            self.futures.extend(keys)
            for future in as_completed(keys, loop=self.client.loop):
                done(keys[future], future.result())
        except (CancelledError, OSError, KilledWorker) as error:
            raise RunError(
                f"The cluster failed: {error}. Finished blocks are kept, and the same command "
                "resumes once it is back."
            ) from error

    def check_store(self, files: Files, name: str) -> None:
        """Fail at once unless every worker can read the file that this job has just written."""
        self.client.wait_for_workers(1)
        answers = self.client.run(_sees, files, name, on_error="return")
        if blind := {worker: why for worker, why in answers.items() if why is not True}:
            worker, why = next(iter(blind.items()))
            raise InputError(
                f"{len(blind)} of {len(answers)} workers cannot see the store {files.root}, such "
                f"as {worker}{f' ({why})' if why else ''}. Give --store a folder that every "
                "worker has at the same path, or an S3 URL, and install isodask on the workers."
            )


class _Sealed:
    """Dask searches a task's arguments for its own collections, and rebuilds dataclasses."""

    def __init__(self, task: Callable[..., Any]) -> None:
        self.task = task


def _call(sealed: _Sealed, earlier: Any, *fed: Any) -> Any:
    return sealed.task(*fed)


def _sees(files: Files, name: str) -> bool:
    return files.read(name) is not None


def active_client() -> Any:
    """The current dask.distributed client, if the program has made one."""
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


@contextmanager
def connect(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address that "
            "`dask scheduler` printed."
        ) from None
    with client:
        yield client


@contextmanager
def embedded_cluster(threads: int) -> Iterator[Any]:
    """A cluster in this process, for its dashboard. It listens on loopback only."""
    import logging

    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=1,
            threads_per_worker=threads,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


_blas_lock = threading.Lock()
_blas_users: list[Any] = []


@functools.cache
def _thread_pools(with_scipy: bool) -> Any:
    """Finding the libraries takes milliseconds, so it is repeated only once SciPy's is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Dask owns the parallelism, which also makes every sum independent of the core count.

    The limit is per process, so the last of any concurrent runs restores it.
    """
    with _blas_lock:
        pools = _thread_pools("scipy.linalg" in sys.modules)
        _blas_users.append(_blas_users[0] if _blas_users else pools.limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limiter = _blas_users.pop()
            if not _blas_users:
                limiter.restore_original_limits()
