import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph

from isodask import LLE, InputError, Isomap, SNNIsomap
from isodask_stages.denoise.fit import QuickFit
from isodask_stages.denoise.snn import clustering
from isodask_stages.graph import Edges, build_graph
from support import as_if_large, assert_same_axes, cloud, misfit, noisy_roll, roll


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"n_landmarks": 100}, {"radius": 3.0}], ids=str)
def test_outliers_fold_isomap_but_not_snn_isomap(seed, options):
    rows, truth = noisy_roll(seed=seed)
    model = SNNIsomap(**options).fit(rows)
    assert misfit(Isomap().fit_transform(rows), truth) > 0.3
    assert misfit(model.embedding_, truth) < 0.01
    assert model.denoised_.sum() == model.summary_["denoise"]["rows_removed"] > 0
    assert roc_auc_score(np.arange(len(rows)) >= len(truth), model.outlier_score_) > 0.9


def test_new_rows_land_on_the_repaired_roll():
    new, truth = roll(300, seed=9)
    assert misfit(SNNIsomap().fit(noisy_roll()[0]).transform(new), truth) < 0.01


@pytest.mark.filterwarnings("ignore:The neighbour graph")
@pytest.mark.parametrize("k", [6, 14, 30])
def test_the_repaired_graph_joins_the_kept_rows_to_their_k_nearest_and_at_least_ten(k):
    rows, truth = noisy_roll(2000, 0.15)
    model = SNNIsomap(n_neighbors=k).fit(rows)
    kept = np.flatnonzero(~model.denoised_)
    nearest = nx.from_scipy_sparse_array(kneighbors_graph(rows[kept], max(k, 10)))
    wanted = {frozenset(kept[list(edge)]) for edge in nearest.edges}
    found = set(map(frozenset, model.graph_.edges))
    assert len(found & wanted) > 0.95 * max(len(found), len(wanted))
    assert nx.is_connected(model.graph_.subgraph(kept))
    assert misfit(model.embedding_, truth) < 0.01


@pytest.mark.filterwarnings("ignore:The neighbour graph")
def test_the_repaired_graph_keeps_to_a_radius():
    rows, _ = noisy_roll(2000)
    model = SNNIsomap(radius=2.5).fit(rows)
    lengths = np.array([weight for *_, weight in model.graph_.edges(data="weight")])
    within = np.sum(pdist(rows[~model.denoised_]) <= 2.5)
    assert model.denoised_.any() and np.mean(lengths > 2.5) < 0.001
    assert len(lengths) == pytest.approx(within, rel=0.02)


def test_a_helix_is_repaired():
    random = np.random.default_rng(1)
    angle = 8 * np.pi * random.random(1500)
    rows = np.c_[np.cos(angle), np.sin(angle), 0.15 * angle]
    rows = np.vstack([rows, random.uniform(rows.min(0), rows.max(0), (100, 3))])
    assert misfit(SNNIsomap().fit_transform(rows), angle[:, None]) < 0.01


def blobs(count, seed):
    """Images of a blob of some size at some place, and those three parameters."""
    truth, grid = np.random.default_rng(seed).random((count, 3)), np.linspace(-0.4, 1.4, 20)
    widths = 0.08 * 2.5 ** truth[:, 2:]
    across, down = (np.exp(-(((grid - truth[:, [at]]) / widths) ** 2) / 2) for at in (0, 1))
    return (across[:, :, None] * down[:, None]).reshape(count, -1) / widths, truth


@pytest.mark.parametrize("seed", range(2))
def test_blends_of_images_are_found_and_removed(seed):
    clean = blobs(1500, seed)[0]
    rows = np.r_[clean, clean[np.random.default_rng(seed).integers(1500, size=(2, 120))].mean(0)]
    model, plain = SNNIsomap(n_components=3), Isomap(n_components=3)
    truth = plain.fit_transform(clean)
    np.testing.assert_array_equal(model.fit_transform(clean), truth)
    assert (
        misfit(model.fit_transform(rows), truth) < 0.05 < misfit(plain.fit_transform(rows), truth)
    )
    assert roc_auc_score(np.arange(len(rows)) >= 1500, model.outlier_score_) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_doublets_among_noisy_counts_are_removed(seed):
    """None is of the path's two ends, which would make it a loop."""
    random = np.random.default_rng(seed)
    age = random.random((1500, 1))
    rates = 0.05 + 6 * np.exp(-(((age - np.linspace(0, 1, 300)) / 0.08) ** 2))
    cells = random.poisson(rates * random.lognormal(0, 0.4, (1500, 1)))
    pairs = random.choice(np.flatnonzero(abs(age - 0.5) < 0.35), (2, 90))
    rows = np.r_[cells, cells[pairs].sum(axis=0)]
    assert misfit(Isomap(normalize="counts", n_pca=20).fit_transform(rows), age) > 0.1
    assert misfit(SNNIsomap(normalize="counts", n_pca=20).fit_transform(rows), age) < 0.01


