"""How good some predictions are, and how far that is from the best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array

#: A method is as good as the best only if it is shown to be at most this far behind.
MARGIN = 0.05
BEST, AS_GOOD, UNCLEAR, WORSE = "best", "as good", "too variable to tell", "worse"


def class_scores(truth: Array, predicted: Array) -> dict[str, float]:
    """Recall is averaged over the classes that occur, and F1 also over those
    that were predicted."""
    from sklearn.metrics import precision_recall_fscore_support

    _, recall, f1, rows = precision_recall_fscore_support(
        truth, predicted, average=None, zero_division=0
    )
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "balanced_accuracy": float(recall[rows > 0].mean()),
        "macro_f1": float(f1.mean()),
    }


def regression_scores(truth: Array, predicted: Array, guess: Array) -> dict[str, float]:
    """R² against the `guess`, which is the training rows' mean. The held-out rows' own mean is
    unknown to any predictor, and for a block or a group it is far from the others'."""
    missed = ((truth - predicted) ** 2).sum()
    missed_by_guess = ((truth - guess) ** 2).sum()
    if not missed_by_guess:
        return {"r2": 0.0}
    return {"r2": float(1 - missed / missed_by_guess)}


class Gap(NamedTuple):
    """How far a score is behind the best, with the ends of its 95% interval."""

    size: float
    low: float
    high: float

    @classmethod
    def between(cls, best: Sequence[float], other: Sequence[float]) -> "Gap":
        """From their scores on the same folds. Those share training rows, so the variance has
        Nadeau and Bengio's correction."""
        from scipy.special import stdtrit

        gaps = np.subtract(best, other)
        folds = len(best)
        error = np.sqrt(gaps.var(ddof=1) * (1 / folds + 1 / (folds - 1)))
        size = float(gaps.mean())
        reach = float(stdtrit(folds - 1, 0.975) * error)
        return cls(size, size - reach, size + reach)

    @property
    def verdict(self) -> str:
        if self.low > 1e-12:
            return WORSE
        if self.high <= MARGIN:
            return AS_GOOD
        return UNCLEAR
