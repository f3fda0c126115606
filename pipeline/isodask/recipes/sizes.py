"""The sizes of the arrays that several stages hold, projected from the input's shape alone."""

from dataclasses import dataclass

from isodask.inputs.chunks import Shape
from isodask.inputs.points import GRAM_VALUES
from isodask.settings.groups import Settings
from isodask_stages.denoise.repair import STRENGTH_K
from isodask_stages.metrics import METRICS
from isodask_stages.native.lanes import LANES
from isodask_stages.neighbors import tree
from isodask_stages.triangle import Triangle

MB = 1e6
#: Bytes of one number.
FLOAT32, FLOAT64, INT32, INT64 = 4.0, 8.0, 4.0, 8.0
#: Bytes of a neighbour in a list or of an edge in a graph: a vertex and a distance.
NEIGHBOR = INT32 + FLOAT64
#: What importing these libraries takes.
SCIPY, PANDAS, MATPLOTLIB, SCIKIT_LEARN = 40 * MB, 110 * MB, 110 * MB, 150 * MB
#: A search within a radius starts with lists this long, and quadruples them while any is full.
FIRST_CAPACITY = 32


@dataclass(frozen=True)
class Sizes:
    """Counts, and then sizes in bytes."""

    shape: Shape
    #: The vertices: the distinct rows that are fitted to.
    n: int
    settings: Settings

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
    def triangle(self) -> Triangle:
        return Triangle.of(self.n, self.settings.landmarks)

    @property
    def has_tree(self) -> bool:
        return not self.shape.sparse and tree.suits(self.n, self.shape.features)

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
    def tree(self) -> float:
        """The rows in a k-d tree's order, their vertices, and a node for every four of them."""
        row = FLOAT64 * self.shape.features
        return self.has_tree * self.n * (row + INT32 + (2 * row + 2 * INT64) / 4)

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
        # Sparse rows need SciPy, and for their Manhattan distances scikit-learn.
        library = SCIKIT_LEARN if METRICS[self.settings.metric].power == 1 else SCIPY
        row_numbers = 4 * INT64 * self.n  # Each vertex's, and three arrays that sort them.
        chunks = 3 * self.chunk  # The last, the next, and the rows taken from them.
        return library * self.shape.sparse + row_numbers + chunks + 2 * self.tile

    @property
    def searching(self) -> float:
        """A search for some rows' neighbours, without its lists."""
        if self.has_tree:
            tags_and_row_numbers = self.n * (4 * INT32 + 4 * INT64)
            return 2 * self.tree + tags_and_row_numbers
        bound, candidate = FLOAT32, (2 * INT32 + FLOAT32) / 2  # At most half are candidates.
        sparse_product = (FLOAT64 + INT64 + 2 * FLOAT64) * self.shape.sparse
        pairs = min(self.n, self.shape.tile) ** 2
        return self.reading + 2 * self.tile + pairs * (bound + candidate + sparse_product)

    @property
    def grams(self) -> float:
        """A batch of neighbours' rows or of their Gram matrices, in four copies."""
        values = self.n * self.k * max(self.k, self.shape.row_values)
        return self.reading + 4 * FLOAT64 * min(GRAM_VALUES, values)
