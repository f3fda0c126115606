"""By default, rows that belong together share a fold, and independent rows are left alone."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from sklearn import datasets

import isodask
from isodask.evaluation.study import Study
from platforms import arguments_of
from support import isodask as command
from support import refusal_of, summary_of, write_csv

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*groups=.none", "ignore:Skipped none", "ignore:Set aside"
)
QUICK = {"methods": ["pca"], "n_components": 5, "classifier": "knn", "n_jobs": 1}
WORDS = (
    "compare",
    "in.csv",
    "--label",
    "y",
    "-o",
    "out",
    "-d",
    5,
    "--classifier",
    "knn",
    "--methods",
)


def repeated(seed, subjects=40, each=8):
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(subjects), each)
    rows = random.normal(size=(subjects, 12))[owners] + 0.15 * random.normal(size=(len(owners), 12))
    return rows, (random.permutation(subjects) % 2)[owners], owners


def series(seed):
    random = np.random.default_rng(seed)
    rows = gaussian_filter1d(random.normal(size=(680, 8)), 10, axis=0)
    return rows, np.repeat(random.integers(2, size=17), 40)


def sorted_by_class(seed):
    rows, labels, _ = repeated(seed)
    return rows, np.sort(labels)


def with_a_clock(seed):
    rows, labels = series(seed)
    return np.c_[np.arange(len(rows)), rows], labels


def accuracy(scores, method="pca"):
    return pd.DataFrame(scores).set_index("method")["accuracy"][method]


def shuffled_replicates(seed, subjects=40, each=3):
    rows, labels, _ = repeated(seed, subjects, each)
    order = np.random.default_rng(seed).permutation(len(rows))
    return rows[order], labels[order]


def two_sessions(seed):
    """Each subject's rows of one session follow each other."""
    rows, labels, _ = repeated(seed, 30, 6)
    order = np.argsort(np.arange(len(rows)) % 6 >= 3, kind="stable")
    return rows[order], labels[order]


def drifting(seed):
    random = np.random.default_rng(seed)
    return random.random((600, 6)).cumsum(axis=0), np.repeat(random.integers(2, size=30), 20)


def drifting_with_noise(seed):
    rows, labels = drifting(seed)
    return rows + np.random.default_rng(seed).normal(0, 2, rows.shape), labels


