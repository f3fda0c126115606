"""The numbers that the denoiser judges by. Taking any one out makes some shape worse."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DenoisingThresholds:
    #: The neighbours that a row's strength is measured on. A smaller component is taken for strays,
    #: and among five times as many rows, a neighbourhood is too large a part to say anything.
    strength_neighbors: int = 20
    #: Those of the graph that a repair is judged on. The graph that is embedded has at least so
    #: many: with fewer, paths go round the holes that the removed rows leave.
    repair_neighbors: int = 10

    #: A graph whose misfit is lower needs no repair. Under twice that, it fits nearly as well.
    good_fit: float = 0.01
    #: A repair must lower the misfits this many times, and deleting its bottlenecks so many.
    gain: float = 4
    bottleneck_gain: float = 2.5
    #: An edge this many times the median length leads to a far row or cluster.
    far_edge: float = 100

    #: A stray has under this share of the median point strength, or of the median clustering.
    weak: float = 0.6
    loose: float = 0.7
    #: Below this share of the median clustering, the outlier score rises with the second's power.
    usual_clustering: float = 0.85
    looseness_power: int = 6
    #: The most rounds of deleting loose rows, and of deleting bottlenecks.
    rounds: int = 6
    #: The share of the rows that goes as a last resort. A few more then lose their edges.
    weakest: float = 0.21
    #: The share of the rows that a repair must keep.
    must_remain: float = 0.75
    #: If the largest component has a smaller share of them, the others are joined to it.
    main_component: float = 0.9
    #: Deleting bottlenecks may take this share. With more, it would carve a slit into the manifold.
    bottleneck_rows: float = 0.04

    #: How many times sparser than a cluster the way to it is, and how many times further from the
    #: manifold than a row's neighbours a stray is. Among uniform strays, the distance to the tenth
    #: neighbour varies by 16% in two dimensions, and by less in more.
    contrast: float = 1.5
    #: Only on a curve, whose misfit in one dimension is under the first, does one vertex rightly
    #: carry the second share of all paths. On a sheet or a solid, the busiest carries 0.05 to 0.3.
    curve_fit: float = 0.0004
    neck: float = 0.4

    #: An edge was torn if its ends now lie this share of the first axis apart.
    torn: float = 0.25
    #: A loop was torn if the cosine between the tear and the manifold is over this on both sides.
    #: On synthetic sheets, it is mostly over 0.7 for loops and under 0.55 for shortcuts.
    along: float = 0.62
    #: On a strip: if the tear spans this share of it, or the cosine reaches this on one side.
    nearly_all: float = 0.9

    @property
    def fewest_rows(self) -> int:
        return 5 * self.strength_neighbors


DENOISING = DenoisingThresholds()
