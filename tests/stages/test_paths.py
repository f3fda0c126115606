import os
import subprocess
import sys
from importlib.metadata import version
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph
from sklearn.neighbors import kneighbors_graph

from isodask_stages import native, paths, references
from isodask_stages.graph import Edges, build_graph, subgraph, traverse
from isodask_stages.paths import Sweeper, arrange
from support import roll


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


def swept(graph, sources, dtype="float32"):
    with mock.patch.object(paths, "_SMALL", 0):
        layout = arrange(graph, sources, dtype)
    places = layout.places()
    return np.sqrt(Sweeper(layout).squared_block(places, places).astype(float)) * layout.unit


@given(
    st.integers(2, 70),
    st.integers(0, 150),
    st.integers(0, 10**6),
    st.sampled_from(["real", "ties", "tiny"]),
    st.sampled_from([1, 200, 10**6]),
    st.sampled_from(["float32", "float64"]),
)
def test_all_four_methods_agree(size, extra, seed, weights, sources, dtype):
    graph = random_graph(size, extra, seed, weights)
    found = swept(graph, sources, dtype)
    for method in ("dijkstra", "floyd", "networkx"):
        expected = references.distances_from(graph, np.arange(size), method)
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
    layout = arrange(graph, 10**6, "float32")
    assert (layout.core < graph.size / 2) == contracts
    sweeper = Sweeper(layout)
    for first in (0, 333, graph.size - 45):
        places = np.arange(first, graph.size, dtype=np.int32)
        vertices = layout.vertices[places]
        expected = csgraph.dijkstra(references.to_scipy(graph), indices=vertices[:45])[:, vertices]
        found = np.sqrt(sweeper.squared_block(places[:45], places)) * layout.unit
        np.testing.assert_allclose(found.T, expected, rtol=2e-6)


def test_the_compiled_sweep_equals_its_python_source(monkeypatch):
    graph = random_graph(40, 30, 1, "real")
    compiled = swept(graph, 10**6)
    for name in ("_solve", "_emit"):
        monkeypatch.setattr(paths, name, getattr(paths, name).__wrapped__)
    np.testing.assert_array_equal(swept(graph, 10**6), compiled)


@given(st.integers(2, 60), st.integers(0, 10**6))
def test_components_match_scipy(size, seed):
    graph = subgraph(random_graph(2 * size, 5, seed, "real"), np.arange(0, 2 * size, 2))
    expected = csgraph.connected_components(references.to_scipy(graph))[1]
    np.testing.assert_array_equal(traverse(graph).components, expected)


def test_kernels_are_right_without_avx_and_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    script = """
from sklearn.manifold import Isomap
from support import disparity, np, roll
import isodask
from isodask_stages import native
rows = roll(1000)[0] @ np.linalg.qr(np.random.default_rng(0).normal(size=(20, 3)))[0].T
found = isodask.Isomap().fit_transform(rows)
assert native.processor() == ("generic", "")
assert disparity(found, Isomap(n_neighbors=10).fit_transform(rows)) < 1e-8
"""
    changes = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    environment = os.environ | changes | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_kernels_compile_even_if_numbas_jit_is_disabled(tmp_path):
    script = """
import numba, numpy as np
from isodask_stages.distances import pair_distances
rows = np.arange(80.0).reshape(2, 40)
assert pair_distances(rows, [0], rows, [1], 1) == 1600 and numba.config.DISABLE_JIT
"""
    changes = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | changes, check=True)
    assert list(tmp_path.glob("isodask/*.o"))


def test_cached_kernels_are_keyed_by_their_target_and_compiler():
    keys = {native._build_key.__wrapped__()}
    with mock.patch("llvmlite.binding.get_process_triple", lambda: "another-linux-gnu"):
        keys.add(native._build_key.__wrapped__())
    with mock.patch(
        "importlib.metadata.version", lambda name: "0" if name == "numba" else version(name)
    ):
        keys.add(native._build_key.__wrapped__())
    assert len(keys) == 3
