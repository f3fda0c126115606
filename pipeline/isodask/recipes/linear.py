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
from isodask_stages.linear import SCATTER_RANGE, Centred
from isodask_stages.quality import hides_structure, residual_variances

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
    return {
        "mean": columns.mean,
        "scale": scale,
        "total": float(columns.spread @ scale**2),
        "rounding": linear.rounding_scatter(columns),
        "most_axes": int(min(columns.total[0] - 1, np.count_nonzero(deviation))),
    }


def scatter(group: int, frame: Frame) -> Block:
    """A share of XᵀX or, where the features outnumber the rows, some rows of XXᵀ."""
    if frame.by_rows:
        strips = [[own.gram(other) for _, other in frame.tiles()] for _, own in frame.tiles(group)]
        return {"scatter": np.block(strips)}
    return {"scatter": sum(rows.scatter() for _, rows in frame.tiles(group))}


def _spectrum(frame: Frame, parts: Stored, floor: float) -> tuple[Array, Array]:
    return linear.spectrum(parts["scatter"] if frame.by_rows else total(parts, "scatter"), floor)


def _in_features(frame: Frame, values: Array, vectors: Array, mixture: Array) -> Array:
    """Mixtures of the principal axes, as directions in feature space."""
    if not frame.by_rows:
        return vectors @ mixture
    scores = vectors / np.sqrt(values) @ mixture
    return sum((rows.transposed_times(scores[tile]) for tile, rows in frame.tiles()), np.zeros(1))


def _count(values: Array, whole: float, dims: float) -> int:
    return int(dims) if dims >= 1 else min(linear.dims_for_share(values, whole, dims), len(values))


def _axes(values: Array, axes: Array, polished: int = 0, rounding: float | None = None) -> Block:
    """The principal axes found so far, of which the first have been through `polish_axes`.
    `rounding` is set once the rest are known to be below it."""
    return {"values": values, "axes": axes, "polished": polished, "rounding": rounding}


def no_axes(features: int) -> Block:
    return _axes(np.empty(0), np.empty((features, 0)))


def solve_pca(frame: Frame, parts: Stored, dims: float) -> Block:
    values, vectors = _spectrum(frame, parts, SCATTER_RANGE)
    count = _count(values, frame.centre["total"], dims)
    leading = np.eye(len(values), linear.tied_groups(values, count)[-1].stop)
    return _axes(values, _in_features(frame, values, vectors, leading))


def solve_lda(frame: Frame, parts: Stored, dims: int) -> Block:
    # The ridge steadies every direction in the features. Among the rows, a null one has no axis.
    values, vectors = _spectrum(frame, parts, eigen.DOUBLE.floor if frame.by_rows else -1)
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


def random_guess(known: Stored, dims: int, seed: int) -> Block:
    features, found = known["axes"].shape
    width = min(eigen.block_width(dims), features - found)
    guess = np.random.default_rng(seed).standard_normal((features, width))
    return eigen.begin(linear.deflate(guess, known["axes"]), dims, seed)._asdict()


def _scatter_times(group: int, frame: Frame, vectors: Array) -> Block:
    parts = (rows.transposed_times(rows.times(vectors)) for _, rows in frame.tiles(group))
    return {"image": sum(parts)}


def apply_scatter(group: int, frame: Frame, known: Stored, state: Stored) -> Block:
    return _scatter_times(group, frame, linear.deflate(state["probe"], known["axes"]))


def apply_scatter_to_axes(group: int, frame: Frame, known: Stored) -> Block:
    return _scatter_times(group, frame, known["axes"][:, known["polished"] :])


def polish_axes(known: Stored, images: Stored) -> Block:
    """One step of the power method makes even an axis's tiny entries right."""
    values, first = known["values"], known["polished"]
    axes = linear.extend(known["axes"][:, :first], total(images, "image") / values[first:])
    return _axes(values, axes, len(values))


