"""Geodesic distances from a fitted model, against SciPy and scikit-learn."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.exceptions import NotFittedError

from isodask import InputError, Isomap, SNNIsomap, SupervisedIsomap, load_model
from support import as_if_large, classed, cloud, noisy_roll, refusal_of, roll, summary_of


def through(graph):
    return nx.floyd_warshall_numpy(graph, sorted(graph))


def kernel(distances):
    centring = np.eye(len(distances)) - 1 / len(distances)
    return -0.5 * centring @ distances**2 @ centring


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 99), st.integers(8, 150), st.sampled_from([1e-60, 1, 1e60]), st.booleans())
def test_every_view_agrees_with_the_graph(seed, count, unit, landmarks):
    random = np.random.default_rng(seed)
    rows = unit * cloud(count, 3, seed)[random.integers(count, size=count + 10)]
    with as_if_large():
        model = Isomap(n_neighbors=3, n_landmarks=5 if landmarks else None).fit(rows)
        some, others = random.integers(len(rows), size=(2, 40))
        part, matrix = model.geodesic_distances(some, others[:7]), model.dist_matrix_
    np.testing.assert_allclose(matrix, through(model.graph_), rtol=1e-11)
    assert (matrix == matrix.T).all() and (part == matrix[np.ix_(some, others[:7])]).all()
    path = model.shortest_path(some[0], others[0])
    assert (path[0], path[-1]) == (some[0], others[0])
    length = np.linalg.norm(np.diff(rows[path], axis=0), axis=1).sum()
    assert length / unit == pytest.approx(matrix[some[0], others[0]] / unit)
    gap = kernel(matrix / unit) - kernel(cdist(model.embedding_, model.embedding_) / unit)
    assert model.reconstruction_error() / unit**2 == pytest.approx(np.linalg.norm(gap) / len(rows))


@pytest.mark.parametrize("count", [400, 2200])
def test_scikit_learn_agrees_also_after_loading(count):
    rows = roll(count)[0]
    theirs = manifold.Isomap(n_neighbors=10).fit(rows)
    Isomap().fit(rows).save("m.model")
    ours = load_model("m.model")
    np.testing.assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, rtol=1e-10)
    assert ours.reconstruction_error() == pytest.approx(theirs.reconstruction_error(), rel=1e-4)
    assert ours.eigenvalues_ == pytest.approx(theirs.kernel_pca_.eigenvalues_, rel=1e-4)
    assert (ours.summary_["negative_share"] is None) == (count > 400)


def test_landmarks_estimate_the_shares_of_the_variance():
    rows = cloud(3000, 10)
    exact, rough = (Isomap(n_landmarks=n).fit(rows).explained_variance_ratio_ for n in (None, 300))
    assert rough == pytest.approx(exact, rel=0.03)


def test_rows_are_chosen_as_in_numpy():
    model = Isomap().fit(cloud(50))
    matrix = model.dist_matrix_
    for index in (3, -1, [], [4, 4, 0], slice(5, 40, 7), np.arange(50) % 3 == 0, range(4)):
        np.testing.assert_array_equal(model.geodesic_distances(index), matrix[index], strict=True)
    assert model.geodesic_distances(3, 9) == matrix[3, 9]
    assert model.shortest_path(7, 7).tolist() == [7]
    for wrong in (50, [0.5], "a", None):
        with pytest.raises(InputError, match="from 0 to 49"):
            model.geodesic_distances(wrong)


@pytest.mark.filterwarnings("ignore:1 row")
def test_a_dropped_row_has_no_distances():
    rows = cloud(60)
    rows[5, 0] = np.nan
    model, whole = Isomap(missing="drop").fit(rows), Isomap().fit(np.delete(rows, 5, 0))
    assert np.isnan(model.dist_matrix_[5]).all() and np.isnan(model.dist_matrix_[:, 5]).all()
    assert (np.delete(np.delete(model.dist_matrix_, 5, 0), 5, 1) == whole.dist_matrix_).all()
    assert model.reconstruction_error() == pytest.approx(whole.reconstruction_error())
    with pytest.raises(InputError, match="Row 5 was dropped"):
        model.shortest_path(0, 5)


def test_a_denoised_row_hangs_on_its_nearest_and_shortens_no_path():
    rows = noisy_roll(700, share=0.04)[0]
    model = SNNIsomap().fit(rows)
    kept, removed = np.flatnonzero(~model.denoised_), np.flatnonzero(model.denoised_)
    among = through(model.graph_.subgraph(kept.tolist()))
    np.testing.assert_allclose(model.geodesic_distances(kept, kept), among)
    steps = cdist(rows[removed], rows[kept])
    expected = steps.min(axis=1)[:, None] + among[steps.argmin(axis=1)]
    assert len(removed)
    np.testing.assert_allclose(model.geodesic_distances(removed, kept), expected)


def test_s_isomap_sums_its_dissimilarities():
    model = SupervisedIsomap().fit(*classed())
    np.testing.assert_allclose(model.dist_matrix_, through(model.graph_))


def test_the_matrix_belongs_to_one_fit_and_stays_out_of_pickles():
    model = Isomap()
    with pytest.raises(NotFittedError):
        _ = model.dist_matrix_
    size = len(pickle.dumps(model.fit(cloud(300))))
    assert model.dist_matrix_ is model.dist_matrix_
    assert len(pickle.dumps(model)) == size
    assert model.fit(cloud(40)).dist_matrix_.shape == (40, 40)


def test_a_matrix_beyond_the_memory_is_refused_with_the_alternative():
    model = Isomap().fit(cloud(400)).set_params(memory_limit="1MB")
    with pytest.raises(InputError, match=r"400 × 400.*1.28 MB.*geodesic_distances.*memory_limit"):
        _ = model.dist_matrix_
    assert model.geodesic_distances(range(100)).shape == (100, 400)


@pytest.mark.parametrize(("name", "read"), [("d.npy", np.load), ("d.ZARR", zarr.load)])
def test_the_command_writes_the_matrix(name, read, monkeypatch):
    monkeypatch.setattr("isodask.models.geodesics._STRIP_ENTRIES", 0)
    np.save("in.npy", rows := roll(300)[0])
    summary = summary_of("embed", "in.npy", "-o", "out.npy", "--distances", name, "--landmarks", 50)
    assert name in summary["outputs"]
    expected = manifold.Isomap(n_neighbors=10).fit(rows).dist_matrix_
    np.testing.assert_allclose(read(name), expected, rtol=1e-10)


def test_the_command_refuses_a_matrix_before_any_work(monkeypatch):
    np.save("in.npy", roll(300)[0])
    words = "embed", "in.npy", "-o", "out.npy", "--distances"
    assert ".npy, .zarr" in refusal_of(*words, "d.csv")
    assert "no geodesic distances" in refusal_of(*words, "d.npy", "--method", "pca")
    monkeypatch.setattr("isodask.commands.embed_checks.free_space", lambda path: 1000)
    assert "needs 720 kB" in refusal_of(*words, "d.npy")
    assert not Path(".isodask").exists()
