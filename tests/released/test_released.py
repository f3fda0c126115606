"""What users stored with a release keeps opening. `write.py` made the archives.

The environment variable ARCHIVES names another folder of them, such as those of other platforms.
"""

import os
import pickle
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from isodask import load_model
from released.write import JOBS, estimators
from support import assert_same_axes, summary_of

FOLDER = Path(os.environ.get("ARCHIVES", Path(__file__).parent)).resolve()
ARCHIVES = {archive.stem: archive for archive in sorted(FOLDER.glob("*.zip"))}
BEFORE_NOVELTY = "0.1.0", "3e5c6f7"


def stored(suffix):
    """Each release, with each of its files of this kind."""
    found = []
    for release, path in ARCHIVES.items():
        with ZipFile(path) as archive:
            files = map(Path, archive.namelist())
            found += [(release, file.stem) for file in files if file.suffix == suffix]
    return found


@pytest.fixture(autouse=True)
def unpacked(release, in_a_folder_of_its_own):
    shutil.unpack_archive(ARCHIVES[release])


@pytest.mark.parametrize(("release", "name"), stored(".model"))
def test_a_released_model_places_rows_as_it_did(name):
    model = load_model(f"{name}.model")
    np.testing.assert_array_equal(model.embedding_, np.load(f"{name}.npy"))
    model.save("again.model")
    for path in f"{name}.model", "again.model":
        summary_of("transform", path, f"new-{JOBS[name].split()[0]}", "-o", "out.npy")
        np.testing.assert_allclose(np.load("out.npy"), np.load(f"{name}-placed.npy"), atol=1e-5)


@pytest.mark.parametrize(("release", "name"), stored(".model"))
def test_a_released_model_gives_novelty_if_it_can_and_else_says_why_not(release, name):
    summary = summary_of(
        "transform", f"{name}.model", f"new-{JOBS[name].split()[0]}", "-o", "o.csv"
    )
    with ZipFile(f"{name}.model") as archive:
        holds_rows = any(member.startswith("rows/") for member in archive.namelist())
    can_judge = holds_rows or release not in BEFORE_NOVELTY
    assert ("novelty" in pd.read_csv("o.csv")) == can_judge
    assert ("Fit it again" in " ".join(summary["notes"])) != can_judge


@pytest.mark.parametrize(("release", "name"), stored(".pickle"))
def test_a_released_pickle_has_its_parameters_and_places_rows_as_it_did(name):
    estimator, expected = pickle.loads(Path(f"{name}.pickle").read_bytes()), np.load(f"{name}.npz")
    assert estimator.get_params() == estimators()[name].get_params()
    np.testing.assert_array_equal(estimator.embedding_, expected["own"])
    placed = estimator.transform(np.load("new-rows.npy"))
    np.testing.assert_allclose(placed, expected["placed"], atol=1e-5)


@pytest.mark.parametrize("release", ARCHIVES)
def test_a_released_store_is_listed_verified_used_and_pruned():
    store = "--store", "store"
    assert len(summary_of("cache", "list", *store)["steps"]) > 10
    assert summary_of("cache", "verify", *store)["damaged"] == []
    summary_of("embed", "rows.npy", "-o", "out.npy", *store)
    assert_same_axes(np.load("out.npy"), np.load("isomap.npy"), 1e-5)
    assert summary_of("cache", "prune", "--max-size", 0, *store)["bytes"] == 0
