import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import kstest

import isodask
from isodask import LDA, PCA, ClassicalMDS, Isomap, load_model
from isodask.inputs.searching import AllPairsSearcher
from isodask.models import novelty
from support import as_if_large, classed, cloud, summary_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TRAINING, LABELS = classed(200)
NEW = 1.3 * classed(60, seed=1)[0]


def by_definition(training, new, metric="euclidean"):
    usual = np.sort(cdist(training, training, metric))[:, 1:11].mean(axis=1)
    own = np.sort(cdist(new, training, metric))[:, :10].mean(axis=1)
    return (usual < own[:, None]).mean(axis=1)


@pytest.mark.parametrize(
    "model",
    [
        Isomap(),
        Isomap(n_neighbors=4),
        Isomap(n_neighbors=25, n_landmarks=30, metric="cosine"),
        Isomap(radius=1.5, metric="chebyshev"),
        isodask.SNNIsomap(point_threshold=0.6),
        isodask.SupervisedIsomap(),
        isodask.LLE(),
        isodask.LaplacianEigenmaps(),
        ClassicalMDS(metric="cityblock"),
        PCA(n_components=5),
    ],
    ids=repr,
)
def test_novelty_is_the_share_of_training_rows_that_lie_nearer_to_their_neighbours(model):
    expected = by_definition(TRAINING, NEW, getattr(model, "metric", "euclidean"))
    with as_if_large():
        model.fit(TRAINING, LABELS).save("m")
        for each in model, load_model("m"), pickle.loads(pickle.dumps(model)):
            np.testing.assert_allclose(each.novelty(NEW), expected)


@pytest.mark.parametrize("kind", [Isomap, ClassicalMDS])
def test_given_distances_have_the_novelty_of_their_rows(kind):
    kind(metric="precomputed").fit(cdist(TRAINING, TRAINING)).save("m")
    found = load_model("m").novelty(cdist(NEW, TRAINING))
    np.testing.assert_allclose(found, by_definition(TRAINING, NEW))


@pytest.mark.parametrize("model", [Isomap(scale="standard", n_pca=3), PCA()], ids=repr)
def test_a_training_row_is_not_its_own_neighbour(model):
    found = np.sort(model.fit(TRAINING).novelty(TRAINING))
    np.testing.assert_allclose(found, np.arange(200) / 200, atol=0.0051)


@pytest.mark.parametrize(
    "model", [Isomap(n_neighbors=6), ClassicalMDS(metric="cosine", n_landmarks=50), PCA(), LDA()]
)
def test_like_rows_are_spread_evenly_where_a_sample_stands_for_all(model, monkeypatch):
    monkeypatch.setattr(novelty, "_SAMPLED", 500)
    rows, labels = classed(1800)
    found = model.fit(rows[:1200], labels[:1200]).novelty(rows[1200:])
    assert kstest(found, "uniform").statistic < 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_linear_model_notices_rows_off_its_plane_and_holds_no_rows(form):
    rows = np.pad(cloud(300, 2), ((0, 0), (0, 30))) + 3 * np.eye(32)[5]
    model = PCA().fit(form(rows))
    lifted = rows[:20] + 9 * np.eye(32)[7]
    np.testing.assert_allclose(model.transform(form(lifted)), model.embedding_[:20], atol=1e-9)
    assert (model.novelty(form(lifted)) == 1).all()
    assert len(pickle.dumps(model)) < rows.nbytes / 2


def test_transform_gives_novelty_from_its_one_search_and_draws_the_old_map(monkeypatch):
    write_csv("in.csv", TRAINING)
    new = np.r_[NEW, NEW[:10] + 9, [[np.nan] * 5]]
    write_csv("new.csv", new, novelty="theirs")
    summary_of("embed", "in.csv", "-o", "out.csv", "--save-model", "m")
    searches, search = [], AllPairsSearcher.search
    monkeypatch.setattr(AllPairsSearcher, "search", lambda *a: searches.append(search(*a)))
    words = "transform m new.csv -o placed.csv --plot p.svg --missing drop"
    summary = summary_of(*words.split())
    placed = pd.read_csv("placed.csv")
    assert list(placed) == ["novelty_input", "dim1", "dim2", "novelty"] and len(searches) == 1
    np.testing.assert_allclose(placed["novelty"], [*by_definition(TRAINING, new[:-1]), np.nan])
    assert summary["rows_novel"] == (placed["novelty"] > 0.99).sum() >= 10
    assert re.search(r"\d+ of the 70 rows lie farther", " ".join(summary["notes"]))
    assert "training rows (200)" in Path("p.svg").read_text()
