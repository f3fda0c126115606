"""How every command and estimator runs: check that it fits, store the input, follow a recipe."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from isodask.engine.blas import one_blas_thread
from isodask.engine.budget import show_size
from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import BlocksOfMatrix, Chunks, Shape
from isodask.inputs.table import Matrix
from isodask.jobs import planning
from isodask.jobs.environment import Environment
from isodask.recipes.base.sizes import ANNOUNCED_DISK, MB, Sizes
from isodask.recipes.base.stage import Cost
from isodask.recipes.input import ingest
from isodask.recipes.input.prepare import INPUT, fingerprint_chunk
from isodask.recipes.input.training import ForEachRow, TrainingData
from isodask.recipes.methods import stage_costs, with_longest_lists
from isodask.recipes.normalize import NORMALIZE
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.native.ahead import helping_with_isomap

T = TypeVar("T")
#: What a job does with its input, such as following a method's recipe.
Work = Callable[[Runner, TrainingData], T]
#: The memory of a process that compiles.
_COMPILER = 250 * MB


@dataclass
class Job:
    """One run on one input, from a command or an estimator."""

    matrix: Matrix
    cell_names: CellNames
    settings: Settings
    environment: Environment
    #: Each row's class number, or -1.
    codes: Array | None = None
    #: Stages beyond the method's own, or more work for those.
    extra: dict[str, Cost] = field(default_factory=dict)
    #: False where `extra` covers the fits, as in an evaluation.
    fits_all_rows: bool = True
    #: Is told if features look like distances. None if the user has said which they are.
    if_like_distances: Callable[[str], None] | None = None
    #: For `cache list`: the settings of which it tries several, as text.
    varied: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shape = Shape.of(self.matrix, self.settings)
        #: Once the input has been read: its hash, and each chunk's checksum.
        self.content = ""
        self.crcs: tuple[int, ...] = ()
        if self.fits_all_rows:
            planning.check_limits(self.shape, self.shape.rows, self.settings)
        self._plan_for(self.shape.rows)
        self.run = self.environment.runner()

    def _plan_for(self, vertices: int) -> None:
        self.vertices = vertices
        self._own_costs = stage_costs(self.shape, vertices, self.settings)

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.shape, self.vertices, self.settings)

    def costs(self) -> dict[str, Cost]:
        own = self._own_costs
        if self.fits_all_rows:
            costs = with_longest_lists(own, self.sizes, self.environment.limits.spare)
        else:
            costs = {name: own[name] for name in (INPUT.name, NORMALIZE.name) if name in own}
        return costs | {
            name: costs.get(name, Cost()).then(more) for name, more in self.extra.items()
        }

    def _refusal(self, stored: float) -> InputError | None:
        limits = replace(self.environment.limits, disk=self.environment.limits.disk + stored)
        shortage = limits.shortage(self.costs())
        if not shortage:
            return None
        own = None
        if self.fits_all_rows:
            own = planning.refusal(self.shape, self.vertices, self.settings, limits)
        return own or InputError(f"{shortage}.")

    def _check_room(self, stored: float) -> None:
        refusal = self._refusal(stored)
        if refusal:
            raise refusal

    def _count_distinct(self) -> None:
        """The costs assume distinct rows. Before refusing a job, see whether copies shrink it."""
        if self.settings.is_linear or self.shape.rows * self.shape.row_values > 2**26:
            return
        chunks = Chunks(self.shape, BlocksOfMatrix(self.matrix, self.shape))
        hashes = []
        for chunk in range(self.shape.chunks):
            hashes.append(fingerprint_chunk(chunk, chunks, None).hashes[:, 0])
        self._plan_for(max(2, len(np.unique(np.concatenate(hashes)))))

    def _admit(self, work: Work[T]) -> Callable[[Runner], T]:
        """Refuse what cannot fit. Otherwise read the input once, for its key."""
        environment = self.environment
        if self._refusal(0):
            self._count_distinct()
        short_of_disk = self._refusal(0) is not None
        if short_of_disk:
            self._check_room(stored=environment.store.size())
        self.run.workers = environment.limits.workers(self.costs(), environment.cores)
        optional = planning.optional_disk(self.costs(), environment.store)
        self.run.budget = replace(self.run.budget, optional_disk=sum(optional.values()))
        scanned = ingest.scan(self.run, self.matrix, self.shape, self.settings, self.cell_names)
        self.content, self.crcs = scanned.content, scanned.crcs
        if scanned.like_distances and self.if_like_distances:
            self.if_like_distances(
                "The input is square and symmetric with a zero diagonal, as a matrix of "
                f"distances is. If it is one, give {opt.metric('precomputed')}. If its columns "
                f"are features, give {opt.metric('euclidean')}."
            )

        def whole(run: Runner) -> T:
            chunks = ingest.store_input(run, scanned, self.settings)
            labels = None
            if self.codes is not None:
                labels = ingest.store_record(run, ForEachRow(self.codes))
            return work(run, TrainingData(chunks, labels))

        if short_of_disk:  # It may be resuming, with much of its need already in the store.
            dry, pending = planning.walk(self.run, whole)
            if pending:
                self._check_room(stored=sum(map(environment.store.size, dry.steps)))
        return whole

    def plan(self, work: Work[Any]) -> list[dict[str, Any]]:
        dry, pending = planning.walk(self.run, self._admit(work))
        return planning.describe(
            dry, pending, self.costs(), self.environment.limits, self.environment.cores
        )

    def _help_with_compiling(self) -> AbstractContextManager[None]:
        """A second process, if there is a core and memory to spare for it."""
        if self.settings.algorithm.family != "geodesic":
            return nullcontext()
        environment = self.environment
        need = max(cost.memory for cost in self.costs().values()) + 2 * _COMPILER
        if environment.cores > 1 and environment.limits.spare > need:
            return helping_with_isomap()
        return nullcontext()

    def execute(self, work: Work[T]) -> T:
        """The recipe should read all that it needs from the store before it returns."""
        with one_blas_thread():
            whole = self._admit(work)
        disk = planning.disk_need(self.costs())
        if disk > ANNOUNCED_DISK:
            place = self.environment.store.files.root
            self.environment.say(f"This job keeps up to {show_size(disk)} of disk in {place}")
        settings = self.settings.chosen() | self.varied
        if "metric" in settings:  # It may be a function.
            settings["metric"] = str(settings["metric"])
        method = settings.pop("method", self.settings.method)
        about = {"rows": self.shape.rows, "features": self.shape.features, "content": self.content}
        about |= {"method": method, "settings": settings}
        with self._help_with_compiling():
            return self.environment.follow(self.run, whole, about)
