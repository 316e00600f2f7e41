"""The machine's own Chromium, headless, and kept off the network."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.builders.availability import require

PATIENCE_MS = 180_000  # a busy machine is slow, not wrong
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    require(program, "needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def opened(browser, url, **context_options):
    """A page that fails the test if its scripts raise, open a dialog or ask for anything off this machine."""
    context = browser.new_context(**context_options)
    context.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    page.route(lambda address: urlsplit(address).hostname not in (None, "127.0.0.1"), refuse)
    page.on("pageerror", lambda error: faults.append(f"raised {error}"))
    page.on("dialog", lambda dialog: (faults.append(f"showed {dialog.message}"), dialog.dismiss()))
    try:
        page.goto(url)
        yield page
    finally:
        context.close()
    assert faults == []
