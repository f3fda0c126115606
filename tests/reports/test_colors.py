import numpy as np
import pytest

from isodask.reports.colors import UNKNOWN, natural, scales
from isodask.reports.content import Picture


def picture(colors, name="label"):
    return Picture("", np.zeros((len(colors), 2)), name, np.array(colors))


def painted(*pictures):
    pairs = zip(pictures, scales(pictures), strict=True)
    return [[scale.palette[code] for code in scale.codes(each.colors)] for each, scale in pairs]


def test_labels_sort_as_a_person_would_sort_them():
    labels = ["-2", "-1", "0.25", "0.5", "2", "10", "a", "Run 2", "run 10"]
    assert sorted(set(labels), key=natural) == labels


def test_a_class_keeps_its_colour_in_a_picture_that_lacks_other_classes():
    first, second = painted(picture(["a", "b", "c"]), picture(["c"]))
    assert second == first[2:] and len(set(first)) == 3


def test_only_unknown_values_are_grey():
    for values in (["a", "", "b"], [1.0, np.nan, 2.0], [5.0, np.inf, 5.0]):
        assert [color == UNKNOWN for color in painted(picture(values))[0]] == [False, True, False]


def test_the_twenty_largest_classes_have_colours_of_their_own():
    large = [f"c{i}" for i in range(0, 60, 3)]
    (colors,) = painted(picture(large + [f"c{i}" for i in range(60)]))
    assert len(set(colors[:20])) == 20


def test_a_few_far_values_leave_the_scale_to_the_bulk_and_a_genes_zeros_do_not():
    bulk = np.random.default_rng(0).random(950)
    skewed = picture([*bulk, *np.linspace(50, 900, 50)])
    (scale,), (colors,) = scales([skewed]), painted(skewed)
    assert len(set(colors[:950])) > 60 and set(colors[950:]) == {scale.palette[-2]}
    assert scale.has_higher and not scale.has_lower
    (scale,) = scales([picture([0.0] * 900 + list(3 * bulk[:100]))])
    assert not scale.has_higher and scale.high > 2.9


TURN = np.random.default_rng(0).random(400)


@pytest.mark.parametrize(
    ("name", "values", "ends"),
    [
        ("t", 2 * np.pi * TURN, (0, 2 * np.pi)),
        ("t", 2 * np.pi * (TURN - 0.5), (-np.pi, np.pi)),
        ("pose", np.arange(0.0, 360, 5), (0, 360)),
        ("windDirection", 300 * TURN, (0, 360)),
        ("Longitude (deg)", 340 * TURN - 170, (-180, 180)),
    ],
)
def test_angles_that_go_all_the_way_round_have_a_cyclic_scale(name, values, ends):
    (scale,) = scales([picture(values, name)])
    assert (scale.low, scale.high) == ends and scale.palette[0] == scale.palette[-2]
    assert len(set(scale.palette)) > 200


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("t", 6 * TURN),
        ("weight", 340 * TURN),
        ("angle", 90 * TURN),
        ("angle", 9 * TURN + 4),
        ("gradient", 5.5 * TURN),
        ("count", np.array([0.0, 1, 2.5, 6])),
    ],
)
def test_other_quantities_do_not(name, values):
    (scale,) = scales([picture(values, name)])
    assert scale.palette[0] != scale.palette[-2]
