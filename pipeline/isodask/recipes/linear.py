"""The moments and eigen stages of PCA and LDA, which stream the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from isodask.chunks import Shape
from isodask.engine.runner import Runner
from isodask.engine.steps import each, once
from isodask.points import Space
from isodask.recipes.classical import converge, total
from isodask.recipes.prepare import column_moments, identical_rows, pooled, share, tile_groups
from isodask.settings import Settings
from isodask.store.blocks import Block, Stored
from isodask_stages import eigen, linear
from isodask_stages.arrays import Array
from isodask_stages.eigen import Krylov, padded
from isodask_stages.linear import Centred
from isodask_stages.quality import residual_variances

#: If both sides of the input are longer, PCA iterates rather than form a scatter matrix.
DIRECT_SIDE = 2048


@dataclass(frozen=True)
class Frame:
    """The vertices, centred, and for LDA standardised."""

    space: Space
    centre: Stored

    @property
    def groups(self) -> int:
        return scatter_tasks(self.space.chunks.shape, self.space.size)

    @property
    def by_rows(self) -> bool:
        return self.space.size < self.space.chunks.shape.features

    def tiles(self, group: int | None = None) -> Iterator[tuple[Array, Centred]]:
        points, mean, scale = self.space.open(), self.centre["mean"], self.centre["scale"]
        for tile in points.tiles if group is None else share(points.tiles, group, self.groups):
            yield tile, Centred(points.take(tile), mean, scale)


def scatter_tasks(shape: Shape, size: int) -> int:
    """Each stores a features × features sum, so it should cover many more rows than that."""
    rows = max(shape.step, 8 * min(shape.features, DIRECT_SIDE) if size >= shape.features else 0)
    return max(1, min(32, size // rows))


def find_centre(parts: Stored, standardise: bool) -> Block:
    columns = pooled(parts)
    if not (deviation := columns.deviation()).any():
        raise identical_rows(int(columns.total[0]))
    scale = (
        1 / np.where(deviation > 0, deviation, np.inf) if standardise else np.ones(len(deviation))
    )
    return {"mean": columns.mean, "scale": scale, "total": float(columns.spread @ scale**2)}


def scatter(group: int, frame: Frame) -> Block:
    """A share of XᵀX or, where the features outnumber the rows, some rows of XXᵀ."""
    if frame.by_rows:
        strips = [[own.gram(other) for _, other in frame.tiles()] for _, own in frame.tiles(group)]
        return {"scatter": np.block(strips)}
    return {"scatter": sum(rows.scatter() for _, rows in frame.tiles(group))}


def _spectrum(frame: Frame, parts: Stored) -> tuple[Array, Array]:
    return linear.spectrum(parts["scatter"] if frame.by_rows else total(parts, "scatter"))


def _in_features(frame: Frame, values: Array, vectors: Array, mixture: Array) -> Array:
    """Mixtures of the principal axes, as directions in feature space."""
    if not frame.by_rows:
        return vectors @ mixture
    scores = vectors / np.sqrt(values) @ mixture
    return sum((rows.transposed_times(scores[tile]) for tile, rows in frame.tiles()), np.zeros(1))


def _count(values: Array, whole: float, dims: float) -> int:
    return int(dims) if dims >= 1 else min(linear.dims_for_share(values, whole, dims), len(values))


def _principal(frame: Frame, values: Array, axes: Array, dims: int) -> Block:
    shares = np.cumsum(values[: max(dims, 200)]) / frame.centre["total"]
    return {
        "mean": frame.centre["mean"],
        "axes": padded(linear.settle(values[: axes.shape[1]], axes, dims), dims),
        "eigenvalues": padded(values, dims).tolist(),
        "cumulative": np.minimum(shares, 1).tolist(),
        "total": frame.centre["total"],
    }


def solve_pca(frame: Frame, parts: Stored, dims: float) -> Block:
    values, vectors = _spectrum(frame, parts)
    count = _count(values, frame.centre["total"], dims)
    leading = np.eye(len(values), linear.tied_groups(values, count)[-1].stop)
    return _principal(frame, values, _in_features(frame, values, vectors, leading), count)


def solve_lda(frame: Frame, parts: Stored, dims: int) -> Block:
    values, vectors = _spectrum(frame, parts)
    _, labels, counts = np.unique(frame.space.vertices["labels"], False, True, True)
    sums = np.zeros((len(counts), len(vectors) if not frame.by_rows else len(values)))
    if frame.by_rows:
        np.add.at(sums, labels, vectors * np.sqrt(values))
    else:
        for tile, rows in frame.tiles():
            present, local = np.unique(labels[tile], return_inverse=True)
            sums[present] += rows.transposed_times(np.eye(len(present))[local]).T
        sums = sums @ vectors
    ratios, mixture = linear.discriminants(values, sums, counts)
    axes = _in_features(frame, values, vectors, mixture)
    axes = linear.settle(ratios, axes, dims) * frame.centre["scale"][:, None]
    eigenvalues = padded(ratios, dims).tolist()
    return {"mean": frame.centre["mean"], "axes": padded(axes, dims), "eigenvalues": eigenvalues}


def random_guess(features: int, dims: int, seed: int) -> Block:
    return eigen.begin(np.empty((features, 0)), dims, seed)._asdict()


def apply_scatter(group: int, frame: Frame, state: Stored) -> Block:
    probe = state["probe"]
    return {
        "image": sum(rows.transposed_times(rows.times(probe)) for _, rows in frame.tiles(group))
    }


def improve_axes(state: Stored, images: Stored, dims: int) -> Block:
    better = eigen.advance(state.load(Krylov), total(images, "image"), dims, eigen.DOUBLE)
    converged = not better.probe.size
    found = better.values[: eigen.positive(better.values, dims, eigen.DOUBLE)].tolist()
    return {**better._asdict(), "converged": converged, "found": found}


def finish_pca(frame: Frame, state: Stored, dims: float) -> Block:
    values = np.array(state["found"])
    count = _count(values, frame.centre["total"], dims)
    return _principal(frame, values, state["vectors"][:, : len(values)], count)


def _iterate(run: Runner, frame: Frame, settings: Settings) -> Stored:
    features = frame.space.chunks.shape.features
    dims = int(settings.dims) or 24
    while True:

        def one_pass(state: Stored, dims: int = dims) -> Stored:
            images = run(each("eigen", frame.groups, apply_scatter, frame, state))
            return run(once("eigen", improve_axes, state, images, dims))

        purpose = f"PCA in {dims} dimensions"
        run.budget.reserve(krylov_memory(features, dims), purpose, "ask for less with --dims")
        state = converge(run(once("eigen", random_guess, features, dims, settings.seed)), one_pass)
        found, whole = state["found"], frame.centre["total"]
        if settings.dims >= 1 or len(found) < dims or sum(found) >= settings.dims * whole:
            return run(once("eigen", finish_pca, frame, state, settings.dims))
        dims *= 3


def krylov_memory(size: int, dims: int) -> float:
    return 8.0 * 30 * size * eigen.block_width(dims)


def project(group: int, frame: Frame, solved: Stored) -> Block:
    points, mean, axes = frame.space.open(), solved["mean"], solved["axes"]
    tiles = share(points.tiles, group, frame.groups)
    return {"coordinates": np.vstack([Centred(points.take(t), mean).times(axes) for t in tiles])}


def compare_distances(space: Space, solved: Stored, seed: int) -> Block:
    points = space.open()
    sample = np.random.default_rng(seed).permutation(space.size)[
        : min(500, space.chunks.shape.tile)
    ]
    if len(sample) < 2:
        return {"residual_variances": []}
    coordinates = Centred(points.take(sample), solved["mean"]).times(solved["axes"])
    pairs = np.stack(np.triu_indices(len(sample), 1))
    distances = points.distances(sample, sample)[tuple(pairs)]
    return {"residual_variances": residual_variances(distances, pairs, coordinates)}


def linear_axes(run: Runner, space: Space, settings: Settings) -> tuple[Stored, Stored]:
    """The axes, and the rows' coordinates on them."""
    lda = settings.method == "lda"
    parts = run(each("moments", tile_groups(space), column_moments, space))
    frame = Frame(space, run(once("moments", find_centre, parts, lda)))
    if not lda and min(space.size, space.chunks.shape.features) > DIRECT_SIDE:
        solved = _iterate(run, frame, settings)
    else:
        parts = run(each("moments", frame.groups, scatter, frame))
        if lda:
            solved = run(once("eigen", solve_lda, frame, parts, int(settings.dims)))
        else:
            solved = run(once("eigen", solve_pca, frame, parts, settings.dims))
    return solved, run(each("eigen", frame.groups, project, frame, solved))
