"""Every axis of every method against `oracle`, on awkward data.

`pytest tests/recipes/test_oracle.py --hypothesis-profile thorough` makes 200 fresh draws of each
test.
"""

import contextlib

import networkx
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform

import oracle
from isodask import ClassicalMDS, InputError, Isomap
from isodask.estimators.classes import ESTIMATORS
from isodask.settings.methods import METHODS
from isodask_stages.preparation.duplicates import distinct, fingerprint
from support import as_if_large, cloud, roll, star

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHAPES = "roll", "cloud", "wide", "cube", "counts", "star", "strip"
FLAWS = "far rows", "distant cluster", "offset", "unequal scales", "mirrored rows"
ROUTES = "small", "contracted", "16 bits"
VARIANTS = {
    "ltsa": oracle.ltsa_matrices,
    "hlle": oracle.hessian_matrices,
    "mlle": oracle.modified_matrices,
}
#: A patch's tangent plane is then decided by rounding, and so is the solution of a variant of LLE.
BLURRING_FLAWS = "far rows", "unequal scales"


def on_route(route):
    return contextlib.nullcontext() if route == "small" else as_if_large(route == "contracted")


def draw_shape(shape, random, sizes=(60, 260)):
    count, seed = int(random.integers(*sizes)), int(random.integers(2**31))
    if shape == "star":  # More nearly equal eigenvalues than a pass has columns.
        arms = int(random.integers(6, 26))
        return star(arms, max(4, count // arms), 10 ** random.uniform(-3.5, -2), seed)
    if shape == "strip":
        return random.random((count, 2)) * [30, 0.3]
    if shape == "roll":
        return roll(count, seed)[0]
    if shape == "cloud":
        return cloud(count, int(random.integers(4, 12)), seed)
    if shape == "wide":
        return random.normal(size=(count // 2, 140)) * 0.97 ** np.arange(140)
    if shape == "cube":  # Repeated eigenvalues, and ties everywhere.
        side, features = [(5, 3), (6, 3), (3, 5), (4, 4)][seed % 4]
        return np.indices((side,) * features).reshape(features, -1).T * 1.0
    return np.unique(random.poisson(1.0, (count, 7)), axis=0) * 1.0


def add_flaw(rows, flaw, random):
    """Whole numbers stay whole and small enough for their squares, and so ties, to be exact."""
    (count, features), whole = rows.shape, not (rows % 1).any()
    direction = random.normal(size=features) * (random.random(features) < 0.5)
    direction[random.integers(features)] = 1
    if flaw == "mirrored rows":  # Every other row is equally far from the two of a pair.
        for _ in range(random.integers(1, 4)):
            size = np.ceil(
                np.sqrt(count) * random.choice(rows.std(axis=0)) * random.uniform(0.2, 1)
            )
            pair = rows[random.integers(count)] + np.zeros((2, 1))
            rows = np.block([[rows, np.zeros((len(rows), 1))], [pair, size * np.c_[[1, -1]]]])
    elif flaw == "far rows":
        for row in random.choice(count, random.integers(1, 4), replace=False):
            rows[row] += np.round(random.permutation(direction) * 10 ** random.uniform(2, 6.5))
    elif flaw == "distant cluster":
        part = random.permutation(count)[: random.integers(12, count // 2)]
        rows[part] += np.round(direction * 10 ** random.uniform(1.5, 5))
    elif flaw == "offset":
        rows += np.round(direction * 10 ** random.uniform(4, 10))
    else:
        rows[:, random.integers(features)] *= 2.0 ** random.integers(5, 11 if whole else 34)
    return rows


def draw(shape, flaws, random, **sizes):
    """Rows in the order that breaks ties, which is a convention."""
    rows = draw_shape(shape, random, **sizes)
    for flaw in flaws:
        rows = add_flaw(rows, flaw, random)
    return rows[distinct(fingerprint(rows)).rows]


def draw_labelled(method, shape, flaws, seed):
    """Rows, their classes, and the generator to go on with."""
    random = np.random.default_rng([seed, *method.encode(), SHAPES.index(shape), len(flaws)])
    rows = draw_shape(shape, random)
    if method in VARIANTS:  # A patch of a lattice or of a line has many equally good planes.
        rows = rows + 0.03 * random.normal(size=rows.shape)
        flaws = [flaw for flaw in flaws if flaw not in BLURRING_FLAWS]
    along = rows[:, :3] @ random.normal(size=3)[: rows.shape[1]]
    along += rows.std() * random.normal(size=len(rows)) / 2
    labels = along.argsort().argsort() * 4 // len(rows)
    for flaw in flaws:
        rows = add_flaw(rows, flaw, random)
    labels = np.resize(labels, len(rows))
    order = distinct(fingerprint(rows)).rows  # The order that breaks ties is a convention.
    return rows[order], labels[order], random


def check_spectrum(model, given_rows, labels, truth):
    """Only an axis that float64 cannot resolve may be zero, or be refused."""
    resolved = int((truth.values[: model.n_components] > truth.blur).sum())
    try:
        found = model.fit_transform(given_rows, labels)
    except InputError as error:
        assert resolved < model.n_components and "cannot resolve" in str(error)
        found = model.set_params(n_components=resolved).fit_transform(given_rows, labels)
    if model.summary_.get("denoise", {}).get("applied"):
        kept = np.flatnonzero(~model.denoised_)
        graph = networkx.to_scipy_sparse_array(model.graph_, kept)
        found, truth = found[kept], oracle.classical(csgraph.dijkstra(graph))
        resolved = int((truth.values[: model.n_components] > truth.blur).sum())
    oracle.assert_each_axis(found[:, :resolved], truth)
    longest = np.linalg.norm(truth.axes[:, resolved:], axis=0).max(initial=0)
    assert (np.linalg.norm(found[:, resolved:], axis=0) <= 2 * longest).all()


def local_matrices(method, rows, unlike, neighbors, dims):
    if method in VARIANTS:
        return VARIANTS[method](rows, neighbors, dims)
    if method == "diffusion":
        return oracle.diffusion_matrices(unlike, neighbors)
    if method in ("lle", "slle"):
        return oracle.lle_matrices(rows, neighbors)
    return oracle.laplacian_matrices(unlike, oracle.adjacency(neighbors))


def check_bottom(found, matrix, mass, linked, method):
    if METHODS[method].supervised:
        return oracle.assert_each_axis(found, oracle.bottom(matrix, mass))
    count, components = csgraph.connected_components(linked)
    for inside in (components == component for component in range(count)):
        axes = found[inside] - mass[inside] @ found[inside] / mass[inside].sum()
        truth = oracle.bottom(matrix[inside][:, inside], mass[inside])
        if method == "diffusion":
            truth = truth._replace(axes=truth.axes * (1 - truth.values) * np.sqrt(mass.sum()))
        oracle.assert_each_axis(axes * np.sqrt(mass.sum() / mass[inside].sum()), truth)


@pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name].has_eigenvalues])
@given(
    shape=st.sampled_from(SHAPES),
    flaws=st.lists(st.sampled_from(FLAWS), max_size=2, unique=True),
    is_sparse=st.booleans(),
    route=st.sampled_from(ROUTES),
    seed=st.integers(0, 2**32),
)
def test_each_axis_matches_an_independent_solution(method, shape, flaws, is_sparse, route, seed):
    rows, labels, random = draw_labelled(method, shape, flaws, seed)
    padded = np.pad(rows, ((0, 0), (0, 4 * rows.shape[1])))
    given_rows = sparse.csr_array(padded) if is_sparse else rows
    model, k = ESTIMATORS[method](n_components=int(random.integers(1, 6))), random.integers(6, 13)
    k = max(k, METHODS[method].fewest_neighbors(model.n_components))
    distances = squareform(pdist(rows))
    unlike = oracle.dissimilarities(method, distances, labels)
    neighbors = oracle.nearest(unlike, distances, k)
    linked = oracle.adjacency(neighbors)
    if hasattr(model, "n_neighbors"):
        model.set_params(n_neighbors=k)

    with on_route(route):
        if method.endswith("isomap"):
            truth = oracle.classical(oracle.geodesics(unlike, distances, linked))
        elif method == "mds" and seed % 3:
            model.set_params(metric="manhattan")
            truth = oracle.classical(squareform(pdist(rows, "cityblock")))
        elif method in ("pca", "mds", "lda"):
            truth = oracle.lda(rows, labels) if method == "lda" else oracle.pca(rows)
        else:
            matrices = local_matrices(method, rows, unlike, neighbors, model.n_components)
            return check_bottom(model.fit_transform(given_rows, labels), *matrices, linked, method)
        check_spectrum(model, given_rows, labels, truth)


@given(
    method=st.sampled_from(list(VARIANTS)),
    shape=st.sampled_from(SHAPES),
    flaws=st.lists(st.sampled_from(FLAWS), max_size=2, unique=True),
    route=st.sampled_from(ROUTES[:2]),
    seed=st.integers(0, 2**32),
)
def test_a_variant_of_lle_gives_centred_axes_even_if_its_planes_are_open(
    method, shape, flaws, route, seed
):
    rows = draw(shape, flaws, np.random.default_rng(seed))
    with on_route(route):
        model = ESTIMATORS[method](n_components=1 + seed % 3).fit(rows)
    assert model.eigenvalues_.min() > -1e-6 and abs(model.embedding_.mean(axis=0)).max() < 1e-8
    np.testing.assert_allclose(np.linalg.norm(model.embedding_[:, 1:], axis=0), 1, atol=0.01)


def test_lle_is_solved_where_rounding_undoes_the_shift_of_its_factors():
    check = test_each_axis_matches_an_independent_solution.hypothesis.inner_test
    check("lle", "cloud", [], True, "contracted", seed=1676692236)


def test_close_axes_stay_apart_beside_several_of_eigenvalue_zero():
    """The classes are linked, and yet each can move freely. The next two axes differ by 2%."""
    check = test_each_axis_matches_an_independent_solution.hypothesis.inner_test
    check("slle", "star", ["offset", "unequal scales"], False, "contracted", seed=48608)


@given(
    shape=st.sampled_from(["roll", "cloud", "wide", "star", "strip"]),
    flaws=st.lists(st.sampled_from(["far rows", "mirrored rows"]), unique=True),
    is_geodesic=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_auto_ends_near_its_tolerance_or_exact(shape, flaws, is_geodesic, seed):
    random = np.random.default_rng(seed)
    rows = draw(shape, flaws, random, sizes=(530, 700))
    options = {"n_components": int(random.integers(1, 5)), "n_landmarks": "auto", "tolerance": 1e-3}
    if is_geodesic:
        model, given_rows, truth = Isomap(**options), rows, oracle.isomap(rows)
    else:
        given_rows = squareform(pdist(rows))
        model, truth = ClassicalMDS(metric="precomputed", **options), oracle.classical(given_rows)
    dims = min(model.n_components, (truth.values > truth.blur).sum())
    found = model.set_params(n_components=dims).fit_transform(given_rows)
    if model.summary_["landmarks"] is None:
        oracle.assert_each_axis(found, truth)
    else:
        assert oracle.disparity(found, truth) < 5 * model.tolerance


@given(
    shape=st.sampled_from(["cloud", "wide", "counts", "star"]),
    flaws=st.lists(st.sampled_from(["offset", "mirrored rows"]), unique=True),
    is_sparse=st.booleans(),
    route=st.sampled_from(ROUTES[:2]),
    seed=st.integers(0, 2**32),
)
def test_a_method_sees_the_exact_principal_components(shape, flaws, is_sparse, route, seed):
    """Manhattan distances change if any two components are mixed."""
    random = np.random.default_rng(seed)
    rows = draw(shape, flaws, random)
    components = oracle.pca(rows)
    count = int(random.integers(2, min(25, len(components.values) - 1) + 1))
    assume((np.diff(components.values[: count + 1]) < -1e-5 * components.values[:count]).all())
    truth = oracle.classical(squareform(pdist(components.axes[:, :count], "cityblock")))
    if is_sparse:
        rows = sparse.csr_array(np.pad(rows, ((0, 0), (0, 4 * rows.shape[1]))))
    with on_route(route):
        check_spectrum(ClassicalMDS(metric="manhattan", n_pca=count), rows, None, truth)


@pytest.mark.parametrize(
    ("flaws", "seed"), [(["far rows"], 2836204763), (["far rows", "distant cluster"], 3995360681)]
)
def test_axes_near_the_rounding_of_the_longest_converge(flaws, seed):
    check = test_each_axis_matches_an_independent_solution.hypothesis.inner_test
    check("isomap", "wide", flaws, True, "small", seed)


def test_equal_edges_are_not_all_rounded_one_way():
    check = test_each_axis_matches_an_independent_solution.hypothesis.inner_test
    check("snn-isomap", "cube", [], False, "16 bits", 1031649933)


@pytest.mark.parametrize(
    ("method", "flaws", "seed"),
    [
        ("snn-isomap", [], 58),
        ("snn-isomap", ["unequal scales", "mirrored rows"], 240),
        ("le", ["far rows"], 13023556),
    ],
    ids=["in 16 bits", "in float32", "by Lanczos"],
)
def test_nearly_equal_axes_are_told_apart(method, flaws, seed):
    check = test_each_axis_matches_an_independent_solution.hypothesis.inner_test
    check(method, "star", flaws, False, "contracted", seed)


@pytest.mark.parametrize(
    ("case", "shape", "spread"),
    [
        (("slle", "star", ["offset", "unequal scales"], 48608), (196, 13), 186.7),
        (("isomap", "wide", ["far rows"], 2836204763), (123, 140), 1.476e7),
        (("isomap", "wide", ["far rows", "distant cluster"], 3995360681), (119, 140), 4.946e6),
        (("snn-isomap", "cube", [], 1031649933), (216, 3), 5.123),
        (("snn-isomap", "star", [], 58), (103, 6), 23.57),
        (("snn-isomap", "star", ["unequal scales", "mirrored rows"], 240), (257, 8), 1275),
        (("le", "star", ["far rows"], 13023556), (162, 23), 42850),
    ],
)
def test_the_seeds_above_still_draw_the_rows_that_showed_their_faults(case, shape, spread):
    rows, _, _ = draw_labelled(*case)
    assert rows.shape == shape and rows.std(axis=0).sum() == pytest.approx(spread, rel=1e-3)
