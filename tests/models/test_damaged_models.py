"""Model files whose checksums are sound and whose content is not."""

import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from isodask import (
    LLE,
    PCA,
    InputError,
    Isomap,
    LaplacianEigenmaps,
    NonMetricMDS,
    SNNIsomap,
    load_model,
)
from support import cloud

ROWS = sparse.csr_array(np.pad(cloud(60, 3), ((0, 0), (0, 20))))
MODELS = (
    Isomap(),
    SNNIsomap(point_threshold=0.6),
    LaplacianEigenmaps(),
    PCA(scale="standard"),
    NonMetricMDS(metric="chebyshev", n_init=1),
)


def members_of(model):
    model.fit(ROWS).save("a.model")
    with zipfile.ZipFile("a.model") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_changed(members, name, change):
    if name == "model.json":
        about = json.loads(members[name])
        change(about)
        data = json.dumps(about)
    else:
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(members[name]))))
        data = file.getvalue()
    with zipfile.ZipFile("b.model", "w") as archive:
        for member, content in (members | {name: data}).items():
            archive.writestr(member, content)
    return load_model("b.model")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("rows/0/columns.npy", lambda columns: columns + 10**9),
        ("rows/0/starts.npy", lambda starts: starts[::-1]),
        ("model.json", lambda about: about["shape"].update(rows=10**12)),
        ("model.json", lambda about: about["shape"].update(entries={})),
        ("model.json", lambda about: about.update(rule="nystrom")),
        ("model.json", lambda about: about["settings"].update(neighbors=-1)),
        ("model.json", lambda about: about["summary"].clear()),
        ("state/projector.npy", lambda projector: projector[:-1]),
        ("state/heads.npy", lambda heads: np.roll(heads, 1)),
        ("state/sources.npy", np.zeros_like),
        ("state/isolations.npy", lambda isolations: isolations[:0]),
        ("state/weights.npy", lambda weights: weights * np.nan),
    ],
)
def test_a_model_that_disagrees_with_itself_is_refused(name, change):
    with pytest.raises(InputError, match="damaged"):
        load_changed(members_of(Isomap()), name, change)


def test_an_option_that_the_method_lacks_is_refused():
    with pytest.raises(InputError, match="damaged"):
        load_changed(members_of(LLE()), "model.json", lambda a: a["settings"].update(radius=1))


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_model_that_lacks_an_array_is_refused(model):
    members = members_of(model)
    for lost in (name for name in members if name.startswith("state/")):
        if not np.load(io.BytesIO(members[lost])).size:
            continue  # Earlier releases did not save the preparations that they lacked.
        if lost in ("state/isolations.npy", "state/outlines.npy"):
            continue  # Nor anything for novelty.
        with zipfile.ZipFile("b.model", "w") as archive:
            for name in members.keys() - {lost}:
                archive.writestr(name, members[name])
        with pytest.raises(InputError, match="damaged"):
            load_model("b.model")


CHANGES = (
    lambda array: array[:-1],
    lambda array: array[..., :0],
    lambda array: array[None],
    lambda array: array.astype(np.float32),
    lambda array: np.full_like(array, 2**30),
    lambda array: array[::-1],
    np.zeros_like,
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_changed_array_is_refused_or_does_no_harm(model):
    members = members_of(model)

    @settings(max_examples=60)
    @given(st.sampled_from(sorted(members.keys() - {"model.json"})), st.sampled_from(CHANGES))
    def check(name, change):
        try:
            placed = load_changed(members, name, change).transform(ROWS * 1.01)
        except InputError as error:
            assert "damaged" in str(error) or "too far" in str(error)
        else:
            assert placed.shape == (60, 2)

    check()
