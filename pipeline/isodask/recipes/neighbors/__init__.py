"""The neighbors stage: distances, reduced at once to each vertex's nearest."""
