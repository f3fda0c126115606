"""Whether `isodask embed` can give what is asked for: its options, and its outputs' room."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from isodask.commands import common
from isodask.commands.h5ad import check_h5ad, is_h5ad, memory_for_h5ad
from isodask.engine.budget import show_size
from isodask.inputs.table import Pixels, Table
from isodask.models.geodesics import writing_memory
from isodask.outputs.files import check_targets, free_space
from isodask.outputs.formats import (
    COORDINATES,
    MATRICES,
    PLOTS,
)
from isodask.recipes.assess.assessment import assessment_costs
from isodask.recipes.base.sizes import FLOAT64, MATPLOTLIB, NETWORKX, PANDAS, Sizes
from isodask.recipes.base.stage import Cost
from isodask.reports.content import ATLAS_PIXELS, CHANNELS
from isodask.reports.false_color import LONGEST_SIDE
from isodask.settings.groups import Evaluation, Output, Products, Settings, check_taken
from isodask_stages.errors import InputError, opt

#: Bytes for a node, an edge or a value on its way to GraphML, for a plotted row, and a pixel.
_GRAPHML_ELEMENT, _MARKER, _DRAWN_PIXEL = 900, 200, 120


def check_options(
    given: Mapping[str, Any], settings: Settings, products: Products, output: Output
) -> None:
    check_taken(given, [settings.method])
    check_h5ad(output.output)
    if products.graph and not settings.takes("neighbors"):
        raise InputError(f"{settings.method} builds no graph, so there is none for {opt.graph}.")
    if products.distances and settings.algorithm.family != "geodesic":
        raise InputError(
            f"{settings.method} finds no geodesic distances, so there are none for "
            f"{opt.distances}. Use {opt.method('isomap')}."
        )
    if products.root and not settings.algorithm.has_pseudotime:
        raise InputError(
            f"{settings.method} has no pseudotime, so it takes no {opt.root}. Use "
            f"{opt.method('diffusion')} or {opt.method('isomap')}."
        )
    if "target" in given and settings.algorithm.supervised:
        raise InputError(f"{settings.method} needs classes. Give {opt.label} for {opt.target}.")
    unused = sorted(given.keys() & {*asdict(Evaluation.pick(given)), "groups", "target"})
    if unused and not (products.evaluate or (settings.algorithm.supervised and products.report)):
        raise InputError(
            f"{getattr(opt, unused[0])} belongs to the evaluation. Add {opt.evaluate}, or leave "
            "it out."
        )
    targets = {
        opt.output: (output.output, COORDINATES),
        opt.plot: (products.plot, PLOTS),
        opt.report: (products.report, (".html", ".htm")),
        opt.graph: (products.graph, (".graphml",)),
        opt.distances: (products.distances, MATRICES),
        opt.save_model: (products.save_model, ()),
    }
    check_targets(targets, common.input_paths(given))


def check_room_for_distances(path: Path, rows: int) -> None:
    size = FLOAT64 * rows**2
    free = free_space(path)
    if size > free:
        raise InputError(
            f"{opt.distances} needs {show_size(size)} for {rows:,} rows, and there is room for "
            f"{show_size(free)} at {path}. Make room; or use {opt.save_model}, and ask for some of "
            "the rows with `geodesic_distances` in Python."
        )


def _grid_memory(pixels: Pixels, dims: int, products: Products) -> float:
    """The coordinates on the whole grid, and its picture's."""
    cells = math.prod(pixels.shape)
    memory = FLOAT64 * cells * (dims + CHANNELS)
    if products.plot or products.report:
        memory += _DRAWN_PIXEL * min(cells, LONGEST_SIDE**2)
    return memory


def product_costs(
    sizes: Sizes, products: Products, output: Path | None, table: Table
) -> dict[str, Cost]:
    """What the assessment and the outputs need."""
    memory = 3 * (sizes.coordinates + sizes.column)  # With the marks and the outlier scores.
    if products.needs_model or products.root:
        memory += 3 * sizes.chunk + sizes.coordinates + sizes.graph
    if products.graph:
        elements = sizes.n * (2 * sizes.k + sizes.d)
        memory += NETWORKX + _GRAPHML_ELEMENT * elements
    if products.distances:
        memory += writing_memory(sizes)
    if output and output.suffix.lower() != ".npy":
        memory += PANDAS + 3 * (sizes.coordinates + sizes.column)
    if is_h5ad(output):
        memory += PANDAS + memory_for_h5ad(table)
    if products.report and table.image_shape:
        memory += FLOAT64 * ATLAS_PIXELS
    if table.pixels:
        memory += _grid_memory(table.pixels, sizes.d, products)
    if products.plot or products.report:
        memory += MATPLOTLIB + sizes.n * _MARKER
    costs = {}
    if products.needs_assessment:
        costs = assessment_costs(sizes)
        memory += 12 * sizes.column  # Its three columns, on their way to a file.
    return costs | {"output": Cost(alone=memory)}