def improve_axes(frame: Frame, known: Stored, state: Stored, images: Stored, dims: int) -> Block:
    before, floor = state.load(Krylov), SCATTER_RANGE
    if len(before.values):  # Rounding alone would never converge.
        rounding = (frame.centre["rounding"] @ before.vectors[:, :dims] ** 2).min()
        floor = max(floor, rounding / max(np.abs(before.values).max(), rounding, 1e-300))
    image = linear.deflate(total(images, "image"), known["axes"])
    better = eigen.advance(before, image, dims, eigen.DOUBLE._replace(floor=floor))
    return {**better._asdict(), "converged": not better.probe.size}


def add_axes(frame: Frame, known: Stored, state: Stored) -> Block:
    solved = state.load(Krylov)
    rounding = frame.centre["rounding"] @ solved.vectors**2
    real = solved.values > rounding
    axes = linear.extend(known["axes"], solved.images[:, real] / solved.values[real])
    values = np.r_[known["values"], solved.values[real]]
    return _axes(values, axes, known["polished"], None if real.any() else float(rounding.min()))


def _missing_axes(frame: Frame, known: Stored, dims: float) -> int:
    """How many more to look for. For a share of the variance, that is a guess."""
    values = known["values"]
    wanted = int(dims) or linear.dims_for_share(values, frame.centre["total"], dims)
    if wanted <= len(values) or known["rounding"] is not None:
        return 0
    return min(int(dims) or max(24, 3 * len(values)), frame.centre["most_axes"]) - len(values)


def _more_axes(run: Runner, frame: Frame, known: Stored, dims: int, seed: int) -> Stored:
    """Up to `dims` more, by iterating on the rows with the known axes taken out."""

    def one_pass(state: Stored) -> Stored:
        images = run(each("eigen", frame.groups, apply_scatter, frame, known, state))
        return run(once("eigen", improve_axes, frame, known, state, images, dims))

    need = krylov_memory(frame.space.chunks.shape.features, dims)
    run.budget.reserve(need, f"Finding {dims} principal axes", "ask for fewer with --dims")
    state = converge(run(once("eigen", random_guess, known, dims, seed)), one_pass)
    return run(once("eigen", add_axes, frame, known, state))


def finish_pca(frame: Frame, known: Stored, dims: float) -> Block:
    values, axes, whole = known["values"], known["axes"], frame.centre["total"]
    if not len(values):
        raise identical_rows(frame.space.size)
    count = _count(values, whole, dims)
    return {
        "mean": frame.centre["mean"],
        "axes": padded(linear.settle(values[: axes.shape[1]], axes, count), count),
        "eigenvalues": padded(values, count).tolist(),
        "cumulative": np.minimum(np.cumsum(values[: max(count, 200)]) / whole, 1).tolist(),
        "total": whole,
        "rounding": known["rounding"] or 0.0,
    }


def _principal_axes(run: Runner, frame: Frame, settings: Settings) -> Stored:
    features = frame.space.chunks.shape.features
    if min(frame.space.size, features) > DIRECT_SIDE:
        known = run(once("eigen", no_axes, features))
    else:
        parts = run(each("moments", frame.groups, scatter, frame))
        known = run(once("eigen", solve_pca, frame, parts, settings.dims))
    while (missing := _missing_axes(frame, known, settings.dims)) > 0:
        if len(known["values"]):
            images = run(each("eigen", frame.groups, apply_scatter_to_axes, frame, known))
            known = run(once("eigen", polish_axes, known, images))
        known = _more_axes(run, frame, known, missing, settings.seed)
    return run(once("eigen", finish_pca, frame, known, settings.dims))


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
    return {
        "residual_variances": residual_variances(distances, pairs, coordinates),
        "out_of_range": hides_structure(solved.values().get("rounding", 0) / space.size, distances),
    }


def linear_axes(run: Runner, space: Space, settings: Settings) -> tuple[Stored, Stored]:
    """The axes, and the rows' coordinates on them."""
    lda = settings.method == "lda"
    parts = run(each("moments", tile_groups(space), column_moments, space))
    frame = Frame(space, run(once("moments", find_centre, parts, lda)))
    if lda:
        parts = run(each("moments", frame.groups, scatter, frame))
        solved = run(once("eigen", solve_lda, frame, parts, int(settings.dims)))
    else:
        solved = _principal_axes(run, frame, settings)
    return solved, run(each("eigen", frame.groups, project, frame, solved))