@given(st.integers(0, 99), st.floats(0.05, 0.6))
def test_clustering_coefficients_are_those_of_networkx(seed, density):
    theirs = nx.gnp_random_graph(25, density, seed)
    tails, heads = np.array(theirs.edges, np.int32).T.copy()
    ours = clustering(build_graph(25, Edges(tails, heads, np.ones(len(tails)))))
    np.testing.assert_allclose(ours, list(nx.clustering(theirs).values()))


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_bridge_between_folds_is_cut(seed):
    rows, truth = roll(1500, seed)
    bridge = np.linspace([2 * np.pi, 10, 0], [4 * np.pi, 10, 0], 30)
    rows = np.r_[rows, np.random.default_rng(seed).normal(bridge, 0.3)]
    assert misfit(Isomap().fit_transform(rows), truth) > 0.3
    assert misfit(SNNIsomap().fit_transform(rows), truth) < 0.01


def strip_with_a_branch(seed):
    random = np.random.default_rng(seed)
    branch = [2, 0.5] + random.random((50, 2)) * [0.4, 3]
    return np.r_[random.random((1000, 2)) * [4, 0.5], branch]


def sheet_with_a_fin(seed):
    random = np.random.default_rng(seed)
    fin = [1.5, 0, 0] + random.random((70, 3)) * [0, 1.2, 1.5]
    return np.r_[random.random((1200, 3)) * [3, 2, 0], fin]


def thinning_cylinder(seed):
    """One stretch of it has an eighth as many rows."""
    angle, height, chance = np.random.default_rng(seed).random((3, 1500))
    rows = np.c_[np.cos(2 * np.pi * angle), np.sin(2 * np.pi * angle), 3 * height]
    return rows[(angle > 0.06) | (chance < 0.12)]


def circle(seed, tail):
    random = np.random.default_rng(seed)
    angle = 2 * np.pi * random.random(500)
    rows = np.r_[
        np.c_[np.cos(angle), np.sin(angle)], np.c_[1 + 3 * random.random(tail), np.zeros(tail)]
    ]
    return rows + random.normal(0, 0.03, rows.shape)


@pytest.mark.filterwarnings("ignore:The neighbour graph")
@pytest.mark.parametrize(
    "rows",
    [
        roll(1500)[0],
        roll(18)[0],
        load_digits().data[:700],
        *(load_digits(n_class=classes).data for classes in (4, 6)),
        *map(thinning_cylinder, range(2)),
        *map(strip_with_a_branch, range(6)),
        *map(sheet_with_a_fin, range(4)),
        *(circle(s, t) for s in range(4) for t in (0, 240)),
    ],
)
def test_clean_data_dead_ends_and_loops_get_plain_isomap(rows):
    model = SNNIsomap().fit(rows)
    np.testing.assert_array_equal(model.embedding_, Isomap().fit_transform(rows))
    assert not model.denoised_.any() and model.summary_["denoise"]["reason"]


def test_one_repaired_shape_among_many_clusters_is_no_manifold():
    random = np.random.default_rng(0)
    clusters = random.normal(0, 0.6, (6, 400, 10)) + random.normal(0, 40, (6, 1, 10))
    with pytest.warns(match="components"):
        model = SNNIsomap().fit(np.r_[np.pad(noisy_roll()[0], ((0, 0), (0, 7))), *clusters])
    assert "pulled clusters" in model.summary_["denoise"]["reason"]


def test_a_cylinder_of_few_rows_is_not_cut_open():
    for seed in range(12):
        angle, height = np.random.default_rng(seed).random((2, 160))
        rows = np.c_[np.cos(2 * np.pi * angle), np.sin(2 * np.pi * angle), 2 * height]
        assert not SNNIsomap().fit(rows).denoised_.any(), seed


