"""The denoise stage: removing the rows and edges that short-circuit the manifold."""
