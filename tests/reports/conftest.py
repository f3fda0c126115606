import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from reports.pages import settled

#: With a GPU in software, Chromium draws slowly, and may stop drawing after a pinch.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-gpu",
]


@pytest.fixture
def hostile():
    markup = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--"]
    return np.array([*markup, "$x^$", "_hidden", "=1+1", "-1", "{{ 7*7 }}", "猫と犬"])


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path, request):
    """Opens a report, and fails the test on any console message, dialog or further request."""
    options = getattr(request, "param", {"viewport": {"width": 1200, "height": 900}})
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
    page.set_default_timeout(30_000)
    file, trouble = tmp_path / "report.html", []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request))

    def open_report(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        return settled(page)

    yield open_report
    page.close()
    assert not trouble
