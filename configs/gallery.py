"""Draws every method on five shapes, for docs/methods.md. It needs the extras tsne and umap."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits, make_swiss_roll

from isodask.estimators.classes import ESTIMATORS

ROWS = 1800
PICTURE = Path(__file__).parent.parent / "docs" / "images" / "gallery.png"
random = np.random.default_rng(0)


def roll(hole):
    return make_swiss_roll(ROWS, hole=hole, random_state=0)


def sphere():
    rows = random.normal(size=(ROWS, 3))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows, rows[:, 2]


def tree():
    """A trunk that forks twice, with each of its seven branches along an axis of its own."""
    branches, along = random.integers(7, size=ROWS), random.random(ROWS)
    rows = np.eye(7)[branches] * along[:, None]
    for row, branch in zip(rows, branches, strict=True):
        while branch:
            branch = (branch - 1) // 2
            row[branch] = 1
    return rows + 0.02 * random.normal(size=rows.shape), branches


def main():
    shapes = {
        "roll": roll(hole=False),
        "roll with a hole": roll(hole=True),
        "sphere": sphere(),
        "tree": tree(),
        "digits": load_digits(return_X_y=True),
    }
    # Two blocks of methods, side by side.
    lines = -(-len(ESTIMATORS) // 2)
    figure = plt.figure(figsize=(12, 1.1 * lines), layout="constrained")
    blocks = [half.subplots(lines, len(shapes)) for half in figure.subfigures(1, 2, wspace=0.04)]
    for (method, kind), panels in zip(ESTIMATORS.items(), np.vstack(blocks), strict=False):
        panels[0].set_ylabel(method, fontsize=11)
        for (rows, values), panel in zip(shapes.values(), panels, strict=True):
            has_classes = values.dtype.kind == "i"
            labels = values if has_classes else values.argsort().argsort() * 5 // len(values)
            coordinates = kind().fit_transform(rows, labels)
            colors = "tab10" if has_classes else "viridis"
            panel.scatter(*coordinates.T, c=values, s=1, cmap=colors, linewidths=0)
            panel.set(xticks=[], yticks=[])
    for block in blocks:
        for name, panel in zip(shapes, block[0], strict=True):
            panel.set_title(name, fontsize=10)
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Many of these maps are poor, and say so.
    main()
