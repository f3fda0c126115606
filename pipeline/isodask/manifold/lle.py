"""The stand-ins for `sklearn.manifold.LocallyLinearEmbedding` and `locally_linear_embedding`."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import sklearn.manifold
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted

from isodask.engine.runner import Runner
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.parameters import options_from
from isodask.manifold.base import StandIn
from isodask.models.model import Model
from isodask.models.rules.local import Barycentric
from isodask.recipes import local_methods, methods
from isodask.recipes.eigen.local import LocalMap, LocalSolver
from isodask.recipes.fit import Fit
from isodask.recipes.input.training import TrainingData
from isodask.recipes.weights import Patches
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError

#: scikit-learn's "hessian" penalises all that is not affine on a patch, and so is its "ltsa".
_METHODS = {"standard": "lle", "hessian": "ltsa", "modified": "mlle", "ltsa": "ltsa"}


def _of_the_whole_matrix(
    solve: local_methods.Solve, run: Runner, data: TrainingData, settings: Settings
) -> Fit:
    """The method's recipe, but the first axes tell any components apart, as in scikit-learn."""

    def jointly(run: Runner, patches: Patches, solver: LocalSolver) -> StepResult[LocalMap]:
        return solve(run, patches, replace(solver, is_joint=True))

    return methods.local(jointly, run, methods.vertices_for(run, data, settings), settings)


@with_shared_text
class LocallyLinearEmbedding(StandIn, sklearn.manifold.LocallyLinearEmbedding):
    """LLE and its variants, with the parameters, defaults and attributes of scikit-learn's.

    Use `isodask.LLE`, `LTSA`, `HessianLLE` or `ModifiedLLE` for a store or a memory limit.

    Parameters
    ----------
    n_neighbors : int, default=5
        The neighbours of a row, itself not counted.
    {n_components}
    reg : float, default=0.001
        The share of its trace that is added to the diagonal of a neighbourhood's Gram matrix.
    method : {'standard', 'hessian', 'modified', 'ltsa'}, default='standard'
        As in scikit-learn, 'hessian' gives the same map as 'ltsa'.
    eigen_solver, tol, max_iter, hessian_tol, modified_tol, neighbors_algorithm
        As in scikit-learn. They only steer its algorithms, so here they change nothing.
    {random_state}
    {n_jobs}

    Attributes
    ----------
    {embedding_}
    reconstruction_error_ : float
        The sum of the axes' eigenvalues.
    nbrs_ : NearestNeighbors
        Fitted to the training rows when it is first asked for.
    {summary_}
    {n_features_in_}
    {feature_names_in_}

    References
    ----------
    {lle_paper}

    Examples
    --------
    {curve}
    >>> from isodask import manifold
    >>> model = manifold.LocallyLinearEmbedding(n_neighbors=12, method="ltsa").fit(X)
    >>> model.embedding_.shape, model.reconstruction_error_ < 0.001
    ((300, 2), True)
    """

    _derived = (*StandIn._derived, "nbrs_")
    __init__ = sklearn.manifold.LocallyLinearEmbedding.__init__

    @property
    def _method(self) -> str:  # type: ignore[override]
        return _METHODS.get(str(self.method), "lle")

    def fit(self, X: Any, y: Any = None) -> Self:
        self._validate_params()
        solves: dict[str, local_methods.Solve] = {
            "lle": partial(local_methods.lle, regularisation=float(self.reg)),
            "ltsa": local_methods.ltsa,
            "mlle": local_methods.modified_lle,
        }
        return self._fit_by(partial(_of_the_whole_matrix, solves[self._method]), X, y)

    fit.__doc__ = StandIn.fit.__doc__

    def _options(self, matrix: Any) -> dict[str, Any]:
        dims, features = self.n_components, matrix.shape[1]
        if dims > features:
            raise InputError(
                f"n_components is {dims}, and X has {features} feature(s). The output dimension "
                "must be less than or equal to input dimension."
            )
        quadratic_terms = METHODS["hlle"].fewest_neighbors(int(dims))
        if self.method == "hessian" and self.n_neighbors <= quadratic_terms:
            raise InputError(
                f"n_neighbors is {self.n_neighbors}. For method='hessian', n_neighbors must be "
                f"greater than {quadratic_terms}."
            )
        names = "n_neighbors", "n_components", "random_state"
        return options_from({name: getattr(self, name) for name in names})

    def _adopt(self, model: Model) -> None:
        model.rule = Barycentric(float(self.reg))
        super()._adopt(model)
        self.reconstruction_error_ = float(self.eigenvalues_.sum())

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        """scikit-learn's search of the training rows. The fit itself does not use it."""
        check_is_fitted(self)
        k = self._model.settings.neighbors
        search = NearestNeighbors(
            n_neighbors=k, algorithm=self.neighbors_algorithm, n_jobs=self.n_jobs
        )
        return search.fit(self._training_rows())


def locally_linear_embedding(
    X: Any,
    *,
    n_neighbors: int,
    n_components: int,
    reg: float = 1e-3,
    eigen_solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int = 100,
    method: str = "standard",
    hessian_tol: float = 1e-4,
    modified_tol: float = 1e-12,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> tuple[Array, float]:
    """`LocallyLinearEmbedding`, as a function.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or NearestNeighbors
        The rows, or a search that was fitted to them.
    n_neighbors, n_components, reg, eigen_solver, tol, max_iter, method
        As in `LocallyLinearEmbedding`.
    hessian_tol, modified_tol, random_state, n_jobs
        The same.

    Returns
    -------
    coordinates : ndarray of shape (n_samples, n_components)
        The map.
    reconstruction_error : float
        The sum of the axes' eigenvalues.

    Examples
    --------
    >>> from sklearn.datasets import make_s_curve
    >>> from isodask import manifold
    >>> X, _ = make_s_curve(300, random_state=0)
    >>> coordinates, error = manifold.locally_linear_embedding(X, n_neighbors=12, n_components=2)
    >>> coordinates.shape
    (300, 2)
    """
    if isinstance(X, NearestNeighbors):
        X = X._fit_X
    model = LocallyLinearEmbedding(
        n_neighbors=n_neighbors,
        n_components=n_components,
        reg=reg,
        eigen_solver=eigen_solver,
        tol=tol,
        max_iter=max_iter,
        method=method,
        hessian_tol=hessian_tol,
        modified_tol=modified_tol,
        random_state=random_state,
        n_jobs=n_jobs,
    ).fit(X)
    return model.embedding_, model.reconstruction_error_
