"""Progress on stderr: bars on a terminal, and occasional lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from isodask_stages.errors import spell

#: Called with a stage, its blocks, and how many are done. Yields what to call after each other.
Progress = Callable[[str, int, int], AbstractContextManager[Callable[[], None]]]


#: A step states its expected time if that is longer, and a quicker way if it is hours.
_LONG_SECONDS, _HOUR = 120, 3600


class Forecast(NamedTuple):
    """What a recipe knows about a step's part in the job's time."""

    #: How many such steps the job is expected to run.
    repeats: int = 1
    remedy: str = ""

    def message(self, stage: str, seconds: float) -> str | None:
        """`seconds` is the step's whole time."""
        seconds *= self.repeats
        if seconds < _LONG_SECONDS:
            return None
        hours = seconds >= 1.5 * _HOUR
        length = f"{seconds / _HOUR:.1f} hours" if hours else f"{seconds / 60:.0f} minutes"
        message = f"The {stage} stage is expected to take about {length}."
        return f"{message} {self.remedy}" if hours and self.remedy else message


@contextmanager
def silent(stage: str, total: int, done: int) -> Iterator[Callable[[], None]]:
    yield lambda: None


def say(message: str) -> None:
    print(spell(message), file=sys.stderr, flush=True)


@contextmanager
def on_stderr() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Log().stage
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description:<10}"),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
        rich.TimeRemainingColumn(),
        rich.TextColumn("left"),
    )
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:

        @contextmanager
        def bar(stage: str, total: int, done: int) -> Iterator[Callable[[], None]]:
            task = bars.add_task(stage, total=total, completed=done)
            yield lambda: bars.advance(task)
            bars.remove_task(task)

        yield bar


class _Log:
    def __init__(self) -> None:
        self.current = ""

    @contextmanager
    def stage(self, stage: str, total: int, done: int) -> Iterator[Callable[[], None]]:
        if stage != self.current:
            say(f"{stage}: started")
        self.current, count = stage, 0
        started = reported = time.monotonic()

        def advance() -> None:
            nonlocal count, reported
            count += 1
            if time.monotonic() - reported > 5:
                reported = time.monotonic()
                left = (reported - started) / count * (total - done - count)
                say(f"{stage}: {done + count}/{total} blocks, about {left:.0f} s left")

        yield advance
