from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isodask_stages.eigen import krylov
from isodask_stages.products import Blocking, Product


@given(
    st.integers(2, 700),
    st.sampled_from([16, 48]),
    st.booleans(),
    st.sampled_from([("float64", "float64"), ("float32", "float32"), ("uint16", "float32")]),
)
def test_batches_multiply_like_the_whole_matrix(size, count, mirrored, dtypes):
    random, blocking = np.random.default_rng(size), Blocking(size, mirrored)
    lengths = random.integers(30_000, size=(size, size))
    lengths = np.pad(lengths + lengths.T, ((0, 0), (0, 32)), "wrap").astype(dtypes[0])
    factor, out = random.random((size, count)).astype(dtypes[1]), np.zeros((size, count))
    with mock.patch.multiple("isodask_stages.products", _TASK_SOURCES=100, _FEWEST_ENTRIES=0):
        for task in range(blocking.tasks):
            sources = blocking.sources_of(blocking.blocks_of(task))
            product = Product(factor, sources, mirrored)
            for first in sources[::32].tolist():
                product.add(first, lengths[first * mirrored :, first : first + 32].copy())
            out[product.first :][: len(product.rows)] += product.rows
    expected = lengths[:, :size].astype(float) ** 2 @ factor
    np.testing.assert_allclose(out, expected, rtol=30 * np.finfo(dtypes[1]).eps)


@pytest.mark.parametrize("dims", [1, 3, 20])
@pytest.mark.parametrize("decay", [0.5, 0.99])
def test_the_solver_finds_the_algebraically_largest_pairs(dims, decay):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(300, 300)))[0]
    values = np.r_[decay ** np.arange(290), -5.0 - np.arange(10)]
    matrix, state = basis * values @ basis.T, krylov.begin(np.empty((300, 0)), 15, 0)
    for _ in range(300):
        if state.probe.size:
            state = krylov.advance(state, matrix @ state.probe, dims, krylov.DOUBLE, krylov.Hints())
    assert not state.probe.size
    np.testing.assert_allclose(state.values, values[:dims], rtol=1e-7)
    np.testing.assert_allclose(abs(np.sum(state.vectors * basis[:, :dims], axis=0)), 1, atol=1e-8)
