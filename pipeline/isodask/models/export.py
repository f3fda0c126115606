"""The embedded graph as NetworkX and Gephi know it."""

import re
from typing import Any

import numpy as np

from isodask.models.model import Model
from isodask_stages.arrays import Array
from isodask_stages.paths.scipy_networkx import to_networkx

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def network(model: Model, labels: Array | None = None) -> Any:
    """A node for each row, numbered from 0. A copy hangs on its first row by an edge of weight
    0, and a denoised row has no edges."""
    assert model.graph is not None
    vertices = model.embedding.vertices
    coordinates = model.embedding.coordinates
    rows = np.flatnonzero(vertices >= 0)
    first = rows[np.unique(vertices[rows], return_index=True)[1]]
    joined = first if model.kept is None else first[model.kept]
    graph = to_networkx(model.graph, joined)
    for row, vertex in zip(rows.tolist(), vertices[rows].tolist(), strict=True):
        about = {f"dim{axis}": x for axis, x in enumerate(coordinates[vertex].tolist(), 1)}
        if model.marks:
            about["denoised"] = bool(model.marks.denoised[vertex])
        if labels is not None:
            about["class"] = _NOT_IN_XML.sub("\ufffd", str(labels[row]))
        graph.add_node(row, **about)
        if row != first[vertex]:
            graph.add_edge(int(first[vertex]), row, weight=0.0)
    return graph
