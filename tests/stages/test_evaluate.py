import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import rankdata
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors

from isodask_stages.evaluate.dependence import names_subjects
from isodask_stages.evaluate.folds import assign_folds, block_folds, grouped_folds
from isodask_stages.evaluate.near_copies import find_gaps, largest_group, near_copies, would_leak
from isodask_stages.evaluate.outcome import Outcomes
from isodask_stages.evaluate.scores import Gap, class_scores, regression_scores
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.quality import has_elbow

SEEDS = st.integers(0, 999)


@given(st.integers(30, 200), st.integers(2, 5), SEEDS)
def test_folds_are_stratified_and_keep_groups_together(count, folds, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=count)
    found = assign_folds(np.arange(count), labels, folds, seed)
    for label in np.unique(labels):
        assert np.ptp(np.bincount(found[labels == label], minlength=folds)) <= 1
    groups = random.integers(count // 2, size=count)
    for divide in (assign_folds, grouped_folds):
        found = divide(groups, labels, folds, seed)
        assert set(found) == set(range(folds))
        assert all(len(set(found[groups == group])) == 1 for group in groups)


@given(st.integers(8, 60), st.booleans(), SEEDS)
def test_blocks_split_no_subject(subjects, by_class, seed):
    random = np.random.default_rng(seed)
    owners = np.repeat(np.arange(subjects), random.integers(3, 9, subjects))
    labels = random.permutation(subjects) % 2
    labels = (np.sort(labels) if by_class else labels)[owners]
    found, beside = block_folds(labels, np.diff(owners, prepend=0) > 0, 5)
    assert len(set(zip(owners, found, strict=True))) == subjects and found.max() >= 3
    assert (beside == -1).all()


def test_blocks_of_one_series_keep_a_margin_from_their_training_rows():
    found, beside = block_folds(np.arange(1000) // 50 % 2, np.zeros(1000, bool), 5)
    assert (found == np.arange(1000) // 200).all()
    assert np.flatnonzero(beside == 1).tolist() == [*range(150, 200), *range(400, 450)]


def test_only_a_column_that_repeats_within_classes_names_subjects():
    random, subjects = np.random.default_rng(0), np.arange(300) // 6
    labels, level = random.integers(2, size=50)[subjects], random.normal(size=50)[subjects]
    classes = Outcomes(labels, True)
    assert names_subjects(subjects, classes) and not classes.is_binned_by(subjects)
    assert names_subjects(subjects, Outcomes(labels ^ (np.arange(300) == 7), True))  # One is wrong.
    assert names_subjects(subjects, Outcomes(level + 0.1 * random.normal(size=300), False))
    assert not names_subjects(subjects, Outcomes(random.normal(size=300), False))
    for other in (np.arange(300), np.arange(300) % 50, np.maximum(np.arange(300) - 2, 0)):
        assert not names_subjects(other, classes)
    assert classes.is_binned_by(labels) and not Outcomes(level, False).is_binned_by(subjects)
    assert Outcomes(level, False).is_binned_by(np.digitize(level, [-1, -0.5, 0, 0.5, 1]))


def leaks(rows, outcome):
    """Whether near-copies are found, were every row in a fold of its own."""
    distances, neighbors = NearestNeighbors(n_neighbors=len(rows) // 8).fit(rows).kneighbors()
    gaps = find_gaps(distances, np.full(len(rows), len(rows) // 8))
    differences = outcome.differences(np.arange(len(rows))[:, None], neighbors)
    return would_leak(gaps, neighbors >= 0, differences, outcome.by_chance)


@given(st.integers(1, 30), st.sampled_from(["normal", "uniform", "lognormal"]), SEEDS)
def test_independent_rows_have_no_near_copies_however_well_they_predict(features, kind, seed):
    rows = getattr(np.random.default_rng(seed), kind)(size=(300, features))
    assert not leaks(rows, Outcomes(rows[:, 0], False))
    assert not leaks(rows, Outcomes(rankdata(rows[:, 0]).astype(int) // 60 % 2, True))


@given(st.integers(4, 60), st.integers(2, 12), SEEDS)
def test_replicates_are_found_and_none_is_parted_from_its_own(features, each, seed):
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(60), each)
    rows = random.normal(size=(60, features))[owners]
    rows += 0.03 * random.normal(size=rows.shape)
    assert leaks(rows, Outcomes(owners % 2, True))
    distances, neighbors = NearestNeighbors(n_neighbors=24).fit(rows).kneighbors()
    gaps = find_gaps(distances, np.full(len(rows), len(rows) // 8))
    groups = near_copies(NeighborLists(neighbors, distances), gaps, largest_group(gaps))
    assert len(set(zip(owners, groups, strict=True))) == 60 and groups.max() >= 7


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(2, 40), st.integers(2, 6), SEEDS)
def test_scores_are_scikit_learns(count, classes, seed):
    truth, predicted = np.random.default_rng(seed).integers(classes, size=(2, count))
    assert class_scores(truth, predicted) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        }
    )
    expected = metrics.r2_score(truth, predicted)
    if np.ptp(truth):
        found = regression_scores(truth, predicted, np.full(count, truth.mean()))
        assert found["r2"] == pytest.approx(expected)


def test_a_class_that_is_only_predicted_counts_in_macro_f1_and_not_in_balanced_accuracy():
    scores = class_scores(np.array([0, 0, 0, 1]), np.array([0, 0, 2, 1]))
    expected = {"accuracy": 3 / 4, "balanced_accuracy": (2 / 3 + 1) / 2, "macro_f1": 1.8 / 3}
    assert scores == pytest.approx(expected)


def test_an_erratic_method_is_too_variable_to_tell_and_not_as_good():
    best, erratic = [0.98, 0.97, 0.99, 0.98, 0.98], [0.99, 0.6, 0.97, 0.62, 0.97]
    assert Gap.between(best, erratic).verdict == "too variable to tell"
    assert Gap.between(best, [0.97, 0.98, 0.98, 0.97, 0.98]).verdict == "as good"
    assert Gap.between(best, [0.9, 0.88, 0.9, 0.91, 0.89]).verdict == "worse"
    plain, gap = stats.ttest_rel(best, erratic).confidence_interval(), Gap.between(best, erratic)
    assert gap.high - gap.low == pytest.approx((plain.high - plain.low) * (1 + 5 / 4) ** 0.5)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([0.9, 0.8, 0.72, 0.66, 0.61, 0.57, 0.53, 0.5], False),
        ([0.6, 0.4, 0.25, 0.25, 0.251, 0.25], True),
        ([0.3, 0.1, 0.001], True),
        ([0.5], False),
    ],
)
def test_only_a_curve_that_levels_off_has_an_elbow(curve, expected):
    assert has_elbow(curve) == expected
