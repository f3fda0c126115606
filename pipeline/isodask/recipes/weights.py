"""The weights stage of LLE and its variants: how each row relates to its neighbours."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isodask.inputs.points import GRAM_VALUES
from isodask.inputs.stored_lists import StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, NEIGHBOR, SCIPY, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import pass_tasks
from isodask_stages import alignment
from isodask_stages.arrays import Array, ceil_div, equal_part
from isodask_stages.sparse_products import Compressed
from isodask_stages.thresholds import THRESHOLDS
from isodask_stages.weights import barycentric

#: The most entries in the forms of one band's patches.
_BAND_VALUES = GRAM_VALUES // 4
#: So many take about as long as another stage's work on one vertex.
_ENTRIES_FOR_A_ROW = 32


@dataclass(frozen=True)
class Patches:
    """Each vertex with its neighbours, in bands that tasks share."""

    stored_points: StoredPoints
    lists: StoredLists

    @property
    def bands(self) -> int:
        size = self.stored_points.size
        entries = size * (self.lists.count + 1) ** 2
        for_memory = ceil_div(entries, _BAND_VALUES)
        for_two_cores = min(2, entries // (_ENTRIES_FOR_A_ROW * THRESHOLDS.band_rows))
        return min(size, max(pass_tasks(self.stored_points), for_memory, for_two_cores))

    def of(self, band: int) -> Array:
        """patches × (k + 1), each with its own vertex first."""
        span = equal_part(self.stored_points.size, band, self.bands)
        own = np.arange(span.start, span.stop, dtype=np.int32)
        return np.c_[own, self.lists.vertices()[span]]

    def grams(self, patches: Array) -> Array:
        parts = self.stored_points.open().own_grams(patches[:, 0], patches[:, 1:])
        return np.concatenate(list(parts))

    def aligned(self, patches: Array, forms: Array) -> Compressed:
        """A band's part of the alignment matrix. A form counts once for each copy of its row."""
        counts = self.stored_points.vertices.read.counts[patches[:, 0]]
        weighted = forms * counts[:, None, None]
        return Compressed.of_rows(alignment.summed(weighted, patches, self.stored_points.size))


class Reconstruction(NamedTuple):
    #: vertices × k: the weights that best rebuild each from its neighbours.
    weights: Array


class Thicknesses(NamedTuple):
    values: Array


def rebuild_rows(band: int, patches: Patches, regularisation: float) -> Reconstruction:
    return Reconstruction(barycentric(patches.grams(patches.of(band)), regularisation))


def align_tangents(band: int, patches: Patches, dims: int) -> Compressed:
    """As in scikit-learn, a row is no member of its own patch. But one that is in no other patch
    would then be free to lie anywhere, and would take an axis for itself."""
    own = patches.of(band)
    is_unlisted = ~np.isin(own[:, 0], patches.lists.vertices())
    forms = alignment.tangent_forms(patches.grams(own), dims, is_unlisted)
    return patches.aligned(own, forms)


def align_hessians(band: int, patches: Patches, dims: int) -> Compressed:
    own = patches.of(band)
    return patches.aligned(own, alignment.hessian_forms(patches.grams(own), dims))


def measure_thicknesses(band: int, patches: Patches, dims: int) -> Thicknesses:
    return Thicknesses(alignment.thicknesses(patches.grams(patches.of(band)), dims))


def align_weights(band: int, patches: Patches, usual_thickness: float) -> Compressed:
    own = patches.of(band)
    return patches.aligned(own, alignment.modified_forms(patches.grams(own), usual_thickness))


def _cost(sizes: Sizes) -> Cost:
    return Cost(sizes.grams + 2 * sizes.lists, disk=sizes.lists)


def _alignment_cost(sizes: Sizes) -> Cost:
    """Each band stores where every vertex's entries start."""
    entries = sizes.n * (sizes.k + 1) ** 2
    bands = 2 + sizes.shape.chunks + entries / _BAND_VALUES
    task = SCIPY + sizes.grams + 2 * sizes.lists + 10 * FLOAT64 * min(entries, _BAND_VALUES)
    return Cost(task, disk=NEIGHBOR * entries + bands * sizes.column)


WEIGHTS = Stage("weights", 4, _cost)
ALIGNMENT = replace(WEIGHTS, array_cost=_alignment_cost)
