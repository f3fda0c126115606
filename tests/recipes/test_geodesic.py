import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import manifold
from sklearn.neighbors import kneighbors_graph

from isodask import ClassicalMDS, InputError, Isomap, SupervisedIsomap
from isodask.recipes.eigen import iteration as passes
from isodask_stages.errors import RunError
from support import assert_same_axes, classed, cloud, disparity, misfit, roll


def classical(distances, dims):
    centre = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-0.5 * centre @ distances**2 @ centre)
    return vectors[:, : -dims - 1 : -1] * np.sqrt(values[: -dims - 1 : -1])


@pytest.mark.parametrize("dims", [2, 10])
@pytest.mark.parametrize(
    "rows",
    [roll(1500)[0], cloud(150, 12), np.random.default_rng(0).normal(size=(2300, 60))],
    ids=["roll", "small", "flat spectrum"],
)
def test_isomap_matches_scikit_learn(rows, dims):
    ours = Isomap(n_components=dims).fit(rows)
    theirs = manifold.Isomap(n_neighbors=10, n_components=dims).fit(rows)
    assert disparity(ours.embedding_, theirs.embedding_) < 1e-6
    np.testing.assert_allclose(ours.eigenvalues_, theirs.kernel_pca_.eigenvalues_, rtol=1e-4)
    r = np.corrcoef(squareform(theirs.dist_matrix_, checks=False), pdist(theirs.embedding_))[0, 1]
    assert ours.residual_variance_ == pytest.approx(1 - r**2, rel=0.05, abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 8},
        {"n_neighbors": 8, "metric": "manhattan"},
        {"n_neighbors": 12, "metric": "cosine"},
        {"n_neighbors": None, "radius": 2.4},
        {"n_neighbors": 8, "metric": "precomputed"},
    ],
    ids=str,
)
def test_fit_and_transform_match_scikit_learn_for_each_neighbourhood(options):
    rows, new = cloud(400, 5), cloud(70, 5, seed=1) * 0.7
    if options.get("metric") == "precomputed":
        rows, new = cdist(rows, rows), cdist(new, rows)
    ours, theirs = Isomap(**options).fit(rows), manifold.Isomap(**options).fit(rows)
    assert_same_axes(
        np.vstack([ours.embedding_, ours.transform(new)]),
        np.vstack([theirs.embedding_, theirs.transform(new)]),
        1e-3,
    )


@pytest.mark.parametrize("method", ["dijkstra", "floyd", "networkx"])
def test_the_reference_paths_give_the_same_embedding(method):
    rows = roll(300)[0]
    assert (
        disparity(Isomap(path_method=method).fit_transform(rows), Isomap().fit_transform(rows))
        < 1e-10
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", [Isomap, ClassicalMDS])
def test_sparse_rows_give_the_result_of_dense_ones(kind, metric):
    rows = np.c_[cloud(), np.zeros((200, 40))]
    found = kind(metric=metric).fit_transform(sparse.csr_array(rows))
    assert_same_axes(found, kind(metric=metric).fit_transform(rows))


def test_a_sparse_graph_with_exactly_k_entries_per_row_is_enough():
    rows = roll()[0]
    graph = kneighbors_graph(rows, 10, mode="distance")
    assert (
        disparity(Isomap(metric="precomputed").fit_transform(graph), Isomap().fit_transform(rows))
        < 1e-8
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.triu, "symmetric"),
        (lambda d: np.exp(-d), "diagonal"),
        (lambda d: -d, "negative"),
        (lambda d: d[:, :-1], "square"),
        (lambda d: sparse.block_diag([d, d]), "2 components"),
    ],
)
def test_a_matrix_that_holds_no_distances_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        Isomap(metric="precomputed").fit(change(squareform(pdist(cloud(40)))))


def test_landmarks_come_close_to_the_exact_result_and_place_new_rows():
    rows, new = np.split(roll(4200)[0], [4000])
    exact, quick = Isomap().fit(rows), Isomap(n_landmarks=300).fit(rows)
    assert 0 < disparity(quick.embedding_, exact.embedding_) < 1e-4
    np.testing.assert_allclose(quick.eigenvalues_, exact.eigenvalues_, rtol=0.2)
    both = [np.vstack([model.embedding_, model.transform(new)])[3800:] for model in (quick, exact)]
    assert disparity(*both) < 1e-4


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "precomputed"])
def test_mds_is_classical_scaling_and_copies_keep_their_weight(metric):
    rows = np.vstack([cloud(350), np.repeat(cloud(3, seed=1), 40, axis=0)])
    name = {"manhattan": "cityblock", "precomputed": "chebyshev"}.get(metric, metric)
    distances = squareform(pdist(rows, name))
    given = distances if metric == "precomputed" else rows
    model = ClassicalMDS(3, metric=metric).fit(given)
    assert_same_axes(model.embedding_, classical(distances, 3), 1e-5)
    np.testing.assert_allclose(model.eigenvalues_, (model.embedding_**2).sum(axis=0), rtol=1e-6)
    np.testing.assert_allclose(model.transform(given[:9] + 1e-9), model.embedding_[:9], atol=1e-6)


def test_components_are_joined_by_their_shortest_edges():
    line = np.r_[0:20, 50:70, 200:220][:, None] * np.array([0.6, 0.8])
    with pytest.warns(UserWarning) as caught:
        model = Isomap(n_neighbors=3).fit(line)
    assert "3 components" in str(caught[0].message)
    np.testing.assert_allclose(pdist(model.embedding_), pdist(line), atol=1e-4)
    assert not model.embedding_[:, 1].any()


def test_a_new_row_with_nothing_within_the_radius_attaches_to_its_nearest():
    model = Isomap(radius=1.5, n_components=1).fit(np.arange(30.0)[:, None])
    assert abs(model.transform([[40.0]])[0, 0]) == pytest.approx(25.5, rel=1e-5)


def test_s_isomap_follows_its_formula():
    rows, labels = classed(gap=1)
    squares = squareform(pdist(rows)) ** 2 / pdist(rows).mean() ** 2
    unlike = np.where(
        labels == labels[:, None], np.sqrt(1 - np.exp(-squares)), np.sqrt(np.exp(squares)) - 0.5
    )
    graph = kneighbors_graph(unlike, 10, mode="distance", metric="precomputed")
    expected = classical(shortest_path(graph, directed=False), 3)
    assert_same_axes(SupervisedIsomap(n_components=3).fit_transform(rows, labels), expected, 1e-5)


@pytest.mark.parametrize("rows", [900, 1100])
def test_failing_to_converge_is_an_error(rows, monkeypatch):
    monkeypatch.setattr(passes, "MAX_PASSES", 1)
    with pytest.raises(RunError, match="did not converge"):
        Isomap().fit(np.random.default_rng(0).normal(size=(rows, 40)))


def test_isomap_unrolls_the_roll():
    rows, truth = roll(1000)
    assert misfit(Isomap().fit_transform(rows), truth) < 0.005
