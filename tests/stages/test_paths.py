from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph
from sklearn.neighbors import kneighbors_graph

from isodask_stages.graph import Edges, build_graph, subgraph, traverse
from isodask_stages.paths import scipy_networkx, sweep
from isodask_stages.paths.arranging import arrange
from isodask_stages.paths.quantisation import quantised
from isodask_stages.paths.sweep import Sweeper
from isodask_stages.thresholds import THRESHOLDS
from support import cloud_with_tails, roll


def random_graph(size, extra, seed, weights):
    """Connected, and deep where there are few extra edges, so that it contracts."""
    random = np.random.default_rng(seed)
    tails = np.r_[np.arange(1, size), random.integers(size, size=extra)]
    heads = np.maximum(0, tails - random.integers(1, 6, len(tails)))
    heads[size - 1 :: 7] = random.integers(size, size=len(heads[size - 1 :: 7]))
    lengths = (
        random.integers(3, size=len(tails)) if weights == "ties" else random.random(len(tails))
    )
    return build_graph(size, Edges(tails, heads, lengths * (1e-20 if weights == "tiny" else 1.0)))


def all_from(layout, sources):
    batches = Sweeper(layout).batches(sources)
    return np.hstack([batch.astype(float) for batch in batches])[:, : len(sources)]


def swept(graph, effort, dtype="float32"):
    with mock.patch.object(THRESHOLDS, "contracted_vertices", 0):
        layout = arrange(graph, effort, dtype)
    places = layout.places()
    return all_from(layout, np.arange(graph.size))[np.ix_(places, places)] * layout.unit


@given(
    st.integers(2, 70),
    st.integers(0, 150),
    st.integers(0, 10**6),
    st.sampled_from(["real", "ties", "tiny"]),
    st.integers(0, 2),
    st.sampled_from(["float32", "float64"]),
)
def test_all_four_methods_agree(size, extra, seed, weights, effort, dtype):
    graph = random_graph(size, extra, seed, weights)
    found = swept(graph, effort, dtype)
    for method in ("dijkstra", "floyd", "networkx"):
        expected = scipy_networkx.distances_from(graph, np.arange(size), method)
        np.testing.assert_allclose(found, expected, rtol=16 * np.finfo(dtype).eps, atol=1e-300)


def knn_graph(rows, k):
    entries = kneighbors_graph(rows, k, mode="distance").tocoo()
    return build_graph(len(rows), Edges(entries.row, entries.col, entries.data))


def ring_with_hub(size):
    around, spokes = np.arange(size), np.arange(0, size, 2)
    tails, heads = np.r_[around, spokes], np.r_[(around + 1) % size, np.full(len(spokes), size)]
    return build_graph(
        size + 1, Edges(tails, heads, np.r_[np.ones(size), np.full(len(spokes), 90)])
    )


@pytest.mark.parametrize(
    ("make", "contracts"),
    [
        (lambda: knn_graph(roll(1500)[0], 10), True),
        (lambda: knn_graph(roll(2500)[0], 25), True),
        (lambda: knn_graph(np.random.default_rng(0).normal(size=(900, 30)), 10), False),
        (lambda: ring_with_hub(2200), False),
    ],
)
def test_each_block_of_the_triangle_matches_dijkstra(make, contracts):
    graph = make()
    layout = arrange(graph, 2, "float32")
    assert (layout.core < graph.size / 2) == contracts
    sweeper = Sweeper(layout)
    for first in (0, 333, graph.size - 45):
        places = np.arange(first, graph.size, dtype=np.int32)
        vertices = layout.vertices[places]
        expected = csgraph.dijkstra(scipy_networkx.to_scipy(graph), indices=vertices[:77])
        for at, batch in zip((0, 32, 64), sweeper.batches(places[:77], True), strict=False):
            own = expected[at : at + 32, vertices[at:]]
            np.testing.assert_allclose(batch.T[: len(own)] * layout.unit, own, rtol=2e-6)


def test_a_tail_is_contracted_and_the_cloud_that_it_leaves_is_not():
    layout = arrange(knn_graph(cloud_with_tails(2000), 25), 2, "float32")
    in_the_core = layout.places() < layout.core
    assert in_the_core[:1000].mean() > 0.7 and in_the_core[1000:].mean() < 0.1


def test_the_rounds_of_a_sweep_do_not_grow_with_the_length_of_its_paths(monkeypatch):
    """A tube is too thick to be contracted, and its paths have dozens of edges."""
    random = np.random.default_rng(0)
    tube = np.c_[100 * random.random(700), 0.3 * random.normal(size=(700, 9))]
    graph = knn_graph(tube, 12)
    assert traverse(graph).hops.max() > 30
    sweeper = Sweeper(arrange(graph, 0, "float32"))
    monkeypatch.setattr(sweep, "_solve", sweep._solve.__wrapped__)
    with mock.patch.object(sweep, "_relax", wraps=sweep._relax) as relax:
        sweeper.from_places(np.arange(0, 700, 22))
    assert relax.call_count <= 10


def test_prefetching_changes_no_distance():
    """A ring, whose distances are known, and too many to stay in the cache."""
    size = 70_000
    around = np.arange(size)
    layout = arrange(build_graph(size, Edges(around, np.roll(around, 1), np.ones(size))), 0, "f4")
    found = Sweeper(layout).from_places(layout.places()[:1])
    assert found.nbytes > sweep._CACHED_BYTES
    expected = np.minimum(around, size - around)
    np.testing.assert_array_equal(found[layout.places(), 0] * layout.unit, expected)


@given(st.integers(2, 400), st.integers(0, 10**6))
def test_paths_quantised_are_the_exact_paths_of_the_rounded_graph(size, seed):
    graph, sources = random_graph(size, 2 * size, seed, "real"), np.arange(size)
    layout = arrange(graph, 0, "float32")
    rounded = quantised(layout, all_from(layout, sources).max() / 64_000)
    expected = scipy_networkx.distances_from(
        build_graph(size, rounded.edges()), sources, "dijkstra"
    )
    np.testing.assert_array_equal(all_from(rounded, sources), expected)


def test_the_compiled_sweep_equals_its_python_source(monkeypatch):
    graph = random_graph(40, 30, 1, "real")
    compiled = swept(graph, 2)
    monkeypatch.setattr(sweep, "_solve", sweep._solve.__wrapped__)
    np.testing.assert_array_equal(swept(graph, 2), compiled)


@given(st.integers(2, 60), st.integers(0, 10**6))
def test_components_match_scipy(size, seed):
    graph = subgraph(random_graph(2 * size, 5, seed, "real"), np.arange(0, 2 * size, 2))
    expected = csgraph.connected_components(scipy_networkx.to_scipy(graph))[1]
    np.testing.assert_array_equal(traverse(graph).components, expected)
