"""The kernels for sparse rows, against NumPy on the same rows made dense."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from isodask_stages.preparation.centred import Centred
from isodask_stages.preparation.normalization import normalized
from isodask_stages.preparation.packed import PackedRows, scatter_times
from isodask_stages.preparation.scaling import moments

SIZES = st.integers(1, 40), st.integers(1, 40), st.integers(0, 10**6)


def patchy(rows, features, seed):
    """Columns from empty to full, with whole and other values, and some zeros that are stored."""
    random = np.random.default_rng(seed)
    values = random.choice([1, 2, 15, 16, 400, 0.5, 2.5], size=(rows, features))
    matrix = sparse.csr_array(values * (random.random(values.shape) < random.random(features)))
    matrix.data[::7] = 0
    return matrix, random


@given(*SIZES, st.integers(1, 40), st.sampled_from(["float32", "float64"]), st.booleans())
def test_packed_rows_multiply_by_their_scatter_matrix(rows, features, seed, width, dtype, dense):
    matrix, random = patchy(rows, features, seed)
    mean, vectors = matrix.mean(axis=0), random.normal(size=(features, width))
    centred = matrix.toarray() - mean
    parts = [matrix[: rows // 2 + 1], matrix[rows // 2 + 1 :]][: 1 + (rows > 2)]
    parts = [Centred(part.toarray() if dense else part, mean) for part in parts]
    found = scatter_times([PackedRows.of(part, 4.0, dtype) for part in parts], vectors, dtype)
    rounding = 1e3 * np.finfo(dtype).eps * np.square(centred).sum()
    np.testing.assert_allclose(16 * found, centred.T @ centred @ vectors, atol=rounding + 1e-12)
    scores = np.vstack([part.times(vectors) for part in parts])
    np.testing.assert_allclose(scores, centred @ vectors, atol=1e-10)


@given(*SIZES)
def test_counts_that_are_looked_up_have_the_bits_of_their_logarithms(rows, features, seed):
    matrix, _ = patchy(rows, features, seed)
    sizes = matrix.sum(axis=1)
    expected = np.log1p(matrix.toarray() / (np.where(sizes > 0, sizes, 1) / 30)[:, None])
    np.testing.assert_array_equal(normalized(matrix, sizes, "counts", 30.0).toarray(), expected)


@given(*SIZES)
def test_the_moments_of_sparse_columns_count_their_zeros(rows, features, seed):
    matrix, random = patchy(rows, features, seed)
    matrix.data[::3] *= -1
    counts = random.integers(1, 4, rows)
    repeated = matrix.toarray().repeat(counts, axis=0)
    found = moments(matrix, counts)
    np.testing.assert_allclose(found.mean, repeated.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(found.deviation(), repeated.std(axis=0), atol=1e-12)
    np.testing.assert_array_equal([found.low, found.high], [repeated.min(0), repeated.max(0)])
    np.testing.assert_array_equal(found.filled, np.count_nonzero(repeated, axis=0))
