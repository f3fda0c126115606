"""What exact and approximate scaling both end in, and the stage that both belong to."""

from typing import NamedTuple

from isodask.recipes.base.diagnostics import Diagnostics, VarianceShares
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.centering import Factors
from isodask.recipes.distances import all_distances_are_zero, measuring_memory
from isodask.recipes.eigen.iteration import solver_cost
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import SAMPLE_BYTES, SampledPairs
from isodask.recipes.paths import sweeping_memory
from isodask_stages.arrays import Array, padded
from isodask_stages.eigen import krylov
from isodask_stages.eigen.classical import Coordinates, is_out_of_range
from isodask_stages.products import Blocking
from isodask_stages.quality import residual_variances


class Scaling(NamedTuple):
    """Any row's coordinates are its squared distances to the sources × projector + offset."""

    coordinates: Array
    sources: Array
    projector: Array
    offset: Array
    #: The type of the distances, and whether their rounding neither hides nor mixes any axes.
    dtype: str
    resolved: bool
    diagnostics: Diagnostics


def estimated_shares(distances: Distances, factors: Factors, trace: float) -> VarianceShares:
    """From the trace of B, in the units of S."""
    total = trace * factors.spectrum.read.positive_sum * distances.ordering().unit ** 2
    return VarianceShares(total, is_estimate=True, negative=None)


def solution(
    distances: Distances,
    found: Coordinates,
    sources: Array,
    sample: SampledPairs,
    dims: int,
    *,
    resolved: bool,
    shares: VarianceShares,
) -> Scaling:
    """From what was found in the order and the units of S."""
    if not len(found.eigenvalues) and distances.dtype == "float64":
        raise all_distances_are_zero()
    ordering = distances.ordering()
    coordinates = padded(found.coordinates, dims)
    residuals = residual_variances(sample.distances, sample.pairs, coordinates, ordering.counts)
    floor = distances.precision.floor
    out_of_range = is_out_of_range(
        found.eigenvalues, ordering.counts.sum(), dims, floor, sample.distances
    )

    found = found.for_users(ordering, dims)
    diagnostics = Diagnostics.of_eigenvalues(found.eigenvalues)._replace(
        residual_variances=residuals, out_of_range=out_of_range, shares=shares
    )
    return Scaling(
        coordinates=found.coordinates,
        sources=ordering.order[sources],
        projector=found.projector,
        offset=found.offset,
        dtype=distances.dtype,
        resolved=resolved,
        diagnostics=diagnostics,
    )


def first_width(dims: int) -> int:
    """The widest first pass. It has room for the witness beside a good guess."""
    return max(krylov.block_width(dims), 32)


def mirrored_bytes(triangle: Blocking, factor: float) -> float:
    """What a pass over the triangle stores, for a factor of these bytes. Each task stores all rows
    from its first source on, which is half on average, and the levels of their sum add less."""
    return factor * (0.75 * triangle.tasks + 2)


def _cost(sizes: Sizes) -> Cost:
    placing = 8 * (sizes.coordinates + sizes.column) + 3 * SAMPLE_BYTES
    results = 2 * sizes.coordinates + sizes.column
    if not sizes.is_exact:
        return Cost(alone=placing, disk=results)

    is_geodesic = sizes.settings.algorithm.family == "geodesic"
    if is_geodesic:
        making = sweeping_memory(sizes)
    else:
        making = measuring_memory(sizes)
    product = sizes.column * first_width(sizes.d)
    solver = solver_cost(sizes.n, sizes.d)
    alone = max(solver.alone, placing)
    if sizes.is_whole:  # It is stored, and centred in a few copies.
        matrix = sizes.column * sizes.n
        return Cost(alone=alone + making + 6 * matrix, disk=results + matrix)

    # Of the first pass and of the latest.
    disk = results + solver.disk + 2 * (product + SAMPLE_BYTES)
    triangle = Blocking(sizes.n, mirrored=True)
    return Cost(
        making + 2 * product,
        alone,
        disk,
        optional_disk=sizes.distance * triangle.entries,
        possible_disk=2 * mirrored_bytes(triangle, sizes.distance * sizes.n * first_width(sizes.d)),
    )


CLASSICAL_EIGEN = Stage("eigen", 8, _cost)
