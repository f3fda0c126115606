"""Every metric, against scikit-learn, SciPy and scikit-bio."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import _VALID_METRICS

from isodask import ClassicalMDS, InputError, Isomap, LaplacianEigenmaps, SNNIsomap, load_model
from isodask import manifold as drop_in
from isodask_stages.metrics import ALIASES, METRICS
from support import (
    as_if_large,
    assert_same_axes,
    misfit,
    noisy_roll,
    refusal_of,
    statuses,
    summary_of,
    write_csv,
)

pytestmark = pytest.mark.filterwarnings("ignore:Data was converted to boolean")
#: These count equal or present values, so their distances tie.
COUNTING = [m.name for m in METRICS.values() if "present" in str(m.row_map)] + ["hamming"]
UNKNOWN_TO_SCIKIT_LEARN = "precomputed", "jensenshannon", "signed_braycurtis"
SMOOTH = [name for name in METRICS if name not in (*COUNTING, *UNKNOWN_TO_SCIKIT_LEARN)]
PRECISION = np.eye(6) + 0.3


def rows_for(metric, count=160, seed=0):
    random = np.random.default_rng(seed)
    if metric in COUNTING:
        return random.integers(3, size=(count, 40)) * (random.random((count, 40)) < 0.7) * 1.0
    rows = random.random((count, 2 if metric == "haversine" else 6))
    rows = rows * 0.8 ** np.arange(rows.shape[1]) + 0.05
    if metric == "nan_euclidean":
        rows[np.arange(0, count, 5), random.integers(6, size=count // 5)] = np.nan
    return rows


def options_for(metric, rows):
    """As scikit-learn needs them."""
    if metric == "seuclidean":
        return {"V": rows.var(axis=0, ddof=1)}
    return {"VI": np.linalg.inv(np.cov(rows.T))} if metric == "mahalanobis" else {}


def principal_coordinates(distances, dims=2):
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    return (vectors * np.sqrt(abs(values)))[:, ::-1][:, :dims], values[::-1]


def test_every_name_that_scikit_learn_can_measure_is_known():
    assert set(_VALID_METRICS) - {*METRICS, *ALIASES} <= {"wminkowski"}  # SciPy has dropped it.


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("metric", SMOOTH)
def test_isomap_agrees_with_scikit_learn(metric, large, request):
    if large:
        (patches := as_if_large()).__enter__()
        request.addfinalizer(lambda: patches.__exit__(None, None, None))
    rows, new, p = rows_for(metric), rows_for(metric, 20, seed=1), 2 + (metric == "minkowski")
    params = options_for(metric, rows) | ({"p": p} if metric == "minkowski" else {})
    theirs = manifold.Isomap(n_neighbors=10, metric="precomputed")
    theirs.fit(pairwise_distances(rows, metric=metric, **params))
    ours = Isomap(metric=metric, p=p).fit(rows)
    placed = theirs.transform(pairwise_distances(new, rows, metric=metric, **params))
    np.testing.assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, atol=1e-7)
    assert_same_axes(
        np.r_[ours.embedding_, ours.transform(new)],
        np.r_[theirs.embedding_, placed],
        2e-3 if large else 1e-6,
    )


@pytest.mark.parametrize("metric", [*SMOOTH, *COUNTING, "jensenshannon", *ALIASES])
def test_mds_agrees_with_the_definition(metric):
    name = ALIASES.get(metric, metric)
    rows = rows_for(name)
    distances = cdist(rows, rows, name) if name == "jensenshannon" else None
    if distances is None:
        distances = pairwise_distances(rows, metric=name)
    expected, values = principal_coordinates(distances)
    model = ClassicalMDS(metric=metric).fit(rows)
    if metric != "mahalanobis":  # There, all eigenvalues are equal.
        assert_same_axes(model.embedding_, expected)
    assert model.explained_variance_ratio_ == pytest.approx(values[:2] / values.clip(0).sum())
    negative = -values[values < 0].sum() / abs(values).sum()
    assert model.summary_["negative_share"] == pytest.approx(negative, abs=1e-7)


@pytest.mark.parametrize("metric", COUNTING)
def test_neighbours_under_ties_are_as_near_as_any(metric):
    rows = rows_for(metric)
    distances = pairwise_distances(rows, metric=metric)
    with as_if_large():
        graph = Isomap(metric=metric, n_neighbors=6).fit(rows).graph_
    for row, own in enumerate(distances):
        found = sorted(edge["weight"] for edge in graph[row].values())
        assert found[:6] == pytest.approx(np.sort(np.delete(own, row))[:6])


@pytest.mark.filterwarnings("ignore:EIGH")
def test_bray_curtis_mds_is_scikit_bios_pcoa():
    skbio = pytest.importorskip("skbio")
    sites = np.random.default_rng(0).random((90, 1))
    counts = np.random.default_rng(1).poisson(
        30 * np.exp(-((sites - np.linspace(0, 1, 25)) ** 2) * 20)
    )
    distances = skbio.diversity.beta_diversity("braycurtis", counts)
    theirs = skbio.stats.ordination.pcoa(distances, warn_neg_eigval=False)
    ours = ClassicalMDS(3, metric="braycurtis").fit(sparse.csr_array(counts))
    assert_same_axes(ours.embedding_, theirs.samples.to_numpy()[:, :3])
    assert ours.eigenvalues_ == pytest.approx(theirs.eigvals.to_numpy()[:3])
    assert ours.explained_variance_ratio_ == pytest.approx(theirs.proportion_explained[:3].tolist())


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("minkowski", {"p": 1, "w": np.arange(6.0)}),
        ("minkowski", {"p": 2, "w": np.arange(6.0)}),
        ("minkowski", {"p": 1.5, "w": np.arange(6.0)}),
        ("minkowski", {"p": np.inf}),
        ("seuclidean", {"V": np.arange(1, 7.0)}),
        ("mahalanobis", {"VI": PRECISION}),
        ("canberra", {"w": np.arange(6.0)}),
        ("correlation", {"w": np.arange(6.0)}),
        ("cosine", {"w": np.arange(6.0)}),
    ],
)
def test_a_metrics_parameters_count_and_are_saved(metric, params):
    rows, new = rows_for(metric), rows_for(metric, 10, seed=1)
    model = ClassicalMDS(metric=metric, metric_params=params).fit(rows)
    assert_same_axes(
        model.embedding_, principal_coordinates(cdist(rows, rows, metric, **params))[0]
    )
    model.save("m.model")
    loaded = load_model("m.model")
    np.testing.assert_array_equal(loaded.transform(new), model.transform(new))
    np.testing.assert_array_equal(loaded.fit_transform(rows), model.embedding_)


@given(st.sampled_from(SMOOTH), st.integers(0, 99), st.booleans())
def test_laplacian_eigenmaps_see_only_the_distances(metric, seed, by_radius):
    rows = rows_for(metric, 60, seed)
    distances = pairwise_distances(rows, metric=metric)
    options = {"radius": np.quantile(distances, 0.7001) * 1.0001} if by_radius else {}
    expected = LaplacianEigenmaps(metric="precomputed", **options).fit(distances)
    found = LaplacianEigenmaps(metric=metric, **options).fit(rows)
    assert found.eigenvalues_ == pytest.approx(expected.eigenvalues_, rel=1e-5)


@pytest.mark.parametrize("metric", ["sqeuclidean", "seuclidean", "correlation", "braycurtis"])
def test_sparse_rows_give_the_dense_result(metric):
    rows = sparse.random_array((120, 60), density=0.15, rng=0, format="csr")
    found, expected = (Isomap(metric=metric).fit_transform(X) for X in (rows, rows.toarray()))
    assert_same_axes(found, expected)


def test_snn_isomap_needs_only_the_metric_to_mean_something():
    rows, truth = noisy_roll(700, share=0.04)
    table = cdist(rows, rows)
    names = np.random.default_rng(0).permutation(len(rows))
    row_of = np.argsort(names)
    model = SNNIsomap(metric=lambda a, b: table[row_of[int(a[0])], row_of[int(b[0])]])
    expected = SNNIsomap().fit(rows)
    assert misfit(model.fit_transform(names[:, None]), truth) < 0.02
    assert expected.denoised_.any() and (model.denoised_ == expected.denoised_).mean() > 0.99
    assert np.corrcoef(model.outlier_score_, expected.outlier_score_)[0, 1] > 0.3


@pytest.mark.parametrize("kind", [Isomap, ClassicalMDS])
@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("cosine", 0),
        ("correlation", 0.1),
        ("braycurtis", 0),
        ("dice", 0),
        ("haversine", 48),
        ("nan_euclidean", np.nan),
        (lambda a, b: np.nan if 9 in (a[0], b[0]) else abs(a - b).sum(), 9),
        (lambda a, b: -1 if 9 in (a[0], b[0]) else abs(a - b).sum(), 9),
    ],
)
def test_a_row_with_no_distance_is_named(kind, metric, value):
    rows = rows_for(metric, 60)
    model = kind(metric=metric).fit(rows)
    rows[41] = value
    with pytest.raises(InputError, match=r"row 42 \(index 41\).*another metric"):
        model.transform(rows)
    with pytest.raises(InputError, match=r"row 42 \(index 41\).*another metric"):
        model.fit(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "haversine"}, "two features"),
        ({"metric": "braycurtis", "scale": "standard"}, "abundances"),
        ({"p": 3}, 'p belongs to metric="minkowski"'),
        ({"metric": "minkowski", "p": 0}, "above 0"),
        ({"metric": "jensenshannon", "metric_params": {"w": 1}}, "takes none"),
        ({"metric": "seuclidean", "metric_params": {"V": [1, 2]}}, r"one of \(6,\)"),
        ({"metric": "chebyshev", "metric_params": {"w": -np.ones(6)}}, "not negative"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -PRECISION}}, "negative eigenvalue"),
        ({"metric": "mahalanobis"}, "rank 5 of 6"),
        ({"metric_params": "w"}, "names with numbers"),
    ],
)
def test_options_that_define_no_metric_are_refused(options, message):
    rows = rows_for("")
    rows[:, 5] = rows[:, 0] - rows[:, 1]
    with pytest.raises(InputError, match=message):
        Isomap(**options).fit(rows)


@pytest.mark.filterwarnings("ignore:Parameter p is found")
def test_the_command_caches_each_metric_apart():
    write_csv("in.csv", rows := rows_for(""), label=np.arange(len(rows)) % 2)
    words = "embed", "in.csv", "--label", "label", "-o", "out.npy", "--metric", "minkowski"
    for p, status in ((3, "computed"), (4, "computed"), (3, "cached"), ("inf", "computed")):
        assert statuses(summary_of(*words, "--p", p))["neighbors"] == status
        expected = manifold.Isomap(n_neighbors=10, metric_params={"p": float(p)}).fit_transform(
            rows
        )
        assert_same_axes(np.load("out.npy"), expected)
    assert "--p belongs to --metric minkowski" in refusal_of(*words[:-1], "cosine", "--p", 3)


def test_compare_leaves_abundances_unscaled():
    write_csv("in.csv", rows := rows_for(""), label=rows[:, 0] > 0.5)
    words = "compare", "in.csv", "--label", "label", "-o", "out", "--metric", "braycurtis"
    scores = summary_of(*words, "--methods", "mds", "-d", 3)["scores"]
    assert next(s for s in scores if s["method"] == "mds")["accuracy"] > 0.85


@pytest.mark.parametrize("moved", [slice(None), slice(80)], ids=["all rows", "half of them"])
def test_nan_euclidean_keeps_its_digits_beside_an_offset(moved):
    rows = rows_for("nan_euclidean")
    rows[:, 0] = np.nan_to_num(rows[:, 0])
    expected = Isomap(metric="nan_euclidean").fit(rows[moved]).dist_matrix_
    rows[moved, 0] += 1.7e9
    with warnings.catch_warnings(action="ignore"):
        found = Isomap(metric="nan_euclidean", n_components=1).fit(rows).dist_matrix_
    np.testing.assert_allclose(found[moved, moved], expected, atol=1e-5)


def test_rows_in_the_same_proportions_are_at_jensen_shannon_distance_zero():
    rows = np.random.default_rng(0).integers(1, 9, (40, 4))
    found = ClassicalMDS(metric="jensenshannon").fit_transform(np.r_[rows, 3 * rows, 7 * rows])
    np.testing.assert_allclose(found[40:], np.tile(found[:40], (2, 1)), atol=1e-6)


def test_a_longitude_in_place_of_the_latitude_is_refused():
    places = rows_for("haversine") + np.array([0, -2.2])
    model = Isomap(metric="haversine").fit(places)
    for refused in model.transform, model.fit:
        with pytest.raises(InputError, match=r"beyond π/2. Give the latitude first"):
            refused(places[:, ::-1])
    places[0, 0] = np.pi / 2
    assert np.isfinite(model.fit_transform(places.astype(np.float32))).all()


@pytest.mark.parametrize("metric", ["braycurtis", "jensenshannon"])
def test_a_negative_abundance_is_refused(metric):
    rows = rows_for(metric)
    model = ClassicalMDS(metric=metric).fit(rows)
    rows[7, 2] = -0.01
    for refused in model.transform, model.fit:
        with pytest.raises(InputError, match=r"row 8 .*column 3 is -0.01.*cannot be negative"):
            refused(rows)


def test_scipys_bray_curtis_of_negative_values_has_a_name_and_is_the_drop_ins():
    rows = rows_for("") - 0.1
    expected = Isomap(metric="precomputed").fit_transform(cdist(rows, rows, "braycurtis"))
    assert_same_axes(Isomap(metric="signed_braycurtis").fit_transform(rows), expected)
    found = drop_in.Isomap(n_neighbors=10, metric="braycurtis").fit_transform(rows)
    assert_same_axes(found, expected)
