"""The kernels for the metrics of abundance and presence, and for Chebyshev's, against SciPy."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist, yule

from isodask_stages.distances.formulas import FORMULAS
from isodask_stages.distances.pairwise import paired, pairwise
from isodask_stages.metrics import SIGNED_BRAYCURTIS, find_metric
from isodask_stages.preparation.scaling import Preparation


def draw_rows(name, count, features, filled, random):
    rows = random.gamma(0.5, 10, (count, features)) * (random.random((count, features)) < filled)
    rows[np.arange(count), random.integers(features, size=count)] += 1
    if name in (SIGNED_BRAYCURTIS, "chebyshev"):
        rows *= random.choice([-1, 1, 1], rows.shape)
    return rows


@pytest.mark.parametrize("name", FORMULAS)
@given(
    counts=st.tuples(st.integers(1, 40), st.integers(1, 150)),
    features=st.sampled_from([2, 7, 90]),
    filled=st.sampled_from([0.02, 0.3, 1]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_it_is_scipys_and_has_the_same_bits_sparse_or_turned(
    name, counts, features, filled, is_weighted, seed
):
    random = np.random.default_rng(seed)
    left, right = (draw_rows(name, count, features, filled, random) for count in counts)
    params = {}
    if is_weighted and name != "jensenshannon":
        params["w"] = random.uniform(0.5, 3, features).tolist()
    metric = find_metric(name, 2.0, json.dumps(params))

    def measured(one, other, form=np.asarray):
        return pairwise(*(Preparation().apply(form(rows), metric) for rows in (one, other)), metric)

    as_given = (left != 0, right != 0) if "present" in str(metric.row_map) else (left, right)
    if name == "yule":  # In SciPy 1.15, `cdist` cuts the fractions off its weights.
        expected = cdist(*as_given, lambda one, other: yule(one, other, **params))
    else:
        expected = cdist(*as_given, name.removeprefix("signed_"), **params)
    found = measured(left, right)
    if name == "jensenshannon":  # SciPy takes the root of its own rounding.
        np.testing.assert_allclose(found**2, np.nan_to_num(expected) ** 2, atol=1e-14)
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-13)
    np.testing.assert_array_equal(measured(left, right, sparse.csr_array), found)
    np.testing.assert_array_equal(measured(right, left).T, found)
    if name != "russellrao":
        assert not measured(left, left).diagonal().any()


def test_the_divergence_keeps_its_digits_over_the_whole_range_of_shares():
    shares = np.c_[10.0 ** np.linspace(-200, -0.01, 300), np.zeros(300)]
    shares[:, 1] = 1 - shares[:, 0]
    found = pairwise(shares, shares[-40:], find_metric("jensenshannon", 2.0, None))
    expected = np.nan_to_num(cdist(shares, shares[-40:], "jensenshannon"))
    np.testing.assert_allclose(found**2, expected**2, rtol=1e-12, atol=1e-15)


def test_a_weight_of_zero_hides_a_column_from_chebyshev():
    metric = find_metric("chebyshev", 2.0, '{"w": [0, 5]}')
    assert pairwise(np.array([[0.0, 1]]), np.array([[9.0, 3]]), metric) == 2


@pytest.mark.parametrize("name", ["braycurtis", "canberra"])
def test_paired_rows_get_the_diagonal(name):
    left, right = np.random.default_rng(0).random((2, 100, 5))
    found = paired(left, right, find_metric(name, 2.0, None))
    np.testing.assert_allclose(found, cdist(left, right, name).diagonal())
