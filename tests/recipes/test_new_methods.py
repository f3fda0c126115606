"""What a further method may rely on: its axes need not nest or have eigenvalues, and it can make
its own pass over the distances."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra
from sklearn.neighbors import kneighbors_graph

from isodask import LLE, compare, load_model
from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.inputs.stored_lists import Query
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes import methods
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.base.reduction import Summand, total
from isodask.recipes.eigen.local import SPARSE_EIGEN
from isodask.recipes.fit import Fit
from isodask.recipes.graph import NeighborGraph, neighbor_graph
from isodask.recipes.input.ingest import store_record
from isodask.recipes.matrix.passes import Pass, run_pass
from isodask.recipes.neighbors.search import nearest
from isodask.recipes.paths import PATHS, geodesics
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS
from isodask.store.catalog import Store
from isodask.store.temporary import TemporaryFiles
from isodask_stages.graph import Graph
from support import as_if_large, classed, roll, summary_of, write_csv


class Plain(NamedTuple):
    coordinates: np.ndarray


def last_features(stored_points: StoredPoints, dims: int) -> Plain:
    return Plain(stored_points.open().take(np.arange(stored_points.size))[:, -dims:])


@pytest.fixture
def lle_keeps_the_last_features(monkeypatch):
    """So its first axis in two dimensions is not its axis in one."""

    def recipe(run, stored_points, settings):
        lists = nearest(run, stored_points, Query(settings.neighbors))
        graph = neighbor_graph(run, stored_points, lists, settings, join=False)
        placed = run(SPARSE_EIGEN.once(last_features, stored_points, settings.dims))
        return Fit(stored_points, placed, Diagnostics(settings.dims), placed, lists, graph)

    monkeypatch.setitem(methods.RECIPES, "lle", methods.RECIPES["lle"]._replace(fit=recipe))
    monkeypatch.setitem(METHODS, "lle", METHODS["lle"]._replace(nests=False, has_eigenvalues=False))


def test_a_method_whose_axes_do_not_nest_is_fitted_for_each_dimension(lle_keeps_the_last_features):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    scores = compare(rows, rows[:, -1] > 0, ["lle"], groups="none", n_components=[1, 3], folds=2)
    by_dims = scores[scores["method"] == "lle"].set_index("dims")["score"]
    assert by_dims[1] > 0.9  # The first of three axes is noise.


def test_a_method_without_eigenvalues_is_summarised_and_saved(lle_keeps_the_last_features):
    rows, labels = classed()
    write_csv("in.csv", rows, kind=labels)
    words = "embed in.csv --label kind --method lle -o out.npy --report r.html --save-model m"
    assert summary_of(*words.split())["eigenvalues"] is None
    for model in load_model("m"), LLE().fit(rows):
        np.testing.assert_allclose(model.embedding_, rows[:, -2:])
        assert not hasattr(model, "eigenvalues_")
        assert model.inverse_transform(model.embedding_[:3]).shape == (3, 5)


def add_distances(task: int, over: Pass) -> Summand:
    """Each pair once."""
    found = 0.0
    for batch in over.batches(task):
        rows = np.arange(batch.first_row, over.distances.size)
        found += batch.used_columns[rows[:, None] > batch.sources].sum()
    return Summand(np.array([found]))


@pytest.mark.parametrize("path_method", ["fast", "dijkstra"], ids=["whole rows", "kept triangle"])
def test_a_pass_takes_any_reduction_of_the_batches(path_method):
    edges = kneighbors_graph(roll(300)[0], 8, mode="distance")
    edges = edges.maximum(edges.T)
    graph = Graph(edges.indptr.astype(np.int64), edges.indices.astype(np.int32), edges.data)
    with as_if_large(), closing(TemporaryFiles(10**7)) as files:
        run = Runner(Store(files), Budget(np.inf, optional_disk=np.inf))
        stored = store_record(run, NeighborGraph(graph, np.ones(300, np.int32), None))
        distances = geodesics(run, stored, 300, 300, "float64", Settings(path_method=path_method))
        over = Pass.of(distances, expected=1)
        parts = run_pass(
            run, over, lambda over: PATHS.each(over.blocking.tasks, add_distances, over)
        )
        assert parts.blocks > 1 and over.blocking.mirrored == (path_method == "dijkstra")
        found = total(parts)[0] * distances.ordering().unit
    assert found == pytest.approx(dijkstra(edges).sum() / 2, rel=1e-12)
