"""Driving a report's plots in the browser."""

import io

import numpy as np
from PIL import Image

PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
_VIEW = "const view = [...Bokeh.index].find((each) => frame.contains(each.el));"


def settled(page):
    """Playwright puts no time limit on a script, so this has its own."""
    has_settled = page.evaluate("""() => Promise.race([
        (async () => {
            for (let round = 0; round < 3; round++) {
                await Promise.all([...Bokeh.index].map((view) => view.ready));
                await new Promise(requestAnimationFrame);
            }
            return true;
        })(),
        new Promise((resolve) => setTimeout(resolve, 20000, false)),
    ])""")
    assert has_settled, "The plots were not redrawn in time."
    return page


def pixel_of(page, x, y, plot=0):
    """Where Bokeh draws these coordinates, in the window."""
    frame = settled(page).locator(".frame").nth(plot)
    frame.scroll_into_view_if_needed()
    settled(page)
    return frame.evaluate(
        f"""(frame, [x, y]) => {{ {_VIEW}
        const {{ left, top }} = view.el.getBoundingClientRect();
        return [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)];
        }}""",
        [float(x), float(y)],
    )


def x_range(page, plot=0):
    script = f"(frame) => {{ {_VIEW} return [view.model.x_range.start, view.model.x_range.end]; }}"
    return np.array(settled(page).locator(".frame").nth(plot).evaluate(script))


def _renderer(glyph):
    return f"view.model.renderers.find((each) => each.glyph.type === '{glyph}')"


def drawn_field(page, glyph, name):
    script = f"(frame) => {{ {_VIEW} return [...{_renderer(glyph)}.data_source.data.{name}]; }}"
    return settled(page).locator(".frame").first.evaluate(script)


def mark_size(page):
    """Once the view has come to rest."""
    page.wait_for_timeout(500)
    script = f"(frame) => {{ {_VIEW} return {_renderer('Scatter')}.glyph.size.value; }}"
    return settled(page).locator(".frame").first.evaluate(script)


def wait_for_zoom(page, span):
    """Wait until the first plot shows less than this span of x. It need not be redrawn."""
    page.wait_for_function(
        f"""(span) => {{ const frame = document.querySelector(".frame"); {_VIEW}
        return view.model.x_range.end - view.model.x_range.start < span;
        }}""",
        arg=float(span),
        polling=50,
    )


def tooltip(page):
    cells = page.locator("#tooltip:visible > :is(dt, dd)").all_text_contents()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def hovered(page, x, y, plot=0):
    page.mouse.move(*pixel_of(page, x, y, plot))
    return tooltip(page)


def colors_in(png):
    counted = Image.open(io.BytesIO(png)).convert("RGB").getcolors(2**24)
    return {"#{:02x}{:02x}{:02x}".format(*color) for _, color in counted}
