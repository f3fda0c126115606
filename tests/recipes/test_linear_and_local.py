from unittest import mock

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import pdist, squareform
from sklearn import decomposition, manifold
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import StandardScaler

from isodask import (
    LDA,
    LLE,
    PCA,
    InputError,
    LaplacianEigenmaps,
    SupervisedLaplacianEigenmaps,
    SupervisedLLE,
)
from isodask_stages.eigen import linear
from isodask_stages.thresholds import THRESHOLDS
from support import assert_same_axes, classed, cloud, disparity, roll


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("route", ["features", "rows", "iterated"])
@pytest.mark.parametrize("dims", [4, 0.9])
def test_pca_matches_scikit_learn(form, route, dims, monkeypatch):
    if route == "iterated":
        monkeypatch.setattr(THRESHOLDS, "scatter_side", 10)
    random = np.random.default_rng(0)
    shape = (70, 300) if route == "rows" else (4500, 90)
    rows = (
        (random.normal(size=shape) + 1) * 0.97 ** np.arange(shape[1]) * (random.random(shape) < 0.2)
    )
    ours, theirs = (
        PCA(dims).fit(form(rows[5:])),
        decomposition.PCA(dims, svd_solver="full").fit(rows[5:]),
    )
    # Passes in float32 leave an error that differs between builds of BLAS.
    error, rounding = (1e-4, 1e-6) if route == "iterated" else (1e-5, 1e-7)
    np.testing.assert_allclose(ours.embedding_, theirs.transform(rows[5:]), atol=error)
    np.testing.assert_allclose(
        ours.transform(form(rows[:5])), theirs.transform(rows[:5]), atol=error
    )
    for name in "explained_variance_", "explained_variance_ratio_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=rounding)


def test_lda_matches_scikit_learn_as_its_ridge_vanishes(monkeypatch):
    monkeypatch.setattr(linear, "RIDGE", 1e-12)
    rows, labels = classed(160, classes=4)
    rows *= [1, 1000, 0.01, 1, 5]
    expected = LinearDiscriminantAnalysis(solver="eigen").fit_transform(rows, labels)
    assert_same_axes(LDA(3).fit_transform(rows, labels), expected - expected.mean(axis=0))


def test_lda_with_more_features_than_rows_solves_the_ridge_problem():
    rows, labels = classed(30, 50)
    z = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    means = np.array([z[labels == label].mean(axis=0) for label in labels])
    within = (z - means).T @ (z - means) / 30 + linear.RIDGE * np.eye(50)
    axes = linalg.eigh(means.T @ means / 30, within)[1][:, :-3:-1]
    assert_same_axes(LDA().fit_transform(rows, labels), z @ axes)


def test_lda_gives_a_result_or_names_the_cause():
    rows, labels = classed(60, classes=2)
    assert np.isfinite(LDA().fit_transform(rows, np.r_[7, labels[1:]])).all()
    flat = LDA(3).fit(np.eye(2)[labels], labels)
    assert flat.embedding_[0, 0] == pytest.approx(-flat.embedding_[1, 0]) != 0
    assert not flat.embedding_[:, 1:].any() and "C − 1" in flat.summary_["notes"][0]
    with pytest.raises(InputError, match="same mean"):
        LDA().fit(np.vstack([rows, rows]), np.repeat([0, 1], 60))


SIZES = [roll(300)[0], roll(1500)[0], cloud(900, 12)]


@pytest.mark.parametrize("rows", SIZES, ids=["dense", "sparse factors", "high dimension"])
def test_lle_matches_scikit_learn(rows):
    new = rows[:20] + 0.01
    ours = LLE().fit(rows)
    theirs = manifold.LocallyLinearEmbedding(n_neighbors=10, eigen_solver="dense").fit(rows)
    assert_same_axes(
        np.vstack([ours.embedding_, ours.transform(new)]),
        np.vstack([theirs.embedding_, theirs.transform(new)]),
        1e-3,
    )


