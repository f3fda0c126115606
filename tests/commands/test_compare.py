import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from isodask.settings.methods import COMPARED_METHODS
from platforms import arguments_of
from support import ROOT, classed, cloud, refusal_of, statuses, summary_of, write_csv


def accuracies(summary):
    return {score["method"]: score["accuracy"] for score in reversed(summary["scores"])}


@pytest.mark.parametrize("classifier", ["svm", "knn"])
def test_with_shuffled_labels_no_method_beats_chance_even_with_copies(classifier):
    rows, labels = cloud(150, 20), np.random.default_rng(1).permutation(150) % 2
    write_csv("in.csv", np.repeat(rows, 2, axis=0), y=np.repeat(labels, 2))
    found = accuracies(
        summary_of(
            "compare", "in.csv", "--label", "y", "-o", "out", "-d", 2, "--classifier", classifier
        )
    )
    assert len(COMPARED_METHODS) == 10
    assert found.keys() == {*COMPARED_METHODS, "none", "majority"} and found["majority"] == 0.5
    assert max(found.values()) < 0.5 + 3 * np.sqrt(0.25 / 150)


def test_wine_is_told_apart_and_each_command_in_the_report_runs():
    words = "compare", ROOT / "data/wine.data", "--label", 1, "-o", "out", "-d", "2-3", "--methods"
    summary = summary_of(*words, "pca,lda,s-isomap", "-k", "8,12", "--alpha", 0.4)
    assert summary["scores"][0]["accuracy"] >= 0.97
    scores = pd.read_csv("out/scores.csv")
    assert list(scores) == [
        "method",
        "k",
        "dims",
        "accuracy",
        "std",
        "balanced_accuracy",
        "macro_f1",
    ]
    assert scores["method"].value_counts().to_dict() == {
        "s-isomap": 4,
        "pca": 2,
        "lda": 1,
        "none": 1,
        "majority": 1,
    }
    commands = {
        unescape(c)
        for c in re.findall(r">(isodask embed [^<]*)<", Path("out/report.html").read_text())
    }
    assert len({command.split()[-1] for command in commands}) == 7
    for command in commands:
        assert "--scale standard" in command and ("--alpha" in command) == ("s-isomap" in command)
        assert summary_of(*arguments_of(command))["features"] == 13
    assert statuses(summary_of(*words, "pca")) == {"evaluate": "cached"}
    assert statuses(summary_of(*words, "pca,le")) == {"evaluate": "resumed"}


def test_on_glass_the_id_is_set_aside_and_s_isomap_beats_isomap():
    options = "--label last -o out --scale none -d 5 --classifier knn --methods isomap,s-isomap"
    summary = summary_of("compare", ROOT / "data/glass.data", *options.split())
    assert summary["features"] == 9
    assert accuracies(summary)["s-isomap"] > max(0.69, accuracies(summary)["isomap"])


def test_a_method_that_cannot_run_is_reported_and_the_others_finish():
    rows, labels = classed(40, gap=6)
    write_csv("in.csv", rows, y=np.r_[9, labels[1:]])
    words = "compare", "in.csv", "--label", "y", "-o", "out", "-d", 2, "--methods", "pca,lle,le"
    summary = summary_of(*words, "-k", 35, "--radius", 1e-9)
    assert (
        "at most 31" in summary["skipped"]["lle"] and "larger --radius" in summary["skipped"]["le"]
    )
    assert accuracies(summary)["pca"] > 0.85
    assert "fewer rows than the 5 folds: '9' (1)" in " ".join(summary["notes"])
    assert "not an option" in refusal_of(*words, "--beta", 1)


def test_scores_depend_on_neither_the_order_of_the_rows_nor_the_workers():
    rows, labels = classed()
    found = []
    for workers, order in enumerate([np.arange(150), np.random.default_rng(0).permutation(150)], 1):
        write_csv("in.csv", rows[order], y=labels[order])
        words = "compare in.csv --label y -o out -d 2 --methods isomap,slle --workers".split()  # noqa: SIM905
        found.append(summary_of(*words, workers)["scores"])
    assert found[0] == found[1]


def test_embed_evaluate_gives_the_score_of_compare(monkeypatch):
    monkeypatch.setattr("isodask_stages.evaluate.learners.MAX_TRAINING", 60)
    monkeypatch.setattr("isodask.evaluation.study.MAX_TRAINING", 60)
    rows, labels = classed(gap=3)
    rows[3, 1] = np.nan
    write_csv("in.csv", rows, y=labels)
    shared = "in.csv", "--label", "y", "--scale", "minmax", "-d", 3, "--missing", "median"
    compared = summary_of("compare", *shared, "--methods", "isomap", "-o", "out")
    embedded = summary_of("embed", *shared, "--evaluate", "-o", "out.npy", "--store", "other")
    assert embedded["evaluation"]["scores"] == compared["scores"]
    assert accuracies(compared)["isomap"] > 0.9 and "capped" in embedded["notes"][-1]


def test_precomputed_distances_are_compared_by_the_methods_that_take_them():
    rows, labels = classed(gap=4)
    np.save("in.npy", cdist(rows, rows))
    np.save("y.npy", labels)
    summary = summary_of(
        "compare", "in.npy", "--labels", "y.npy", "--metric", "precomputed", "-d", 2, "-o", "out"
    )
    assert accuracies(summary).keys() == {"isomap", "mds", "le", "majority"}
    assert accuracies(summary)["mds"] > 0.95 and "pca" in summary["skipped"]
