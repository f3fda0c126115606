"""`isodask.manifold` beside `sklearn.manifold`."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.manifold
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import pairwise_distances
from sklearn.utils.estimator_checks import parametrize_with_checks

import isodask
from isodask import manifold
from support import cloud, roll


def test_it_has_the_same_names_and_signatures():
    assert set(isodask.manifold.__all__) == {*sklearn.manifold.__all__, "ClassicalMDS"}
    for name in set(manifold.__all__) - {"MDS", "ClassicalMDS", "smacof"}:  # Those have their own.
        ours, theirs = getattr(manifold, name), getattr(sklearn.manifold, name)
        assert (ours is theirs) == (name == "TSNE")
        shapes = [
            [(p.name, p.kind, p.default) for p in inspect.signature(each).parameters.values()]
            for each in (ours, theirs)
        ]
        assert shapes[0] == shapes[1]


@pytest.mark.filterwarnings("ignore:The number of connected components")
@parametrize_with_checks([manifold.Isomap()])
def test_it_keeps_scikit_learns_contract(estimator, check):
    check(estimator)


def fitted(module, rows, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = module.Isomap(**options).fit(rows)
    said = [(w.category, str(w.message).split(".")[0]) for w in caught]
    return model, [each for each in said if each[0] is UserWarning]


@given(
    st.integers(0, 99),
    st.integers(1, 6),
    st.sampled_from([{}, {"p": 1}, {"p": 3}, {"n_neighbors": None, "radius": 2.5}]),
    st.sampled_from([np.float32, np.float64]),
)
def test_a_script_gets_the_same_numbers_types_signs_and_warnings(seed, blobs, options, dtype):
    rows = make_blobs(130, 3, centers=blobs, random_state=seed)[0].astype(dtype)
    rows, new = rows[:120], rows[:10] + dtype(0.01)
    (ours, said), (theirs, expected) = (
        fitted(module, rows, **options) for module in (manifold, sklearn.manifold)
    )
    assert said == expected
    tolerance = 1e-7 if dtype is np.float64 else 2e-3
    kernel = -0.5 * theirs.dist_matrix_[:5] ** 2
    for value in (
        lambda model: model.embedding_,
        lambda model: model.dist_matrix_,
        lambda model: model.transform(new),
        lambda model: model.kernel_pca_.eigenvalues_,
        lambda model: model.kernel_pca_.eigenvectors_,
        lambda model: model.kernel_pca_.transform(kernel).astype(dtype),
        lambda model: model.nbrs_.kneighbors(new, 3)[1],
    ):
        size = tolerance * abs(value(theirs)).max()
        np.testing.assert_allclose(value(ours), value(theirs), rtol=0, atol=size, strict=True)


def test_only_scikit_learns_warnings_are_given():
    line = np.arange(30.0)[:, None] ** 1.1
    for rows in (line, pairwise_distances(line), np.r_[cloud(50, 1), [[1e3]]]):
        assert fitted(manifold, rows, n_neighbors=20)[1] == []


def test_more_components_than_rows_give_as_many_as_there_are_rows():
    model = manifold.Isomap(n_neighbors=3, n_components=9).fit(rows := cloud(4))
    expected = sklearn.manifold.Isomap(n_neighbors=3, n_components=9).fit_transform(rows)
    np.testing.assert_allclose(model.transform(rows), expected, atol=1e-6, strict=True)
    assert model.inverse_transform(model.embedding_) == pytest.approx(rows)


@pytest.mark.parametrize(
    "options", [{"eigen_solver": "x"}, {"p": 0.5}, {"path_method": "fast"}, {"n_neighbors": 60}]
)
def test_what_scikit_learn_refuses_is_refused(options):
    for module in (manifold, sklearn.manifold):
        with pytest.raises(ValueError, match=next(iter(options))):
            module.Isomap(**options).fit(cloud(60))


@pytest.mark.filterwarnings("error")
def test_frames_pickles_and_saved_models():
    frame = pd.DataFrame(roll(300)[0], columns=list("xyz"), dtype=np.float32)
    model = manifold.Isomap(n_neighbors=12).set_output(transform="pandas")
    placed = model.fit_transform(frame)
    assert list(placed) == ["isomap0", "isomap1"] and placed.dtypes.iloc[0] == np.float32
    again = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(again.transform(frame), placed)
    assert (again.nbrs_.kneighbors(frame, 1)[1].ravel() == np.arange(300)).all()
    model.save("m.model")
    assert isodask.load_model("m.model").transform(frame) == pytest.approx(placed.to_numpy(), 1e-5)
    model._repr_html_()
    assert "dist_matrix_" not in vars(model)


@pytest.mark.parametrize("k", [1, 5, 40])
@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("euclidean", np.asarray),
        ("euclidean", np.float32),
        ("euclidean", pd.DataFrame),
        ("cosine", sparse.csr_matrix),
        ("hamming", np.asarray),
        ("precomputed", pairwise_distances),
        (lambda a, b: abs(a - b).max(), lambda rows: rows[:90].tolist()),
    ],
)
def test_trustworthiness_is_scikit_learns_even_with_ties(k, metric, form, monkeypatch):
    monkeypatch.setattr("isodask.manifold.quality._STRIP_SIZE", 0.1)
    rows = load_digits().data[:300]
    X, flat = form(rows), isodask.PCA().fit_transform(rows)
    flat, before = flat[: np.shape(X)[0]], pickle.dumps(X)
    found = manifold.trustworthiness(X, flat, n_neighbors=k, metric=metric)
    assert metric == "cosine" or pickle.dumps(X) == before
    expected = sklearn.manifold.trustworthiness(X, flat, n_neighbors=k, metric=metric)
    assert found == pytest.approx(expected, abs=1e-12)


def test_trustworthiness_refuses_too_many_neighbours():
    with pytest.raises(ValueError, match=r"n_neighbors \(5\) should be less than n_samples / 2"):
        manifold.trustworthiness(cloud(10), cloud(10, 2))