def visits(seed, is_target=False):
    """Patients whose rows are too unlike for near-copies, and whose outcome is not constant."""
    random, owners = np.random.default_rng(seed), np.tile(np.arange(40), 8)
    rows = random.normal(size=(40, 5))[owners] + 0.35 * random.normal(size=(320, 5))
    outcome = (random.permutation(40) % 2)[owners] ^ (random.random(320) < 0.08)
    if is_target:
        outcome = random.normal(size=40)[owners] + 0.5 * random.normal(size=320)
    others = {"visit_id": np.arange(320) // 40, "patient_id": 100 + owners}
    return pd.DataFrame(rows).add_prefix("x").assign(**others), outcome


def only_one_way(monkeypatch):
    monkeypatch.setattr(
        Study, "run", lambda study, *job: study._cross_validate(*job, study.grouping)
    )


LEAKS = {
    repeated: "blocks",
    sorted_by_class: "blocks",
    series: "blocks",
    with_a_clock: "blocks",
    drifting: "blocks",
    drifting_with_noise: "blocks",
    shuffled_replicates: "near-copies",
    two_sessions: "near-copies",
    visits: "patient_id",
}


@pytest.mark.parametrize("make", LEAKS)
def test_random_labels_score_near_chance_and_the_leaked_score_is_given_beside(make, monkeypatch):
    first = isodask.compare(*make(0)[:2], **QUICK)
    leaked = accuracy(first.attrs["if_independent"]["scores"])
    assert leaked > 0.75 and f"{leaked:.1%} for pca" in first.attrs["answer"]
    only_one_way(monkeypatch)
    found = [first, *(isodask.compare(*make(seed)[:2], **QUICK) for seed in range(1, 10))]
    assert {scores.attrs["groups"] for scores in found} == {LEAKS[make]}
    assert np.mean(list(map(accuracy, found))) == pytest.approx(0.5, abs=0.1)


def test_an_identifier_groups_the_folds_of_a_target_too():
    rows, outcome = visits(0, is_target=True)
    rows.assign(y=outcome).to_csv("in.csv", index=False)
    summary = summary_of(*WORDS[:2], "--target", *WORDS[3:], "pca")
    assert (summary["groups"], summary["features"]) == ("patient_id", 5)
    assert summary["scores"][0]["r2"] < 0.15 < summary["if_independent"]["scores"][0]["r2"]


def test_an_identifier_that_parts_near_copies_gives_way_to_them():
    rows, labels = shuffled_replicates(0)
    frame = pd.DataFrame(rows).add_prefix("x").assign(plate_id=np.arange(len(rows)) % 6)
    assert isodask.compare(frame, labels, **QUICK).attrs["groups"] == "near-copies"


@pytest.mark.parametrize("features", [1, 3])
def test_the_folds_never_follow_a_targets_own_order_or_bands(features):
    rows = np.random.default_rng(0).normal(size=(300, features))
    outcome = rows.sum(axis=1) ** 3
    rows, outcome = rows[outcome.argsort()], np.sort(outcome)
    bands = {"band": pd.qcut(outcome, 12), "band_id": np.arange(300) // 30}
    write_csv("in.csv", rows, y=outcome, **bands)
    summary = summary_of(*WORDS[:2], "--target", *WORDS[3:], "pca")
    assert summary["groups"] == "none" and summary["scores"][0]["r2"] > 0.7


def test_a_column_that_may_name_subjects_or_subclasses_gets_both_answers():
    digits = datasets.load_digits(n_class=6)
    rows, digit = digits.data[:300], digits.target[:300]
    write_csv("in.csv", rows, y=digit % 2, digit=[f"d{each}" for each in digit])
    summary = summary_of(*WORDS, "pca")
    independent = accuracy(summary["if_independent"]["scores"])
    assert accuracy(summary["scores"]) < 0.8 and independent > 0.9
    asked = summary_of(*WORDS, "pca", "--groups", "none")
    assert (accuracy(asked["scores"]), asked["if_independent"]) == (independent, None)
    for said in command(*WORDS, "pca").out, unescape(Path("out/report.html").read_text()):
        assert re.search(rf"rows with a new 'digit'.*independent.* {independent:.1%} for pca", said)


@pytest.mark.parametrize(
    ("make", "sentence"),
    [(series, "is a block of consecutive rows:"), (repeated, "consecutive rows of each class:")],
)
def test_blocks_are_described_as_they_were_cut(make, sentence):
    rows, labels = make(0)[:2]
    scores, table = isodask.compare(rows, labels, return_predictions=True, **QUICK)
    assert sentence in scores.attrs["groups_reason"]
    assert table["fold"].is_monotonic_increasing == (make is series)
    assert all(own.is_monotonic_increasing for _, own in table["fold"].groupby(labels))


FORMS = [
    (lambda rows: sparse.csr_array(np.c_[rows, np.zeros((len(rows), 60))]), {}),
    (lambda rows: cdist(rows, rows), {"metric": "precomputed", "methods": ["mds"]}),
    (lambda rows: np.where(np.eye(*rows.shape), np.nan, rows), {"missing": "drop"}),
    (lambda rows: rows * 10.0 ** np.arange(12), {"scale": "none"}),
]


@pytest.mark.parametrize(("form", "options"), FORMS)
def test_near_copies_are_noticed_in_every_kind_of_input(form, options):
    rows, labels = shuffled_replicates(0, 60, 4)
    with pytest.warns(UserWarning, match='near-copies share a fold.*groups="none"'):
        scores = isodask.compare(form(rows), labels, **QUICK | options)
    assert scores["accuracy"].max() < 0.75


@pytest.mark.parametrize(("form", "options"), FORMS)
def test_the_order_is_noticed_in_every_kind_of_input(form, options):
    rows, labels, _ = repeated(0)
    with pytest.warns(UserWarning, match='block of consecutive rows.*groups="none"'):
        scores = isodask.compare(form(rows), labels, **QUICK | options)
    assert scores["accuracy"].max() < 0.75


def test_a_subject_column_is_found_in_any_order_and_the_summary_says_so(monkeypatch):
    only_one_way(monkeypatch)
    found = []
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(320)
        rows, labels, owners = (part[order] for part in repeated(seed))
        others = {
            "site": np.array(list("ab"))[order % 2],
            "alias": np.array(["ill", "well"])[labels],
        }
        write_csv("in.csv", rows, y=labels, **others, who=[f"P{owner}" for owner in owners])
        found.append(summary_of(*WORDS, "pca", "--workers", 1, "--store", seed))
    assert {summary["groups"] for summary in found} == {"who"}
    assert np.mean([accuracy(each["scores"]) for each in found]) == pytest.approx(0.5, abs=0.1)
    assert pd.read_csv("out/predictions.csv").groupby("who")["fold"].nunique().max() == 1
    for said in (command(*WORDS, "pca").out, unescape(Path("out/report.html").read_text())):
        assert re.search(r"same 'who' share a fold: its 40 values.*--groups none", said)
    assert accuracy(summary_of(*WORDS, "pca", "--groups", "None")["scores"]) > 0.9


@pytest.mark.parametrize(
    "data",
    [
        datasets.load_iris(return_X_y=True),
        datasets.load_wine(return_X_y=True),
        datasets.load_breast_cancer(return_X_y=True),
        datasets.make_moons(500, noise=0.1, random_state=0),
        datasets.make_classification(400, 3, n_redundant=1, class_sep=2, random_state=0),
    ],
)
def test_independent_rows_score_the_same_however_they_are_sorted(data):
    rows, labels = data
    orders = [np.random.default_rng(0).permutation(len(rows)), np.argsort(labels, kind="stable")]
    orders += [np.lexsort((rows[:, 0], labels)), np.argsort(-rows[:, 1])]
    expected = isodask.compare(rows, labels, groups="none", **QUICK)
    for order in orders:
        pd.testing.assert_frame_equal(
            isodask.compare(rows[order], labels[order], **QUICK), expected
        )


def test_a_column_of_numbers_that_is_named_is_no_feature_also_in_the_commands():
    rows, labels, owners = repeated(0)
    write_csv("in.csv", rows, y=labels, batch=owners * 3)
    summary = summary_of(*WORDS, "s-isomap", "--groups", "BATCH")
    assert (summary["features"], summary["groups"]) == (12, "batch")
    assert accuracy(summary["scores"], "s-isomap") < 0.75
    (line,) = re.findall(r">(isodask embed [^<]*)<", Path("out/report.html").read_text())
    assert summary_of(*arguments_of(unescape(line)))["features"] == 12


def test_few_groups_fill_fewer_folds_and_one_is_refused():
    rows, labels, owners = repeated(0, 4, 30)
    write_csv("in.csv", rows, y=labels, who=[f"P{owner}" for owner in owners], all="same")
    summary = summary_of(*WORDS, "pca")
    assert summary["folds"] == 4 and "only 4 of the 5 folds" in summary["notes"][0]
    assert "one group" in refusal_of(*WORDS, "pca", "--groups", "all")
    assert "No two rows have the same 'x0'" in refusal_of(*WORDS, "pca", "--groups", "x0")
    assert "Did you mean 'who'" in refusal_of(*WORDS, "pca", "--groups", "whom")
    notes = summary_of(*WORDS, "pca", "--groups", "y")["notes"]
    assert "no method could learn that class" in " ".join(notes)
