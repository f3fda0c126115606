"""The paths stage: shortest paths along the graph, which are the geodesic distances."""
