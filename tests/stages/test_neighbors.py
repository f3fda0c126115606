import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from isodask_stages.denoise.snn import edge_strengths
from isodask_stages.distances.pairs import pair_distances
from isodask_stages.graph import Edges, joining_edges
from isodask_stages.neighbors.cells import arrange_cells, find_centres, nearest_centres, pack_shard
from isodask_stages.neighbors.lists import NO_NEIGHBOR, Tags, empty_lists
from isodask_stages.neighbors.pruned import group_queries, needs_shard, search_shard
from isodask_stages.neighbors.sketch import Sketcher, leading_axes
from isodask_stages.neighbors.tiles import Side, search_tile
from isodask_stages.preparation.duplicates import distinct, fingerprint

METRIC_OF_POWER = {1: "cityblock", 2: "sqeuclidean"}
KINDS = ["grid", "tenths", "normal", "flat", "blobs", "far row", "tiny", "huge", "binary", "unit"]


def make_rows(kind, count, features, random):
    rows = random.normal(size=(count, features))
    filled = random.random(rows.shape) < 1.5 / features
    return {
        "grid": np.floor(rows),
        "tenths": np.floor(rows) / 10,  # Rounding decides the ties.
        "normal": rows,
        "flat": rows[:, :2] @ random.normal(size=(min(2, features), features)),
        # Tight blobs far apart: float32 cannot tell their members' distances apart.
        "blobs": rows * 1e-4 + 1e4 * random.integers(2, size=(count, 1)),
        "far row": rows * np.r_[1e40, np.ones(count - 1)][:, None],
        "tiny": rows * 1e-160,
        "huge": rows * 1e140,
        "binary": filled * 1.0,
        "unit": filled * rows / np.linalg.norm(filled * rows, axis=1).clip(1e-9)[:, None],
    }[kind]


def by_cells(rows, tags, power, lists, random):
    """With any axes, any number of cells and shards, and the shards in any order."""
    count, features = rows.shape
    width = min(random.integers(4), features, count) * (power == 2)
    axes = leading_axes(rows - rows[-1], width) if width else np.empty((features, 0))
    sketcher = Sketcher(rows[-1], axes)
    sketches = sketcher(rows)
    centres = find_centres(sketches, random.integers(1, min(count, 40) + 1))
    cells = arrange_cells(centres, *nearest_centres(sketches, centres), random.integers(8, 400))
    homes, rounding = nearest_centres(sketches, cells.centres)[0], sketcher.rounding(sketches)
    queries = group_queries(cells, rows, sketches, rounding, homes, tags, lists)
    groups = np.arange(len(queries.homes))
    for number in random.permutation(len(cells.shard_starts) - 1).tolist():
        own = cells.vertices_of(number)
        shard = pack_shard(cells, number, rows[own], sketches[own], power)
        if needs_shard(cells, number, queries, groups):
            search_shard(cells, number, shard, tags, queries, groups, power)


def by_tiles(rows, tags, power, lists):
    vertices = np.arange(rows.shape[0], dtype=np.int32)
    parts = [slice(first, first + 37) for first in range(0, rows.shape[0], 37)]
    sides = [Side(rows[part], vertices[part], tags.at(part), lists.at(part)) for part in parts]
    for number, left in enumerate(sides):
        for right in sides[number:]:
            search_tile(left, right, power)


def all_pairs(rows, power):
    i, j = np.indices((rows.shape[0],) * 2).reshape(2, -1)
    return pair_distances(rows, i, rows, j, power).reshape(rows.shape[0], -1)


INPUTS = st.sampled_from(KINDS), st.integers(2, 300), st.sampled_from([1, 2, 3, 9, 32, 45, 200])


@given(*INPUTS, st.sampled_from([1, 2]))
def test_exact_distances_match_scipy_and_are_the_same_bits_if_sparse(kind, count, features, power):
    rows = make_rows(kind, count // 4 + 2, features, np.random.default_rng(count))
    found, expected = all_pairs(rows, power), cdist(rows, rows, METRIC_OF_POWER[power])
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-315)
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_array_equal(all_pairs(sparse.csr_array(rows), power), found)


@pytest.mark.parametrize("way", ["tiles", "sparse", "cells"])
@settings(max_examples=4 * settings().max_examples)
@given(
    *INPUTS,
    st.integers(1, 12),
    st.sampled_from([1, 2]),
    st.sampled_from(["any", "same", "other", "both"]),
    st.booleans(),
)
def test_neighbours_match_brute_force_with_ties_by_number(
    way, kind, count, features, k, power, of, within_radius
):
    random = np.random.default_rng([count, features, k])
    rows, labels = make_rows(kind, count, features, random), random.integers(3, size=(2, count))
    alike = labels[0] * (of in ("same", "both"))
    apart = labels[1] if of in ("other", "both") else np.arange(count)
    distances = all_pairs(rows, power)
    bound = np.sort(distances[-1])[min(count - 1, k)] if within_radius else np.inf
    tags, lists = Tags(alike.astype(np.int32), apart.astype(np.int32)), empty_lists(count, k, bound)
    if way == "cells":
        by_cells(rows, tags, power, lists, random)
    else:
        by_tiles(sparse.csr_array(rows) if way == "sparse" else rows, tags, power, lists)
    distances[(alike != alike[:, None]) | (apart == apart[:, None]) | (distances > bound)] = np.inf
    distances = np.pad(distances, ((0, 0), (0, k)), constant_values=np.inf)
    nearest = np.argsort(distances, kind="stable")[:, :k]
    expected = np.take_along_axis(distances, nearest, 1)
    np.testing.assert_array_equal(lists.distances, np.minimum(expected, bound))
    np.testing.assert_array_equal(lists.vertices, np.where(expected < np.inf, nearest, NO_NEIGHBOR))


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


@given(st.integers(1, 12), st.integers(0, 1000))
def test_a_query_is_answerable_if_some_row_is_allowed(count, seed):
    tags, queries = (
        Tags(*np.random.default_rng([seed, i]).integers(-1, 3, (2, count))) for i in (0, 1)
    )
    allowed = (queries.alike[:, None] == tags.alike) & (queries.apart[:, None] != tags.apart)
    np.testing.assert_array_equal(tags.answerable(queries), allowed.any(axis=1))
