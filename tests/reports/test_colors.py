import numpy as np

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
