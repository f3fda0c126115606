"""Where tasks run: on Dask's threaded scheduler, or on a dask.distributed cluster."""

import itertools
import operator
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from isodask.engine.blas import one_blas_thread
from isodask.store.files import Files
from isodask_stages.errors import InputError, RunError, opt

#: A step's name and a block number.
Key = tuple[str, int]
Done = Callable[[Key, Any], None]


class Scheduler(Protocol):
    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        """Call the tasks, at most `workers` at once here, and report each result."""


@dataclass(frozen=True)
class Threads:
    """Dask's scheduler for threads in this process."""

    #: Use only the calling thread: for tiny jobs, and for the steps that a task runs itself.
    inline: bool = False

    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        from dask.callbacks import Callback, local_callbacks
        from dask.local import get_async, synchronous_executor

        if self.inline and not Callback.active:  # There is nothing to schedule, and nobody to tell.
            with one_blas_thread():
                for key, task in tasks.items():
                    done(key, task())
            return

        graph = {key: (_OpaqueTask(task),) for key, task in tasks.items()}
        after_each = (None, None, None, lambda key, result, *_: done(key, result), None)
        with (
            one_blas_thread(),
            local_callbacks() as diagnostics,  # Such as Dask's ProgressBar and Profiler.
            ThreadPoolExecutor(workers, "isodask") as pool,  # It lets tasks in flight finish.
        ):
            hooks = [*diagnostics, after_each]
            submit = (synchronous_executor if self.inline else pool).submit
            get_async(submit, workers, graph, list(graph), callbacks=hooks, chunksize=1)


@dataclass(frozen=True)
class Cluster:
    """A dask.distributed cluster."""

    client: Any
    #: If not, its workers' own threads and memory limits decide how many tasks run at once.
    limited: bool = False
    #: A Dask value for each block number, which its task is called with.
    pieces: Any = None

    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        from dask.delayed import delayed
        from distributed import KilledWorker, as_completed

        # The scheduler takes equal keys for equal work, but the store may differ or need repair.
        attempt = secrets.token_hex(4)
        waiting = iter(tasks)
        running = as_completed(loop=self.client.loop)
        keys = dict[Any, Key]()

        def submit(count: int) -> None:
            batch = list(itertools.islice(waiting, count))
            calls = []
            for name, block in batch:
                arguments = [_OpaqueTask(tasks[name, block])]
                if self.pieces is not None:
                    arguments.append(self.pieces[block])
                calls.append(
                    delayed(operator.call)(*arguments, dask_key_name=(name + attempt, block))
                )
            futures = []
            if calls:
                futures = self.client.compute(calls)
            keys.update(zip(futures, batch, strict=True))
            running.update(futures)

        try:
            submit(workers if self.limited else len(tasks))
            # A finished task is let go at once, or Dask would repeat it if its worker died.
            for future in running:
                done(keys.pop(future), future.result())
                future.release()
                submit(1)
        except (CancelledError, OSError, KilledWorker) as error:
            raise RunError(
                f"The cluster failed: {error}. Finished blocks are kept, and the same command "
                "resumes once it is back."
            ) from error
        finally:
            for future in keys:
                future.release()

    def check_store(self, files: Files, name: str) -> None:
        """Fail at once unless every worker can read the file that this job has just written."""
        # An adaptive cluster starts a worker only once there is a task for it.
        self.run({("input-start", 0): lambda: None}, 1, lambda *_: None)
        answers = self.client.run(_sees, files, name, on_error="return")
        blind = {worker: why for worker, why in answers.items() if why is not True}
        if blind:
            worker, why = next(iter(blind.items()))
            raise InputError(
                f"{len(blind)} of {len(answers)} workers cannot see the store {files.root}, such "
                f"as {worker}{f' ({why})' if why else ''}. Give {opt.store} a folder that every "
                "worker has at the same path, or an S3 URL, and install isodask on the workers."
            )


class _OpaqueTask:
    """Hides a task from Dask, which would search its arguments for collections and rebuild its
    dataclasses. It also limits BLAS in whichever thread runs it."""

    def __init__(self, task: Callable[..., Any]) -> None:
        self.task = task

    def __call__(self, *piece: Any) -> Any:
        with one_blas_thread():
            return self.task(*piece)


def _sees(files: Files, name: str) -> bool:
    return files.read(name) is not None


def _in_a_task() -> bool:
    """Whether this is a worker's thread, as in a grid search on joblib's Dask backend."""
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    try:
        return bool(get_worker())
    except ValueError:
        return False


def yielding_worker_thread(waits_for_dask: bool) -> AbstractContextManager[Any]:
    """A task that waits for a Dask collection must give up its worker's thread meanwhile."""
    if not (waits_for_dask and _in_a_task()):
        return nullcontext()
    from distributed import worker_client

    return worker_client()


def active_client() -> Any:
    """The current dask.distributed client, if the program has made one.

    A task gets none, and does its work itself: if every thread of the cluster waited for further
    tasks, none would be left to run them.
    """
    if "distributed" not in sys.modules or _in_a_task():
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
