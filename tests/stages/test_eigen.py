import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isodask_stages.eigen import krylov
from isodask_stages.triangle import Triangle


@given(st.integers(2, 900), st.floats(0.01, 1), st.sampled_from([1, 16, 48]), st.booleans())
def test_blocks_multiply_like_the_whole_matrix(size, share, count, all_rows):
    random, triangle = np.random.default_rng(size), Triangle(size, max(1, int(share * size)))
    matrix = random.random((size, size))
    matrix, vectors = matrix + matrix.T, random.random((triangle.sources, count))
    out = np.zeros((size if all_rows else triangle.sources, count))
    for block in range(triangle.blocks):
        first, last = triangle.span(block)
        triangle.multiply(block, matrix[first:, first:last].copy(), vectors, out)
    np.testing.assert_allclose(out, matrix[: len(out), : triangle.sources] @ vectors)


@pytest.mark.parametrize("dims", [1, 3, 20])
@pytest.mark.parametrize("decay", [0.5, 0.99])
def test_the_solver_finds_the_algebraically_largest_pairs(dims, decay):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(300, 300)))[0]
    values = np.r_[decay ** np.arange(290), -5.0 - np.arange(10)]
    matrix, state = basis * values @ basis.T, krylov.begin(np.empty((300, 0)), dims, 0)
    for _ in range(300):
        if state.probe.size:
            state = krylov.advance(state, matrix @ state.probe, dims, krylov.DOUBLE)
    assert not state.probe.size
    np.testing.assert_allclose(state.values, values[:dims], rtol=1e-7)
    np.testing.assert_allclose(abs(np.sum(state.vectors * basis[:, :dims], axis=0)), 1, atol=1e-8)
