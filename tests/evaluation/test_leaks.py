"""By default, rows that belong together share a fold, and independent rows are left alone."""

import re
import shlex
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
from support import isodask as command
from support import refusal_of, summary_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore:Each fold is a block", "ignore:Skipped none")
QUICK = {"methods": ["pca"], "n_components": 5, "classifier": "knn"}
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
    rows = gaussian_filter1d(random.normal(size=(1700, 8)), 25, axis=0)
    return rows, np.repeat(random.integers(2, size=17), 100)


def sorted_by_class(seed):
    rows, labels, _ = repeated(seed)
    return rows, np.sort(labels)


def with_a_clock(seed):
    rows, labels = series(seed)
    return np.c_[np.arange(len(rows)), rows], labels


def accuracy(scores, method="pca"):
    return pd.DataFrame(scores).set_index("method")["accuracy"][method]


@pytest.mark.parametrize("make", [repeated, sorted_by_class, series, with_a_clock])
def test_rows_that_resemble_the_next_score_near_chance(make):
    found = [isodask.compare(*make(seed)[:2], **QUICK) for seed in range(10)]
    assert {scores.attrs["groups"] for scores in found} == {"blocks"}
    assert np.mean(list(map(accuracy, found))) == pytest.approx(0.5, abs=0.1)
    assert accuracy(isodask.compare(*make(0)[:2], groups="none", **QUICK)) > 0.9


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (lambda rows: sparse.csr_array(np.c_[rows, np.zeros((len(rows), 60))]), {}),
        (lambda rows: cdist(rows, rows), {"metric": "precomputed", "methods": ["mds"]}),
        (lambda rows: np.where(np.eye(*rows.shape), np.nan, rows), {"missing": "drop"}),
        (lambda rows: rows * 10.0 ** np.arange(12), {"scale": "none"}),
    ],
)
def test_the_order_is_noticed_in_every_kind_of_input(form, options):
    rows, labels, _ = repeated(0)
    with pytest.warns(UserWarning, match='block of consecutive rows.*groups="none"'):
        scores = isodask.compare(form(rows), labels, **QUICK | options)
    assert scores["accuracy"].max() < 0.75


def test_a_subject_column_is_found_in_any_order_and_the_summary_says_so():
    found = []
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(320)
        rows, labels, owners = (part[order] for part in repeated(seed))
        others = {
            "site": np.array(list("ab"))[order % 2],
            "alias": np.array(["ill", "well"])[labels],
        }
        write_csv("in.csv", rows, y=labels, **others, who=[f"P{owner}" for owner in owners])
        found.append(summary_of(*WORDS, "pca"))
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
    assert summary_of(*shlex.split(unescape(line))[1:])["features"] == 12


def test_few_groups_fill_fewer_folds_and_one_is_refused():
    rows, labels, owners = repeated(0, 4, 30)
    write_csv("in.csv", rows, y=labels, who=[f"P{owner}" for owner in owners], all="same")
    summary = summary_of(*WORDS, "pca")
    assert summary["folds"] == 4 and "only 4 of the 5 folds" in summary["notes"][0]
    assert "one group" in refusal_of(*WORDS, "pca", "--groups", "all")
    assert "Did you mean 'who'" in refusal_of(*WORDS, "pca", "--groups", "whom")
    notes = summary_of(*WORDS, "pca", "--groups", "y")["notes"]
    assert "no method could learn that class" in " ".join(notes)
