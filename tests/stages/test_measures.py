import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist

from isodask_stages import quality
from isodask_stages.generalize import plane_distances
from isodask_stages.preparation import scaling
from isodask_stages.weights import local_grams
from support import cloud


def test_residual_variance_is_one_minus_r_squared():
    rows = cloud(50)
    found = quality.residual_variances(pdist(rows), np.array(np.triu_indices(50, 1)), rows[:, :3])
    expected = [1 - stats.pearsonr(pdist(rows), pdist(rows[:, :d]))[0] ** 2 for d in (1, 2, 3)]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_pooled_moments_match_numpy(form):
    rows, counts = cloud(90) * (cloud(90, seed=1) > 0), np.arange(90) % 3 + 1
    found = scaling.pool(
        scaling.moments(form(rows[i : i + 20]), counts[i : i + 20]) for i in range(0, 90, 20)
    )
    repeated = np.repeat(rows, counts, axis=0)
    np.testing.assert_allclose(found.mean, repeated.mean(axis=0))
    np.testing.assert_allclose(found.deviation(), repeated.std(axis=0))
    np.testing.assert_allclose(
        scaling.medians(form(rows + (rows == 0) * [1, 0, 1, 0, 0, 0])),
        np.median(rows + (rows == 0) * [1, 0, 1, 0, 0, 0], axis=0),
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_outlier_score_is_the_height_above_a_plane(form):
    plane = np.c_[cloud(10, 2), np.zeros(10)]
    grams = local_grams(form(np.array([[0.3, 5.0, -2.0]])), form(plane), np.arange(10)[None])
    assert plane_distances(grams, 3) == pytest.approx([2])
