import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn import manifold

import oracle
from isodask import ClassicalMDS, InputError, Isomap, SNNIsomap, SupervisedIsomap, load_model
from support import as_if_large, cloud, disparity, noisy_roll, refusal_of, roll, summary_of

EMBED = "embed", "in.npy", "-o", "out.npy"
ROWS = cloud(4200, 8)
NOISE = np.random.default_rng(0).normal(size=(1500, 30))
quiet = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def exact():
    return Isomap().fit(ROWS)


@quiet
@given(st.integers(30, 300), st.integers(1, 4), st.integers(0, 1000), st.booleans())
def test_euclidean_distances_are_solved_exactly_from_a_few_landmarks(count, dims, seed, large):
    """The axes are those of all rows, where landmark MDS would give the landmarks' own."""
    rows = cloud(count, dims + 1, seed)
    rows = np.r_[rows, np.repeat(rows[:3], 5, axis=0)]
    model = ClassicalMDS(dims, metric="precomputed", n_landmarks=20, random_state=seed)
    with as_if_large() if large else contextlib.nullcontext():
        found = model.fit_transform(squareform(pdist(rows)))
    # A large input has its distances in float32.
    oracle.assert_each_axis(found, oracle.pca(rows), 1e-5 if large else 1e-8)
    assert model.landmark_error_ < (1e-9 if large else 1e-12)


@quiet
@pytest.mark.parametrize("count", [128, 300, 1024])
def test_the_estimate_is_near_the_true_error(exact, count):
    model = Isomap(n_landmarks=count).fit(ROWS)
    assert 0.3 < model.landmark_error_ / disparity(model.embedding_, exact.embedding_) < 5
    assert exact.landmark_error_ is None and exact.summary_["landmarks"] is None
    np.testing.assert_allclose(model.eigenvalues_, (model.embedding_**2).sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(model.transform(ROWS[:50] + 1e-9), model.embedding_[:50], atol=2e-3)


def test_auto_adds_landmarks_until_the_tolerance_is_met(exact):
    counts = []
    for tolerance in (1e-2, 1e-4):
        model = Isomap(n_landmarks="auto", tolerance=tolerance).fit(ROWS)
        assert model.landmark_error_ <= tolerance
        assert disparity(model.embedding_, exact.embedding_) < 2 * tolerance
        counts.append(model.summary_["landmarks"])
    assert counts[0] < counts[1] < len(ROWS) / 2
    model.save("m")
    loaded = load_model("m")
    assert (loaded.n_landmarks, loaded.landmark_error_) == ("auto", model.landmark_error_)


@pytest.mark.parametrize("rows", [NOISE, ROWS[:300]], ids=["flat spectrum", "few rows"])
def test_auto_is_exact_where_landmarks_would_not_pay(rows):
    model = Isomap(n_landmarks="auto").fit(rows)
    assert (model.summary_["landmarks"], model.landmark_error_) == (None, None)
    np.testing.assert_array_equal(model.embedding_, Isomap().fit_transform(rows))


@quiet
@pytest.mark.parametrize(
    "kind", [SNNIsomap, SupervisedIsomap, lambda **o: ClassicalMDS(metric="manhattan", **o)]
)
def test_every_method_with_landmarks_takes_auto(kind):
    rows = noisy_roll(1500, 0.03)[0]
    labels = rows[:, 1] > 10
    model = kind(n_landmarks="auto", tolerance=1e-3).fit(rows, labels)
    assert model.summary_["landmarks"] == 256
    assert disparity(model.embedding_, kind().fit_transform(rows, labels)) < 2e-3


def test_a_large_error_is_reported_with_the_remedy():
    np.save("in.npy", NOISE)
    summary = summary_of(*EMBED, "--landmarks", 40)
    assert summary["landmark_error"] > 0.01 and "more landmarks or 'auto'" in summary["notes"][0]
    np.save("in.npy", roll(1500)[0])
    assert not summary_of(*EMBED, "--landmarks", 200)["notes"]


@quiet
@pytest.mark.parametrize("count", [8, 64])
def test_residual_variance_is_not_flattered_by_few_landmarks(count):
    distances = squareform(manifold.Isomap(n_neighbors=10).fit(NOISE).dist_matrix_, checks=False)
    model = Isomap(n_landmarks=count).fit(NOISE)
    expected = 1 - np.corrcoef(distances, pdist(model.embedding_))[0, 1] ** 2
    assert model.residual_variance_ == pytest.approx(expected, abs=0.05)


def test_more_landmarks_reuse_the_fewer():
    np.save("in.npy", roll(4000)[0])
    summary_of(*EMBED, "--landmarks", 256)
    (paths,) = (s for s in summary_of(*EMBED, "--landmarks", 500)["stages"] if s["name"] == "paths")
    assert paths["blocks_reused"] > 2


def test_bad_landmark_options_are_refused():
    np.save("in.npy", ROWS[:50])
    assert "or auto" in refusal_of(*EMBED, "--landmarks", "many")
    assert "belongs to --landmarks auto" in refusal_of(*EMBED, "--tolerance", 0.1)
    with pytest.raises(InputError, match="tolerance is 0; give a number above 0"):
        Isomap(n_landmarks="auto", tolerance=0).fit(ROWS)
