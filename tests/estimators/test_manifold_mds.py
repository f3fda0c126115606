"""`manifold.MDS`, `smacof` and `ClassicalMDS` give what scikit-learn's do."""

import inspect
import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import sklearn.manifold
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.fixes import parse_version

import oracle
from isodask import assess, load_model, manifold
from support import as_if_large, cloud

with_their_latest = pytest.mark.skipif(
    parse_version(sklearn.__version__) < parse_version("1.9"),
    reason="Ours follow scikit-learn 1.9, whose MDS differs from that of earlier versions.",
)


@pytest.mark.skipif(
    parse_version(sklearn.__version__).release[:2] != (1, 9),
    reason="Ours have the defaults of scikit-learn 1.9.",
)
@pytest.mark.parametrize("name", ["MDS", "ClassicalMDS", "smacof"])
def test_the_parameters_and_their_defaults_are_the_same(name):
    def parameters(module):
        listed = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in listed]

    assert getattr(manifold, name).__module__ == "isodask.manifold"
    assert parameters(manifold) == parameters(sklearn.manifold)


@with_their_latest
@given(
    size=st.integers(8, 90),
    metric_mds=st.booleans(),
    init=st.sampled_from(["random", "classical_mds"]),
    metric=st.sampled_from(["euclidean", "manhattan", "precomputed"]),
    normalized_stress=st.sampled_from(["auto", True, False]),
    max_iter=st.sampled_from([1, 4, 60]),
    n_init=st.integers(1, 2),
    route=st.sampled_from([nullcontext, as_if_large]),
    random_state=st.integers(0, 1000),
)
def test_mds_takes_scikit_learns_steps(size, route, **options):
    rows = cloud(size, seed=options["random_state"])
    if options["metric"] == "precomputed":  # With ties, and zeros off the diagonal.
        rows = cdist(rows, rows).round()
    if options["init"] == "classical_mds":
        options["n_init"] = 1
    theirs = sklearn.manifold.MDS(**options).fit(rows)
    with route():
        ours = manifold.MDS(**options).fit(rows)
    tolerance = 1e-7 if route is nullcontext else 5e-3
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.stress_ == pytest.approx(theirs.stress_, rel=tolerance)
    np.testing.assert_allclose(ours.embedding_, theirs.embedding_, atol=tolerance)
    np.testing.assert_allclose(ours.dissimilarity_matrix_, theirs.dissimilarity_matrix_)


@with_their_latest
def test_starts_that_run_side_by_side_are_seeded_as_in_scikit_learn():
    import joblib

    distances = cdist(cloud(30), cloud(30))
    options = {"n_init": 3, "n_jobs": 2, "random_state": 1, "return_n_iter": True}
    with joblib.parallel_config("threading"):
        expected = sklearn.manifold.smacof(distances, **options)
    for ours, theirs in zip(manifold.smacof(distances, **options), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@with_their_latest
def test_binned_ranks_reach_scikit_learns_stress():
    options = {"metric_mds": False, "init": "classical_mds"}
    ours, theirs = (each.MDS(**options).fit(cloud(420)) for each in (manifold, sklearn.manifold))
    assert ours.stress_ == pytest.approx(theirs.stress_, rel=1e-3)
    assert oracle.stress(pdist(cloud(420)), ours.embedding_, True) < 1.0001 * theirs.stress_


@with_their_latest
@pytest.mark.parametrize("metric", ["euclidean", "braycurtis", "cosine"])
@pytest.mark.parametrize("seed", range(4))
def test_classical_mds_has_the_same_axes_and_signs(metric, seed):
    rows = cloud(70, seed=seed) + 2
    ours, theirs = (each.ClassicalMDS(3, metric=metric) for each in (manifold, sklearn.manifold))
    np.testing.assert_allclose(ours.fit_transform(rows), theirs.fit_transform(rows), atol=1e-8)
    np.testing.assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)
    np.testing.assert_allclose(ours.transform(rows + 1e-9), theirs.embedding_, atol=1e-6)


MODELS = [
    manifold.MDS(init="classical_mds"),
    manifold.MDS(init="classical_mds", metric_mds=False),
    manifold.ClassicalMDS(),
]


@pytest.mark.filterwarnings("ignore:The provided input is a square")
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_it_keeps_scikit_learns_contract(model):
    check_estimator(model)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_it_places_new_rows_and_so_do_its_pickle_and_its_saved_model(model):
    rows = cloud(100)
    model.fit(rows).save("m")
    placed = model.transform(rows + 1e-7)
    np.testing.assert_allclose(placed, model.embedding_, atol=0.05)
    for copy in pickle.loads(pickle.dumps(model)), load_model("m"):
        np.testing.assert_array_equal(copy.transform(rows + 1e-7), placed)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_an_assessment_is_of_its_own_map(model):
    rows = cloud(40)
    np.testing.assert_allclose(assess(model, rows)[["dim1", "dim2"]], model.fit_transform(rows))


@pytest.mark.parametrize(
    "options",
    [{"max_iter": 0}, {"eps": -1}, {"init": "pca"}, {"n_components": 0}, {"metric_mds": "no"}],
)
def test_what_scikit_learn_refuses_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        manifold.MDS(**{"init": "random"} | options).fit(cloud(20))
