"""Turns steps into Dask tasks, for the blocks that the store lacks."""

import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from isodask.engine.budget import Budget, show_size
from isodask.engine.progress import Forecast, Progress, silent
from isodask.engine.schedulers import Key, Scheduler, Threads
from isodask.engine.steps import Step
from isodask.store.blocks import DamagedBlock, check_block, digest, write_block
from isodask.store.catalog import Store
from isodask.store.results import StepResult, flatten
from isodask.store.temporary import TemporaryFiles
from isodask_stages.errors import InputError, RunError

T = TypeVar("T")
_MAX_REPAIRS = 3
_PLAIN = Forecast()
#: A step's pace is judged once it has run for this many seconds.
_SETTLING = 30
#: A quicker step cannot have taken much memory.
_QUICK_SECONDS = 0.01


def _execute(store: Store, step: Step[Any], block: int, *piece: Any) -> InputError | None:
    """Compute and store one block. An error in the input is returned rather than raised, so that
    the tasks of other steps still finish."""
    folder = f"{step.name}/{block}/"
    if check_block(store.files, folder, store.files.listing(folder)):
        return None  # Another job has written it, or Dask is repeating a dead worker's tasks.
    started = time.perf_counter()
    try:
        result = step.compute(block, *piece)
    except InputError as error:
        traceback.clear_frames(error.__traceback__)  # Or it would hold on to the task's arrays.
        return error
    write_block(store.files, folder, flatten(result), started)
    return None


class Pending(Exception):
    """A dry run has met the first step that is not wholly in the store."""

    def __init__(self, step: Step[Any], stored: int) -> None:
        self.step, self.stored = step, stored


