"""The eigen stage of PCA and LDA: their axes, and the rows' coordinates on them."""

import itertools

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.eigen.passes import converge, krylov_memory
from isodask.recipes.moments import (
    DIRECT_SIDE,
    CentredPoints,
    scatter_bytes,
    scatter_matrix,
    scatter_tasks,
    streaming_memory,
)
from isodask.recipes.prepare import identical_rows
from isodask.recipes.reduction import total
from isodask.recipes.sizes import FLOAT64, MB, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import krylov, linear
from isodask_stages.eigen.axes import padded
from isodask_stages.eigen.krylov import Krylov
from isodask_stages.eigen.linear import SCATTER_RANGE
from isodask_stages.errors import opt

#: Axes among many of nearly equal variance are noise, and would take hundreds of passes to tell
#: apart. So after some passes, a rough search asks for less.
_LEVEL, _LEVEL_IN_NOISE, _PATIENCE = 1e-6, 2e-3, 8


def _directions(centred: CentredPoints, values: Array, vectors: Array, mixture: Array) -> Array:
    """Mixtures of the principal axes: in feature space, or for a wide input as sums of its rows."""
    return (vectors / np.sqrt(values) if centred.by_rows else vectors) @ mixture


def sum_rows(strip: int, centred: CentredPoints, solved: StepResult) -> Block:
    weights = solved["axes"]
    return {"axes": np.vstack([part.transposed_times(weights) for part in centred.strips([strip])])}


def _in_features(run: Runner, centred: CentredPoints, solved: StepResult) -> StepResult:
    """A step whose `axes` are the solution's directions in feature space."""
    strips = len(centred.stored_points.chunks.shape.strips)
    return run(EIGEN.each(strips, sum_rows, centred, solved)) if centred.by_rows else solved


def _count(values: Array, whole: float, dims: float) -> int:
    return int(dims) if dims >= 1 else min(linear.dims_for_share(values, whole, dims), len(values))


def _axes(values: Array, axes: Array, polished: int = 0, rounding: float | None = None) -> Block:
    """The principal axes found so far, of which the first have been through `polish_axes`.
    `rounding` is set once the rest are known to be below it."""
    return {"values": values, "axes": axes, "polished": polished, "rounding": rounding}


def no_axes(features: int) -> Block:
    return _axes(np.empty(0), np.empty((features, 0)))


def solve_pca(centred: CentredPoints, parts: StepResult, dims: float) -> Block:
    values, vectors = linear.spectrum(total(parts, "scatter"), SCATTER_RANGE)
    count = _count(values, centred.centre["total"], dims)
    leading = np.eye(len(values), linear.tied_groups(values, count)[-1].stop)
    return {"values": values, "axes": _directions(centred, values, vectors, leading)}


def first_axes(solved: StepResult, in_features: StepResult) -> Block:
    return _axes(solved["values"], in_features["axes"])


def solve_lda(centred: CentredPoints, parts: StepResult) -> Block:
    """Fisher's discriminants, from the scatter matrix and each class's sum of rows."""
    # The ridge steadies every direction in the features. Among the rows, a null one has no axis.
    floor = krylov.DOUBLE.floor if centred.by_rows else -1
    values, vectors = linear.spectrum(total(parts, "scatter"), floor)
    _, labels, counts = np.unique(centred.stored_points.vertices["labels"], False, True, True)
    sums = np.zeros((len(counts), len(vectors) if not centred.by_rows else len(values)))
    if centred.by_rows:
        np.add.at(sums, labels, vectors * np.sqrt(values))
    else:
        for tile, rows in centred.tiles():
            present, local = np.unique(labels[tile], return_inverse=True)
            sums[present] += rows.transposed_times(np.eye(len(present))[local]).T
        sums = sums @ vectors
    ratios, mixture = linear.discriminants(values, sums, counts)
    with_images = np.hstack([mixture, values[:, None] * mixture])  # Under the scatter matrix.
    return {"ratios": ratios, "axes": _directions(centred, values, vectors, with_images)}


