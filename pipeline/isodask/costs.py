"""What each stage will need, in bytes, projected from the input's shape alone.

benchmarks/budgets.py checks these projections against measured runs.
"""

from dataclasses import dataclass
from pathlib import Path

from isodask.chunks import Shape
from isodask.recipes.classical import product_tasks
from isodask.recipes.geodesic import first_dtype
from isodask.recipes.linear import DIRECT_SIDE, krylov_memory, scatter_tasks
from isodask.recipes.search import FIRST_ROOM, band_count
from isodask.settings import METHODS, SUPERVISED, Products, Settings
from isodask_stages import tree
from isodask_stages.centering import SAMPLED_PAIRS, pivots
from isodask_stages.denoise import STRENGTH_K
from isodask_stages.eigen import block_width
from isodask_stages.paths import CONTRACT_FROM
from isodask_stages.triangle import Triangle

MB = 1e6
_PASSES = 3


@dataclass(frozen=True)
class Cost:
    #: Of one of the tasks that run side by side.
    task: float
    #: Of the largest task that runs alone.
    alone: float
    disk: float

    @property
    def memory(self) -> float:
        return max(self.task, self.alone)


@dataclass(frozen=True)
class _Job:
    shape: Shape
    n: int
    s: Settings

    @property
    def d(self) -> int:
        return int(self.s.dims) or min(self.shape.features, 50)

    @property
    def k(self) -> int:
        return min(FIRST_ROOM if self.s.radius else self.s.neighbors, self.n)

    @property
    def edges(self) -> float:
        """In both directions. Fewer of the neighbours are mutual in high dimension."""
        return self.n * self.k * (1.2 if self.shape.features < 5 else 1.45)

    @property
    def has_tree(self) -> bool:
        return not self.shape.sparse and tree.suits(self.n, self.shape.features)

    @property
    def long_rows(self) -> float:
        """What the fullest chunk of sparse rows holds beyond the average. It may be in one tile."""
        shape = self.shape
        return max(0.0, 16.0 * shape.fullest - 8 * min(shape.rows, shape.step) * shape.row_values)

    @property
    def tile(self) -> float:
        return 8.0 * min(self.n, self.shape.tile) * self.shape.row_values + self.long_rows

    @property
    def chunk(self) -> float:
        size = 8 if self.shape.sparse else self.shape.itemsize
        return size * min(self.shape.rows, self.shape.step) * self.shape.row_values + self.long_rows

    @property
    def reading(self) -> float:
        """Opening the vertices, and taking a tile of them."""
        library = 150 * MB if self.s.metric == "manhattan" else 40 * MB
        return library * self.shape.sparse + 32 * self.n + 3 * self.chunk + 2 * self.tile

    @property
    def searching(self) -> float:
        if self.has_tree:
            return self.n * (60 + 24 * self.shape.features)
        side = min(self.n, self.shape.tile)
        return self.reading + 2 * self.tile + side**2 * (44 if self.shape.sparse else 10)

    @property
    def grams(self) -> float:
        return self.reading + min(
            130 * MB, 40.0 * self.n * self.k * max(self.k, self.shape.row_values)
        )


def _input(job: _Job) -> Cost:
    shape, n = job.shape, job.shape.rows
    data = n * shape.features * shape.itemsize
    if shape.entries is not None:
        data = shape.entries * (shape.itemsize + 4) + 8 * n
    task = job.reading + job.tile + 64 * shape.features
    alone = task + (250 * MB if job.s.missing == "median" and data > 30 * MB else 0)
    if job.s.is_linear:
        return Cost(task, alone, data + 16 * n)
    sample = 110 * MB * min(1, job.n / 2048) ** 2 if job.s.method in SUPERVISED else 0
    planted = job.n * (12 * shape.features + 6) if job.has_tree else 0
    return Cost(task, max(alone + sample, 130 * n + 3 * planted), data + 72 * n + planted)


def _neighbors(job: _Job) -> Cost:
    k = max(job.k, STRENGTH_K) if job.s.method == "snn-isomap" else job.k
    lists, bands = 12.0 * job.n * k, band_count(job.shape, job.n)
    stored = lists * (2 if job.has_tree or job.s.metric == "precomputed" else 1 + bands)
    task = (
        job.searching + 2 * lists / bands + (5 * job.tile if job.s.metric == "precomputed" else 0)
    )
    if job.s.method in SUPERVISED:
        return Cost(task, 9 * lists, 2 * stored + lists)
    return Cost(task, 2.5 * lists, stored)


def _graph(job: _Job) -> Cost:
    listed = max(job.k, STRENGTH_K) if job.s.method == "snn-isomap" else job.k
    building = job.n * (12 * listed + 55 * job.k + 40)
    return Cost(0, building + job.searching, 12 * job.edges + 12 * job.n)


def _denoise(job: _Job) -> Cost:
    lists = job.n * STRENGTH_K
    return Cost(8 * lists + 30 * MB, 25 * lists + 90 * job.edges + 700 * job.n + job.searching, 0)


def _generalize(job: _Job) -> Cost:
    task = job.n * (16 * STRENGTH_K + 16 * job.d) + 25 * job.edges + job.grams + job.searching
    return Cost(task, 0, job.n * (9 + 8 * job.d))


