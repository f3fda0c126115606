"""Data whose distances or columns span many orders of magnitude."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import oracle
from isodask import (
    LDA,
    LLE,
    PCA,
    ClassicalMDS,
    InputError,
    Isomap,
    LaplacianEigenmaps,
    SupervisedIsomap,
    load_model,
)
from isodask.estimators.classes import ESTIMATORS
from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from isodask_stages.eigen.sparse import chebyshev, factoring
from isodask_stages.thresholds import THRESHOLDS
from support import (
    STEADY_METHODS,
    as_if_large,
    classed,
    cloud,
    refusal_of,
    roll,
    summary_of,
    write_csv,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROLL, TRUTH = roll(1100, seed=4)


@pytest.mark.parametrize("far", [3e4, 5e5, 2e7])
def test_a_far_row_spoils_no_other_axis_and_is_named(far):
    rows = np.insert(ROLL, 40, [0, 0, -far], axis=0)
    model = Isomap(n_components=3).fit(rows)
    oracle.assert_each_axis(model.embedding_, oracle.isomap(rows))
    assert model.summary_["notes"][0].startswith("Row 41 (index 40) holds")
    model.save("m")
    nudged = load_model("m").transform(rows[:30] + 1e-9)
    np.testing.assert_allclose(nudged[:, 1:], model.embedding_[:30, 1:], atol=1e-3)


def test_a_far_row_is_not_blamed_on_the_units_of_its_column():
    write_csv("in.csv", np.r_[ROLL[:300], [[1e6, 0, 0]]])
    (note,) = summary_of("embed", "in.csv", "-o", "out.npy")["notes"]
    assert note.startswith("Row 301 (line 302) holds 100%")


@pytest.mark.parametrize("far", [1e3, 1e7])
@pytest.mark.parametrize("count", [1, 12])
def test_landmarks_miss_no_far_row_or_small_cluster(far, count):
    rows = np.r_[roll(3000)[0], cloud(count, 3) + np.array([0, far, 0])]
    model, exact = Isomap(n_landmarks=64).fit(rows), Isomap().fit(rows)
    np.testing.assert_allclose(model.eigenvalues_, exact.eigenvalues_, rtol=0.02)


@pytest.mark.parametrize("gap", [300, 3000, 1e5])
def test_distant_clusters_keep_their_inner_axes(gap):
    rows = np.random.default_rng(2).normal(size=(1200, 10))
    rows[:500, 3] += gap
    oracle.assert_each_axis(Isomap(n_components=3).fit_transform(rows), oracle.isomap(rows))


def test_s_isomap_keeps_its_second_axis_beside_a_small_distant_class():
    rows = np.r_[ROLL, cloud(12, 3) + np.array([0, 130, 0])]
    labels = np.r_[TRUTH[:, 0] // 40, [9] * 12]
    found = SupervisedIsomap().fit_transform(rows, labels)
    oracle.assert_each_axis(found, oracle.isomap(rows, labels=labels))


@pytest.mark.parametrize("model", [Isomap(), PCA(), Isomap(n_landmarks=9)])
def test_a_range_past_float64_is_refused_and_the_row_named(model):
    rows, labels = classed()
    rows[7], labels[7] = 1e25 * np.arange(1, 6), 9
    with pytest.raises(InputError, match=r"cannot resolve 2 axes. Row 8 \(index 7\)"):
        model.fit(rows, labels)


@given(
    st.floats(9, 40), st.sampled_from([(15, 5), (300, 5), (100, 40), (30, 200)]), st.integers(0, 99)
)
def test_pca_beside_a_far_row_in_any_direction_is_right_or_refused(exponent, shape, seed):
    rows, direction = cloud(*shape, seed), np.random.default_rng(seed).integers(1, 9, shape[1])
    across = rows[1:] - np.outer(rows[1:] @ direction, direction) / (direction @ direction)
    rows[0] = 10**exponent * direction
    try:
        with warnings.catch_warnings(action="ignore"):
            found = PCA().fit(rows).eigenvalues_[1]
    except InputError as error:
        assert exponent > 11 and "cannot resolve" in str(error)
    else:
        assert found == pytest.approx(oracle.pca(across).values[0] ** 2 / (shape[0] - 1), rel=0.01)


def test_compare_scores_only_the_dimensions_that_were_resolved():
    rows, labels = classed()
    rows[:2] = 1e25 * np.array([[1], [1.1]]) * np.arange(1, 6)
    write_csv("in.csv", rows, y=labels)
    options = "--label y -o out --scale none --methods pca -d 1,3"
    summary = summary_of("compare", "in.csv", *options.split())
    assert [s["dims"] for s in summary["scores"] if s["method"] == "pca"] == [1]
    assert "cannot resolve" in summary["skipped"]["pca from d = 3"]


def test_paths_in_float64_are_refused_if_the_disk_has_no_room_for_them(monkeypatch):
    np.save("in.npy", np.r_[roll(3000)[0], [[1e7, 0, 0]]])
    job = "embed", "in.npy", "-o", "out.npy", "--landmarks", 700
    planned = summary_of(*job, "--dry-run")["disk"]
    monkeypatch.setattr(LocalFiles, "free", lambda files: planned + 1e4 - Store(files).size())
    assert "in float64 need" in refusal_of(*job)


@pytest.mark.parametrize("tick", [1, 1e6], ids=["milliseconds", "nanoseconds"])
@pytest.mark.parametrize("route", ["features", "rows", "iterated"])
def test_pca_finds_small_variances_beside_timestamps(tick, route, monkeypatch):
    if route == "iterated":
        monkeypatch.setattr(THRESHOLDS, "scatter_side", 1)
    small = cloud(60, 100 if route == "rows" else 4)
    times = (1.7e12 + 3e10 * np.random.default_rng(1).random((60, 1))) * tick
    model = PCA(4).fit(np.c_[small[:, :2], times, small[:, 2:]])
    # In the limit, the other axes are those of what a regression on the time leaves.
    basis = np.linalg.qr(np.c_[np.ones(60), times - times.mean()])[0]
    rest = oracle.pca(small - basis @ (basis.T @ small))
    oracle.assert_each_axis(model.embedding_[:, 1:], rest, 1e-6)
    expected = [times.var(ddof=1), *rest.values[:3] ** 2 / 59]
    np.testing.assert_allclose(model.explained_variance_, expected, rtol=1e-6)


@pytest.mark.parametrize("large", [False, True])
def test_pca_past_the_rank_gives_zeros_and_says_why(large, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "scatter_side", 1 if large else 99)
    model = PCA(6).fit(cloud(80, 3) @ cloud(3, 40, seed=1) + 1e4)
    assert model.embedding_[:, :3].all() and not model.embedding_[:, 3:].any()
    assert model.summary_["notes"] == ["The last 3 of 6 dimensions are zero: the rows span only 3."]


def test_lda_blames_the_number_of_classes_only_when_that_is_the_limit():
    rows, labels = classed(features=2, classes=5)
    assert "class means span only 2" in LDA(3).fit(rows, labels).summary_["notes"][0]


@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
@pytest.mark.parametrize("method", [*STEADY_METHODS, "cosine"])
def test_sparse_and_dense_storage_give_one_result_with_ties_and_a_date(method, scale):
    random = np.random.default_rng(3)
    counts = random.poisson(0.4 * 0.97 ** np.arange(70), (150, 70))
    rows, labels = np.c_[counts, 20240101 + random.integers(5, size=150)], np.arange(150) % 3
    model = Isomap(metric=method) if method == "cosine" else ESTIMATORS[method]()
    model.set_params(scale=scale)
    dense, stored = (
        np.r_[model.fit_transform(form(rows[9:]), labels[9:]), model.transform(form(rows[:9]))]
        for form in (np.asarray, sparse.csr_array)
    )
    np.testing.assert_allclose(stored / dense.std(axis=0), dense / dense.std(axis=0), atol=1e-5)


def test_le_finds_every_copy_of_a_repeated_eigenvalue():
    angles = np.indices((5,) * 4).reshape(4, -1).T * 2 * np.pi / 5
    model = LaplacianEigenmaps(n_neighbors=8, n_components=9)
    step = (1 - np.cos(2 * np.pi / 5)) / 4  # The torus's first eigenvalue, which has 8 copies.
    found = model.fit(np.c_[np.cos(angles), np.sin(angles)]).eigenvalues_
    np.testing.assert_allclose(found, [step] * 8 + [2 * step])


def test_le_finds_each_group_that_is_all_but_cut_off():
    groups = np.repeat(200 * np.eye(4, 7), 3, axis=0) + cloud(12, 7, seed=1) / 10
    rows = np.r_[np.random.default_rng(0).normal(size=(2500, 7)), groups]
    assert LaplacianEigenmaps(n_components=4).fit(rows).eigenvalues_.max() < 1e-10


def test_le_turns_to_a_factorisation_when_plain_iteration_stalls(monkeypatch):
    monkeypatch.setattr(chebyshev, "_FEWEST_PRODUCTS", 0)
    line = np.outer(np.linspace(2, 600, 1500), np.eye(8)[0]) + cloud(1500, 8) / 1000
    rows = np.r_[np.random.default_rng(0).normal(size=(300, 8)), line]
    distances = cdist(rows, rows)
    linked = oracle.adjacency(oracle.nearest(distances, distances, 10))
    truth = oracle.bottom(*oracle.laplacian_matrices(distances, linked))
    oracle.assert_each_axis(LaplacianEigenmaps().fit_transform(rows), truth)


@pytest.mark.parametrize("limit", ["_MOST_ENTRIES", "_MOST_FILL"])
def test_a_factorisation_past_32_bits_is_refused_before_it_starts(limit, monkeypatch):
    monkeypatch.setattr(factoring, limit, 1000)
    monkeypatch.delattr(factoring, "splu")
    with pytest.raises(InputError, match="the limits are"):
        LLE().fit(ROLL)


@pytest.mark.parametrize("landmarks", [None, 80])
def test_a_far_new_row_is_placed_by_its_formula(landmarks):
    with as_if_large():
        model = Isomap(n_landmarks=landmarks).fit(ROLL)
    # Far out, the neighbours stay the same, and so the coordinates are linear in the distance.
    steps = np.array([1e5, 2e5, 1e8, 1e10])
    placed = model.transform(np.outer(steps, [0.6, 0, -0.8]))
    slope = (placed[1] - placed[0]) / 1e5
    np.testing.assert_allclose(placed[2:], placed[0] + np.outer(steps[2:] - 1e5, slope), rtol=1e-3)


@pytest.mark.parametrize("kind", [*ESTIMATORS.values(), lambda: ClassicalMDS(metric="manhattan")])
def test_a_new_row_too_far_for_float64_is_named(kind):
    model = kind().fit(ROLL[:300], TRUTH[:300, 0] // 30)
    new = np.r_[ROLL[:2], [[1, 2, 3], [1e100, 0, 0]]]
    if model._model.rule.name == "linear":
        assert np.isfinite(model.transform(new)).all()
        return
    with pytest.raises(InputError, match=r"1e\+100 away from row 4 \(index 3\)"):
        model.transform(new)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_new_row_whose_distances_overflow_is_named():
    model = ESTIMATORS["nmds"](scale="standard", n_init=1).fit(cloud(60) * 1e-100)
    with pytest.raises(InputError, match=r"row 1 \(index 0\)"):
        model.transform(np.full((1, 6), 1e100))