def finish_lda(
    centred: CentredPoints, solved: StepResult, in_features: StepResult, dims: int
) -> Block:
    """The `loadings` are the regression of the rows on their coordinates."""
    ratios, scale = solved["ratios"], centred.centre["scale"][:, None]
    axes, images = np.hsplit(in_features["axes"], 2)
    axes = linear.canonical_axes(ratios, axes, dims)
    loadings = images @ np.linalg.pinv(axes.T @ images) / np.where(scale > 0, scale, np.inf)
    return {
        "mean": centred.centre["mean"],
        "axes": padded(axes * scale, dims),
        "loadings": padded(loadings, dims),
        "eigenvalues": padded(ratios, dims).tolist(),
    }


def random_guess(known: StepResult, dims: int, seed: int) -> Block:
    features, found = known["axes"].shape
    width = min(krylov.block_width(dims), features - found)
    guess = np.random.default_rng(seed).standard_normal((features, width))
    return krylov.begin(
        linear.deflate(guess, known["axes"]), krylov.block_width(dims), seed
    )._asdict()


def _scatter_times(group: int, centred: CentredPoints, vectors: Array) -> Block:
    parts = (rows.transposed_times(rows.times(vectors)) for _, rows in centred.tiles(group))
    return {"image": sum(parts)}


def apply_scatter(
    group: int, centred: CentredPoints, known: StepResult, state: StepResult
) -> Block:
    return _scatter_times(group, centred, linear.deflate(state["probe"], known["axes"]))


def apply_scatter_to_axes(group: int, centred: CentredPoints, known: StepResult) -> Block:
    return _scatter_times(group, centred, known["axes"][:, known["polished"] :])


def polish_axes(known: StepResult, images: StepResult) -> Block:
    """One step of the power method makes even an axis's tiny entries right."""
    values, first = known["values"], known["polished"]
    axes = linear.extend(known["axes"][:, :first], total(images, "image") / values[first:])
    return _axes(values, axes, len(values))


def improve_axes(
    centred: CentredPoints,
    known: StepResult,
    state: StepResult,
    images: StepResult,
    dims: int,
    level: float,
) -> Block:
    """One step of the eigensolver, on the scatter matrix with the known axes taken out. It also
    stops once no variance has risen by more than the share `level`, unless that is 0."""
    before, floor = state.load(Krylov), SCATTER_RANGE
    if len(before.values):  # Rounding alone would never converge.
        rounding = (centred.centre["rounding"] @ before.vectors[:, :dims] ** 2).min()
        floor = max(floor, rounding / max(np.abs(before.values).max(), rounding, 1e-300))
    image = linear.deflate(total(images, "image"), known["axes"])
    better = krylov.advance(before, image, dims, krylov.DOUBLE._replace(floor=floor))
    if level and better.probe.size and krylov.has_levelled(before, better, dims, level):
        better = krylov.stop(better, dims)
    return {**better._asdict(), "converged": not better.probe.size}


def add_axes(centred: CentredPoints, known: StepResult, state: StepResult) -> Block:
    """Add the converged axes that stand above the rounding of the data to the known ones."""
    solved = state.load(Krylov)
    rounding = centred.centre["rounding"] @ solved.vectors**2
    real = solved.values > rounding
    axes = linear.extend(known["axes"], solved.images[:, real] / solved.values[real])
    values = np.r_[known["values"], solved.values[real]]
    return _axes(values, axes, known["polished"], None if real.any() else float(rounding.min()))


def _missing_axes(centred: CentredPoints, known: StepResult, dims: float) -> int:
    """How many more to look for. For a share of the variance, that is a guess."""
    values = known["values"]
    wanted = int(dims) or linear.dims_for_share(values, centred.centre["total"], dims)
    if wanted <= len(values) or known["rounding"] is not None:
        return 0
    return min(int(dims) or max(24, 3 * len(values)), centred.centre["most_axes"]) - len(values)


