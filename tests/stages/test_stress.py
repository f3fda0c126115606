"""The sums and the regression behind the stress methods, against dense arrays and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist, squareform

import oracle
from isodask_stages.stress.forces import balance_of
from isodask_stages.stress.isotonic import isotonic, kruskal_disparities
from isodask_stages.stress.levels import LEFT_OUT, Disparities, Levels, levels_of
from isodask_stages.stress.pairs import Pairs, WeightedMap, packed_pairs
from isodask_stages.stress.tally import regress, tally_of

seeds = st.integers(0, 2**32)


@given(st.integers(1, 300), seeds)
def test_isotonic_regression_is_scipys(count, seed):
    random = np.random.default_rng(seed)
    values = np.arange(count) / 20 + random.integers(5, size=count)
    weights = random.uniform(0.1, 3, count)
    expected = isotonic_regression(values, weights=weights).x
    np.testing.assert_allclose(isotonic(values, weights), expected)


def test_tied_pairs_need_not_be_equally_far_apart():
    dissimilarities = np.array([1, 2, 2 + 1e-15, 2, 3])
    found = kruskal_disparities(dissimilarities, np.array([2.0, 5, 3, 1, 4]), np.ones(5))
    np.testing.assert_allclose(found, [1.5, 4.5, 3, 1.5, 4.5])


@given(st.integers(2, 100), st.integers(1, 5), st.sampled_from([0, 0.3]), seeds)
def test_the_forces_are_half_the_gradient_of_the_misfit(size, dims, missing, seed):
    random = np.random.default_rng(seed)
    dissimilarities = pdist(random.normal(size=(size, 6)))
    dissimilarities[random.random(len(dissimilarities)) < missing] = np.nan
    coordinates, weights = random.normal(size=(size, dims)), random.integers(1, 4, size) * 1.0
    coordinates[-1] = coordinates[0]

    pairs = Pairs(0, packed_pairs(squareform(dissimilarities), 1.0))
    found = balance_of(pairs, WeightedMap(coordinates, weights), Disparities())
    distances = pdist(coordinates)
    gaps = np.nan_to_num(dissimilarities - distances)
    of_pairs = squareform(np.outer(weights, weights), checks=False) * ~np.isnan(dissimilarities)
    assert found.misfit == pytest.approx(of_pairs @ gaps**2)
    assert found.distance_squares == pytest.approx(of_pairs @ distances**2)
    pushes = squareform(gaps / np.where(distances > 0, distances, np.inf)) * weights
    expected = pushes.sum(axis=1)[:, None] * coordinates - pushes @ coordinates
    np.testing.assert_allclose(found.forces, expected, atol=1e-8)


@given(st.integers(1, 6000), seeds)
def test_each_dissimilarity_gets_the_last_level_that_it_reaches(count, seed):
    random = np.random.default_rng(seed)
    floors = Levels.of(10 ** random.uniform(-30, 5, count)).floors
    values = np.r_[LEFT_OUT, -0.0, 1e9, random.choice(floors, 30), 10 ** random.uniform(-31, 6, 31)]
    expected = np.searchsorted(floors, values, "right") - 1
    expected[0] = len(floors)
    np.testing.assert_array_equal(levels_of(values, floors), expected)


@given(
    size=st.sampled_from([5, 30, 90, 300]),
    step=st.sampled_from([1e-9, 0.01, 0.3, 2]),
    noise=st.sampled_from([0.05, 1]),
    seed=seeds,
)
def test_the_levels_give_kruskals_stress_whatever_the_ties(size, step, noise, seed):
    random = np.random.default_rng(seed)
    coordinates = random.normal(size=(size, 2))
    rows = np.c_[coordinates, noise * random.normal(size=(size, 3))]
    dissimilarities = np.minimum(np.ceil(pdist(rows) / step) * step, 3)

    levels = Levels.of(dissimilarities)
    pairs = Pairs(0, levels_of(packed_pairs(squareform(dissimilarities), 1.0), levels.floors))
    drawn = WeightedMap(coordinates, np.ones(size))
    disparities = Disparities.of(levels.values, levels.values)
    for _ in range(20):
        disparities = regress(levels, tally_of(pairs, drawn, levels, disparities), disparities)
    found = balance_of(pairs, drawn, disparities).stress
    expected = oracle.stress(dissimilarities, coordinates, by_rank=True)
    assert expected - 1e-9 <= found <= expected + (1e-9 if size <= 90 else 3e-4)
