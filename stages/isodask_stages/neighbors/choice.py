"""Which search will be quickest, judged from a sample of the rows. Every choice gives the same
lists."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.distances.matrix import all_distances
from isodask_stages.neighbors.cells import cell_count
from isodask_stages.neighbors.sketch import Sketcher, leading_axes

#: The numbers of axes that are tried.
_WIDTHS = 3, 7, 15, 31, 47, 63, 95, 127, 191, 255
#: So few features are never worth shortening, and cells always pay.
FEW_FEATURES = 6
_PROBES, _NEIGHBORS, _TRIAL_CELLS = 96, 12, 256

# Nanoseconds on one core: a fixed part, and a part for each number in a row.
_TILE_PAIR = 4.0, 0.035
_SKETCH_PAIR = 0.4, 0.03
_EXACT_PAIR = 50.0, 0.15
_PROJECTION = 0.25
#: Manhattan distances have no fused operation or BLAS routine.
_MANHATTAN_FACTOR = 3


def widest_sketch(features: int) -> int:
    return min(features, _WIDTHS[-1] + 1)


def sample_size(size: int, features: int) -> int:
    """Small enough that the choice costs a few percent of a search of all pairs."""
    return max(min(size // 8, 4096, 2**22 // features), min(size, 16))


def choose_sketcher(sample: Array, size: int, power: int) -> Sketcher | None:
    """The best for a search among `size` rows like these, or None if cells would not pay."""
    features = sample.shape[1]
    whole = Sketcher(np.median(sample[:255], axis=0), np.empty((features, 0)))
    if features <= FEW_FEATURES:
        return whole
    trials = [whole] if features == widest_sketch(features) else []
    fitted, judged = np.array_split(sample, 2)
    # Axes bound only Euclidean distances well.
    widths = [w for w in _WIDTHS if w < min(0.75 * features, len(fitted) / 2) and power == 2]
    if widths:
        axes = leading_axes(fitted - whole.origin, min(widths[-1] + 8, features))
        trials += [whole._replace(axes=axes[:, :width].copy()) for width in widths]
    if not trials:
        return None
    times = _times_for_a_row(judged, trials, size, power)
    factor = 1 if power == 2 else _MANHATTAN_FACTOR
    all_pairs = size / 2 * (_TILE_PAIR[0] + _TILE_PAIR[1] * features * factor)
    if min(times) < all_pairs:
        return trials[int(np.argmin(times))]
    return None


def _times_for_a_row(sample: Array, trials: list[Sketcher], size: int, power: int) -> list[float]:
    """Some rows of the sample stand for queries, and the others for the rows that they search."""
    count = min(_PROBES, len(sample) // 2)
    features = sample.shape[1]
    rank = min(-(-_NEIGHBORS * len(sample) // size), len(sample) - count)
    radii = np.sort(all_distances(sample[:count], sample[count:], power))[:, rank - 1]
    # The trials' axes nest, so one projection gives all their sketches.
    along = (sample - trials[0].origin) @ trials[-1].axes
    lengths = np.square(sample - trials[0].origin).sum(axis=1)
    times = []
    for trial in trials:
        sketches = along[:, : trial.axes.shape[1]] if trial.axes.size else sample
        if trial.axes.size:
            rest = np.maximum(lengths - np.square(sketches).sum(axis=1), 0)
            sketches = np.c_[sketches, np.sqrt(rest)]
        bounds = all_distances(sketches[:count], sketches[count:], power)
        passing = (bounds <= radii[:, None] * (1 + 1e-6)).sum(axis=1).mean()
        # The radius starts out wide, which about doubles the pairs that are measured.
        measured = size * min(1, 2 * passing / len(sample))
        scored = size * _share_of_cells(sketches, count, radii ** (1 / power), size, power)
        factor = 1 if power == 2 else _MANHATTAN_FACTOR
        times.append(
            (scored + 10 * cell_count(size))
            * (_SKETCH_PAIR[0] + _SKETCH_PAIR[1] * trial.width * factor)
            + measured * (_EXACT_PAIR[0] + _EXACT_PAIR[1] * features)
            + _PROJECTION * trial.axes.size
        )
    return times


def _share_of_cells(sketches: Array, count: int, radii: Array, size: int, power: int) -> float:
    """The share of the cells whose bisectors are within the radii of the first `count` sketches.
    The last sketches stand for the centres."""
    centres = sketches[count:][-min(_TRIAL_CELLS, cell_count(size)) :]
    squares = all_distances(sketches[:count], centres, 2)
    homes = centres[squares.argmin(axis=1)]
    if power == 2:
        slopes = np.sqrt(all_distances(homes, centres, 2))
    else:
        slopes = np.array([np.abs(centres - home).max(axis=1) for home in homes])
    return float((squares - squares.min(axis=1)[:, None] <= 2 * slopes * radii[:, None]).mean())
