from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform

import oracle
from isodask_stages.centering import frobenius_bound
from isodask_stages.eigen import krylov
from isodask_stages.products import Blocking, SquaresProduct
from isodask_stages.thresholds import THRESHOLDS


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
    square_sum = 0
    with mock.patch.multiple(THRESHOLDS, task_sources=100, block_entries=0):
        for task in range(blocking.tasks):
            sources = blocking.sources_of(blocking.blocks_of(task))
            product = SquaresProduct(factor, sources, mirrored)
            for first in sources[::32].tolist():
                product.add(first, lengths[first * mirrored :, first : first + 32].copy())
            out[product.first :][: len(product.rows)] += product.rows
            square_sum += product.square_sum
    expected = lengths[:, :size].astype(float) ** 2 @ factor
    np.testing.assert_allclose(out, expected, rtol=30 * np.finfo(dtypes[1]).eps)
    expected = factor[:, -1] @ lengths[:, :size].astype(float) ** 4 @ factor[:, -1]
    assert square_sum == pytest.approx(expected, rel=30 * float(np.finfo(dtypes[1]).eps))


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


@given(
    st.integers(1, 12),
    st.sampled_from([0.3, 0.9, 0.995]),
    st.sampled_from([1.004, 1.3, 50]),
    st.booleans(),
    st.integers(0, 999),
)
def test_the_solver_finds_a_larger_pair_that_a_perfect_guess_lacks(dims, decay, lead, known, seed):
    values = decay ** np.arange(150) * np.where(np.arange(150) < 30, 1, (-1) ** np.arange(150))
    values = np.r_[values, lead * values[dims - 1]]
    hints = krylov.Hints(frobenius=np.linalg.norm(values) * (1 + 1e-9) if known else np.inf)
    width = krylov.block_width(dims) - 1
    state = krylov.begin(np.eye(151, width), width, seed)
    for _ in range(300):
        if state.probe.size:
            image = values[:, None] * state.probe
            state = krylov.advance(state, image, dims, krylov.DOUBLE, hints)
    np.testing.assert_allclose(state.values, np.sort(values)[::-1][:dims], rtol=1e-6)


def test_the_frobenius_norm_spares_a_second_pass():
    values = 0.5 ** np.arange(100)
    state = krylov.begin(np.eye(100, 15), 15, 0)
    image = values[:, None] * state.probe
    assert krylov.advance(state, image, 2, krylov.DOUBLE, krylov.Hints()).probe.size
    hints = krylov.Hints(frobenius=np.linalg.norm(values))
    assert not krylov.advance(state, image, 2, krylov.DOUBLE, hints).probe.size


@given(st.integers(3, 60), st.integers(0, 999))
def test_the_frobenius_norm_follows_from_the_means_and_the_squares(size, seed):
    random = np.random.default_rng(seed)
    squares, counts = squareform(random.random(size * (size - 1) // 2)), random.integers(1, 4, size)
    shares, repeated = counts / counts.sum(), np.repeat(np.arange(size), counts)
    expected = np.linalg.norm(oracle.classical(squares[np.ix_(repeated, repeated)] ** 0.5).values)
    bound = frobenius_bound(shares @ squares**2 @ shares, squares @ shares, counts, "float64")
    assert expected <= bound < expected * (1 + 1e-6)
