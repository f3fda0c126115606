"""The paths stage: shortest paths along the graph, which are the geodesic distances.

`contraction` removes the vertices that need few shortcuts: most of a roll, or a thin tail but not
the cloud beside it. `arranging` orders the rest, and `sweep` runs Bellman–Ford over them.
"""
