"""The geodesic distances between a model's training rows, swept from its graph when asked for."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from isodask.engine.progress import Progress, silent
from isodask.engine.schedulers import Threads
from isodask.models.model import Model
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.paths import arranging_memory
from isodask_stages.arrays import Array, spans
from isodask_stages.batches import batch_spans, whole_batches
from isodask_stages.errors import InputError
from isodask_stages.graph import Edges, Graph, build_graph, concatenate, places_in
from isodask_stages.neighbors.lists import Tags
from isodask_stages.paths import all_pairs
from isodask_stages.paths.arranging import arrange, effort_for
from isodask_stages.paths.layout import Layout
from isodask_stages.paths.scipy_networkx import path_between
from isodask_stages.paths.sweep import Sweeper

_TASK_SOURCES = 512
_STRIP_ENTRIES = 2**22


def strip_rows(rows: int) -> int:
    """The rows of the matrix that are written to a file at once."""
    return min(rows, max(64, whole_batches(_STRIP_ENTRIES // rows)))


def writing_memory(sizes: Sizes) -> float:
    """Two strips with a sweep for each of their batches, and the graph as it is contracted."""
    rows = sizes.shape.rows
    return 3 * FLOAT64 * strip_rows(rows) * rows + arranging_memory(sizes) + 3 * sizes.graph


def whole_graph(model: Model) -> Graph:
    """A vertex that denoising removed hangs on the nearest that was kept, so no path between others
    leads through it."""
    graph, kept = model.graph, model.kept
    size = model.points.size
    assert graph is not None
    if kept is None:
        return graph
    tails, heads, weights = graph.edges()
    is_kept = places_in(kept, size) >= 0
    removed = np.flatnonzero(~is_kept)
    nearest = model.searcher.neighbors_of(removed, Tags.of(size, is_kept), 1, alike=1)
    leaves = Edges(removed, nearest.vertices[:, 0], nearest.distances[:, 0])
    return build_graph(size, concatenate(Edges(kept[tails], kept[heads], weights), leaves))


class RowGeodesics:
    """Rows are numbered as in the input. One that was dropped is NaN away from all."""

    def __init__(self, model: Model) -> None:
        self.embedding = model.embedding
        self.vertex_rows = model.vertex_rows
        self.graph = all_pairs.with_exact_sums(whole_graph(model))
        self._layouts: dict[int, Layout] = {}

    def _layout(self, sources: int) -> Layout:
        effort = max([effort_for(sources, self.graph.size), *self._layouts])
        if effort not in self._layouts:
            self._layouts = {effort: arrange(self.graph, effort, "float64")}
        return self._layouts[effort]

    @staticmethod
    def _sweep(
        layout: Layout,
        sources: Array,
        use: Callable[[slice, Array], object],
        workers: int,
        progress: Progress,
    ) -> None:
        """Call `use` with each batch of the sources, which are places in rising order, and with
        their distances."""
        step = min(_TASK_SOURCES, whole_batches(len(sources) // workers))

        def task(own: slice) -> None:
            batches = Sweeper(layout).batches(sources[own])
            for span, batch in zip(batch_spans(own.stop - own.start), batches, strict=True):
                use(slice(own.start + span.start, own.start + span.stop), batch)

        tasks = {("paths", own.start): partial(task, own) for own in spans(len(sources), step)}
        with progress("paths", len(tasks), 0) as advance:
            Threads(inline=len(tasks) < 2).run(tasks, workers, lambda *_: advance())

    def between(
        self, rows: Array, targets: Array, dtype: type, workers: int, progress: Progress = silent
    ) -> Array:
        """rows × targets."""
        if len(targets) < len(rows):
            return self.between(targets, rows, dtype, workers, progress).T
        layout = self._layout(len(rows))
        vertices = self.embedding.vertices
        places = np.where(vertices < 0, -1, layout.places()[vertices]).astype(np.int32)
        out: Array = np.empty((len(rows), len(targets)), dtype)
        out[places[rows] < 0] = np.nan
        dropped = np.count_nonzero(places[rows] < 0)
        order = np.argsort(places[rows])[dropped:]
        columns = places[targets]

        def fill(sources: slice, batch: Array) -> None:
            all_pairs.copy_rows(batch, layout.unit, order[sources], columns, out)

        self._sweep(layout, places[rows[order]], fill, workers, progress)
        return out

    def strips(self, workers: int, progress: Progress) -> Iterator[Array]:
        """The whole matrix, from the top."""
        rows = np.arange(len(self.embedding.vertices))
        strips = list(spans(len(rows), strip_rows(len(rows))))
        self._layout(len(rows))
        with progress("output", len(strips), 0) as advance:
            for strip in strips:
                yield self.between(rows[strip], rows, float, workers)
                advance()

    def reconstruction_error(self, workers: int, progress: Progress) -> float:
        """‖K(D) − K(D_fit)‖ / n, where K centres squared distances. It is summed from the gaps
        themselves: ‖K(D)‖² − Σ λ² would cancel, and leave little but the eigenvalues' error."""
        layout = self._layout(self.graph.size)
        vertices = self.embedding.vertices
        counts = np.bincount(vertices[vertices >= 0])[layout.vertices].astype(float)
        coordinates = self.embedding.coordinates[layout.vertices] / layout.unit
        places = np.arange(len(counts))
        sums = np.empty((2, len(counts)))

        def add(sources: slice, batch: Array) -> None:
            sums[:, sources] = all_pairs.gap_sums(batch, places[sources], coordinates, counts)

        self._sweep(layout, places, add, workers, progress)
        return all_pairs.centred_norm(sums, counts) / counts.sum() * layout.unit**2

    def path(self, start: int, end: int) -> Array:
        """Of identical rows along the way, it names the first."""
        vertices = self.embedding.vertices
        for row in (start, end):
            if vertices[row] < 0:
                raise InputError(
                    f"Row {row} was dropped for its missing values, so it has no paths."
                )
        if start == end:
            return np.array([start], int)
        inner = path_between(self.graph, vertices[start], vertices[end])[1:-1]
        return np.array([start, *self.vertex_rows[inner], end], int)
