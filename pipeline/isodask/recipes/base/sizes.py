"""The arrays that several stages hold, sized from the input's shape alone. A stage's cost counts
how many of each it may hold at once."""

import math
from dataclasses import dataclass, replace

import numpy as np

from isodask.inputs.chunks import Shape
from isodask.inputs.points import GRAM_VALUES
from isodask.inputs.searching import may_have_index
from isodask.settings.groups import Settings
from isodask_stages.arrays import whole_groups
from isodask_stages.batches import BATCH_ROW_BYTES, whole_batches
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.distances.formulas import FORMULAS
from isodask_stages.layouts import LISTED_FOR_A_PERPLEXITY
from isodask_stages.neighbors.choice import widest_sketch
from isodask_stages.thresholds import THRESHOLDS

MB = 1e6
#: The user is told of a larger need for disk.
ANNOUNCED_DISK = 1000 * MB
#: Bytes of one number.
FLOAT64 = 8.0
#: Bytes of a neighbour in a list or of an edge in a graph: a vertex and a distance.
NEIGHBOR = 12.0
#: What importing these libraries takes.
SCIPY = NETWORKX = 40 * MB
PANDAS = MATPLOTLIB = 110 * MB
SCIKIT_LEARN = 150 * MB
#: A search within a radius starts with lists this long, and quadruples them while any is full.
FIRST_CAPACITY = 32
#: `auto` starts with this many landmarks, and the plan assumes that it ends with four times more.
FIRST_LANDMARKS, _USUAL_AUTO = 256, 4
#: So many leave the stress within about 1% of the least.
_STRESS_LANDMARKS = 1024


def listed_neighbors(settings: Settings) -> int:
    """t-SNE has its k only for its start."""
    if settings.takes("perplexity"):
        return max(settings.neighbors, math.ceil(LISTED_FOR_A_PERPLEXITY * settings.perplexity))
    return settings.neighbors


def source_count(vertices: int, settings: Settings) -> int:
    """The vertices that distances are measured from. For `auto`, those that it starts with."""
    if settings.landmarks != "auto":
        return min(int(settings.landmarks or vertices), vertices)
    count = max(FIRST_LANDMARKS, 1 << (8 * int(settings.dims)).bit_length())
    if settings.algorithm.family == "stress":  # It adds none later.
        count = max(count, _STRESS_LANDMARKS)
    if 2 * count >= vertices:
        return vertices
    return count


def positive_pairs(dims: int) -> int:
    """The leading eigenpairs that are found among the landmarks. It is rounded up, so that a few
    more dimensions need no other factors. Many axes converge far sooner with more spare ones."""
    if dims + 2 <= 16:
        return 16
    return whole_groups(3 * dims)


