"""A fit's vertices sorted into cells, for the search that skips most pairs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isodask.store.results import StepResult
from isodask_stages.arrays import Array, equal_part
from isodask_stages.native.lanes import empty_lanes
from isodask_stages.neighbors.cells import Cells, Shard, nearest_centres
from isodask_stages.neighbors.lists import NeighborLists, Tags
from isodask_stages.neighbors.pruned import group_queries, needs_shard, search_shard
from isodask_stages.neighbors.sketch import Sketcher


class ArrangedCells(NamedTuple):
    sketcher: Sketcher
    cells: Cells
    shards: int


@dataclass(frozen=True)
class StoredIndex:
    arranged: StepResult[ArrangedCells]
    shards: StepResult[Shard]


@dataclass
class Index:
    """An opened index. It holds one shard at a time."""

    stored: StoredIndex
    power: int
    _recent: dict[int, Shard] = field(default_factory=dict)

    @cached_property
    def sketcher(self) -> Sketcher:
        return self.stored.arranged.read.sketcher

    @cached_property
    def cells(self) -> Cells:
        return self.stored.arranged.read.cells

    def shard(self, number: int) -> Shard:
        shard = self._recent.get(number)
        if shard is None:
            self._recent = {}
            shard = self.stored.shards.load(number)
            packs = empty_lanes(len(shard.packs), np.float32)
            packs[:] = shard.packs
            shard = shard._replace(packs=packs)
            self._recent = {number: shard}
        return shard

    def band(self, shard: int, part: int, parts: int) -> tuple[Array, Array, Array]:
        """One of several equal parts of a shard: its vertices, their rows, and their cells."""
        vertices = self.cells.vertices_of(shard)
        own = self.cells.of_shard(shard)
        homes = np.repeat(own, np.diff(self.cells.starts[own.start : own.stop + 1]))
        band = equal_part(len(vertices), part, parts)
        return vertices[band], self.shard(shard).rows[band].copy(), homes[band]

    def search(
        self,
        rows: Array,
        row_tags: Tags,
        tags: Tags,
        lists: NeighborLists,
        homes: Array | None = None,
    ) -> None:
        """Fill `lists` with the vertices nearest to prepared rows. `homes` has their cells, if
        those are known.

        Each query searches its own shard first, as that shrinks its radius the most.
        """
        cells = self.cells
        sketches = self.sketcher(rows)
        if homes is None:
            homes = nearest_centres(sketches, cells.centres)[0]
        rounding = self.sketcher.rounding(sketches)
        queries = group_queries(cells, rows, sketches, rounding, homes, row_tags, lists)
        own = np.searchsorted(cells.shard_starts, queries.homes, "right") - 1
        offsets = cells.centres - cells.centres[queries.homes].mean(axis=0)
        away = np.add.reduceat(np.abs(offsets).sum(axis=1), cells.shard_starts[:-1])
        nearest_first = np.argsort(away / np.diff(cells.shard_starts)).tolist()

        def visit(number: int, chosen: Array) -> None:
            groups = np.flatnonzero(chosen)
            if needs_shard(cells, number, queries, groups):
                search_shard(cells, number, self.shard(number), tags, queries, groups, self.power)

        for number in np.unique(own).tolist():
            visit(number, own == number)
        for number in nearest_first:
            visit(number, own != number)
