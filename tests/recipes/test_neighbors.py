"""The neighbors stage as a whole: its choice of search, and its use of the store."""

import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from isodask import LLE, Isomap, SNNIsomap, SupervisedIsomap
from isodask.inputs.index import Index
from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from isodask_stages.neighbors import choice
from isodask_stages.thresholds import THRESHOLDS
from support import as_if_large, cloud, noisy_roll, roll, statuses, summary_of

pytestmark = pytest.mark.filterwarnings("ignore:The neighbour graph has")


def rotated(rows, features):
    return rows @ np.linalg.qr(np.random.default_rng(0).normal(size=(features, features)))[0][:3]


def test_a_sample_chooses_few_axes_for_a_flat_input_and_all_pairs_for_noise():
    random = np.random.default_rng(0)
    assert choice.choose_sketcher(rotated(roll(2000)[0], 300), 50_000, 2).width < 10
    assert choice.choose_sketcher(random.normal(size=(2000, 500)), 50_000, 2) is None


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("features", [3, 40])
def test_the_indexed_graph_is_scikit_learns(features, metric):
    rows = rotated(roll(4000)[0], features).astype(np.float32)
    with mock.patch.object(Index, "search", autospec=True, side_effect=Index.search) as search:
        graph = Isomap(metric=metric, n_landmarks=20).fit(rows).graph_
    assert search.called
    nearest = NearestNeighbors(n_neighbors=10, metric=metric).fit(rows.astype(float)).kneighbors()
    expected = {frozenset((i, j)) for i, row in enumerate(nearest[1].tolist()) for j in row}
    assert set(map(frozenset, graph.edges)) == expected


@pytest.mark.parametrize(
    "model", [Isomap(), Isomap(radius=2.0), SupervisedIsomap(), SNNIsomap(), LLE()]
)
def test_fit_and_transform_give_the_same_bits_with_and_without_an_index(model):
    rows = np.vstack([noisy_roll(900)[0], roll(60)[0] / 9 + 50]).round(1)  # Ties, and a gap.
    rows, labels = np.c_[rows, np.zeros((len(rows), 9))], np.arange(len(rows)) % 3
    with as_if_large():
        found = model.fit_transform(rows, labels), model.transform(rows[::3] + 0.1)
        assert len(model._model.searcher.index.cells.shard_starts) > 2
        with mock.patch.object(THRESHOLDS, "indexed_vertices", np.inf):
            expected = model.fit_transform(rows, labels), model.transform(rows[::3] + 0.1)
        assert model._model.index is None
    np.testing.assert_equal(found, expected)


def test_a_model_builds_its_index_only_for_many_new_rows():
    rows = roll(3500)[0]
    model = Isomap(n_landmarks=20).fit(rows)
    few = model.transform(rows[:5] + 0.01)
    assert model._model.index is None
    np.testing.assert_allclose(model.transform(rows + 0.01)[:5], few, atol=1e-5)
    assert model._model.index is not None


@pytest.mark.parametrize("method", ["isomap", "lle", "le", "s-isomap", "snn-isomap"])
def test_a_smaller_k_reuses_a_larger_search(method):
    np.save("rows.npy", noisy_roll(500)[0])
    np.save("labels.npy", np.arange(550) % 2)
    job = "embed", "rows.npy", "--labels", "labels.npy", "--method", method

    def searches():
        store = Store(LocalFiles(str(Path(".isodask").resolve())))
        return [name for name in store.step_names() if "search" in store.record(name)["task"]]

    summary_of(*job, "-k", 60, "-o", "large.npy")
    before = searches()
    reused = summary_of(*job, "-k", 8, "-o", "reused.npy")
    assert searches() == before != []
    assert statuses(reused)["neighbors"] == "cached" or method == "s-isomap"
    shutil.rmtree(".isodask")
    summary_of(*job, "-k", 8, "-o", "fresh.npy")
    np.testing.assert_array_equal(np.load("reused.npy"), np.load("fresh.npy"))


def test_a_larger_search_is_not_reused_if_its_lists_would_strain_the_memory(monkeypatch):
    rows = roll(500)[0]
    Isomap(n_neighbors=20, store="store").fit(rows)
    monkeypatch.setattr(
        "isodask.recipes.neighbors.search.NEIGHBOR", 1e4
    )  # The lists then take 100 MB.
    for limit, status in ("2GB", "cached"), ("500MB", "computed"):
        model = Isomap(store="store", memory_limit=limit, n_jobs=1).fit(rows)
        assert statuses(model.summary_)["neighbors"] == status


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_sparse_rows_with_tied_distances_are_not_measured_pair_by_pair(metric):
    columns = np.random.default_rng(0).integers(3000, size=(600, 3))
    rows = sparse.csr_array((np.ones(1800), columns.ravel(), np.arange(0, 1801, 3)))
    with mock.patch("isodask_stages.neighbors.tiles.pair_distances", side_effect=AssertionError):
        found = Isomap(metric=metric).fit(rows).graph_
    expected = Isomap(metric=metric).fit(rows.toarray()).graph_
    assert list(found.edges(data=True)) == list(expected.edges(data=True))


def test_rows_whose_squared_distances_underflow_are_searched():
    rows = np.vstack([cloud(70) * 1e-158, cloud(300) + 5])
    with as_if_large():
        assert np.isfinite(Isomap().fit_transform(rows)).all()
