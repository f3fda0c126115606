"""The one way in which anything runs: check that it fits, store the input, follow a recipe."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from isodask import outputs, planning, privacy
from isodask.checks import Places
from isodask.chunks import Chunks, Shape, Sliced
from isodask.costs import MB, Cost, stage_costs
from isodask.engine import progress, schedulers
from isodask.engine.blas import one_blas_thread
from isodask.engine.budget import Budget, allowed_cores, allowed_memory, resident_memory, show_size
from isodask.engine.progress import Progress, silent
from isodask.engine.runner import Runner
from isodask.planning import Room
from isodask.recipes import ingest
from isodask.recipes.prepare import Data, fingerprint_chunk
from isodask.settings import Resources, Settings
from isodask.store.catalog import Store
from isodask.store.files import files_at
from isodask.table import Matrix
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError

T = TypeVar("T")
Recipe = Callable[[Runner, Data], T]

#: Libraries that are yet to be loaded, and what the allocator holds back.
_OVERHEAD = 130 * MB
_ANNOUNCE_DISK = 1000 * MB


@dataclass
class Site:
    """Where a job runs, and within what."""

    store: Store
    cores: int
    room: Room
    scheduler: schedulers.Scheduler = field(default_factory=schedulers.Threads)
    progress: Progress = silent
    say: Callable[[str], None] = lambda message: None


def process_room(resources: Resources, held: float = 0) -> Room:
    """On the command line, --memory covers the whole process, with all that it holds already."""
    limit = allowed_memory() if resources.memory is None else resources.memory
    return Room(limit, resident_memory() + _OVERHEAD + held, float("inf"))


@contextmanager
def command_site(resources: Resources, inputs: Sequence[Path]) -> Iterator[Site]:
    outputs.check_store(resources.store, inputs)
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
        room = replace(process_room(resources), disk=store.files.free())
        site = Site(store, cores, room, say=progress.say)
        if resources.scheduler:
            site = on_cluster(site, client, resources)
        elif client:
            site.scheduler = schedulers.Cluster(client, limited=True)
        yield replace(site, progress=stack.enter_context(progress.on_stderr()))


def on_cluster(site: Site, client: Any, resources: Resources) -> Site:
    """Limits that the user set cover all tasks together. Otherwise a task must fit in the
    smallest worker, and the cluster runs as many as it has threads."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    if not workers:
        site.say("Waiting for a worker to join the cluster")
    limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
    room = site.room
    if limits and resources.memory is None:
        room = replace(room, memory=min(limits), taken=_OVERHEAD)
    cores = resources.workers or max(site.cores, sum(worker["nthreads"] for worker in workers))
    limited = (resources.memory, resources.workers) != (None, None)
    return replace(site, cores=cores, room=room, scheduler=schedulers.Cluster(client, limited))


@dataclass
class Job:
    matrix: Matrix
    places: Places
    settings: Settings
    site: Site
    #: Each row's class number, or -1.
    codes: Array | None = None
    #: Stages beyond the method's own.
    extra: dict[str, Cost] = field(default_factory=dict)
    #: False where `extra` covers the fits, as in an evaluation.
    fits_all_rows: bool = True
    #: Is told if features look like distances. None if the user has said which they are.
    doubt: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        self.shape = Shape.of(self.matrix, self.settings)
        self.vertices = self.shape.rows
        if self.fits_all_rows:
            planning.check_limits(self.shape, self.shape.rows, self.settings)
        site = self.site
        self.run = Runner(
            site.store, Budget(site.room.spare), site.scheduler, progress=site.progress
        )

    def costs(self) -> dict[str, Cost]:
        own = stage_costs(self.shape, self.vertices, self.settings)
        return (own if self.fits_all_rows else {"input": own["input"]}) | self.extra

    def _refusal(self, stored: float) -> InputError | None:
        room = replace(self.site.room, disk=self.site.room.disk + stored)
        if not (shortage := room.shortage(self.costs())):
            return None
        own = self.fits_all_rows and planning.refusal(
            self.shape, self.vertices, self.settings, room
        )
        return own or InputError(f"{shortage}.")

    def _count_distinct(self) -> None:
        """The costs assume distinct rows. Before refusing a job, see whether copies shrink it."""
        if self.settings.is_linear or self.shape.rows * self.shape.row_values > 2**26:
            return
        chunks = Chunks(self.shape, Sliced(self.matrix, self.shape))
        hashes = [
            fingerprint_chunk(i, chunks, None)["hashes"][:, 0] for i in range(self.shape.chunks)
        ]
        self.vertices = max(2, len(np.unique(np.concatenate(hashes))))

    def _admit(self, recipe: Recipe[T]) -> Callable[[Runner], T]:
        """Refuse what cannot fit. Otherwise read the input once, for its key."""
        site = self.site
        if self._refusal(0):
            self._count_distinct()
        short_of_disk = self._refusal(0) is not None
        if short_of_disk and (refusal := self._refusal(site.store.size())):
            raise refusal
        self.run.workers = site.room.workers(self.costs(), site.cores)
        source = ingest.scan(self.run, self.matrix, self.shape, self.settings, self.places)
        if source.like_distances and self.doubt:
            self.doubt(
                "The input is square and symmetric with a zero diagonal, as a matrix of distances "
                "is. If it is one, give --metric precomputed. If its columns are features, give "
                "--metric euclidean."
            )

        def whole(run: Runner) -> T:
            chunks = ingest.store_input(run, source)
            labels = None if self.codes is None else ingest.store_labels(run, self.codes)
            return recipe(run, Data(chunks, labels))

        if short_of_disk:  # It may be resuming, with much of its need already in the store.
            dry, pending = planning.walk(self.run, whole)
            if pending and (refusal := self._refusal(sum(map(site.store.size, dry.steps)))):
                raise refusal
        return whole

    def plan(self, recipe: Recipe[Any]) -> list[dict[str, Any]]:
        dry, pending = planning.walk(self.run, self._admit(recipe))
        return planning.describe(dry, pending, self.costs(), self.site.room, self.site.cores)

    def execute(self, recipe: Recipe[T]) -> T:
        """The recipe should read all that it needs from the store before it returns."""
        with one_blas_thread():
            whole = self._admit(recipe)
            if (disk := planning.disk_need(self.costs())) > _ANNOUNCE_DISK:
                self.site.say(
                    f"This job keeps about {show_size(disk)} of disk in "
                    f"{self.site.store.files.root}"
                )
            with self.site.store.lease() as token:
                if isinstance(self.run.scheduler, schedulers.Cluster):
                    self.run.scheduler.check_store(self.site.store.files, token)
                return self.run.mending(lambda: whole(self.run))
