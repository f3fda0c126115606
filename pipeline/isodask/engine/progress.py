"""Progress: bars on a terminal or in a notebook, and occasional lines in a log."""

import secrets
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
_REDRAW_SECONDS = 0.1
_BAR = '<tr><td>{0}</td><td><progress value="{1}" max="{2}"></progress></td><td>{1}/{2}</td></tr>'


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
        if hours:
            length = f"{seconds / _HOUR:.1f} hours"
        else:
            length = f"{seconds / 60:.0f} minutes"
        message = f"The {stage} stage is expected to take about {length}."
        if hours and self.remedy:
            return f"{message} {self.remedy}"
        return message


@contextmanager
def silent(stage: str, total: int, done: int) -> Iterator[Callable[[], None]]:
    yield lambda: None


def say(message: str) -> None:
    print(spell(message), file=sys.stderr, flush=True)


@contextmanager
def shown() -> Iterator[Progress]:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        notebook = _Notebook()
        yield notebook.stage
        notebook.draw()
        return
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
        self.started: set[str] = set()

    @contextmanager
    def stage(self, stage: str, total: int, done: int) -> Iterator[Callable[[], None]]:
        if stage not in self.started:
            self.started.add(stage)
            say(f"{stage}: started")
        count = 0
        started = reported = time.monotonic()

        def advance() -> None:
            nonlocal count, reported
            count += 1
            if time.monotonic() - reported > 5:
                reported = time.monotonic()
                left = (reported - started) / count * (total - done - count)
                say(f"{stage}: {done + count}/{total} blocks, about {left:.0f} s left")

        yield advance


class _Notebook:
    """One output with a bar for each stage. Plain HTML needs no widgets, and is saved with the
    notebook."""

    def __init__(self) -> None:
        self.blocks: dict[str, list[int]] = {}
        self.name = secrets.token_hex(8)
        self.drawn = 0.0

    @contextmanager
    def stage(self, stage: str, total: int, done: int) -> Iterator[Callable[[], None]]:
        counts = self.blocks.setdefault(stage, [0, 0])
        counts[:] = counts[0] + done, counts[1] + total

        def advance() -> None:
            counts[0] += 1
            if time.monotonic() - self.drawn > _REDRAW_SECONDS:
                self.draw()

        if counts[1] == total:  # A new stage.
            self.draw()
        yield advance

    def draw(self) -> None:
        from IPython.display import display

        rows = [(stage, *counts) for stage, counts in self.blocks.items()]
        html = "".join(_BAR.format(*row) for row in rows)
        text = "\n".join("{}: {}/{} blocks".format(*row) for row in rows)
        content = {"text/html": f"<table>{html}</table>", "text/plain": text}
        display(content, raw=True, display_id=self.name, update=bool(self.drawn))
        self.drawn = time.monotonic()
