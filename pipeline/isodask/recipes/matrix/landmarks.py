"""The columns of S that are stored: those of the landmarks, and a sample of some others."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from isodask.engine.budget import show_size
from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.sizes import FIRST_LANDMARKS, FLOAT32, INT32, Sizes
from isodask.recipes.matrix.distances import Distances, pick_pairs
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen.landmarks import Extremes, Ranking
from isodask_stages.errors import InputError, opt
from isodask_stages.native.lanes import LANES
from isodask_stages.products import Blocking
from isodask_stages.quality import SAMPLED_PAIRS, sample_pairs
from isodask_stages.thresholds import THRESHOLDS

_LANDMARK_ENTRIES = 2**22


def bands(size: int) -> list[slice]:
    count = min(128, -(-size // THRESHOLDS.band_rows))
    return [slice(band * size // count, (band + 1) * size // count) for band in range(count)]


def _block_width(size: int, count: int) -> int:
    """Landmarks in a task: whole batches, and few enough that there are tasks to share."""
    shared = max(count // 4, 2**17 // size)
    return LANES * max(1, min(512, _LANDMARK_ENTRIES // size, shared) // LANES)


def measure_landmarks(block: int, distances: Distances, first: int, stop: int) -> Block:
    """Squared distances from some of the landmarks whose ranks are from `first` to `stop`."""
    ranked, width = distances.ordering["ranked"][:stop], _block_width(distances.size, stop - first)
    # Sources that are close settle in the same few rounds of a sweep.
    ranks = first + np.argsort(ranked[first:])[block * width : (block + 1) * width]
    squares = np.empty((-(-len(ranks) // LANES), distances.size, LANES), distances.dtype)
    for out, batch in zip(squares, distances.open()(ranked[ranks], False), strict=True):
        np.square(batch, out=out)
    by_band = {f"band{i}": squares[:, rows] for i, rows in enumerate(bands(distances.size))}
    among = np.hstack(list(squares[:, ranked]))[:, : len(ranks)]
    return {"ranks": ranks, "among": among, "first": first, **by_band}


@dataclass(frozen=True)
class LandmarkColumns:
    """The columns of S for the first `count` landmarks."""

    count: int
    rounds: tuple[StepResult, ...]

    def _blocks(self, *names: str) -> Iterator[Block]:
        return (step.read(block, *names) for step in self.rounds for block in range(step.blocks))

    def among_times(self, vectors: Array) -> Array:
        """The product with the landmarks' own matrix. A round has its distances to the earlier
        ones, and so theirs to it."""
        out = np.zeros_like(vectors)
        for block in self._blocks("ranks", "among", "first"):
            among, ranks, first = block["among"], block["ranks"], block["first"]
            vectors = vectors.astype(among.dtype, copy=False)
            out[ranks] += among.T @ vectors[: len(among)]
            out[:first] += among[:first] @ vectors[ranks]
        return out

    def band_times(self, band: int, vectors: Array) -> Array:
        """The product with one band of the columns."""
        out = None
        for block in self._blocks("ranks", f"band{band}"):
            squares, ranks = block[f"band{band}"], block["ranks"]
            own = np.zeros((len(squares) * LANES, vectors.shape[1]), squares.dtype)
            own[: len(ranks)] = vectors[ranks]
            part = squares.transpose(1, 0, 2).reshape(-1, len(own)) @ own
            out = part if out is None else np.add(out, part, out=out)
        assert out is not None
        return out


def landmark_columns(run: Runner, distances: Distances, count: int) -> LandmarkColumns:
    """They come in rounds, each as large as all before it, so that more landmarks reuse fewer."""
    ends = [0, *(end for i in range(24) if (end := FIRST_LANDMARKS << i) < count), count]
    steps = []
    for first, stop in itertools.pairwise(ends):
        blocks = -(-(stop - first) // _block_width(distances.size, stop - first))
        steps.append(distances.stage.each(blocks, measure_landmarks, distances, first, stop))
    _check_disk(run, steps, distances, count)
    return LandmarkColumns(count, tuple(run.all(steps)))


def _check_disk(run: Runner, steps: list[Step], distances: Distances, count: int) -> None:
    """The plan that admitted the job may have counted on float32, or on fewer landmarks."""
    size, free = np.dtype(distances.dtype).itemsize * count * distances.size, run.store.files.free()
    if size > free:  # Some of it may be stored already.
        free += sum(run.store.size(step.name) for step in steps)
    if size > free:
        raise InputError(
            f"The distances to {count:,} landmarks in {distances.dtype} need about "
            f"{show_size(size)} of disk, where the store has room for {show_size(free)}. Make "
            f"room, or ask for fewer {opt.landmarks}, fewer {opt.dims} or a larger {opt.tolerance}."
        )


def _held_out_batches(size: int, landmarks: int) -> int:
    return min(max(1, landmarks // FIRST_LANDMARKS), 4, -(-(size - landmarks) // LANES))


def measure_held_out(block: int, distances: Distances, landmarks: int, seed: int) -> Block:
    """Pairs from sources that are no landmarks. A landmark's own distances are fitted too well.

    The sources are evenly spaced in the ordering, and so spread over the data.
    """
    others = np.sort(distances.ordering["ranked"][landmarks:])
    count = min(len(others), LANES * _held_out_batches(distances.size, landmarks))
    chosen = ((np.arange(count) + 0.5) * len(others) / count).astype(int)
    sources = others[chosen][block * LANES : (block + 1) * LANES]
    pairs = sample_pairs(sources, distances.size, count, seed)
    return {
        "pairs": pairs,
        "sample": pick_pairs(pairs, sources, next(distances.open()(sources, False)), 0),
    }


def held_out_pairs(run: Runner, distances: Distances, landmarks: int, seed: int) -> StepResult:
    blocks = _held_out_batches(distances.size, landmarks)
    return run(distances.stage.each(blocks, measure_held_out, distances, landmarks, seed))


def measure_extremes(distances: Distances, landmarks: int) -> Block:
    ranking, counts = distances.ordering.load(Ranking), distances.ordering["counts"]
    likeliest = np.argsort(-ranking.rates[landmarks:], kind="stable")[:LANES]
    vertices = np.sort(ranking.ranked[landmarks:][likeliest])
    batch = next(distances.open()(vertices, False))[:, : len(vertices)]
    means = np.einsum("i,ij,ij->j", counts / counts.sum(), batch, batch)
    return Extremes(vertices, np.square(batch[vertices], dtype=float), means)._asdict()


def block_memory(sizes: Sizes, value: float) -> float:
    """A block of landmarks with a copy of one band, or a block of the triangle."""
    landmarks = min(_block_width(sizes.n, sizes.landmarks), sizes.landmarks + LANES)
    entries = landmarks * (sizes.n + bands(sizes.n)[0].stop)
    if sizes.is_exact:
        entries = max(entries, Blocking(sizes.n, True).width * sizes.n)
    return value * entries


def stored_bytes(sizes: Sizes, dtype: str) -> float:
    """The ordering, the landmarks' columns and the held-out pairs. Blocks of the triangle are kept
    only in room that is spare."""
    value, count = np.dtype(dtype).itemsize, sizes.landmarks
    ordering = sizes.n * (3 * INT32 + 2 * FLOAT32)
    columns = value * (sizes.n * (count + -count % LANES) + 0.75 * count**2)
    if sizes.is_exact:
        return ordering + columns
    pairs = 2 * SAMPLED_PAIRS * (2 * INT32 + value)
    return ordering + columns + pairs