@dataclass
class Runner:
    """Recipes call it with a step. It computes the blocks that the store lacks, and returns where
    the step's result is."""

    store: Store
    budget: Budget
    scheduler: Scheduler = field(default_factory=Threads)
    #: How many of each stage's tasks fit in memory at once. None runs every task by itself.
    workers: Mapping[str, int] | None = None
    progress: Progress = silent
    say: Callable[[str], None] = lambda message: None
    dry: bool = False
    #: Whether to keep only the result of a short eigenproblem, as for an evaluation's many fits.
    keeps_only_results: bool = False
    #: The stage that all its steps count as, where one stage is made of others.
    stage_name: str | None = None
    steps: dict[str, Step[Any]] = field(default_factory=dict)
    _computed: set[Key] = field(default_factory=set)
    _seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _forecast_stages: set[str] = field(default_factory=set)
    _suspects: Counter[str] = field(default_factory=Counter)

    def __call__(
        self, step: Step[T], scheduler: Scheduler | None = None, forecast: Forecast = _PLAIN
    ) -> StepResult[T]:
        return self.all([step], scheduler, forecast)[0]

    def all(
        self,
        steps: Sequence[Step[T]],
        scheduler: Scheduler | None = None,
        forecast: Forecast = _PLAIN,
    ) -> list[StepResult[T]]:
        """Like `together`, but raises the first error."""
        finished = []
        for result in self.together(steps, scheduler, forecast):
            if isinstance(result, InputError):
                raise result
            finished.append(result)
        return finished

    def has(self, step: Step[Any]) -> bool:
        """Whether the store has all of the step's blocks."""
        return len(self.store.sound_blocks(self._staged(step).name, step.blocks)) == step.blocks

    def knows(self, step: Step[Any]) -> bool:
        """Whether a job has begun the step, even if its blocks were dropped since."""
        return self.store.record(self._staged(step).name) is not None

    def drop(self, results: Sequence[StepResult[Any]]) -> None:
        """Free the disk of steps that a later one has made needless."""
        if not self.dry:
            for result in results:
                self.store.drop_blocks(result.name)

    def reserve_disk(
        self, need: float, steps: Sequence[Step[Any]], purpose: str, remedy: str
    ) -> None:
        """For steps whose need only the data reveals. Some of it may be stored already."""
        room = self.store.files.free()
        if need <= room or all(map(self.has, steps)):
            return
        for step in steps:
            room += self.store.size(self._staged(step).name)
        if need > room:
            raise InputError(
                f"{purpose} need about {show_size(need)} of disk, where the store has room for "
                f"{show_size(room)}. Make room, or {remedy}."
            )

    def _staged(self, step: Step[T]) -> Step[T]:
        if self.stage_name:
            return replace(step, stage=self.stage_name)
        return step

    def together(
        self,
        steps: Sequence[Step[T]],
        scheduler: Scheduler | None = None,
        forecast: Forecast = _PLAIN,
    ) -> list[StepResult[T] | InputError]:
        """Run independent steps of one stage at the same time."""
        steps = [self._staged(step) for step in steps]
        stage = steps[0].stage
        started = time.perf_counter()
        sound = {}
        tasks: dict[Key, Callable[..., Any]] = {}
        for step in steps:
            sound[step.name] = self._sound_blocks(step)
            for block in range(step.blocks):
                if block not in sound[step.name]:
                    tasks[step.name, block] = partial(_execute, self.store, step, block)

        refusals = {}
        if tasks:
            total = sum(step.blocks for step in steps)
            refusals = self._compute(stage, tasks, total, scheduler or self.scheduler, forecast)

        results: list[StepResult[T] | InputError] = []
        for step in steps:
            if step.name in refusals:
                results.append(refusals[step.name])
                self.steps.pop(step.name, None)
            else:
                results.append(self._finished(step, sound[step.name]))
        self._seconds[stage] += time.perf_counter() - started
        return results

    def _compute(
        self,
        stage: str,
        tasks: dict[Key, Callable[..., Any]],
        total: int,
        scheduler: Scheduler,
        forecast: Forecast,
    ) -> dict[str, InputError]:
        """Returns the errors in the input, by step: for each, that of its first block."""
        started = time.perf_counter()
        refusals: dict[Key, InputError] = {}
        finished: list[float] = []
        with self.progress(stage, total, total - len(tasks)) as advance:

            def done(key: Key, refusal: InputError | None) -> None:
                if refusal:
                    refusals[key] = refusal
                advance()
                finished.append(time.perf_counter() - started)
                self._forecast(stage, forecast, finished, len(tasks))

            self._computed.update(tasks)
            scheduler.run(tasks, self.workers_for(stage), done)
        if time.perf_counter() - started > _QUICK_SECONDS:
            self.budget.release_freed_memory()
        first: dict[str, InputError] = {}
        for name, block in sorted(refusals):
            first.setdefault(name, refusals[name, block])
        return first

    def _forecast(self, stage: str, forecast: Forecast, finished: list[float], tasks: int) -> None:
        """State a long stage's time, once, when each worker has finished a block."""
        settled = len(finished) >= self.workers_for(stage) and finished[-1] >= _SETTLING
        if not settled or len(finished) == tasks or stage in self._forecast_stages:
            return
        message = forecast.message(stage, finished[-1] / len(finished) * tasks)
        if message:
            self._forecast_stages.add(stage)
            self.say(message)

    def workers_for(self, stage: str) -> int:
        if self.workers is None:
            return 1
        stage = self.stage_name or stage
        if stage not in self.workers:
            raise KeyError(f"The job's plan has no stage {stage!r}. List it in its recipe.")
        return self.workers[stage]

    def budget_for(self, stage: str) -> Budget:
        """The share of one of the stage's tasks that run at once."""
        return replace(self.budget, size=self.budget.size / self.workers_for(stage))

    def budget_alone(self, stage: str) -> Budget:
        """For a task that nothing runs beside. A cluster's idle cores may be on other machines."""
        if not isinstance(self.scheduler, Threads):
            return self.budget
        return replace(self.budget, threads=self.workers_for(stage))

    def _sound_blocks(self, step: Step[Any]) -> dict[int, str]:
        # Once is enough, and replacing a file may have to wait for the disk.
        if not self.dry and step.name not in self.steps:
            self.store.use(step.name, step.record)
        sound = self.store.sound_blocks(step.name, step.blocks)
        self.steps[step.name] = step
        if self.dry and len(sound) < step.blocks:
            raise Pending(step, len(sound))
        return sound

    def _finished(self, step: Step[T], sound: dict[int, str]) -> StepResult[T]:
        if len(sound) < step.blocks:
            sound = self.store.sound_blocks(step.name, step.blocks)
        if len(sound) < step.blocks:
            raise DamagedBlock(step.name)
        content = digest(list(sound.values()))
        return StepResult(self.store.files, step.name, step.blocks, content, step.kind)

    def with_recovery(self, recipe: Callable[[], T]) -> T:
        """Follow a recipe. If a block proves damaged, discard it and follow the recipe again, which
        then finds every other block in the store."""
        while True:
            try:
                return recipe()
            except DamagedBlock as damage:
                (name,) = damage.args
                self._suspects[name] += 1
                if self._suspects[name] > _MAX_REPAIRS:
                    raise RunError(
                        f"Blocks of {name} keep failing their checksums. Check the disk under "
                        f"{self.store.files.root}, and that every worker sees the same store."
                    ) from None
                if self.dry:
                    raise Pending(self.steps[name], 0) from None
                self.store.discard_damaged(name, self._block_count(name))

    def _block_count(self, name: str) -> int:
        if name in self.steps:
            return self.steps[name].blocks
        # A step that a task ran for itself is known only by its record.
        record = self.store.record(name)
        return record["blocks"] if record else 0

    def stages(self) -> list[dict[str, Any]]:
        """What happened to each stage, in the order in which they began."""
        blocks = Counter[str]()
        for step in self.steps.values():
            blocks[step.stage] += step.blocks
        computed = Counter[str]()
        for name, _ in self._computed:
            if name in self.steps:
                computed[self.steps[name].stage] += 1

        stages = []
        for stage, total in blocks.items():
            if computed[stage] == total:
                status = "computed"
            elif computed[stage]:
                status = "resumed"
            else:
                status = "cached"
            stages.append(
                {
                    "name": stage,
                    "status": status,
                    "seconds": round(self._seconds[stage], 3),
                    "blocks": total,
                    "blocks_reused": total - computed[stage],
                }
            )
        return stages


@contextmanager
def temporary_runner(budget: Budget) -> Iterator[Runner]:
    """For a task that follows a recipe by itself, and keeps only what it reads from the result."""
    with closing(TemporaryFiles()) as files:
        yield Runner(Store(files), budget, Threads(inline=True))