def starting_landmarks(vertices: int, dims: int) -> int:
    """For the first guess of an exact solution. They cost far less than the passes they save."""
    for_the_rows = min(vertices // 32, 1024)
    for_the_axes = min(vertices // 8, 12 * positive_pairs(dims))
    count = whole_batches(max(for_the_rows, for_the_axes))
    return min(vertices, max(THRESHOLDS.starting_landmarks, count))


def first_dtype(vertices: int, settings: Settings) -> str:
    """The type that shortest paths are tried in. A few cost too little for float32 to pay."""
    if vertices * source_count(vertices, settings) <= THRESHOLDS.whole_vertices**2:
        return "float64"
    return "float32"


@dataclass(frozen=True)
class Sizes:
    """Counts, and then sizes in bytes."""

    shape: Shape
    #: The vertices: the distinct rows that are fitted to.
    n: int
    settings: Settings

    @property
    def projected(self) -> "Sizes":
        """As the method itself sees them, after any `pca`."""
        if not self.settings.pca:
            return self
        rest = replace(self.settings, pca=None, scale="none", normalize="none", missing="error")
        return Sizes(self.shape.projected(self.settings.pca), self.n, rest)

    @property
    def d(self) -> int:
        """For a share of the variance, a guess."""
        return int(self.settings.dims) or min(self.shape.features, 50)

    @property
    def k(self) -> int:
        """The neighbours in a list."""
        k = FIRST_CAPACITY if self.settings.radius else listed_neighbors(self.settings)
        if self.settings.algorithm.denoises:
            return max(k, DENOISING.strength_neighbors)
        return k

    @property
    def sources(self) -> int:
        """For `auto`, a guess."""
        count = source_count(self.n, self.settings)
        if self.settings.landmarks == "auto":
            return min(self.n, _USUAL_AUTO * count)
        return count

    @property
    def is_exact(self) -> bool:
        return self.sources == self.n

    @property
    def is_whole(self) -> bool:
        """Whether one task holds all of S."""
        return self.is_exact and self.n <= THRESHOLDS.whole_vertices

    @property
    def landmarks(self) -> int:
        if self.is_exact:
            return starting_landmarks(self.n, self.d)
        return self.sources

    @property
    def may_have_index(self) -> bool:
        searches = self.settings.takes("neighbors")
        return searches and may_have_index(self.shape, self.n, self.settings.distance)

    @property
    def distance(self) -> int:
        """One that is stored."""
        if self.settings.algorithm.family != "geodesic":
            return int(FLOAT64)
        return np.dtype(first_dtype(self.n, self.settings)).itemsize

    @property
    def column(self) -> float:
        """A number for each vertex."""
        return FLOAT64 * self.n

    @property
    def row(self) -> float:
        """A number for each feature."""
        return FLOAT64 * self.shape.features

    @property
    def coordinates(self) -> float:
        return self.column * self.d

    @property
    def lists(self) -> float:
        return NEIGHBOR * self.n * self.k + self.column

    @property
    def graph(self) -> float:
        """With each listed neighbour as an edge in both directions."""
        return 2 * self.lists

    @property
    def batch(self) -> float:
        """Every vertex's distances from one batch of sources."""
        return BATCH_ROW_BYTES * self.n

    @property
    def chunk(self) -> float:
        """The fullest, as it is stored."""
        shape = self.shape
        if shape.sparse:
            return 2 * FLOAT64 * max(shape.fullest, (shape.entries or 0) / shape.chunks)
        return shape.itemsize * min(shape.rows, shape.step) * shape.features

    @property
    def tile(self) -> float:
        """In float64. All the long rows of a sparse chunk may be in one tile."""
        if self.shape.sparse:
            return self.chunk
        return self.row * min(self.n, self.shape.tile)

    @property
    def indexed_row(self) -> float:
        """A row with its sketch, where there may be an index."""
        if not self.may_have_index:
            return 0
        return self.row + FLOAT64 * widest_sketch(self.shape.features)

    @property
    def shard(self) -> float:
        return self.indexed_row * min(self.n, self.shape.step)

    @property
    def reading(self) -> float:
        """Taking a tile of the vertices: the last chunk, the next, and the rows on their way."""
        metric = self.settings.column_metric
        memory = 3 * (self.chunk + self.tile + self.column)
        if self.shape.sparse and metric.power == 1:
            memory += SCIKIT_LEARN
        elif self.shape.sparse or not (metric.power or metric.name in FORMULAS):
            memory += SCIPY
        if metric.name in FORMULAS or self.settings.normalize == "clr":
            memory += 3 * self.tile  # As entries, or as shares and their logarithms.
        if metric.whitens:
            memory += self.row * self.shape.features
        return memory

    @property
    def searching(self) -> float:
        """A search for some rows' neighbours, by all pairs or in an index, without its lists."""
        each_pair = NEIGHBOR  # A bound, and its place among the candidates.
        if self.shape.sparse:
            each_pair = 5 * FLOAT64  # With the sparse product.
        elif not self.settings.distance.power:
            each_pair = 2 * FLOAT64  # The distance, and its checks.
        all_pairs = self.tile + each_pair * min(self.n, self.shape.tile) ** 2
        return self.reading + self.column + max(all_pairs, 2 * self.shard)

    @property
    def grams(self) -> float:
        """Some rows' neighbours, or their Gram matrices, in four copies."""
        values = self.n * self.k * max(self.k, self.shape.row_values)
        return self.reading + 4 * FLOAT64 * min(GRAM_VALUES, values)
