"""Axes that a few rows decide by themselves, and that most landmarks therefore cannot see."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import oracle
from isodask import ClassicalMDS, Isomap
from isodask.recipes.matrix import distances as matrix
from support import star

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def mirrored(count=1100, spreads=(4, *[0.3] * 14), pairs=1):
    """The second axis is a column in which only pairs of otherwise equal rows are not zero."""
    rows = np.random.default_rng(0).normal(size=(count, len(spreads))) * spreads
    heights = np.r_[np.zeros(count - 2 * pairs), np.tile([12, -12], pairs) / pairs**0.5]
    rows[-2 * pairs :] = np.repeat(rows[-pairs:], 2, axis=0)
    return np.c_[rows, heights]


def strip_with_two_sides():
    strip = np.random.default_rng(0).random((1100, 2)) * [80, 0.25]
    return np.r_[strip, [[40, 9], [40, -9]]]


@pytest.fixture
def blind_landmarks(monkeypatch):
    """The rows that are likeliest to be drawn are drawn last."""
    rank = matrix.rank_landmarks

    def unlucky(to_probes, probes, counts, draws):
        fair = rank(to_probes, probes, counts, draws)
        draws[fair.ranked[np.argsort(-fair.rates)[:8]]] = 1e9
        return rank(to_probes, probes, counts, draws)

    monkeypatch.setattr(matrix, "rank_landmarks", unlucky)


@pytest.mark.usefixtures("blind_landmarks")
@pytest.mark.parametrize(
    "rows",
    [mirrored(), mirrored(pairs=3), mirrored(spreads=(4, *[0.25] * 300))],
    ids=["a pair", "three pairs", "above a long tail"],
)
def test_exact_mds_finds_an_axis_that_no_landmark_sees(rows):
    found = ClassicalMDS(metric="precomputed").fit_transform(squareform(pdist(rows)))
    assert abs(np.corrcoef(found[:, 1], rows[:, -1])[0, 1]) > 0.99
    oracle.assert_each_axis(found, oracle.pca(rows))


@pytest.mark.usefixtures("blind_landmarks")
def test_exact_isomap_finds_an_axis_that_no_landmark_sees():
    rows = strip_with_two_sides()
    truth = oracle.isomap(rows)
    found = Isomap(n_components=3).fit(rows)
    assert found.eigenvalues_ == pytest.approx(truth.values[:3], rel=1e-3)
    oracle.assert_each_axis(found.embedding_, truth)


@pytest.mark.parametrize("dims", [3, 5, 8])
def test_more_nearly_equal_axes_than_a_pass_has_columns_are_told_apart(dims):
    model = Isomap(n_neighbors=6, n_components=dims).fit(star(20, 60, 0.001, seed=1))
    oracle.assert_each_axis(model.embedding_, oracle.classical(model.dist_matrix_), 1e-3)


@pytest.mark.usefixtures("blind_landmarks")
def test_the_landmarks_error_includes_an_axis_that_they_missed():
    rows = mirrored()
    model = ClassicalMDS(metric="precomputed", n_landmarks=200).fit(squareform(pdist(rows)))
    error = oracle.disparity(model.embedding_, oracle.pca(rows))
    assert error > 0.01 and model.landmark_error_ == pytest.approx(error, rel=0.1)
    model.set_params(n_landmarks="auto").fit(squareform(pdist(rows)))
    oracle.assert_each_axis(model.embedding_, oracle.pca(rows))


@pytest.mark.parametrize("seed", range(4))
def test_landmarks_are_drawn_from_the_rows_that_decide_an_axis(seed):
    rows = mirrored()
    model = ClassicalMDS(metric="precomputed", n_landmarks="auto", random_state=seed)
    found = model.fit_transform(squareform(pdist(rows)))
    assert model.summary_["landmarks"] == 256 and oracle.disparity(found, oracle.pca(rows)) < 1e-6
