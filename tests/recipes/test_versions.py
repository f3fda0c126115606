"""A store serves stale results if a stage's output changes and its version does not."""

import json

import pytest

from isodask.recipes.methods import RECIPES
from isodask_stages.eigen.krylov import PRECISIONS
from isodask_stages.graph import build_graph
from isodask_stages.paths.quantisation import quantised
from isodask_stages.preparation.centred import Centred
from recipes.fingerprints import JOBS, RECORD, differences, measure

RECORDED = json.loads(RECORD.read_text())
COARSER = {dtype: usual._replace(error=1e-2) for dtype, usual in PRECISIONS.items()}


@pytest.mark.parametrize("job", JOBS)
def test_no_stage_changes_its_output_without_its_version(job):
    if job == "tsne":
        pytest.importorskip("openTSNE", reason="openTSNE is absent: it has no wheel for ARM Linux")
    unversioned, outdated = differences(measure(job), RECORDED[job])
    assert not unversioned, "Raise the version of the first of these in the pipeline."
    assert not outdated, "Record the new versions: python tests/recipes/fingerprints.py"


def stretched(size, edges):
    return build_graph(size, edges._replace(weights=1.01 * edges.weights))


def shortened(layout, step):
    return quantised(layout, step / 0.9)


def doubled(centred, gram=Centred.gram):
    return 2 * gram(centred)


@pytest.mark.parametrize(
    ("name", "changed", "job", "stage"),
    [
        ("isodask.recipes.graph.build_graph", stretched, "le", "graph"),
        ("isodask.recipes.paths.quantised", shortened, "16 bits", "eigen"),
        ("isodask_stages.preparation.centred.Centred.gram", doubled, "wide", "moments"),
        ("isodask.recipes.eigen.linear.principal._PRECISIONS", COARSER, "iterated", "eigen"),
    ],
)
def test_a_changed_stage_is_noticed(name, changed, job, stage, monkeypatch):
    monkeypatch.setattr(name, changed)
    assert stage in differences(measure(job), RECORDED[job])[0]


def test_every_stage_has_a_fingerprint():
    stages = {stage.name for recipe in RECIPES.values() for stage in recipe.stages}
    recorded = {name for job in RECORDED.values() for name in job}
    assert recorded == stages | {"input", "normalize", "pca", "refits", "quality", "evaluate"}
