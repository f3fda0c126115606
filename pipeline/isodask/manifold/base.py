"""What the stand-ins that run one of isodask's methods share."""

from isodask.estimators.base import Reducer
from isodask.inputs.chunks import stack
from isodask_stages.arrays import Rows


class StandIn(Reducer):
    """It gives none of isodask's own warnings. The notes are in `summary_`."""

    _is_its_recipe = False

    def _warn_like_distances(self, message: str) -> None:
        """scikit-learn takes any table for features."""

    def _warnings(self) -> list[str]:
        return []

    def _training_rows(self) -> Rows:
        chunks = self._model.chunks
        return stack([chunks[chunk] for chunk in range(chunks.shape.chunks)])
