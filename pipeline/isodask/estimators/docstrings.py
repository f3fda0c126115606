"""The parts of the numpydoc docstrings that several classes or methods share, each written once.

In a docstring, a line such as {n_jobs} stands for one of them. {parameters} stands for all of a
class's own, with the defaults of its signature, and {attributes} for those that every class has.
"""

import inspect
import re
import textwrap
from typing import TypeVar

from isodask.settings.groups import MOST_STARTS, Settings

T = TypeVar("T")

#: Each parameter's type and meaning.
_PARAMETERS = {
    "n_components": ("int", "The dimensions of the map."),
    "n_neighbors": (
        "int or None",
        f"The neighbours of a row, itself not counted. None is {Settings.neighbors}, or for a "
        "sparse precomputed graph all its edges.",
    ),
    "radius": ("float", "A row's neighbours are all rows within it, in place of ``n_neighbors``."),
    "metric": (
        "str or callable",
        "Any name that `sklearn.metrics.pairwise_distances` takes, such as 'cosine', 'braycurtis' "
        "or 'precomputed'; or a symmetric function of two dense rows, which is called for every "
        "pair.",
    ),
    "p": ("float", "The exponent of ``metric='minkowski'``."),
    "metric_params": (
        "dict",
        "The metric's weights ``w``, variances ``V`` or inverse covariance ``VI``; or a "
        "function's keyword arguments. Without it, V and VI are those of the training rows.",
    ),
    "join": (
        "{'tree', 'pairs'}",
        "How the components of a disconnected graph are linked: by a minimum spanning tree, or "
        "every two by their shortest edge, as in scikit-learn.",
    ),
    "n_landmarks": (
        "int or 'auto'",
        "Measure distances from only this many rows, which is quicker and not exact. 'auto' "
        "chooses their number. None is exact.",
    ),
    "tolerance": ("float", "For ``n_landmarks='auto'``: the Procrustes disparity to reach."),
    "n_init": (
        "int or None",
        "The starts. The first is classical scaling, and the others are random. None is "
        f"{MOST_STARTS}, or fewer if the first all lead to one map.",
    ),
    "path_method": (
        "{'fast', 'dijkstra', 'floyd', 'networkx'}",
        "What finds the shortest paths. All give the same result; the others are slow references.",
    ),
    "edge_threshold": (
        "float",
        "Drop the edges below this share of the median shared-neighbour strength, with no guard.",
    ),
    "point_threshold": ("float", "The same for rows."),
    "alpha": ("float", "From 0 to 1: how the labels alter the dissimilarity between classes."),
    "beta": ("float", "The scale of the squared distances. None is the squared mean distance."),
    "perplexity": ("float", "About how many neighbours count. Three times as many are listed."),
    "min_dist": ("float", "From 0 to 1: how closely rows may pack in the map."),
    "scale": (
        "{'none', 'standard', 'minmax'}",
        "Scale each column first: to unit variance, or to the range from −1 to 1. ``transform`` "
        "repeats it.",
    ),
    "missing": (
        "{'error', 'drop', 'median'}",
        "What to do about a NaN or a masked cell. A dropped row has NaN for its coordinates, and "
        "'median' drops a row that has no value at all.",
    ),
    "normalize": (
        "{'none', 'counts', 'hellinger', 'clr', 'l2'}",
        "Bring each row to one size, before ``scale``: to the training rows' median total and then "
        "log1p, to the roots of its shares, to their centred log-ratios, or to length 1.",
    ),
    "n_pca": ("int", "After ``scale``, project the rows on this many principal components."),
    "n_jobs": ("int", "The cores to use. None is all, and negative values count back from all."),
    "memory_limit": (
        "int or str",
        "What a fit may add to the process, such as '2GB'. None is the machine's memory, or the "
        "container's. A model whose training rows take over half of it refers to X and keeps no "
        "copy, so X must then stay as it is.",
    ),
    "store": (
        "str or path-like",
        "A folder or URL where the stages persist, so that a fit resumes and is reused. With an "
        "active Dask client, the fit then runs on its cluster. None leaves nothing on disk.",
    ),
    "random_state": (
        "int, RandomState, Generator or None",
        "Seeds every random choice. None is the default seed, so results repeat.",
    ),
    "verbose": ("bool", "Show progress: bars in a terminal or a notebook, and lines in a log."),
}
#: The arguments of methods, and the attributes.
_ENTRIES = {
    "X": (
        "array-like or sparse matrix of shape (n_samples, n_features)",
        "A NumPy, SciPy, Dask or Zarr matrix, a data frame, an Arrow table or an AnnData. With "
        "``metric='precomputed'``, the distances between the rows.",
    ),
    "y": ("array-like of shape (n_samples,)", "The classes. Only the supervised methods use them."),
    "embedding_": ("ndarray of shape (n_samples, n_components)", "The training rows' coordinates."),
    "eigenvalues_": ("ndarray of shape (n_components,)", "One for each dimension."),
    "residual_variance_": (
        "float or None",
        "1 − r² between the method's distances and the embedded ones. None for a method that"
        " keeps only neighbourhoods.",
    ),
    "summary_": ("dict", "What the fit found, with its notes and each stage's status and time."),
    "n_components_": ("int", "The dimensions of the map."),
    "n_features_in_": ("int", "The columns of X."),
    "feature_names_in_": ("ndarray of shape (n_features_in_,)", "Their names, if X had any."),
    "explained_variance_ratio_": (
        "ndarray of shape (n_components,)",
        "Each axis's share of the sum of the positive eigenvalues, which for many rows may be an "
        "estimate: see ``summary_['explained_variance_is_estimate']``.",
    ),
    "landmark_error_": (
        "float or None",
        "The estimated Procrustes disparity from the exact result. None for an exact fit.",
    ),
    "stress_": ("float", "Kruskal's stress-1. With landmarks, it may be an estimate."),
    "n_iter_": ("int", "The iterations that led to the map."),
    "dissimilarity_matrix_": (
        "ndarray of shape (n_samples, n_samples)",
        "The distances between the rows, computed when they are first asked for.",
    ),
    "dist_matrix_": (
        "ndarray of shape (n_samples, n_samples)",
        "The geodesic distances, computed when they are first asked for.",
    ),
    "graph_": ("networkx.Graph", "The neighbour graph, with a node for each row."),
    "components_": (
        "ndarray of shape (n_components, n_features)",
        "The coordinates are ``(X - mean_) @ components_.T``, with any ``scale`` and ``n_pca`` "
        "included. With ``normalize``, X is the normalised rows.",
    ),
    "mean_": ("ndarray of shape (n_features,)", "The training rows' mean."),
}
_COMMON = "embedding_ residual_variance_ summary_ n_components_ n_features_in_ feature_names_in_"
_PASSAGES = {
    "init_array": "init : array-like of shape (n_samples, n_components), default=None\n"
    "    The start, in place of that which the estimator's own ``init`` names.",
    "line": ">>> from isodask import Isomap\n"
    ">>> model = Isomap(n_neighbors=1, n_components=1).fit([[0], [1], [3], [6]])",
    "curve": ">>> from sklearn.datasets import make_s_curve\n"
    ">>> X, _ = make_s_curve(300, random_state=0)",
    "wine": ">>> from sklearn.datasets import load_wine\n>>> X, y = load_wine(return_X_y=True)",
    "isomap_paper": "Tenenbaum, J. B., de Silva, V. and Langford, J. C. (2000). A global geometric "
    "framework for\nnonlinear dimensionality reduction. Science 290, 2319–2323.",
    "gower_paper": "Gower, J. C. (1966). Some distance properties of latent root and vector "
    "methods used in\nmultivariate analysis. Biometrika 53, 325–338.",
    "smacof_paper": "de Leeuw, J. (1977). Applications of convex analysis to multidimensional "
    "scaling. In Recent\nDevelopments in Statistics, 133–145. North-Holland.",
    "kruskal_paper": "Kruskal, J. B. (1964). Nonmetric multidimensional scaling: a numerical "
    "method. Psychometrika\n29, 115–129.",
    "lle_paper": "Roweis, S. T. and Saul, L. K. (2000). Nonlinear dimensionality reduction by "
    "locally linear\nembedding. Science 290, 2323–2326.",
    "le_paper": "Belkin, M. and Niyogi, P. (2003). Laplacian eigenmaps for dimensionality "
    "reduction and data\nrepresentation. Neural Computation 15, 1373–1396.",
    "s_isomap_paper": "Geng, X., Zhan, D.-C. and Zhou, Z.-H. (2005). Supervised nonlinear "
    "dimensionality reduction\nfor visualization and classification. IEEE Transactions on Systems, "
    "Man, and Cybernetics B 35,\n1098–1107.",
}


def _entry(name: str, kind: str, meaning: str) -> str:
    indent = " " * 4
    lines = textwrap.wrap(meaning, 88, initial_indent=indent, subsequent_indent=indent)
    return "\n".join([f"{name} : {kind}", *lines])


def with_shared_text(documented: T) -> T:
    """Fill in the docstring of a class or a function."""
    text = inspect.cleandoc(documented.__doc__ or "")  # `python -OO` drops docstrings.
    signature = inspect.signature(documented).parameters  # type: ignore[arg-type]

    def shared(name: str) -> str:
        if name == "parameters":
            written = re.findall(r"^(\w+) : ", text, re.MULTILINE)
            own = [each for each in _PARAMETERS if each in signature and each not in written]
            return "\n".join(map(shared, own))
        if name == "attributes":
            return "\n".join(map(shared, _COMMON.split()))
        if name in _PARAMETERS:
            kind, meaning = _PARAMETERS[name]
            return _entry(name, f"{kind}, default={signature[name].default!r}", meaning)
        return _PASSAGES.get(name) or _entry(name, *_ENTRIES[name])

    documented.__doc__ = re.sub(r"^{(\w+)}$", lambda found: shared(found[1]), text, flags=re.M)
    return documented
