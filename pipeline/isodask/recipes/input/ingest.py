"""The start of the input stage: hash and check the input, and copy it into the store."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.schedulers import Cluster, Done, Key, Scheduler, Threads
from isodask.engine.steps import Step
from isodask.inputs.checks import BadCell, CellNames, complete_rows, first_bad_cell
from isodask.inputs.chunks import BlocksInStrips, Chunks, Shape, checksum, conform, to_block
from isodask.inputs.square import Evidence
from isodask.inputs.table import Matrix
from isodask.recipes.input.prepare import INPUT
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult, digest
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError


@dataclass(frozen=True)
class _WhereInputIs:
    """A scheduler that runs its tasks in this process, where the input is, and calls each with its
    chunk of the input."""

    piece: Callable[[int], Any]
    threads: Threads

    def run(self, tasks: Mapping[Key, Callable[..., Any]], workers: int, done: Done) -> None:
        def with_piece(task: Callable[..., Any], block: int) -> Any:
            return task(self.piece(block))

        self.threads.run(
            {key: partial(with_piece, task, key[1]) for key, task in tasks.items()}, workers, done
        )


def _scheduler_with_input(run: Runner, matrix: Any, shape: Shape) -> Scheduler:
    if isinstance(run.scheduler, Cluster) and hasattr(matrix, "to_delayed"):
        return replace(run.scheduler, pieces=matrix.rechunk((shape.step, -1)).to_delayed().ravel())
    threads = run.scheduler if isinstance(run.scheduler, Threads) else Threads()
    return _WhereInputIs(lambda chunk: matrix[shape.span(chunk)], threads)


class _Scan(NamedTuple):
    sha256: str
    crc: int
    flaw: BadCell | None
    evidence: Evidence | None


def _sha256(arrays: Iterable[Array]) -> str:
    content = hashlib.sha256()
    for array in arrays:
        content.update(array.dtype.str.encode())
        content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return content.hexdigest()


def _scan(shape: Shape, settings: Settings, chunk: int, piece: Any) -> _Scan:
    rows, first = conform(piece, shape.sparse), shape.span(chunk).start
    block = to_block(rows)
    flaw = first_bad_cell(rows, first, settings.missing, settings)
    square = shape.rows == shape.features and not flaw and complete_rows(rows).all()
    evidence = Evidence.of(rows, first) if square else None
    return _Scan(_sha256(block.values()), checksum(block), flaw, evidence)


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
    scans = [found[key] for key in tasks]
    for part in scans:
        if part.flaw:
            raise part.flaw.error(cell_names)
    like_distances = False
    if all(part.evidence for part in scans):
        evidence = Evidence(*np.array([part.evidence for part in scans]).sum(axis=0))
        if settings.metric == "precomputed":
            evidence.check_distances(shape.rows, shape.sparse)
        else:
            like_distances = evidence.suggests_distances(shape.rows)
    content = digest([part.sha256 for part in scans])
    return ScannedInput(matrix, shape, content, tuple(part.crc for part in scans), like_distances)


def copy_chunk(
    chunk: int, piece: Any, shape: Shape, content: str, crcs: tuple[int, ...], in_strips: bool
) -> Block:
    block = to_block(conform(piece, shape.sparse))
    if checksum(block) != crcs[chunk]:
        raise InputError("The input changed while it was being read. Run the command again.")
    return BlocksInStrips.cut(block["values"], shape) if in_strips else block


def store_input(run: Runner, scanned: ScannedInput, settings: Settings) -> Chunks:
    """PCA and LDA read a wide input by strips of columns, so for them it is stored that way."""
    shape = scanned.shape
    in_strips = (
        bool(settings.is_linear or settings.pca)
        and shape.rows < shape.features
        and not shape.sparse
    )
    arguments = {
        "shape": shape,
        "content": scanned.content,
        "crcs": scanned.crcs,
        "in_strips": in_strips,
    }
    step = Step(INPUT.name, INPUT.version, copy_chunk, arguments, shape.chunks)
    stored = run(step, _scheduler_with_input(run, scanned.matrix, shape))
    return Chunks(shape, BlocksInStrips(stored) if in_strips else stored)


def _block_digest(block: Block) -> str:
    arrays = {name: value for name, value in block.items() if isinstance(value, np.ndarray)}
    described = {name: arrays[name].shape if name in arrays else block[name] for name in block}
    return digest([described, _sha256(arrays[name] for name in sorted(arrays))])


def copy_block(number: int, block: Block, contents: list[str]) -> Block:
    if _block_digest(block) != contents[number]:
        raise InputError("The input changed while it was being read. Run the command again.")
    return block


def store_blocks(run: Runner, count: int, block: Callable[[int], Block]) -> StepResult:
    """Copy blocks from this process into the store, under a key that follows from their content."""
    contents = [_block_digest(block(number)) for number in range(count)]
    step = Step(INPUT.name, INPUT.version, copy_block, {"contents": contents}, count)
    return run(step, _WhereInputIs(block, Threads(inline=True)))
