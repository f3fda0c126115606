from matplotlib.figure import Figure

from isodask.reports.lettering import choose_fonts


def test_a_character_is_drawn_in_any_font_that_has_it_or_else_as_its_code():
    # STIX, which comes with matplotlib, has the script A. No font has an unassigned code.
    figure = Figure()
    borrowed, coded = figure.text(0, 0, "a𝒜"), figure.text(0, 0, "a\u0378")
    choose_fonts(figure)
    assert borrowed.get_text() == "a𝒜" and len(borrowed.get_fontfamily()) > 1
    assert coded.get_text() == "a[0378]"
