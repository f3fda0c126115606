"""The stand-ins for LLE and spectral embedding, against scikit-learn's own."""

import pickle

import numpy as np
import pytest
import sklearn.manifold
from scipy import sparse
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import check_estimator

from isodask import InputError, assess, manifold
from support import assert_same_axes, cloud, disparity, roll, unpickled

CLASSES = "LocallyLinearEmbedding", "SpectralEmbedding"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CLASSES)
def test_scikit_learns_checks_pass(name):
    check_estimator(getattr(manifold, name)())


@pytest.mark.parametrize("method", ["standard", "hessian", "modified", "ltsa"])
@pytest.mark.parametrize("features", [3, 20])
def test_lle_has_scikit_learns_axes_error_and_new_rows(method, features):
    random = np.random.default_rng(0)
    rows = np.pad(roll(720)[0], ((0, 0), (0, features - 3)))
    rows, new = np.split(rows + 0.01 * random.normal(size=rows.shape), [700])
    options = {"n_neighbors": 11, "method": method, "reg": 0.01, "eigen_solver": "dense"}
    ours = manifold.LocallyLinearEmbedding(**options).fit(rows)
    theirs = sklearn.manifold.LocallyLinearEmbedding(**options).fit(rows)
    found, expected = (np.r_[model.embedding_, model.transform(new)] for model in (ours, theirs))
    assert_same_axes(found, expected, 1e-5)
    assert ours.reconstruction_error_ == pytest.approx(theirs.reconstruction_error_, rel=1e-5)
    np.testing.assert_array_equal(ours.nbrs_.kneighbors(new)[1], theirs.nbrs_.kneighbors(new)[1])
    function, _ = manifold.locally_linear_embedding(ours.nbrs_, n_components=2, **options)
    np.testing.assert_array_equal(function, ours.embedding_)


def test_a_row_in_no_neighbourhood_takes_no_axis_for_itself():
    rows = np.r_[roll(700)[0], [[0, 28, 14]]]
    assert 700 not in NearestNeighbors(n_neighbors=10).fit(rows).kneighbors()[1]
    found = manifold.LocallyLinearEmbedding(n_neighbors=10, method="ltsa").fit_transform(rows)
    assert (found**2).max() < 0.05


def test_the_first_axis_of_lle_tells_two_components_apart():
    rows = np.r_[cloud(60, 3), cloud(40, 3, seed=1) + 100]
    found = manifold.LocallyLinearEmbedding(n_neighbors=12).fit_transform(rows)
    assert np.ptp(found[:60, 0]) + np.ptp(found[60:, 0]) < 1e-9 < abs(found[0, 0] - found[-1, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 4}, "less than or equal to input dimension"),
        ({"method": "hessian"}, "greater than 5"),
        ({"method": "ltsa", "n_neighbors": 3}, "n_neighbors is 3, too few .* at least 4"),
        ({"n_neighbors": 200}, "allow at most 199"),
        ({"method": "other"}, "'method' parameter"),
    ],
)
def test_lle_refuses_what_has_no_solution(options, message):
    with pytest.raises(ValueError, match=message):
        manifold.LocallyLinearEmbedding(**options).fit(cloud(200, 3))


AFFINITIES = {
    "default k": ({}, np.asarray),
    "k = 10": ({"n_neighbors": 10}, np.asarray),
    "rbf": ({"affinity": "rbf"}, sparse.csr_array),
    "precomputed": ({"affinity": "precomputed"}, rbf_kernel),
    "distances": (
        {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 12},
        pairwise_distances,
    ),
    "function": ({"affinity": laplacian_kernel}, np.asarray),
}


@pytest.mark.parametrize(("options", "form"), AFFINITIES.values(), ids=AFFINITIES)
def test_spectral_embedding_is_scikit_learns_and_places_new_rows(options, form):
    given = form(np.random.default_rng(0).random((1000, 6)) * [6, 4, 1, 1, 1, 1])
    is_pairwise = given.shape[1] == 1000
    rows, new = (part[:, :900] if is_pairwise else part for part in (given[:900], given[900:]))
    ours = manifold.SpectralEmbedding(**options).fit(rows)
    theirs = sklearn.manifold.SpectralEmbedding(**options).fit(rows)
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() < 1e-12
    tolerance = 1e-5 * abs(theirs.embedding_).max()
    np.testing.assert_allclose(ours.embedding_, theirs.embedding_, atol=tolerance)
    for name in "n_neighbors_", "gamma_":
        assert getattr(ours, name, None) == getattr(theirs, name, None)

    np.testing.assert_array_equal(ours.transform(rows), ours.embedding_)
    with_all = sklearn.manifold.SpectralEmbedding(**options).fit_transform(given)
    assert disparity(ours.transform(new), with_all[900:]) < 0.02
    copy = pickle.loads(pickle.dumps(ours))
    np.testing.assert_array_equal(copy.transform(new), ours.transform(new))


@pytest.mark.parametrize("norm_laplacian", [True, False])
@pytest.mark.parametrize("drop_first", [True, False])
def test_the_function_takes_any_weights(norm_laplacian, drop_first):
    weights = sparse.random_array((700, 700), density=0.02, rng=0)
    weights = sparse.csr_matrix(weights + weights.T + sparse.eye_array(700))
    options = {"n_components": 5, "norm_laplacian": norm_laplacian, "drop_first": drop_first}
    expected = sklearn.manifold.spectral_embedding(weights, **options)
    np.testing.assert_allclose(manifold.spectral_embedding(weights, **options), expected, atol=1e-5)


def test_a_vertex_with_no_edge_lies_at_the_origin_with_scikit_learns_warning():
    weights = np.pad(rbf_kernel(cloud(50), gamma=1), (0, 1))
    with pytest.warns(match="not fully connected"):
        found = manifold.spectral_embedding(weights, n_components=2)
    expected = sklearn.manifold.spectral_embedding(weights[:50, :50], n_components=2)
    np.testing.assert_allclose(found, np.r_[expected, [[0, 0]]], atol=1e-9)


def test_affinities_that_add_up_to_less_than_nothing_are_refused():
    with pytest.raises(InputError, match="row 2 add up to -3"):
        manifold.spectral_embedding([[0, 4, -1], [4, 0, -2], [-1, -2, 0]], n_components=1)


@pytest.mark.parametrize("name", CLASSES)
def test_a_stand_in_is_assessed_and_its_pickle_names_no_other_class_of_ours(name):
    model, rows = getattr(manifold, name)(n_neighbors=12), cloud(200, 2)
    assert assess(model, rows).attrs["assessment"]["trustworthiness"] > 0.8
    _, named = unpickled(model.fit(rows))
    assert named == {f"isodask.manifold.{name}"}
