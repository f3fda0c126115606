"""The sizes of the arrays that several stages hold, projected from the input's shape alone."""

from dataclasses import dataclass, replace

from isodask.inputs.chunks import Shape
from isodask.inputs.points import GRAM_VALUES
from isodask.inputs.searching import QUERY_ROWS
from isodask.settings.groups import Settings
from isodask_stages.denoise.repair import STRENGTH_K
from isodask_stages.metrics import Metric
from isodask_stages.native.lanes import LANES
from isodask_stages.neighbors.choice import widest_sketch
from isodask_stages.thresholds import THRESHOLDS

MB = 1e6
#: The user is told of a larger need for disk.
ANNOUNCED_DISK = 1000 * MB
#: Bytes of one number.
FLOAT32, FLOAT64, INT32, INT64 = 4.0, 8.0, 4.0, 8.0
#: Bytes of a neighbour in a list or of an edge in a graph: a vertex and a distance.
NEIGHBOR = INT32 + FLOAT64
#: What importing these libraries takes.
SCIPY, PANDAS, MATPLOTLIB, SCIKIT_LEARN = 40 * MB, 110 * MB, 110 * MB, 150 * MB
#: A search within a radius starts with lists this long, and quadruples them while any is full.
FIRST_CAPACITY = 32
#: `auto` starts with this many landmarks, and the plan assumes that it ends with four times more.
FIRST_LANDMARKS, _USUAL_AUTO = 256, 4


def source_count(vertices: int, settings: Settings) -> int:
    """The vertices that distances are measured from. For `auto`, those that it starts with."""
    if settings.landmarks != "auto":
        return min(int(settings.landmarks or vertices), vertices)
    count = max(FIRST_LANDMARKS, 1 << (8 * int(settings.dims)).bit_length())
    return count if 2 * count < vertices else vertices


def starting_landmarks(vertices: int) -> int:
    """For the first guess of an exact solution. They cost far less than the pass they save."""
    return min(vertices, max(THRESHOLDS.starting_landmarks, LANES * min(vertices // 1024, 16)))


def first_dtype(vertices: int, settings: Settings) -> str:
    """The type that shortest paths are tried in."""
    return (
        "float64"
        if vertices * source_count(vertices, settings) <= THRESHOLDS.float64_entries
        else "float32"
    )


def may_have_index(shape: Shape, vertices: int, metric: Metric) -> bool:
    bounded = bool(metric.power) and not metric.is_precomputed
    return bounded and not shape.sparse and vertices >= THRESHOLDS.indexed_vertices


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
        return min(FIRST_CAPACITY if self.settings.radius else self.settings.neighbors, self.n)

    @property
    def listed(self) -> int:
        """The neighbours that are searched for. Denoising may need more than the graph."""
        return max(self.k, STRENGTH_K) if self.settings.algorithm.denoises else self.k

    @property
    def edges(self) -> float:
        """In both directions. Fewer of the neighbours are mutual in high dimension."""
        return self.n * self.k * (1.2 if self.shape.features < 5 else 1.45)

    @property
    def most_edges(self) -> float:
        """When no two vertices list each other."""
        return 2 * self.n * self.k

    @property
    def sources(self) -> int:
        """For `auto`, a guess."""
        guess = _USUAL_AUTO * source_count(self.n, self.settings)
        return (
            min(self.n, guess)
            if self.settings.landmarks == "auto"
            else source_count(self.n, self.settings)
        )

    @property
    def is_exact(self) -> bool:
        return self.sources == self.n

    @property
    def landmarks(self) -> int:
        return starting_landmarks(self.n) if self.is_exact else self.sources

    @property
    def dtype(self) -> str:
        geodesic = self.settings.algorithm.family == "geodesic"
        return first_dtype(self.n, self.settings) if geodesic else "float64"

    @property
    def may_have_index(self) -> bool:
        searches = self.settings.takes("neighbors")
        return searches and may_have_index(self.shape, self.n, self.settings.distance)

    @property
    def coordinates(self) -> float:
        return FLOAT64 * self.n * self.d

    @property
    def lists(self) -> float:
        return NEIGHBOR * self.n * self.listed

    @property
    def graph(self) -> float:
        return INT64 * self.n + NEIGHBOR * self.edges

    @property
    def sweep(self) -> float:
        """Every vertex's distances from one batch of sources, in float32."""
        return FLOAT32 * self.n * LANES

    @property
    def indexed_row(self) -> float:
        """A row in a shard, with its sketch and that's share of the empty lanes."""
        metric = self.settings.distance
        unchanged = (self.settings.scale, self.settings.normalize) == ("none", "none")
        unchanged &= not (metric.row_map or metric.is_weighted)
        value = FLOAT32 if unchanged and self.shape.itemsize <= FLOAT32 else FLOAT64
        return value * self.shape.features + 1.15 * FLOAT32 * (
            widest_sketch(self.shape.features) + 1
        )

    @property
    def shard(self) -> float:
        return self.indexed_row * min(self.n, 1.25 * self.shape.step)

    @property
    def long_rows(self) -> float:
        """What the fullest chunk of sparse rows holds beyond the average. It may be in one tile."""
        usual = min(self.shape.rows, self.shape.step) * self.shape.row_values
        return FLOAT64 * max(0, 2 * self.shape.fullest - usual)

    @property
    def tile(self) -> float:
        return FLOAT64 * min(self.n, self.shape.tile) * self.shape.row_values + self.long_rows

    @property
    def chunk(self) -> float:
        shape = self.shape
        value = FLOAT64 if shape.sparse else shape.itemsize
        return value * min(shape.rows, shape.step) * shape.row_values + self.long_rows

    @property
    def reading(self) -> float:
        """Opening the vertices, and taking a tile of them."""
        metric, library = self.settings.column_metric, 0.0
        if self.shape.sparse and metric.power == 1:
            library = SCIKIT_LEARN
        elif self.shape.sparse or not metric.power:
            library = SCIPY
        whitening = FLOAT64 * self.shape.features**2 if metric.whitens else 0
        row_numbers = 4 * INT64 * self.n  # Each vertex's, and three arrays that sort them.
        chunks = 3 * self.chunk  # The last, the next, and the rows taken from them.
        return library + whitening + row_numbers + chunks + 2 * self.tile

    @property
    def searching(self) -> float:
        """A search for some rows' neighbours, without its lists."""
        if self.settings.distance.power:
            bound, candidate = FLOAT32, (2 * INT32 + FLOAT32) / 2  # At most half are candidates.
            each_pair = bound + candidate
            if self.shape.sparse:
                each_pair += FLOAT64 + INT64 + 2 * FLOAT64  # The sparse product.
        else:
            each_pair = 2 * FLOAT64  # The distance, and its checks.
        all_pairs = 2 * self.tile + each_pair * min(self.n, self.shape.tile) ** 2
        if not self.may_have_index:
            return self.reading + all_pairs
        queries, features = min(self.n, self.shape.step, QUERY_ROWS), self.shape.features
        rows_and_sketches = FLOAT64 * queries * (features + 2 * widest_sketch(features))
        tags_and_order = 3 * INT32 * self.n
        return self.reading + max(all_pairs, self.shard + rows_and_sketches) + tags_and_order

    @property
    def grams(self) -> float:
        """A batch of neighbours' rows or of their Gram matrices, in four copies."""
        values = self.n * self.k * max(self.k, self.shape.row_values)
        return self.reading + 4 * FLOAT64 * min(GRAM_VALUES, values)
