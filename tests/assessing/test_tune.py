from pathlib import Path

import numpy as np
import pytest

from isodask import Isomap
from support import cloud, isodask, misfit, roll, summary_of


def test_tune_suggests_a_k_that_does_not_cut_across_the_folds():
    np.save("in.npy", roll(1500)[0])
    summary = summary_of("tune", "in.npy", "-k", "3,8,60")
    assert (summary["suggested_k"], summary["suggested_dims"], summary["stable"]) == (8, 2, True)
    assert summary["trials"][0]["components"] > 1
    assert summary["trials"][2]["residual_variances"][1] > 0.02
    searches = [path.read_text() for path in Path(".isodask").glob("neighbors-*/zarr.json")]
    # One search, and its merge. The others are of samples and of maps.
    assert sum('"query.neighbors": 10,' not in search for search in searches) == 2
    assert "the axes needed to draw the data" in isodask("tune", "in.npy", "-k", "3,8,60").out


def test_a_k_that_fits_best_and_folds_on_a_subsample_is_passed_over():
    rows, truth = roll(1500, seed=1)
    rows += np.random.default_rng(1).normal(0, 0.45, rows.shape)
    np.save("in.npy", rows)
    summary = summary_of("tune", "in.npy", "-k", "6,8,10,12")
    fitting = [trial for trial in summary["trials"] if trial["residual_variances"][1] < 0.01]
    assert fitting[-1]["refit_disparity_max"] > 0.1 and not fitting[-1]["stable"]
    assert summary["stable"] and summary["suggested_k"] < fitting[-1]["k"]
    model = Isomap(n_neighbors=summary["suggested_k"])
    assert misfit(model.fit_transform(rows[:1200]), truth[:1200]) < 0.05


def test_clusters_that_a_few_rows_join_have_no_stable_k():
    centres = np.array([[0, 0, 0], [24, 0, 0], [12, 21, 0], [12, 7, 20]])
    clusters = [cloud(120, 3, seed) + centre for seed, centre in enumerate(centres)]
    bridges = (centres + np.roll(centres, 1, axis=0)) / 2
    np.save("in.npy", np.vstack([*clusters, bridges]))
    words = "tune", "in.npy", "-k", "6,10,30"
    assert not summary_of(*words)["stable"]
    assert "No k both fits and is stable" in isodask(*words).out


@pytest.mark.parametrize(("gap", "is_told"), [(0, False), (100, True)])
def test_a_graph_in_pieces_is_told_of(gap, is_told):
    np.save("in.npy", np.r_[cloud(100, 2), cloud(100, 2, seed=1) + gap])
    assert ("graph is in pieces" in isodask("tune", "in.npy", "-k", "8,12").out) == is_told
