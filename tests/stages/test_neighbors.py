import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from isodask_stages.denoise.snn import edge_strengths
from isodask_stages.graph import Edges, joining_edges
from isodask_stages.neighbors.lists import NO_NEIGHBOR, Tags, empty_lists
from isodask_stages.neighbors.tiles import Side, search_tile
from isodask_stages.neighbors.tree import build_tree, search_tree
from isodask_stages.preparation.duplicates import distinct, fingerprint


def make_rows(kind, count, features, random):
    if kind == "grid":
        return random.integers(4, size=(count, features)).astype(float)
    rows = random.normal(size=(count, features))
    # Tight blobs far apart: float32 cannot tell their members' distances apart.
    return rows * 1e-4 + 1e4 * random.integers(2, size=(count, 1)) if kind == "blobs" else rows


def by_tiles(rows, tags, power, lists):
    vertices = np.arange(rows.shape[0], dtype=np.int32)
    parts = [slice(first, first + 37) for first in range(0, rows.shape[0], 37)]
    sides = [Side(rows[part], vertices[part], tags.at(part), lists.at(part)) for part in parts]
    for number, left in enumerate(sides):
        for right in sides[number:]:
            search_tile(left, right, power)


@pytest.mark.parametrize("way", ["tiles", "sparse", "tree"])
@given(
    st.sampled_from(["grid", "normal", "blobs"]),
    st.integers(2, 120),
    st.integers(1, 9),
    st.integers(1, 12),
    st.sampled_from([1, 2]),
    st.sampled_from(["any", "same", "other"]),
)
def test_neighbours_match_brute_force_with_ties_by_number(way, kind, count, features, k, power, of):
    random = np.random.default_rng(count * features)
    rows, labels = make_rows(kind, count, features, random), random.integers(3, size=count)
    alike, apart = labels * (of == "same"), labels if of == "other" else np.arange(count)
    tags, lists = Tags(alike.astype(np.int32), apart.astype(np.int32)), empty_lists(count, k)
    if way == "tree":
        search_tree(build_tree(rows), tags, rows, tags, power, lists)
    else:
        by_tiles(sparse.csr_array(rows) if way == "sparse" else rows, tags, power, lists)
    distances = cdist(rows, rows, "sqeuclidean" if power == 2 else "cityblock")
    distances[(alike != alike[:, None]) | (apart == apart[:, None])] = np.inf
    distances = np.pad(distances, ((0, 0), (0, k)), constant_values=np.inf)
    nearest = np.argsort(distances, kind="stable")[:, :k]
    expected = np.take_along_axis(distances, nearest, 1)
    np.testing.assert_allclose(lists.distances, expected, rtol=1e-12)
    if power == 2 or kind != "blobs":
        np.testing.assert_array_equal(
            lists.vertices, np.where(expected < np.inf, nearest, NO_NEIGHBOR)
        )


@given(st.integers(2, 40), st.integers(0, 1000))
def test_bridges_are_the_minimum_spanning_tree(count, seed):
    distances = cdist(*[np.random.default_rng(seed).normal(size=(count, 2))] * 2)

    def links(vertices, components):
        allowed = np.where(components[vertices, None] == components, np.inf, distances[vertices])
        return Edges(vertices, allowed.argmin(axis=1), allowed.min(axis=1))

    found = joining_edges(np.arange(count, dtype=np.int32), links)
    assert len(found.weights) == count - 1
    assert found.weights.sum() == pytest.approx(minimum_spanning_tree(distances).sum())


@given(st.integers(1, 80), st.integers(0, 1000))
def test_distinct_rows_match_numpy_in_an_order_set_by_content(count, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(-1, 2, size=(count, 3)) * 1.0
    merged = distinct(fingerprint(rows))
    assert len(merged.rows) == len(np.unique(rows, axis=0))
    np.testing.assert_array_equal(rows[merged.rows][merged.vertices], rows)
    shuffled = random.permutation(np.where(rows == 0, -0.0, rows))
    again = distinct(fingerprint(sparse.csr_array(shuffled)))
    np.testing.assert_array_equal(shuffled[again.rows], rows[merged.rows])


def test_edge_strengths_follow_their_formula():
    rows, k = np.random.default_rng(0).normal(size=(60, 2)), 7
    nearest = np.argsort(cdist(rows, rows))[:, 1 : k + 1].astype(np.int32)
    lists, (strengths, shared) = nearest.tolist(), edge_strengths(nearest, np.arange(60))
    for u, own in enumerate(lists):
        for place, v in enumerate(own):
            both = set(own) & set(lists[v]) if u in lists[v] else set()
            assert shared[u, place] == len(both)
            assert strengths[u, place] == sum(
                (k - own.index(w)) * (k - lists[v].index(w)) for w in both
            )
