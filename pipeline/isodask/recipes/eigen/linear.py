"""The eigen stage of PCA and LDA: their axes, and the rows' coordinates on them."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.eigen.passes import Iteration, converge, krylov_memory, state_bytes
from isodask.recipes.moments import (
    DIRECT_SIDE,
    CentredPoints,
    scatter_bytes,
    scatter_matrix,
    scatter_tasks,
    streaming_memory,
)
from isodask.recipes.prepare import MOST_PASS_TASKS, identical_rows, pass_tasks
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
    no_guess = known["axes"][:, :0]
    return krylov.begin(no_guess, krylov.block_width(dims), seed)._asdict() | {"rounding": 0.0}


def _scatter_times(group: int, centred: CentredPoints, vectors: Array) -> Block:
    tiles = centred.tiles(group, pass_tasks(centred.stored_points))
    return {"image": sum(rows.scatter_times(vectors) for _, rows in tiles)}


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
    centred: CentredPoints, known: StepResult, iteration: Iteration, dims: int
) -> Block:
    """One step of the eigensolver, on the scatter matrix with the known axes taken out."""
    before = iteration.state.load(Krylov)
    # Every pair is made from all the probes so far, and so has the rounding of the worst.
    of_probe = centred.centre["rounding"] @ linear.deflate(before.probe, known["axes"]) ** 2
    rounding = max(iteration.state["rounding"], float(of_probe.max()))
    image = linear.deflate(total(iteration.product, "image"), known["axes"])
    precision = krylov.DOUBLE._replace(floor=SCATTER_RANGE)
    better = krylov.advance(before, image, dims, precision, krylov.Hints(rounding=rounding))
    return {**better._asdict(), "rounding": rounding, "converged": not better.probe.size}


def add_axes(known: StepResult, state: StepResult) -> Block:
    """Add the converged axes that stand above the rounding of the data to the known ones."""
    solved = state.load(Krylov)
    real = solved.values > 0
    axes = linear.extend(known["axes"], solved.images[:, real] / solved.values[real])
    values = np.r_[known["values"], solved.values[real]]
    return _axes(values, axes, known["polished"], None if real.any() else state["rounding"])


def _missing_axes(centred: CentredPoints, known: StepResult, dims: float) -> int:
    """How many more to look for. For a share of the variance, that is a guess."""
    values = known["values"]
    wanted = int(dims) or linear.dims_for_share(values, centred.centre["total"], dims)
    if wanted <= len(values) or known["rounding"] is not None:
        return 0
    return min(int(dims) or max(24, 3 * len(values)), centred.centre["most_axes"]) - len(values)


def _more_axes(
    run: Runner, centred: CentredPoints, known: StepResult, dims: int, seed: int
) -> StepResult:
    """Up to `dims` more, by iterating on the rows with the known axes taken out."""

    def multiply(state: StepResult, number: int) -> list[StepResult]:
        tasks = pass_tasks(centred.stored_points)
        return [run(EIGEN.each(tasks, apply_scatter, centred, known, state))]

    def update(iteration: Iteration) -> Step:
        return EIGEN.once(improve_axes, centred, known, iteration, dims)

    need = krylov_memory(centred.stored_points.chunks.shape.features, dims)
    run.budget.reserve(need, f"Finding {dims} principal axes", f"ask for fewer with {opt.dims}")
    state = converge(run, run(EIGEN.once(random_guess, known, dims, seed)), multiply, update)
    return run(EIGEN.once(add_axes, known, state))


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


def principal_axes(run: Runner, centred: CentredPoints, settings: Settings) -> StepResult:
    """From the scatter matrix if that is small. Any axes that it cannot give, and all of them for a
    large one, are found by passes over the rows."""
    features = centred.stored_points.chunks.shape.features
    if min(centred.stored_points.size, features) > DIRECT_SIDE:
        known = run(EIGEN.once(no_axes, features))
    else:
        parts = scatter_matrix(run, centred)
        solved = run(EIGEN.once(solve_pca, centred, parts, settings.dims))
        known = run(EIGEN.once(first_axes, solved, _in_features(run, centred, solved)))
    while (missing := _missing_axes(centred, known, settings.dims)) > 0:
        if len(known["values"]):
            tasks = pass_tasks(centred.stored_points)
            images = run(EIGEN.each(tasks, apply_scatter_to_axes, centred, known))
            known = run(EIGEN.once(polish_axes, known, images))
        known = _more_axes(run, centred, known, missing, settings.seed)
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
    start, one_pass = 2 * vectors, min(MOST_PASS_TASKS, sizes.shape.chunks) * vectors
    disk = results + 2 * axes + start + 2 * one_pass + 2 * state_bytes(features, sizes.d)
    return Cost(projecting + 4 * vectors, krylov_memory(features, sizes.d), disk)


EIGEN = Stage("eigen", 5, _cost)
