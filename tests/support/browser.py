"""A fixture that opens a saved page in headless Chromium. Import `open_page` to use it."""

import os
import shutil

import pytest

# Chromium looks for updates and the like unless it is told not to.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]


@pytest.fixture
def open_page():
    """Gives a Playwright page with its figures drawn. An error or a request fails the test."""
    api = pytest.importorskip("playwright.sync_api")
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on the path, or named by CHROMIUM")
    faults = []

    def load(path):
        page, address = browser.new_page(offline=True), path.absolute().as_uri()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("request", lambda request: request.url != address and faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("body[data-drawn]")
        return page

    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield load
        browser.close()
    assert faults == [], faults
