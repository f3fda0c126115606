"""Where a job runs, and within what limits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from isodask.engine import progress, schedulers
from isodask.engine.blas import one_blas_thread
from isodask.engine.budget import Budget, allowed_cores, allowed_memory, resident_memory
from isodask.engine.progress import Progress, silent
from isodask.engine.runner import Runner
from isodask.jobs.planning import Limits
from isodask.outputs import privacy
from isodask.outputs.files import check_store
from isodask.recipes.base.sizes import MB
from isodask.recipes.base.stage import Cost
from isodask.settings.groups import Resources, Settings
from isodask.store.catalog import Store
from isodask.store.files import files_at

T = TypeVar("T")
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
    #: What `cache list` shows as the job's command and input.
    command: str = "Python"
    input: str = "an array"

    def runner(self) -> Runner:
        budget = Budget(self.limits.spare)
        return Runner(self.store, budget, self.scheduler, progress=self.progress, say=self.say)

    def follow(self, run: Runner, recipe: Callable[[Runner], T], about: Mapping[str, Any]) -> T:
        """Follow a recipe as a job of the store. `about` has its `method`, its `settings`, and its
        input's `rows` and `features`."""
        with one_blas_thread(), self.store.lease() as token:
            if isinstance(self.scheduler, schedulers.Cluster):
                self.scheduler.check_store(self.store.files, token)
            run.store = self.store.for_job({"command": self.command, "input": self.input, **about})
            return run.with_recovery(lambda: recipe(run))

    def transform(
        self, recipe: Callable[[Runner], T], cost: Cost, settings: Settings, shape: tuple[int, ...]
    ) -> T:
        """Follow a recipe that has only the input stage and the transform stage."""
        costs = {"input": Cost(), "transform": cost}
        self.limits.admit(costs)
        run = self.runner()
        run.workers = self.limits.workers(costs, self.cores)
        about = {"method": settings.method, "settings": {}, "rows": shape[0], "features": shape[1]}
        return self.follow(run, recipe, about)


def process_limits(resources: Resources, held: float = 0) -> Limits:
    """On the command line, --memory covers the whole process, with all that it holds already."""
    if resources.memory is None:
        limit = allowed_memory()
    else:
        limit = resources.memory
    return Limits(limit, resident_memory() + _OVERHEAD + held, float("inf"))


@contextmanager
def command_environment(
    command: str, resources: Resources, inputs: Sequence[Path]
) -> Iterator[Environment]:
    """The first of `inputs` is the table."""

    def mode_for(folder: str) -> int:
        check_store(folder, inputs)
        return privacy.mode_for_copy(inputs, folder)

    store = Store(files_at(resources.store, mode_for))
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
        environment = Environment(
            store, cores, limits, say=progress.say, command=command, input=str(inputs[0])
        )
        if resources.scheduler:
            environment = on_cluster(environment, client, resources)
        elif client:
            environment.scheduler = schedulers.Cluster(client, limited=True)
        yield replace(environment, progress=stack.enter_context(progress.shown()))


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
