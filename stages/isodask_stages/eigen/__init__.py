"""The eigen stage: the eigenproblem of each family of methods, and the solvers for them."""
