"""The input stage: from the user's matrix to the vertices of a fit."""
