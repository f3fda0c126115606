"""One embedding of a disconnected graph, from the embeddings of its components."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, padded
from isodask_stages.eigen.axes import signs
from isodask_stages.eigen.sparse.solver import ComponentEmbeddings


class Arrangement(NamedTuple):
    coordinates: Array
    values: Array
    #: components × d: where each piece's centre lies.
    centres: Array


def side_by_side(pieces: ComponentEmbeddings, mass: Array) -> Arrangement:
    """The components in a row along the first axis, each with its own structure."""
    components = pieces.components
    count = len(pieces.values)
    low, high = np.zeros((2, count))
    np.minimum.at(low, components, pieces.coordinates[:, 0])
    np.maximum.at(high, components, pieces.coordinates[:, 0])
    centres = np.zeros(pieces.values.shape)
    centres[:, 0] = np.cumsum(high - low + 1) - high
    shares = np.bincount(components, mass) / mass.sum()
    centres -= shares @ centres
    values = np.nan_to_num(pieces.values[shares.argmax()], posinf=0)
    scale = 1 / np.sqrt(mass.sum())
    return Arrangement((pieces.coordinates + centres[components]) * scale, values, centres * scale)


def together(pieces: ComponentEmbeddings, mass: Array) -> Arrangement:
    """The bottom eigenvectors of the whole matrix. Those of eigenvalue zero come first, and tell
    the components apart. For a supervised method, these are usually the classes."""
    components, (count, dims) = pieces.components, pieces.values.shape
    totals = np.bincount(components, mass)
    contrasts = min(dims, count - 1)
    waves = np.cos(np.outer(np.arange(count) + 0.5, np.arange(contrasts + 1)) * np.pi / count)
    levels = (np.linalg.qr(waves * np.sqrt(totals)[:, None])[0] / np.sqrt(totals)[:, None])[:, 1:]
    columns = list((levels * signs(levels))[components].T)
    values = [0.0] * contrasts
    for best in np.argsort(pieces.values, axis=None, kind="stable")[: dims - contrasts]:
        component, axis = divmod(best, dims)
        if np.isfinite(pieces.values[component, axis]):
            inside = (components == component) / np.sqrt(totals[component])
            columns.append(pieces.coordinates[:, axis] * inside)
            values.append(pieces.values[component, axis])
    coordinates = padded(np.column_stack(columns), dims)
    return Arrangement(coordinates, padded(np.array(values), dims), np.zeros((count, dims)))
