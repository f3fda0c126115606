import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from isodask_stages.assess import choice, stability
from isodask_stages.assess.choice import FitAtK
from isodask_stages.assess.dimension import intrinsic_dimension, local_dimensions
from isodask_stages.assess.stability import Stability
from support import cloud, disparity


@given(
    st.integers(5, 60), st.integers(1, 4), st.integers(0, 99), st.sampled_from([1e-150, 1, 1e90])
)
def test_the_rows_moves_add_up_to_scipys_disparity(count, dims, seed, unit):
    one = cloud(count, dims, seed)
    other = one[:, ::-1] + cloud(count, dims, seed + 1)
    moves = stability.squared_moves(unit * one, other)
    assert moves.mean() == pytest.approx(disparity(one, other))


def test_only_the_row_that_moved_has_moved():
    one = cloud(2000, 2)
    other = 3 * one[:, ::-1] + 7
    other[5, 0] += 3
    radius = np.sqrt(one.var(axis=0).sum())
    moves = np.sqrt(stability.squared_moves(one, other))
    assert moves[5] == pytest.approx(1 / radius, rel=0.01) and np.delete(moves, 5).max() < 0.01


@given(st.integers(5, 300), st.integers(0, 99))
def test_every_vertex_is_in_eight_of_the_ten_refits(size, seed):
    refits = [stability.kept_in(number, size, seed) for number in range(stability.REFIT_COUNT)]
    assert (np.bincount(np.concatenate(refits)) == 8).all()


@pytest.mark.parametrize("k", [1, 4, 10, 30, 200])
def test_a_longer_list_seldom_runs_out(k):
    assert stats.binom.cdf(k - 1, stability.listed_for(k), stability.KEPT_SHARE) < 0.002


def dimension_of(rows):
    shuffled = np.random.default_rng(0).permutation(rows)
    return intrinsic_dimension(local_dimensions(squareform(pdist(shuffled))))


def in_30_columns(rows, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    axes = np.linalg.qr(random.normal(size=(30, rows.shape[1])))[0].T
    return rows @ axes + random.normal(0, noise * rows.std(), (len(rows), 30))


def shape(name, random):
    around, tube = random.uniform(0, 2 * np.pi, (2, 1200))
    if name == "ring":
        return np.c_[np.cos(around), np.sin(around)]
    if name == "torus":
        reach = 3.5 + np.cos(tube)
        return np.c_[reach * np.cos(around), reach * np.sin(around), np.sin(tube)]
    return random.random((1200, 5))


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize(("name", "expected"), [("ring", 1), ("torus", 2), ("cube", 5)])
def test_a_manifold_has_its_own_dimension_and_not_that_of_its_drawing(name, expected, noise):
    assert dimension_of(in_30_columns(shape(name, np.random.default_rng(1)), noise)) == expected


@pytest.mark.parametrize("dims", [(2, 7), (1, 3, 6), range(1, 11)])
def test_unlike_clusters_have_no_dimension(dims):
    random = np.random.default_rng(0)
    clusters = [in_30_columns(random.normal(size=(1300 // len(dims), d)), seed=d) for d in dims]
    assert dimension_of(np.vstack([each + random.normal(0, 5, 30) for each in clusters])) is None


@pytest.mark.parametrize(
    "rows", [np.eye(300), cloud(300, 1) + np.random.default_rng(0).normal(size=(300, 3000)) * 9]
)
def test_rows_that_are_all_equally_far_apart_have_no_dimension(rows):
    assert dimension_of(rows) is None


def test_one_refit_that_jumps_or_breaks_leaves_a_map_stable_and_not_robust():
    calm, none = np.linspace(0.001, 0.004, 10), np.zeros(10)
    assert Stability.of(calm, none).is_robust
    assert Stability.of(calm * 12, none).is_robust
    for found in Stability.of(np.r_[calm[1:], 0.04], none), Stability.of(calm, np.eye(10)[0] / 4):
        assert found.is_stable and not found.is_robust
    assert not Stability.of(calm + 0.1, none).is_stable


def best_of(*trials):
    fits = [FitAtK(pieces, [0.5, residual, residual]) for pieces, residual, _, _ in trials]
    refits = [
        Stability.of(np.r_[[median] * 9, worst], np.zeros(10)) for *_, median, worst in trials
    ]
    return choice.best_of(fits, refits)


def test_the_chosen_k_is_neither_broken_nor_about_to_fold_nor_stable_and_wrong():
    broken, safe = (3, 0.001, 0.001, 0.001), (1, 0.002, 0.003, 0.006)
    about_to_fold, wrong = (1, 0.001, 0.002, 0.44), (1, 0.31, 0.001, 0.002)
    assert best_of(broken, safe, about_to_fold, wrong) == 1
    assert best_of(broken, about_to_fold, wrong) == 1
    assert best_of(about_to_fold, safe) == 1
