"""The start of the input stage: hash and check the input, and copy it into the store."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.schedulers import Cluster, Done, Key, Scheduler, Threads
from isodask.engine.steps import Step
from isodask.inputs.checks import BadCell, CellNames, complete_rows, first_bad_cell
from isodask.inputs.chunks import (
    BlocksInStrips,
    BlocksOfMatrix,
    Chunks,
    RowBlock,
    Shape,
    Strips,
    checksum,
)
from isodask.inputs.square import Evidence, passes_for_distances
from isodask.inputs.table import Matrix
from isodask.recipes.input.prepare import INPUT
from isodask.settings.groups import Settings
from isodask.store.blocks import digest
from isodask.store.results import StepResult, flatten
from isodask_stages.errors import InputError

R = TypeVar("R")


@dataclass(frozen=True)
class _WhereInputIs:
    """A scheduler that runs its tasks in this process, where the input is, and calls each with its
    chunk of the input."""

    piece: Callable[[int], Any]
    threads: Threads

    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        def with_piece(task: Callable[..., Any], block: int) -> Any:
            return task(self.piece(block))

        supplied = {key: partial(with_piece, task, key[1]) for key, task in tasks.items()}
        self.threads.run(supplied, workers, done)


def _scheduler_with_input(run: Runner, matrix: Any, shape: Shape) -> Scheduler:
    """It calls each task with its chunk, as a `RowBlock`."""
    if isinstance(run.scheduler, Cluster) and hasattr(matrix, "to_delayed"):
        from dask.delayed import delayed

        chunks = matrix.rechunk((shape.step, -1)).to_delayed().ravel()
        return replace(run.scheduler, pieces=list(map(delayed(shape.block_of), chunks)))
    if isinstance(run.scheduler, Threads):
        threads = run.scheduler
    else:
        threads = Threads()
    return _WhereInputIs(BlocksOfMatrix(matrix, shape).load, threads)


def _sha256(record: Any) -> str:
    content = hashlib.sha256()
    for name, value in flatten(record).items():
        if isinstance(value, np.ndarray):
            content.update(f"{name} {value.dtype.str} {value.shape}".encode())
            content.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            content.update(digest([name, value]).encode())
    return content.hexdigest()


class _Scan(NamedTuple):
    sha256: str
    crc: int
    flaw: BadCell | None
    evidence: Evidence | None


def _scan(shape: Shape, settings: Settings, chunk: int, block: RowBlock) -> _Scan:
    rows = block.rows(shape.features)
    first = shape.span(chunk).start
    flaw = first_bad_cell(rows, first, settings.missing, settings)
    evidence = None
    may_be_distances = shape.rows == shape.features and not flaw
    if may_be_distances and (settings.distance.allows_gaps or complete_rows(rows).all()):
        evidence = Evidence.of(rows, first)
    return _Scan(_sha256(block), checksum(block), flaw, evidence)


@dataclass(frozen=True)
class ScannedInput:
    """An input that has been read once, and found sound."""

    matrix: Matrix
    shape: Shape
    content: str
    crcs: tuple[int, ...]
    #: Whether it was given as features, and yet looks like a matrix of distances.
    like_distances: bool


def scan(
    run: Runner, matrix: Matrix, shape: Shape, settings: Settings, cell_names: CellNames
) -> ScannedInput:
    """Read the input once, to hash it and to find any bad cell before the work starts."""
    found: dict[Key, _Scan] = {}
    tasks = {("input-0", i): partial(_scan, shape, settings, i) for i in range(shape.chunks)}
    with run.progress("input", shape.chunks, 0) as advance:

        def done(key: Key, result: _Scan) -> None:
            found[key] = result
            advance()

        _scheduler_with_input(run, matrix, shape).run(tasks, run.workers_for(INPUT.name), done)

    hashes, crcs, evidences = [], [], []
    for key in tasks:
        part = found[key]
        if part.flaw:
            raise part.flaw.error(cell_names)
        hashes.append(part.sha256)
        crcs.append(part.crc)
        evidences.append(part.evidence)

    like_distances = False
    if all(evidences):
        evidence = Evidence(*np.array(evidences).sum(axis=0))
        like_distances = passes_for_distances(evidence, shape, settings)
    return ScannedInput(matrix, shape, digest(hashes), tuple(crcs), like_distances)


def copy_block(number: int, block: R, content: str, crcs: tuple[int, ...]) -> R:
    """`content` is a hash of all the blocks, and so gives the step its key."""
    if checksum(block) != crcs[number]:
        raise InputError("The input changed while it was being read. Run the command again.")
    return block


def copy_in_strips(
    number: int, block: RowBlock, content: str, crcs: tuple[int, ...], shape: Shape
) -> Strips:
    values = copy_block(number, block, content, crcs).values
    return Strips([values[:, strip] for strip in shape.strips])


def store_input(run: Runner, scanned: ScannedInput, settings: Settings) -> Chunks:
    """PCA and LDA read a wide input by strips of columns, so for them it is stored that way."""
    shape = scanned.shape
    scheduler = _scheduler_with_input(run, scanned.matrix, shape)
    arguments: dict[str, Any] = {"content": scanned.content, "crcs": scanned.crcs}
    is_wide = shape.rows < shape.features and not shape.sparse
    if is_wide and (settings.is_linear or settings.pca):
        arguments["shape"] = shape
        step = Step(INPUT.name, INPUT.version, copy_in_strips, Strips, arguments, shape.chunks)
        return Chunks(shape, BlocksInStrips(run(step, scheduler)))
    return Chunks(shape, run(_copying(RowBlock, arguments, shape.chunks), scheduler))


def _copying(kind: type[R], arguments: dict[str, Any], blocks: int) -> Step[R]:
    return Step(INPUT.name, INPUT.version, copy_block, kind, arguments, blocks)


def store_blocks(run: Runner, count: int, load: Callable[[int], R]) -> StepResult[R]:
    """Copy records from this process into the store, under a key made from their content."""
    hashes, crcs = [], []
    for number in range(count):
        block = load(number)
        hashes.append(_sha256(block))
        crcs.append(checksum(block))
    step = _copying(type(block), {"content": digest(hashes), "crcs": tuple(crcs)}, count)
    return run(step, _WhereInputIs(load, Threads(inline=True)))


def store_record(run: Runner, record: R) -> StepResult[R]:
    return store_blocks(run, 1, lambda _: record)
