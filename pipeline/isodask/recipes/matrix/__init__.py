"""S, the matrix of squared distances, which the paths stage and the distances stage each define."""
