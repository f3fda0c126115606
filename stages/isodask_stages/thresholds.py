"""The sizes at which an input counts as large: it is then cut into more pieces, or gets an
algorithm that takes longer to set up. Tests lower them all, so that small inputs take those paths.
"""

from dataclasses import dataclass


@dataclass
class SizeThresholds:
    #: The most values in a chunk of the input, and the most rows that are worked on at once.
    chunk_values: int = 2**22
    tile_rows: int = 2048
    #: Work on each vertex is shared out in bands of about this many.
    band_rows: int = 8192
    #: The most blocks that one task adds up.
    branches: int = 16
    #: Among fewer vertices, all pairs are searched sooner than an index is built.
    indexed_vertices: int = 3000
    #: A task reads most of the index, which fewer queries would not be worth.
    indexed_queries: int = 4096
    #: Indexing a model's training rows pays for this many new ones.
    indexed_new_rows: int = 1000
    #: A smaller graph is swept sooner than it is contracted.
    contracted_vertices: int = 800
    #: From this many sources, a thorough contraction pays.
    thorough_sources: int = 2000
    #: Among so few, one task holds all the distances, in float64.
    whole_vertices: int = 1000
    #: Among fewer vertices, rounding to 16 bits averages out less, and a sweep is quick anyway.
    quantised_vertices: int = 8192
    #: From this many, classical MDS spends most of its time on storing its distances and reading
    #: them back, and so tries them in float32.
    narrowed_vertices: int = 8192
    #: An exact run starts from at least so many landmarks. It also estimates its sum of positive
    #: eigenvalues from them, which fewer do poorly.
    starting_landmarks: int = 256
    #: The fewest entries in a block of S, and about how many sources a task of a pass has.
    block_entries: int = 2**17
    task_sources: int = 1024
    #: If both sides of the input are longer, PCA iterates rather than form a scatter matrix.
    scatter_side: int = 2048
    #: Up to this size, LLE and LE solve a component's matrix as a dense one.
    dense_component: int = 400
    #: The stress methods try their starts on so many vertices, and refine the best on all.
    tried_vertices: int = 1024
    #: Up to this size, one task holds all their pairs, and descends from start to end.
    held_vertices: int = 6000


THRESHOLDS = SizeThresholds()
