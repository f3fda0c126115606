"""The sparse eigensolver's three routes, against closed forms and dense solutions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse

from isodask_stages import alignment
from isodask_stages.eigen.sparse import blocks, chebyshev, lanczos, solver
from isodask_stages.eigen.sparse.problems import Room, laplacian_problem
from isodask_stages.graph import Edges, build_graph, traverse
from isodask_stages.weights import local_grams

ROOM = Room(lambda need: None)


def graph_of(size, tails, heads, weights=1.0):
    return build_graph(size, Edges(tails, heads, np.broadcast_to(weights, len(tails))))


def hypercube(dims):
    """Its normalised Laplacian has the eigenvalue 2 j / dims, (dims choose j) times."""
    tails = np.repeat(np.arange(2**dims), dims)
    return graph_of(2**dims, tails, tails ^ np.tile(1 << np.arange(dims), 2**dims))


def ring(size):
    return graph_of(size, np.arange(size), (np.arange(size) + 1) % size)


def values_of(problem, span):
    np.testing.assert_allclose(span.T @ span, np.eye(span.shape[1]), atol=1e-8)
    return linalg.eigvalsh(problem.form(span))


@pytest.mark.parametrize("count", [3, 10, 14])
def test_both_methods_find_every_copy_of_a_repeated_eigenvalue(count):
    """The second has 45 copies, more than a block has columns."""
    problem = laplacian_problem(hypercube(10))
    expected = np.repeat([0.2, 0.4], [10, 45])[:count]
    for span in (
        chebyshev.smallest_span(problem, count, np.inf, seed=0, threads=1),
        lanczos.smallest_span(problem, count, 0, ROOM),
    ):
        np.testing.assert_allclose(values_of(problem, span), expected)


@given(st.integers(1, 20), st.integers(1, 30), st.floats(0, 6), st.integers(0, 999))
def test_the_block_method_solves_weakly_linked_clusters(count, clusters, weakness, seed):
    random, size = np.random.default_rng(seed), 450
    tails = np.repeat(np.arange(size), 6)
    heads = (tails + clusters * random.integers(1, size // clusters, len(tails))) % (
        size // clusters * clusters
    )
    links = np.arange(size), (np.arange(size) + 1) % size
    weights = np.r_[random.random(len(tails)) + 0.1, np.full(size, 10**-weakness)]
    graph = graph_of(size, np.r_[tails, links[0]], np.r_[heads, links[1]], weights)
    problem = laplacian_problem(graph)
    found = solver.solve(problem, traverse(graph), count, seed, ROOM).values[0]
    expected = linalg.eigvalsh(problem.matrix.toarray())[1 : count + 1]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    span = chebyshev.smallest_span(problem, count, np.inf, seed, threads=1)
    if clusters <= count + 1:
        np.testing.assert_allclose(values_of(problem, span), expected, rtol=1e-6)


def test_a_high_dimension_takes_no_factors_and_a_low_one_no_products(monkeypatch):
    def solve(graph):
        return solver.solve(laplacian_problem(graph), traverse(graph), 2, 0, ROOM).values[0]

    with monkeypatch.context() as patch:
        patch.delattr(lanczos, "factorise")
        np.testing.assert_allclose(solve(hypercube(12)), 2 / 12)
    monkeypatch.delattr(chebyshev, "BandedMatrix")
    np.testing.assert_allclose(solve(ring(5000)), 1 - np.cos(2 * np.pi / 5000), rtol=1e-7)


def test_the_block_method_gives_up_where_the_gaps_are_tiny():
    problem = laplacian_problem(ring(5000))
    assert chebyshev.smallest_span(problem, 2, 200 * 16 * problem.matrix.nnz, 0, 1) is None


def test_the_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(blocks, "_BAND_ENTRIES", 500)
    problem = laplacian_problem(hypercube(9))
    alone, shared = (chebyshev.smallest_span(problem, 9, np.inf, 0, threads) for threads in (1, 3))
    np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize("height", [0, 1])
def test_a_patchs_form_is_zero_for_a_constant_map_and_never_negative(height):
    """Above the plane of its neighbours, modified LLE's weights have no sum to reflect."""
    rows = np.pad(np.random.default_rng(0).normal(size=(9, 2)), ((0, 0), (0, 1)))
    rows[0, 2] = height
    grams = local_grams(rows[:1], rows, np.arange(1, 9)[None])
    flat = alignment.tangent_forms(grams, 2, np.array([False]))
    for (form,) in flat, alignment.hessian_forms(grams, 2), alignment.modified_forms(grams, 0.0):
        assert abs(form.sum(axis=1)).max() < 1e-12 and linalg.eigvalsh(form)[0] > -1e-12
        assert form.trace() >= 3 - 1e-9
    np.testing.assert_allclose(flat[0] @ rows[:, :2], 0, atol=1e-12)


def test_the_forms_add_up_by_their_vertices():
    random = np.random.default_rng(0)
    patches = np.array([random.permutation(9)[:4] for _ in range(20)], np.int32)
    forms, expected = random.random((20, 4, 4)), np.zeros((9, 9))
    for patch, form in zip(patches, forms, strict=True):
        expected[np.ix_(patch, patch)] += form
    found = alignment.summed(forms, patches, 9)
    assert sparse.issparse(found)
    np.testing.assert_allclose(found.toarray(), expected)
