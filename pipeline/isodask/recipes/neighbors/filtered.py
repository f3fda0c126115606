"""A subsample's neighbours, taken from the longer lists of the whole."""

import numpy as np

from isodask.inputs.searching import open_searcher
from isodask.inputs.stored_lists import Neighbors, Query
from isodask.inputs.subsample import Subsample
from isodask_stages.graph import places_in
from isodask_stages.neighbors.lists import NO_NEIGHBOR


def filter_lists(subsample: Subsample, query: Query) -> Neighbors:
    """The lists that a search of the subsample would give."""
    kept = subsample.kept()
    known = subsample.lists_of_whole(query).load().at(kept)
    # The extra place at the end is that of NO_NEIGHBOR.
    places = places_in(kept, subsample.whole.size + 1).take(known.vertices, mode="clip")
    renumbered = known._replace(vertices=places)
    if query.radius:  # The whole's lists have all that lie within it.
        return Neighbors(*renumbered.only(places >= 0, subsample.size - 1))

    lists = renumbered.only(places >= 0, query.neighbors)
    # About one vertex in a thousand has lost so many neighbours that its list has run out.
    has_run_out = (lists.vertices[:, -1] == NO_NEIGHBOR) & (known.vertices[:, -1] != NO_NEIGHBOR)
    short = np.flatnonzero(has_run_out)
    if len(short):
        searcher = open_searcher(subsample)
        lists.put(short, searcher.neighbors_of(short, query.tags(subsample), query.neighbors))
    return Neighbors(*lists)
