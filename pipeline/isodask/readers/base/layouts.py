"""What a block of numbers shows of its layout: rows that are axes, and half of a symmetric
matrix."""

import numpy as np

from isodask_stages.arrays import Array

#: Fewer numbers may rise or fall by chance.
_SHORTEST_AXIS = 8
#: The most rows of a header that are taken for axes.
_MOST_AXES = 3
#: An axis lies this many times further from the samples than they lie from each other.
_APART = 10


def count_axes(rows: Array) -> int:
    """How many of these first rows are axes, as wavelengths are above spectra: they only rise or
    only fall, and are on another scale than the rows below."""
    if len(rows) < 4:
        return 0
    rows = rows[:, np.isfinite(rows).mean(axis=0) > 0.5]
    if rows.shape[1] < _SHORTEST_AXIS:
        return 0
    rows = np.nan_to_num(rows, posinf=0, neginf=0).clip(-1e100, 1e100)
    away = np.linalg.norm(rows - np.median(rows[-3:], axis=0), axis=1)
    for count in range(min(_MOST_AXES, len(rows) - 3), 0, -1):
        steps = np.diff(rows[:count])
        monotone = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & (
            (steps != 0).mean(axis=1) > 0.5
        )
        if monotone.all() and away[:count].min() > _APART * away[count:].max():
            return count
    return 0


def runs_evenly(values: Array) -> bool:
    """Whether each step is about as long as the others, and in their direction. The steps between
    sorted measurements differ far more."""
    if len(values) < _SHORTEST_AXIS or not np.isfinite(values).all():
        return False
    steps = np.diff(values.clip(-1e100, 1e100))
    usual = np.median(steps)
    return bool(usual and (np.abs(steps - usual) <= 0.5 * abs(usual)).all())


def mirror_triangle(square: Array) -> bool:
    """Fill in a matrix of distances of which exactly one triangle is empty. False if it is none."""
    if len(square) < 3 or not (np.isnan(square[0, -1]) or np.isnan(square[-1, 0])):
        return False
    lower = square if np.isnan(square[0, -1]) else square.T
    below = np.tri(len(square), k=-1, dtype=bool)
    if np.nan_to_num(square.diagonal()).any() or not (
        np.isnan(lower.T[below]).all() and (lower[below] >= 0).all()
    ):
        return False
    lower.T[below] = lower[below]
    np.fill_diagonal(square, 0)
    return True
