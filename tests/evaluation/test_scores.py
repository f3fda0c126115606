"""An evaluation's scores, against pipelines that are built by hand in scikit-learn."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, decomposition, manifold, metrics
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import isodask
from isodask import InputError
from support import classed, cloud, refusal_of, summary_of, write_csv


def subjects(count=60, each=6):
    """The classes differ, and so do the subjects within them."""
    (centres, labels), owners = classed(count, gap=2.5), np.repeat(np.arange(count), each)
    return centres[owners] + 0.3 * cloud(len(owners), 5, seed=1), labels[owners], owners


def by_hand(reduction, learner, grid, rows, outcome, folds, groups):
    predicted = np.empty(len(rows), outcome.dtype)
    for known, held in PredefinedSplit(folds).split():
        front = make_pipeline(StandardScaler(), reduction)
        front = front if "n_neighbors" in grid else make_pipeline(front, StandardScaler())
        search = GridSearchCV(learner, grid, cv=GroupKFold(3))
        search.fit(front.fit_transform(rows[known]), outcome[known], groups=groups[known])
        predicted[held] = search.predict(front.transform(rows[held]))
    return predicted


SVM_GRID = {"C": [1, 10, 100], "gamma": [2 / 6, 0.5 / 6, 8 / 6]}  # The mean square is 2 d.
KNN_GRID = {"n_neighbors": [10, 5, 3, 1]}


@pytest.mark.filterwarnings("ignore:The number of connected")
@pytest.mark.parametrize(
    ("method", "reduction", "kind", "learner", "grid"),
    [
        ("pca", decomposition.PCA(3), "svm", SVC(), SVM_GRID),
        (
            "isomap",
            manifold.Isomap(n_neighbors=20, n_components=3),
            "knn",
            KNeighborsClassifier(),
            KNN_GRID,
        ),
        ("kernel-pca", decomposition.KernelPCA(3, kernel="rbf"), "svm", SVC(), SVM_GRID),
    ],
)
def test_grouped_scores_agree_with_a_pipeline_on_the_same_folds(
    method, reduction, kind, learner, grid
):
    rows, labels, owners = subjects()
    write_csv("in.csv", rows, y=labels, who=owners)
    options = f"--label y --groups who -o out -d 3 -k 20 --classifier {kind} --methods le,{method}"
    summary = summary_of("compare", "in.csv", *options.split())
    table = pd.read_csv("out/predictions.csv")
    score = next(each for each in summary["scores"] if each["method"] == method)
    folds = [part for _, part in table.groupby("fold")]
    assert score["fold_scores"] == pytest.approx([(f["y"] == f[method]).mean() for f in folds])
    f1 = np.mean([metrics.f1_score(f["y"], f[method], average="macro") for f in folds])
    assert score["macro_f1"] == pytest.approx(f1)
    best = summary["confusion"]
    assert best["matrix"] == metrics.confusion_matrix(labels, table[best["method"]]).tolist()
    assert best["recall"] == pytest.approx(
        metrics.recall_score(labels, table[best["method"]], average=None)
    )
    expected = by_hand(reduction, learner, grid, rows, labels, table["fold"], owners)
    assert score["accuracy"] == pytest.approx((expected == labels).mean(), abs=0.03)
    assert (expected == table[method]).mean() > 0.9


@pytest.mark.parametrize(
    ("kind", "learner", "grid"),
    [("svm", SVR(), SVM_GRID), ("knn", KNeighborsRegressor(), KNN_GRID)],
)
def test_a_continuous_outcome_agrees_too_in_any_units(kind, learner, grid):
    rows, _, owners = subjects()
    outcome = np.sin(rows[:, 0]) + rows[:, 1] + 0.3 * cloud(len(rows), 1, seed=2)[:, 0]
    outcome = (outcome - outcome.mean()) / outcome.std()
    options = {"n_components": 3, "classifier": kind, "return_predictions": True}
    scores, table = isodask.compare(rows, 1e6 * outcome + 5, ["pca"], owners, **options)
    expected = by_hand(decomposition.PCA(3), learner, grid, rows, outcome, table["fold"], owners)
    each = [
        1
        - np.mean((outcome - expected)[held] ** 2)
        / np.mean((outcome[held] - outcome[known].mean()) ** 2)
        for known, held in PredefinedSplit(table["fold"]).split()
    ]
    assert scores.set_index("method")["r2"]["pca"] == pytest.approx(np.mean(each), abs=0.03)


@pytest.mark.parametrize("role", ["--label", "--target"])
def test_every_folds_score_follows_from_the_predictions_and_the_guess_is_fitted(role):
    rows, labels, owners = subjects(25, 4)
    outcome = np.maximum(labels, owners % 2) if role == "--label" else rows[:, 0] + owners / 7
    write_csv("in.csv", rows, y=outcome, patient_id=owners)
    options = "y -o out -d 1,3 -k 8,12 --methods pca,le --classifier knn --folds 3"
    summary = summary_of("compare", "in.csv", role, *options.split())
    table = pd.read_csv("out/predictions.csv")
    guess, dummy = (
        ("majority", DummyClassifier()) if role == "--label" else ("mean", DummyRegressor())
    )
    for prefix, evaluation in ("", summary), ("independent_", summary["if_independent"]):
        folds = PredefinedSplit(table[f"{prefix}fold"])
        guessed = cross_val_predict(dummy, rows, outcome, cv=folds)
        np.testing.assert_allclose(table[prefix + guess], guessed)
        assert len(evaluation["scores"]) == 8
        for score in evaluation["scores"]:
            missed = table[score["predictions"]].to_numpy() - outcome
            if role == "--label":
                each = [np.mean(missed[held] == 0) for _, held in folds.split()]
            else:
                baseline = guessed - outcome
                each = [1 - sum(missed[h] ** 2) / sum(baseline[h] ** 2) for _, h in folds.split()]
            assert score["fold_scores"] == pytest.approx(each)


def test_a_target_takes_the_unsupervised_methods_and_is_no_feature():
    rows = cloud(80, 3)
    write_csv("in.csv", rows, size=rows[:, 0], word="a", gap=np.r_[np.nan, rows[1:, 1]])
    words = "compare", "in.csv", "-o", "out", "-d", 2, "--features", "x0,x1,x2", "--target"
    summary = summary_of(*words, "gap", "--missing", "drop")
    names = {"isomap", "snn-isomap", "pca", "mds", "lle", "le", "none", "mean"}
    assert {score["method"] for score in summary["scores"]} == names and not summary["skipped"]
    assert list(pd.read_csv("out/scores.csv")) == ["method", "k", "dims", "r2", "std"]
    assert pd.read_csv("out/predictions.csv")["fold"].isna().tolist() == [True] + [False] * 79
    assert "row 1 (line 2)" in refusal_of(*words, "gap")
    assert "holds text" in refusal_of(*words, "word")
    assert "Give only one" in refusal_of(*words, "size", "--label", "word")
    assert "is for classes" in refusal_of(*words, "size", "--score", "balanced")
    embedded = summary_of(
        "embed", "in.csv", "-o", "o.npy", "--drop", "gap", "--target", "size", "--evaluate"
    )
    assert embedded["features"] == 3 and embedded["evaluation"]["scores"][0]["r2"] > 0.8


@pytest.mark.parametrize("kind", ["svm", "knn"])
def test_the_balanced_score_finds_a_rare_class_that_accuracy_gives_up(kind):
    labels = (np.arange(600) % 20 == 0) * 1
    rows = np.random.default_rng(0).normal(size=(600, 8)) + 0.6 * labels[:, None]
    options = {"methods": "lda", "classifier": kind}
    plain, balanced = (
        isodask.compare(rows, labels, score=s, **options) for s in (None, "balanced")
    )
    assert plain["balanced_accuracy"].max() < 0.62 and 'score="balanced"' in plain.attrs["notes"][0]
    assert balanced["balanced_accuracy"].is_monotonic_decreasing
    assert balanced["balanced_accuracy"][0] > 0.68 and balanced["method"].iloc[-1] == "majority"


def test_a_linear_method_is_ranked_once_at_its_last_axis():
    scores = isodask.compare(
        *classed(classes=2, features=4), ["lda", "pca"], n_components=[2, 5, 9]
    )
    ranked = scores.dropna(subset="dims").groupby("method")["dims"].agg(sorted)
    assert ranked.to_dict() == {"lda": [1], "pca": [2, 4]}


class FirstColumns(TransformerMixin, BaseEstimator):
    def __init__(self, count=1):
        self.count = count

    def fit(self, X, y=None):
        self.rows_ = len(X)
        return self

    def transform(self, X):
        return np.asarray(X)[:, : self.count] if self.count else 1 / 0


def test_any_transformer_runs_on_the_same_folds_and_is_cached_by_its_content():
    rows, labels = datasets.load_wine(return_X_y=True, as_frame=True)
    labels = labels.map(dict(enumerate("abc")))
    methods = {
        "ours": "pca",
        "pca": decomposition.PCA(2),
        "fisher": LinearDiscriminantAnalysis(),
        "named": make_column_transformer(("passthrough", ["proline", "hue", "ash"])),
        "broken": FirstColumns(0),
    }
    with pytest.warns(UserWarning, match="Skipped broken: ZeroDivisionError"):
        scores, table = isodask.compare(
            rows, labels, methods, n_components=2, return_predictions=True
        )
    assert (table["pca"] == table["pca_2"]).all() and (table["fisher"] == labels).mean() > 0.95
    assert scores.set_index("method")["dims"]["named"] == 3
    counts = 1, 6, 1
    steps = []
    for count in counts:
        assert isodask.compare(rows, labels, FirstColumns(count), store="s")["dims"].max() == count
        steps.append(len(list(Path("s").glob("evaluate-*"))))
    assert steps[0] < steps[1] == steps[2]


def test_a_supervised_transformer_sees_no_held_out_label():
    rows, labels = np.random.default_rng(0).normal(size=(80, 60)), np.arange(80) % 2
    scores = isodask.compare(rows, labels, [LinearDiscriminantAnalysis()])
    assert scores["accuracy"].max() < 0.68


def test_what_cannot_be_compared_is_refused_before_any_work(monkeypatch):
    with pytest.raises(InputError, match="cannot place held-out rows"):
        isodask.compare(*classed(), [manifold.TSNE()])
    with pytest.raises(InputError, match="Did you mean 'isomap'"):
        isodask.compare(*classed(), ["isomp"])
    with pytest.raises(InputError, match="groups has 3"):
        isodask.compare(*classed(), groups=[1, 2, 3])
    with pytest.raises(TypeError, match="n_neigbors"):
        isodask.compare(*classed(), n_neigbors=3)
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(InputError, match=r'pip install "isodask\[umap\]"'):
        isodask.compare(*classed(), ["umap"])