def _scaling(job: _Job, first: str) -> dict[str, Cost]:
    """The stages from squared distances on. `first` is `paths` or `distances`."""
    n, m, width = job.n, min(job.s.landmarks or job.n, job.n), block_width(job.d)
    triangle = Triangle(n, m)
    size = 4 if first == "paths" and first_dtype(triangle) == "float32" else 8
    # Memory allows for paths in float64, as only the solution shows whether they are needed.
    block, sample = 8 * n * triangle.width, (8 + size) * min(SAMPLED_PAIRS, triangle.entries)
    sketch = size * m * len(pivots(triangle))
    disk: float = size * triangle.entries + sketch + sample + 4 * m * triangle.blocks + 12 * n
    if first == "distances":
        squares = Cost(5 * block + job.reading + 2 * job.tile, 0, disk)
    else:
        arranging = job.edges * (100 if m >= CONTRACT_FROM else 45) + n * (
            500 if m >= CONTRACT_FROM else 80
        )
        task, disk = block + 300 * n + 14 * job.edges, disk + 9 * job.edges + 16 * n
        if job.s.path_method != "fast":
            task += 3 * block + job.edges * (250 if job.s.path_method == "networkx" else 40)
        if job.s.path_method == "floyd":
            arranging, disk = 9.0 * n * n + 8.0 * m * n, disk + 8.0 * m * n
        squares = Cost(task, arranging, disk)
    tasks = product_tasks(triangle)
    products = tasks * size * (_PASSES * m * width + (n * job.d if m < n else 0))
    states = (_PASSES**2 + _PASSES) * 8.0 * m * width
    return {
        first: squares,
        "centering": Cost(0, 2 * sketch + 4 * sample, sketch + sample + 8 * m),
        "eigen": Cost(
            1.1 * block + 8 * (2 * m * width + n * job.d),
            krylov_memory(m, job.d) + 2 * sketch + 8 * sample + n * (30 + 60 * job.d),
            products + states + 8 * job.d * (n + m),
        ),
    }


def _linear(job: _Job) -> dict[str, Cost]:
    n, p, d = job.n, job.shape.features, job.d
    tasks, side, task = scatter_tasks(job.shape, n), min(n, p), job.reading + 3 * job.tile + 100 * p
    results, placing = 8.0 * d * (n + p), task + 16 * d * (p + n / tasks)
    if job.s.method != "lda" and side > DIRECT_SIDE:
        vectors = 8.0 * p * block_width(d)
        eigen = Cost(
            placing + 4 * vectors, krylov_memory(p, d), results + 8 * (9 + tasks) * vectors
        )
        return {"moments": Cost(task, 0, 40 * p * tasks), "eigen": eigen}
    square = 8.0 * side**2
    stored = square * (tasks if n >= p else 1) + 40 * p * min(32, job.shape.chunks)
    return {
        "moments": Cost(task + (5 if job.shape.sparse else 3) * square, 0, stored),
        "eigen": Cost(placing, task + 6 * square + 50 * p * d + 15 * MB, results),
    }


def _local(job: _Job) -> dict[str, Cost]:
    """The factorisation's need shows only in the graph, so its task checks for itself."""
    rebuilds = job.s.method in ("lle", "slle")
    entries = job.edges * (4 if rebuilds else 1)
    eigen = Cost(0, 70 * MB + 70 * entries + 8 * job.n * (50 + 8 * job.d), job.n * (4 + 8 * job.d))
    weights = Cost(job.grams + 20 * job.n * job.k, 0, 8 * job.n * job.k)
    return {"weights": weights, "eigen": eigen} if rebuilds else {"eigen": eigen}


def stage_costs(shape: Shape, vertices: int, settings: Settings) -> dict[str, Cost]:
    """In the order of the stages."""
    job = _Job(shape, vertices, settings)
    costs = {"input": _input(job)}
    if settings.is_linear:
        return costs | _linear(job)
    if settings.method == "mds":
        return costs | _scaling(job, "distances")
    costs |= {"neighbors": _neighbors(job), "graph": _graph(job)}
    if settings.method == "snn-isomap":
        costs |= {"denoise": _denoise(job), **_scaling(job, "paths")}
        return costs | {"generalize": _generalize(job)}
    return costs | (_scaling(job, "paths") if "isomap" in settings.method else _local(job))


def product_costs(
    shape: Shape, settings: Settings, products: Products, output: Path | None
) -> dict[str, Cost]:
    """What `embed` needs after the fit."""
    job = _Job(shape, shape.rows, settings)
    n, d, edges = job.n, job.d, job.edges * ("neighbors" in METHODS[settings.method])
    memory = n * (10.0 + 24 * d)
    if products.save_model or products.graph:
        memory += 3 * job.chunk + n * (30 + 8 * d) + 15 * edges
    if products.graph:
        memory += 40 * MB + n * (2000 + 900 * d) + 800 * edges
    if output and output.suffix.lower() != ".npy":
        memory += 110 * MB + n * (40 + 16 * d)
    if products.plot or products.report:
        memory += 110 * MB + 200 * n
    quality = {"quality": Cost(0, 180 * MB + job.reading + 2 * job.tile, 0)}
    return (quality if products.report else {}) | {"output": Cost(0, memory, 0)}


def placing_memory(shape: Shape, settings: Settings) -> float:
    """A model's own arrays, and one task that places new rows with it."""
    job = _Job(shape, shape.rows, settings)
    if settings.is_linear:
        return job.reading + job.n * (4 + 8 * job.d) + 8 * job.d * shape.features
    return job.searching + job.grams + 100 * job.edges + job.n * (600 + 24 * job.d)
