"""Pseudotime: each row's distance from a root along the shape, as a share of the farthest's."""

from dataclasses import replace

import numpy as np

from isodask.models.geodesics import whole_graph
from isodask.models.model import Model
from isodask.models.placing import TrainingMap
from isodask.models.rules.local import Diffusion
from isodask.models.rules.scaling import Geodesic
from isodask_stages.arrays import Array, Rows
from isodask_stages.diffusion import accumulated_distances
from isodask_stages.errors import InputError
from isodask_stages.paths.dijkstra import anchors


def root_among(model: Model, rows: Array) -> int:
    """The one of these rows that lies nearest to their median in the map."""
    embedding = model.embedding
    rows = rows[embedding.vertices[rows] >= 0]
    if not len(rows):
        raise InputError("The root is no row of the map. Give one that was not dropped.")
    vertices = embedding.vertices[rows]
    places = embedding.coordinates[vertices]
    distances = np.linalg.norm(places - np.median(places, axis=0), axis=1)
    # Two rows are equally far from their median. Neither rounding nor the rows' order may decide.
    is_nearest = distances <= distances.min() * (1 + 1e-9)
    return int(rows[is_nearest][vertices[is_nearest].argmin()])


class Clock:
    """The pseudotimes from one training row. They are NaN where no walk leads from it."""

    def __init__(self, model: Model, root: int) -> None:
        self.model = model
        self.root = root
        self._vertex = model.embedding.vertices[root]
        rule = model.rule
        if isinstance(rule, Diffusion):
            self._distances = self._by_diffusion(rule, model.embedding.coordinates, rule.components)
        else:
            self._distances = anchors(whole_graph(model), np.array([self._vertex])).distances
        self._longest = np.nanmax(self._distances) or 1.0
        self.of_vertices = self._distances / self._longest

    def of_training_rows(self) -> Array:
        return self.model.embedding.per_row(self.of_vertices)

    def of_new_rows(self, training: TrainingMap, rows: Rows) -> Array:
        """Of prepared rows. One beyond the farthest training row gets 1."""
        return np.clip(self._distances_to(training, rows) / self._longest, 0, 1)

    def _distances_to(self, training: TrainingMap, rows: Rows) -> Array:
        rule = self.model.rule
        if isinstance(rule, Diffusion):
            (coordinates,) = rule.place(training, [rows])
            nearest = training.neighbors(rows).vertices[:, 0]
            return self._by_diffusion(rule, coordinates, rule.components[nearest])
        if isinstance(rule, Geodesic):
            lists = training.neighbors(rows)
            through = self._distances[lists.indices()] + lists.distances
            return through.min(axis=1, where=lists.is_listed(), initial=np.inf)
        # A repaired or supervised graph has no edges for a new row. Its rule combines the training
        # rows' distances, as it does their coordinates.
        (combined,) = rule.place(replace(training, coordinates=self._distances[:, None]), [rows])
        return combined[:, 0]

    def _by_diffusion(self, rule: Diffusion, coordinates: Array, components: Array) -> Array:
        own = rule.components[self._vertex]
        steps = coordinates - self.model.embedding.coordinates[self._vertex]
        distances = accumulated_distances(steps, rule.piece_values[own])
        return np.where(components == own, distances, np.nan)
