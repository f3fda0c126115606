"""Maps that minimise stress: Σ (d − d̂)² over the pairs of rows.

d is a pair's distance in the map, and d̂ its *disparity*: the distance that it should have. In
metric MDS that is its dissimilarity. In non-metric MDS it is the rising function of the
dissimilarity that fits the map best. Kruskal's *stress-1* is √(Σ (d − d̂)² / Σ d²).
"""
