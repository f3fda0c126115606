"""A classifier or a regression that is tuned and trained without seeing its test rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from isodask_stages.arrays import Array

#: An SVM's time grows with the square of its training rows, or worse.
MAX_TRAINING, MAX_TUNING = 3000, 600
INNER_FOLDS = 3
# The plainest setting comes first, and wins a tie. γ is in units of 1 / mean squared distance.
_SVM_GRID = [(c, gamma) for gamma in (2.0, 0.5, 8.0) for c in (1.0, 10.0, 100.0)]
_KNN_GRID = [10, 5, 3, 1]

#: From squared distances, test × training, to predictions.
Predict = Callable[[Array], Array]


@dataclass(frozen=True)
class Learner:
    #: "svm" or "knn".
    kind: str
    #: What it aims at: "accuracy", "balanced", or for a continuous outcome "r2".
    score: str

    def train(self, squares: Array, as_new: Array, outcome: Array, inner: Array) -> Predict:
        """Tune it by the `inner` folds, in which −1 takes no part, and then fit it.

        `squares` has the squared distances among the training rows. `as_new` has those to them from
        where each would be placed as a new row. Tuning is scored on the latter, because a
        supervised method's training coordinates already encode their labels.
        """
        unit = squares.mean() or 1.0
        trials = []
        fit: Any = self._svm if self.kind == "svm" else self._knn
        kernels = [(c, gamma / unit) for c, gamma in _SVM_GRID]
        grid: Sequence[Any] = kernels if self.kind == "svm" else _KNN_GRID
        for fold in range(inner.max() + 1):
            known = np.flatnonzero((inner >= 0) & (inner != fold))
            held = np.flatnonzero(inner == fold)
            if len(known) and len(held):
                among = squares[np.ix_(known, known)]
                across = as_new[np.ix_(held, known)]
                trials.append((among, known, across, held))
        best = grid[0]
        least = np.inf
        weights = self._weights(outcome)
        for setting in grid:
            loss = 0.0
            for among, known, across, held in trials:
                if loss < least:  # Otherwise it has lost already.
                    errors = fit(among, outcome[known], setting)(across) - outcome[held]
                    loss += weights[held] @ (errors**2 if self.score == "r2" else errors != 0)
            if loss < least * (1 - 1e-12):
                best, least = setting, loss
        return fit(squares, outcome, best)

    def _weights(self, outcome: Array) -> Array:
        """For the balanced score, every class weighs the same."""
        if self.score == "balanced":
            return 1 / np.bincount(outcome)[outcome]
        return np.ones(len(outcome))

    def _svm(self, squares: Array, outcome: Array, setting: tuple[float, float]) -> Predict:
        from sklearn import config_context
        from sklearn.svm import SVC, SVR

        if (outcome == outcome[0]).all():
            return lambda across: np.full(len(across), outcome[0])
        (c, gamma), shift, scale = setting, 0, 1
        if self.score == "r2":  # Its margin ε is in the outcome's units.
            svm = SVR(C=c, kernel="precomputed")
            shift = outcome.mean()
            scale = outcome.std()
            outcome = (outcome - shift) / scale
        else:
            weights = "balanced" if self.score == "balanced" else None
            svm = SVC(C=c, kernel="precomputed", class_weight=weights, random_state=0)

        def predict(across: Array) -> Array:
            with config_context(assume_finite=True):
                return svm.predict(_gaussian(across, gamma)) * scale + shift

        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm.fit(_gaussian(squares, gamma), outcome)
        return predict

    def _knn(self, _: Array, outcome: Array, k: int) -> Predict:
        k = min(k, len(outcome))
        weights = self._weights(outcome)

        def predict(across: Array) -> Array:
            nearest = np.argpartition(across, k - 1, axis=1)[:, :k]
            order = np.take_along_axis(across, nearest, 1).argsort()
            nearest = np.take_along_axis(nearest, order, 1)
            near = outcome[nearest]
            if self.score == "r2":
                return near.mean(axis=1)
            votes = (near[:, :, None] == near[:, None, :]).sum(axis=2) * weights[nearest]
            return near[np.arange(len(near)), votes.argmax(axis=1)]  # The nearest breaks a tie.

        return predict


def _gaussian(squares: Array, gamma: float) -> Array:
    exponents = squares * -gamma
    return np.exp(exponents, out=exponents)
