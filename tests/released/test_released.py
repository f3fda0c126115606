"""What users stored with a release keeps opening. `write.py` made the archives."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from isodask import load_model
from released.write import JOBS
from support import assert_same_axes, summary_of


@pytest.fixture(autouse=True, params=["0.1.0"])
def unpacked(request, in_a_folder_of_its_own):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"))


@pytest.mark.parametrize("name", JOBS)
def test_a_released_model_places_rows_as_it_did(name):
    model = load_model(f"{name}.model")
    np.testing.assert_array_equal(model.embedding_, np.load(f"{name}.npy"))
    model.save("again.model")
    for path in f"{name}.model", "again.model":
        summary_of("transform", path, f"new-{JOBS[name].split()[0]}", "-o", "out.npy")
        np.testing.assert_allclose(np.load("out.npy"), np.load(f"{name}-placed.npy"), atol=1e-5)


def test_a_released_store_is_listed_verified_used_and_pruned():
    store = "--store", "store"
    assert len(summary_of("cache", "list", *store)["steps"]) > 10
    assert summary_of("cache", "verify", *store)["damaged"] == []
    summary_of("embed", "rows.npy", "-o", "out.npy", *store)
    assert_same_axes(np.load("out.npy"), np.load("isomap.npy"), 1e-5)
    assert summary_of("cache", "prune", "--max-size", 0, *store)["bytes"] == 0