def test_a_gain_that_one_more_dimension_gives_too_counts_for_less():
    repaired = QuickFit(np.array([0.5, 0.1, 0.03, 0.03, 0.03]), None, None)
    assert repaired.gain_over(np.array([0.5, 0.3, 0.15, 0.15, 0.15])) == pytest.approx(5)
    assert repaired.gain_over(np.array([0.5, 0.3, 0.15, 0.03, 0.03])) == pytest.approx(7 / 3)


def test_thresholds_by_hand_have_no_guard():
    rows, truth = noisy_roll(2000, 0.03)
    assert (
        misfit(SNNIsomap(edge_threshold=0.5, point_threshold=0.6).fit_transform(rows), truth) < 0.05
    )
    clean = roll(800)[0]
    removed = [
        SNNIsomap(point_threshold=share).fit(clean).denoised_.sum() for share in (0, 0.6, 0.9)
    ]
    assert removed[0] == 0 < removed[1] < removed[2]
    with pytest.raises(InputError, match="lower"):
        SNNIsomap(point_threshold=9).fit(clean)


def sheet_and_cluster(shape, size, features, seed):
    random = np.random.default_rng(seed)
    flat = np.c_[random.random((1500, 2)) * [35, 25], np.zeros(1500)]
    sheet, centre = (flat, [9, 15, 14]) if shape == "flat" else (roll(1500, seed)[0], [0, 35, 6])
    wider = (0, features - 3)
    cluster = np.pad(centre, wider) + random.normal(0, 0.6, (size, features))
    return np.r_[np.pad(sheet, ((0, 0), wider)), cluster], random


@pytest.mark.filterwarnings("ignore:The neighbour graph")
@pytest.mark.parametrize(
    ("shape", "size", "features"),
    [("flat", 120, 3), ("flat", 400, 3), ("roll", 150, 3), ("flat", 200, 20)],
)
def test_a_separate_cluster_stays_and_outliers_go(shape, size, features):
    rows, random = sheet_and_cluster(shape, size, features, seed=size)
    np.testing.assert_array_equal(SNNIsomap().fit_transform(rows), Isomap().fit_transform(rows))
    strays = random.uniform(rows.min(0), rows.max(0), (90, features))
    sheet, cluster, outliers = np.split(SNNIsomap().fit(np.r_[rows, strays]).denoised_, [1500, -90])
    assert sheet.mean() < 0.05 and cluster.mean() < 0.05 and outliers.mean() > 0.6


@pytest.mark.filterwarnings("ignore:The neighbour graph")
@pytest.mark.parametrize("kind", [SNNIsomap, LLE])
def test_bands_of_rows_give_the_result_of_one(kind):
    rows = noisy_roll()[0]
    whole = kind().fit(rows)
    with as_if_large():
        banded = kind().fit(rows)
    assert_same_axes(banded.embedding_, whole.embedding_, 1e-3)
    stage = "generalize" if kind is SNNIsomap else "weights"
    assert next(s["blocks"] for s in banded.summary_["stages"] if s["name"] == stage) > 1
    if kind is SNNIsomap:
        np.testing.assert_array_equal(banded.denoised_, whole.denoised_)
        np.testing.assert_allclose(banded.outlier_score_, whole.outlier_score_, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The neighbour graph")
def test_a_loop_with_two_thin_places_is_not_taken_for_a_curve_and_a_cluster():
    angle = np.r_[np.linspace(0, 5.2, 520), np.linspace(5.3, 6.18, 50), 5.25, 6.23]
    rows = np.c_[np.cos(angle), np.sin(angle)] + np.random.default_rng(0).normal(0, 0.002, (572, 2))
    np.testing.assert_array_equal(SNNIsomap().fit_transform(rows), Isomap().fit_transform(rows))


def test_rows_in_the_gaps_of_a_circle_do_not_pass_for_strays_beside_a_cluster():
    random = np.random.default_rng(5012)
    angle = 2 * np.pi * random.random((2, 1000))[0]
    rows = np.c_[np.cos(angle), np.sin(angle), np.zeros(1000)] + random.normal(0, 0.01, (1000, 3))
    assert not SNNIsomap().fit(rows).denoised_.any()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("far", [[[0, 1e6, 0]], cloud(60, 3) + 4e3], ids=["row", "cluster"])
def test_what_lies_far_off_does_not_hide_a_folded_roll(far):
    rows, truth = noisy_roll(seed=1)
    both = np.r_[rows, far]
    assert misfit(Isomap(n_components=3).fit_transform(both), truth) > 0.5
    assert misfit(SNNIsomap(n_components=3).fit_transform(both), truth) < 0.1
