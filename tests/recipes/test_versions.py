"""A store serves stale results if a stage's output changes and its version does not."""

import json

import pytest

from isodask.recipes import graph
from isodask.recipes.methods import RECIPES
from recipes.fingerprints import JOBS, RECORD, differences, measure

RECORDED = json.loads(RECORD.read_text())


@pytest.mark.parametrize("job", JOBS)
def test_no_stage_changes_its_output_without_its_version(job):
    unversioned, outdated = differences(measure(job), RECORDED[job])
    assert not unversioned, "Raise the version of the first of these in the pipeline."
    assert not outdated, "Record the new versions: python tests/recipes/fingerprints.py"


def test_a_changed_stage_is_noticed(monkeypatch):
    build = graph.build_graph

    def stretched(size, edges):
        return build(size, edges._replace(weights=1.01 * edges.weights))

    monkeypatch.setattr(graph, "build_graph", stretched)
    assert "graph" in differences(measure("le"), RECORDED["le"])[0]


def test_every_stage_has_a_fingerprint():
    stages = {stage.name for recipe in RECIPES.values() for stage in recipe.stages}
    recorded = {name for job in RECORDED.values() for name in job}
    assert recorded == stages | {"input", "normalize", "pca", "quality", "evaluate"}