def heat_graph(dissimilarities, k=10):
    graph = kneighbors_graph(dissimilarities, k, mode="distance", metric="precomputed")
    graph = graph.maximum(graph.T)
    graph.data = np.exp(-(graph.data**2) / np.mean(graph.data**2))
    return graph.toarray()


@pytest.mark.parametrize("rows", SIZES, ids=["dense", "sparse factors", "high dimension"])
def test_le_matches_scikit_learn_on_the_same_graph(rows):
    expected = manifold.spectral_embedding(
        heat_graph(squareform(pdist(rows))), n_components=3, random_state=0
    )
    model = LaplacianEigenmaps(n_components=3).fit(rows)
    assert_same_axes(model.embedding_, expected, 1e-5)
    assert disparity(model.transform(rows + 1e-3), model.embedding_) < 0.1


@pytest.mark.parametrize(("alpha", "gap"), [(0.02, 1), (0.5, 1.5)], ids=["connected", "apart"])
def test_slle_follows_its_formula(alpha, gap):
    rows, labels = classed(gap=gap)
    distances = squareform(pdist(rows))
    penalised = distances + alpha * distances.max() * (labels != labels[:, None])
    error = np.eye(len(rows))
    for row, near in enumerate(np.argsort(penalised)[:, 1:11]):
        gram = (rows[near] - rows[row]) @ (rows[near] - rows[row]).T
        weights = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(10), np.ones(10))
        error[row, near] -= weights / weights.sum()
    expected = linalg.eigh(error.T @ error + 1)[1][:, :4]
    found = SupervisedLLE(alpha=alpha, n_components=4).fit_transform(rows, labels)
    assert disparity(found, expected) < 1e-8


@pytest.mark.parametrize("gap", [0.5, 9], ids=["connected", "apart"])
def test_sle_follows_its_formula(gap):
    rows, labels = classed(gap=gap)
    squares = squareform(pdist(rows)) ** 2 / 4
    unlike = np.where(
        labels == labels[:, None], np.sqrt(1 - np.exp(-squares)), np.sqrt(np.exp(squares)) - 0.6
    )
    weights = heat_graph(unlike)
    degrees = weights.sum(axis=1)
    laplacian = np.diag(degrees) - weights + np.outer(degrees, degrees)
    expected = linalg.eigh(laplacian, np.diag(degrees))[1][:, :4]
    model = SupervisedLaplacianEigenmaps(alpha=0.6, beta=4, n_components=4)
    assert disparity(model.fit_transform(rows, labels), expected) < 1e-8


@pytest.mark.parametrize("kind", [LLE, LaplacianEigenmaps])
@pytest.mark.filterwarnings("ignore:The neighbour graph")
def test_distant_clusters_each_keep_their_own_structure(kind):
    parts = [cloud(120, 3, seed) + 1000 * seed for seed in range(3)]
    pieces = np.split(kind().fit_transform(np.vstack(parts)), 3)
    for part, piece in zip(parts, pieces, strict=True):
        assert disparity(piece, kind().fit_transform(part)) < 0.01
    spans = sorted((piece[:, 0].min(), piece[:, 0].max()) for piece in pieces)
    assert spans[0][1] < spans[1][0] and spans[1][1] < spans[2][0]


def test_a_factorisation_that_would_not_fit_is_refused():
    with pytest.raises(InputError, match=r"factorisation needs .* memory_limit"):
        LLE(memory_limit="260MB").fit(np.random.default_rng(0).normal(size=(7000, 12)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_wide_input_read_by_strips_gives_scikit_learns_components(form):
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, 3000)) * (random.random((40, 3000)) < 0.2)
    rows[7, 5] = np.nan
    model = PCA(n_components=3, missing="drop", scale="standard")
    with mock.patch.object(THRESHOLDS, "chunk_values", 2**13), pytest.warns(match="dropped"):
        found = np.delete(model.fit_transform(form(rows)), 7, axis=0)
    scaled = StandardScaler().fit_transform(np.delete(rows, 7, axis=0))
    assert_same_axes(found, decomposition.PCA(3, svd_solver="full").fit_transform(scaled))
