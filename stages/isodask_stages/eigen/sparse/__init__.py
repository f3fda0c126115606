"""The bottom eigenvectors of a sparse matrix, for the local methods.

`problems` has each method's matrix. `solver` hands each connected component to a dense solver, to
`chebyshev` with its `blocks`, or to `lanczos` with its `factoring`. `components` arranges the
results in one map. `affinities` does all that for `sklearn.manifold`'s spectral embedding.
"""
