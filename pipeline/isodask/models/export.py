"""The embedded graph as NetworkX and Gephi know it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph, places_in
from isodask_stages.paths.scipy_networkx import to_networkx

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def network(state: Mapping[str, Any], labels: Array | None = None) -> Any:
    """A node for each row, numbered from 0. A copy hangs on its first row by an edge of weight
    0, and a denoised row has no edges."""
    vertices, coordinates = state["vertices"], state["coordinates"]
    rows = np.flatnonzero(vertices >= 0)
    first = rows[np.unique(vertices[rows], return_index=True)[1]]
    kept = state.get("kept", np.arange(len(first)))
    graph = to_networkx(Graph(*(state[name] for name in Graph._fields)), first[kept])
    removed = places_in(kept, len(first)) < 0
    for row, vertex in zip(rows.tolist(), vertices[rows].tolist(), strict=True):
        about = {f"dim{axis}": x for axis, x in enumerate(coordinates[vertex].tolist(), 1)}
        if "denoised" in state:
            about["denoised"] = bool(removed[vertex])
        if labels is not None:
            about["class"] = _NOT_IN_XML.sub("\ufffd", str(labels[row]))
        graph.add_node(row, **about)
        if row != first[vertex]:
            graph.add_edge(int(first[vertex]), row, weight=0.0)
    return graph
