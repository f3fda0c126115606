"""`normalize` and `pca`, against the same steps in scikit-learn."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import gmean
from sklearn import decomposition, preprocessing
from sklearn.pipeline import make_pipeline

import isodask
from isodask import LDA, PCA, InputError, Isomap, load_model
from isodask.estimators.classes import ESTIMATORS
from support import as_if_large, assert_same_axes, cells, disparity, statuses, summary_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def clr(shares):
    return np.log(shares / gmean(shares, axis=1, keepdims=True))


def by_hand(how, training):
    total = np.median(training.sum(axis=1)[training.any(axis=1)])
    shares = preprocessing.normalize(training, "l1")
    for_zeros = shares[shares > 0].min() / 2
    steps = {
        "clr": lambda rows: clr(np.where(rows > 0, preprocessing.normalize(rows, "l1"), for_zeros)),
        "none": lambda rows: rows * 1.0,
        "counts": lambda rows: np.log1p(total * preprocessing.normalize(rows, "l1")),
        "hellinger": lambda rows: np.sqrt(preprocessing.normalize(rows, "l1")),
        "l2": preprocessing.normalize,
    }
    return preprocessing.FunctionTransformer(steps[how])


@given(
    st.sampled_from(["isomap", "snn-isomap", "pca", "lda", "le", "s-isomap"]),
    st.sampled_from(["none", "counts", "hellinger", "clr", "l2"]),
    st.sampled_from(["none", "standard"]),
    st.sampled_from([None, 6]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.sampled_from([30, 200]),
)
def test_a_fit_and_its_saved_model_do_what_the_steps_would(method, how, scale, pca, form, genes):
    counts, labels = cells(110, genes)
    counts[:, :3] += 1  # No two rows are in proportion, and no distances tie.
    counts = counts * np.random.default_rng(0).uniform(1, 2, counts.shape)
    known, new, labels = (
        np.r_[counts[:100], counts[:3]],
        counts[100:],
        np.r_[labels[:100], labels[:3]],
    )
    steps = [by_hand(how, known)]
    steps += [preprocessing.StandardScaler()] * (scale != "none")
    front = make_pipeline(*steps, *[decomposition.PCA(pca, svd_solver="full")] * bool(pca)).fit(
        known
    )
    prepared = front.transform(known)
    prepared[100:] = prepared[:3]
    expected = ESTIMATORS[method]().fit(prepared, labels)
    ESTIMATORS[method](normalize=how, scale=scale, n_pca=pca).fit(form(known), labels).save("m")
    found = load_model("m")
    assert (found.normalize, found.n_pca, found.n_features_in_) == (how, pca, genes)
    assert_same_axes(
        np.r_[found.embedding_, found.transform(form(new))],
        np.r_[expected.embedding_, expected.transform(front.transform(new))],
        1e-5,
    )
    np.testing.assert_allclose(found.transform(known), found.embedding_, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_large_input_takes_the_iterative_path_to_the_same_map(form):
    counts = cells(400, 200, kinds=6)[0]
    front = make_pipeline(by_hand("counts", counts), decomposition.PCA(5, svd_solver="full"))
    with as_if_large():
        model = Isomap(normalize="counts", n_pca=5, metric="cosine").fit(form(counts))
        placed = pickle.loads(pickle.dumps(model)).transform(form(2 * counts))
    expected = Isomap(metric="cosine").fit_transform(front.fit_transform(counts))
    assert disparity(model.embedding_, expected) < 1e-4 > disparity(placed, expected)
    assert model.summary_["pca"]["explained_variance"] == pytest.approx(
        front[-1].explained_variance_ratio_.sum(), 1e-4
    )


def test_components_among_noise_end_early_and_keep_their_variance():
    rows = np.random.default_rng(0).normal(size=(500, 400))
    with as_if_large():
        model = PCA(20, n_pca=20).fit(rows)
    assert model.explained_variance_ == pytest.approx(
        decomposition.PCA(20, svd_solver="full").fit(rows).explained_variance_, 5e-3
    )


def test_a_linear_models_axes_and_inverse_are_in_the_inputs_units():
    counts, labels = cells(100, 12)
    model = LDA(scale="standard", n_pca=5).fit(counts, labels)
    np.testing.assert_allclose(
        (counts - model.mean_) @ model.components_.T, model.embedding_, atol=1e-9
    )
    for kind in (PCA(12), Isomap()):
        model = kind.set_params(normalize="hellinger", scale="minmax", n_pca=12).fit(counts + 1)
        shares = preprocessing.normalize(counts + 1, "l1")
        np.testing.assert_allclose(model.inverse_transform(model.embedding_), shares, atol=1e-6)


def test_both_are_cached_stages_that_other_methods_share_and_the_model_is_small():
    counts = cells(400, 500)[0]
    sparse.save_npz("in.npz", sparse.csr_array(counts))
    words = "embed", "in.npz", "-o", "out.npy", "--normalize", "counts", "--pca", 10
    plan = summary_of(*words, "--dry-run")
    first = summary_of(*words, "--save-model", "m")
    assert (
        list(statuses(first))[:3] == ["normalize", "pca", "neighbors"] == list(statuses(plan))[1:4]
    )
    again = statuses(summary_of(*words, "--method", "lle", "-k", 12))
    assert (again["normalize"], again["pca"], again["neighbors"]) == (
        "cached",
        "cached",
        "computed",
    )
    summary_of("transform", "m", "in.npz", "-o", "again.npy")
    np.testing.assert_array_equal(np.load("again.npy"), load_model("m").embedding_)
    assert load_model("m")._model.chunks.shape.features == 10


def test_an_evaluation_learns_both_from_each_folds_training_rows():
    counts, labels = cells(90, 60)
    theirs = make_pipeline(decomposition.PCA(4, svd_solver="full"), decomposition.PCA(2))
    options = {"normalize": "hellinger", "n_components": 2, "return_predictions": True}
    ours = isodask.compare(counts, labels, ["pca"], n_pca=4, **options)[1]
    expected = isodask.compare(counts, labels, {"theirs": theirs}, **options)[1]
    assert (ours["pca"] == expected["theirs"]).all()


def test_empty_rows_stay_empty_and_holes_are_filled_first():
    counts = cells(60, 20)[0] * 1.0
    counts[3], counts[5, 2] = 0, np.nan
    filled = np.where(np.isnan(counts), np.nanmedian(counts, axis=0), counts)
    model = PCA(20, normalize="counts", missing="median").fit(counts)
    expected = by_hand("counts", filled).transform(filled)
    np.testing.assert_allclose(pdist(model.embedding_), pdist(expected), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normalize": "counts"}, r'row 8 .*column 3 is -1: a count for normalize="counts"'),
        ({"n_pca": 21}, "n_pca is 21.*at most 20"),
        ({"n_pca": 5, "metric": "jaccard"}, "which n_pca would spoil"),
        ({"normalize": "l2", "metric": "precomputed"}, "which normalize would spoil"),
    ],
)
def test_what_cannot_be_normalised_or_projected_is_refused(options, message):
    counts = cells(60, 20)[0]
    counts[7, 2] = -1
    with pytest.raises(InputError, match=message):
        Isomap(**options).fit(counts)


@pytest.mark.parametrize("features", [6, 300])
def test_log_ratios_ignore_each_rows_total_and_lead_back_to_its_shares(features):
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.ones(features), 30)
    model = PCA(min(features - 1, 29), normalize="clr").fit(
        shares * random.uniform(1, 1e6, (30, 1))
    )
    np.testing.assert_allclose(pdist(model.embedding_), pdist(clr(shares)))
    np.testing.assert_allclose(model.inverse_transform(model.embedding_), shares)


def test_log_ratios_refuse_negative_values_and_the_metrics_that_they_would_spoil():
    with pytest.raises(InputError, match="cannot be negative"):
        PCA(normalize="clr").fit(np.eye(4) - 0.1)
    with pytest.raises(InputError, match='normalize="clr" would spoil'):
        Isomap(normalize="clr", metric="braycurtis").fit(np.eye(40))
