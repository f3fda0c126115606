"""Turns steps into Dask tasks, for the blocks that the store lacks."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from isodask.engine.budget import Budget
from isodask.engine.progress import Forecast, Progress, silent
from isodask.engine.schedulers import Key, Scheduler, Threads
from isodask.engine.steps import Step
from isodask.store.blocks import DamagedBlock, StepResult, check_block, digest, write_block
from isodask.store.catalog import Store
from isodask_stages.errors import InputError, RunError

T = TypeVar("T")
_MAX_REPAIRS = 3
_PLAIN = Forecast()
#: A step's pace is judged once it has run for this many seconds.
_SETTLING = 30
#: A quicker step cannot have taken much memory.
_QUICK_SECONDS = 0.01


def _execute(store: Store, step: Step, block: int, *piece: Any) -> InputError | None:
    """Compute and store one block. An error in the input is returned rather than raised, so that
    the tasks of other steps still finish."""
    folder = f"{step.name}/{block}/"
    if check_block(store.files, folder, store.files.listing(folder)):
        return None  # Another job has written it, or Dask is repeating a dead worker's tasks.
    started = time.perf_counter()
    try:
        result = step.compute(block, *piece)
    except InputError as error:
        return error
    write_block(store.files, folder, result, started)
    return None


class Pending(Exception):
    """A dry run has met the first step that is not wholly in the store."""

    def __init__(self, step: Step, stored: int) -> None:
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
    steps: dict[str, Step] = field(default_factory=dict)
    _computed: set[Key] = field(default_factory=set)
    _seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _forecast_stages: set[str] = field(default_factory=set)
    _suspects: Counter[str] = field(default_factory=Counter)

    def __call__(
        self, step: Step, scheduler: Scheduler | None = None, forecast: Forecast = _PLAIN
    ) -> StepResult:
        return self.all([step], scheduler, forecast)[0]

    def all(
        self, steps: Sequence[Step], scheduler: Scheduler | None = None, forecast: Forecast = _PLAIN
    ) -> list[StepResult]:
        """Like `together`, but raises the first error."""
        finished = []
        for result in self.together(steps, scheduler, forecast):
            if isinstance(result, InputError):
                raise result
            finished.append(result)
        return finished

    def has(self, step: Step) -> bool:
        """Whether the store has all of the step's blocks."""
        return len(self.store.sound_blocks(self._staged(step).name, step.blocks)) == step.blocks

    def knows(self, step: Step) -> bool:
        """Whether a job has begun the step, even if its blocks were dropped since."""
        return self.store.record(self._staged(step).name) is not None

    def drop(self, results: Sequence[StepResult]) -> None:
        """Free the disk of steps that a later one has made needless."""
        if not self.dry:
            for result in results:
                self.store.drop_blocks(result.name)

    def _staged(self, step: Step) -> Step:
        return replace(step, stage=self.stage_name) if self.stage_name else step

    def together(
        self, steps: Sequence[Step], scheduler: Scheduler | None = None, forecast: Forecast = _PLAIN
    ) -> list[StepResult | InputError]:
        """Run independent steps of one stage at the same time."""
        steps = [self._staged(step) for step in steps]
        stage, started = steps[0].stage, time.perf_counter()
        sound = {step.name: self._sound_blocks(step) for step in steps}
        tasks = {
            (step.name, block): partial(_execute, self.store, step, block)
            for step in steps
            for block in range(step.blocks)
            if block not in sound[step.name]
        }
        refusals: dict[Key, InputError] = {}
        finished: list[float] = []
        if tasks:
            total = sum(step.blocks for step in steps)
            with self.progress(stage, total, total - len(tasks)) as advance:

                def done(key: Key, refusal: InputError | None) -> None:
                    if refusal:
                        refusals[key] = refusal
                    advance()
                    finished.append(time.perf_counter() - started)
                    self._forecast(stage, forecast, finished, len(tasks))

                self._computed.update(tasks)
                (scheduler or self.scheduler).run(tasks, self.workers_for(stage), done)
            if time.perf_counter() - started > _QUICK_SECONDS:
                self.budget.release_freed_memory()
        results: list[StepResult | InputError] = []
        for step in steps:
            if refused := sorted(key for key in refusals if key[0] == step.name):
                results.append(refusals[refused[0]])
                del self.steps[step.name]
            else:
                results.append(self._finished(step, sound[step.name]))
        self._seconds[stage] += time.perf_counter() - started
        return results

    def _forecast(self, stage: str, forecast: Forecast, finished: list[float], tasks: int) -> None:
        """State a long stage's time, once, when each worker has finished a block."""
        settled = len(finished) >= self.workers_for(stage) and finished[-1] >= _SETTLING
        if not settled or len(finished) == tasks or stage in self._forecast_stages:
            return
        if message := forecast.message(stage, finished[-1] / len(finished) * tasks):
            self._forecast_stages.add(stage)
            self.say(message)

    def workers_for(self, stage: str) -> int:
        stage = self.stage_name or stage
        if self.workers is not None and stage not in self.workers:
            raise KeyError(f"The job's plan has no stage {stage!r}. List it in its recipe.")
        return 1 if self.workers is None else self.workers[stage]

    def _sound_blocks(self, step: Step) -> dict[int, str]:
        if not self.dry:
            self.store.use(step.name, step.record)
        sound = self.store.sound_blocks(step.name, step.blocks)
        self.steps[step.name] = step
        if self.dry and len(sound) < step.blocks:
            raise Pending(step, len(sound))
        return sound

    def _finished(self, step: Step, sound: dict[int, str]) -> StepResult:
        if len(sound) < step.blocks:
            sound = self.store.sound_blocks(step.name, step.blocks)
        if len(sound) < step.blocks:
            raise DamagedBlock(step.name)
        return StepResult(self.store.files, step.name, step.blocks, digest(list(sound.values())))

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
                # A step that a task ran for itself is known only by its record.
                record = self.steps[name].record if name in self.steps else self.store.record(name)
                self.store.discard_damaged(name, record["blocks"] if record else 0)

    def stages(self) -> list[dict[str, Any]]:
        """What happened to each stage, in the order in which they began."""
        blocks = Counter[str]()
        for step in self.steps.values():
            blocks[step.stage] += step.blocks
        computed = Counter(
            self.steps[name].stage for name, _ in self._computed if name in self.steps
        )
        return [
            {
                "name": stage,
                "status": {0: "cached", total: "computed"}.get(computed[stage], "resumed"),
                "seconds": round(self._seconds[stage], 3),
                "blocks": total,
                "blocks_reused": total - computed[stage],
            }
            for stage, total in blocks.items()
        ]
