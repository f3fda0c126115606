"""Where a job runs, and within what limits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from isodask.engine import progress, schedulers
from isodask.engine.budget import allowed_cores, allowed_memory, resident_memory
from isodask.engine.progress import Progress, silent
from isodask.jobs.planning import Limits
from isodask.outputs import privacy
from isodask.outputs.files import check_store
from isodask.recipes.sizes import MB
from isodask.settings.groups import Resources
from isodask.store.catalog import Store
from isodask.store.files import files_at

#: Libraries that are yet to be loaded, and what the allocator holds back.
_OVERHEAD = 130 * MB


@dataclass
class Environment:
    """Where a job runs, and within what."""

    store: Store
    cores: int
    limits: Limits
    scheduler: schedulers.Scheduler = field(default_factory=schedulers.Threads)
    progress: Progress = silent
    say: Callable[[str], None] = lambda message: None


def process_limits(resources: Resources, held: float = 0) -> Limits:
    """On the command line, --memory covers the whole process, with all that it holds already."""
    limit = allowed_memory() if resources.memory is None else resources.memory
    return Limits(limit, resident_memory() + _OVERHEAD + held, float("inf"))


@contextmanager
def command_environment(resources: Resources, inputs: Sequence[Path]) -> Iterator[Environment]:
    check_store(resources.store, inputs)
    store = Store(files_at(resources.store, privacy.mode_for_copy(inputs, resources.store)))
    cores = resources.workers or allowed_cores()
    store.exists()
    with ExitStack() as stack:
        client = None
        if resources.scheduler:
            client = stack.enter_context(schedulers.connect(resources.scheduler))
        elif resources.dashboard:
            client = stack.enter_context(schedulers.embedded_cluster(cores))
        if resources.dashboard and client:
            progress.say(f"dashboard: {client.dashboard_link}")
        limits = replace(process_limits(resources), disk=store.files.free())
        environment = Environment(store, cores, limits, say=progress.say)
        if resources.scheduler:
            environment = on_cluster(environment, client, resources)
        elif client:
            environment.scheduler = schedulers.Cluster(client, limited=True)
        yield replace(environment, progress=stack.enter_context(progress.on_stderr()))


def on_cluster(environment: Environment, client: Any, resources: Resources) -> Environment:
    """Limits that the user set cover all tasks together. Otherwise a task must fit in the
    smallest worker, and the cluster runs as many as it has threads."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    if not workers:
        environment.say("Waiting for a worker to join the cluster")
    memories = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
    limits = environment.limits
    if memories and resources.memory is None:
        limits = replace(limits, memory=min(memories), taken=_OVERHEAD)
    cores = resources.workers or max(
        environment.cores, sum(worker["nthreads"] for worker in workers)
    )
    limited = (resources.memory, resources.workers) != (None, None)
    return replace(
        environment, cores=cores, limits=limits, scheduler=schedulers.Cluster(client, limited)
    )