def _more_axes(
    run: Runner, centred: CentredPoints, known: StepResult, dims: int, seed: int, rough: bool
) -> StepResult:
    """Up to `dims` more, by iterating on the rows with the known axes taken out."""

    passes = itertools.count(1)

    def one_pass(state: StepResult) -> StepResult:
        level = rough * (_LEVEL if next(passes) < _PATIENCE else _LEVEL_IN_NOISE)
        images = run(EIGEN.each(centred.groups, apply_scatter, centred, known, state))
        return run(EIGEN.once(improve_axes, centred, known, state, images, dims, level))

    need = krylov_memory(centred.stored_points.chunks.shape.features, dims)
    run.budget.reserve(need, f"Finding {dims} principal axes", f"ask for fewer with {opt.dims}")
    state = converge(run(EIGEN.once(random_guess, known, dims, seed)), one_pass)
    return run(EIGEN.once(add_axes, centred, known, state))


def finish_pca(centred: CentredPoints, known: StepResult, dims: float) -> Block:
    values, axes, whole = known["values"], known["axes"], centred.centre["total"]
    if not len(values):
        raise identical_rows(centred.stored_points.size)
    count = _count(values, whole, dims)
    return {
        "mean": centred.centre["mean"],
        "axes": padded(linear.canonical_axes(values[: axes.shape[1]], axes, count), count),
        "eigenvalues": padded(values, count).tolist(),
        "cumulative": np.minimum(np.cumsum(values[: max(count, 200)]) / whole, 1).tolist(),
        "total": whole,
        "rounding": known["rounding"] or 0.0,
    }


def principal_axes(
    run: Runner, centred: CentredPoints, settings: Settings, rough: bool = False
) -> StepResult:
    """From the scatter matrix if that is small. Any axes that it cannot give, and all of them for a
    large one, are found by passes over the rows. If `rough`, only their span matters, and those end
    when it holds no more variance."""
    features = centred.stored_points.chunks.shape.features
    if min(centred.stored_points.size, features) > DIRECT_SIDE:
        known = run(EIGEN.once(no_axes, features))
    else:
        parts = scatter_matrix(run, centred)
        solved = run(EIGEN.once(solve_pca, centred, parts, settings.dims))
        known = run(EIGEN.once(first_axes, solved, _in_features(run, centred, solved)))
    while (missing := _missing_axes(centred, known, settings.dims)) > 0:
        if len(known["values"]):
            images = run(EIGEN.each(centred.groups, apply_scatter_to_axes, centred, known))
            known = run(EIGEN.once(polish_axes, known, images))
        known = _more_axes(run, centred, known, missing, settings.seed, rough)
    return run(EIGEN.once(finish_pca, centred, known, settings.dims))


def discriminant_axes(run: Runner, centred: CentredPoints, settings: Settings) -> StepResult:
    solved = run(EIGEN.once(solve_lda, centred, scatter_matrix(run, centred)))
    in_features = _in_features(run, centred, solved)
    return run(EIGEN.once(finish_lda, centred, solved, in_features, int(settings.dims)))


def _cost(sizes: Sizes) -> Cost:
    features, tasks = sizes.shape.features, scatter_tasks(sizes.shape, sizes.n)
    axes, streaming = FLOAT64 * features * sizes.d, streaming_memory(sizes)
    projecting, results = (
        streaming + 2 * (axes + sizes.coordinates / tasks),
        axes + sizes.coordinates,
    )
    if square := scatter_bytes(sizes):
        lapack, sampled_distances = 6 * square, 15 * MB
        return Cost(projecting, streaming + lapack + 6 * axes + sampled_distances, results)
    vectors = FLOAT64 * features * krylov.block_width(sizes.d)
    passes, state = 8, 9 * vectors  # A state has four blocks, their images, and a probe.
    disk = results + passes * (state + tasks * vectors)
    return Cost(projecting + 4 * vectors, krylov_memory(features, sizes.d), disk)


EIGEN = Stage("eigen", 4, _cost)
