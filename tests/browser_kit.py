"""A headless Chromium that notes what a page complains about and asks for."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import Page, sync_playwright

from tests.transform_kit import program

# Chromium otherwise calls its maker's hosts at every start.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LOOPBACK = ("http://127.0.0.1:", "http://localhost:")


@dataclass
class Tab:
    page: Page
    errors: list[str] = field(default_factory=list)
    """Console errors, uncaught exceptions and dialogs."""
    requests: list[str] = field(default_factory=list)
    """Every URL asked for but `data:` ones. Only files and loopback are let through."""

    def _route(self, route):
        url = route.request.url
        self.requests.append(url)
        route.continue_() if url.startswith(("file:", *LOOPBACK)) else route.abort()

    def _dialog(self, dialog):
        self.errors.append(f"dialog: {dialog.message}")
        dialog.dismiss()


@contextmanager
def browser_tab(width=1280, height=900, **page_options):
    """Skips the test where Chromium is absent."""
    path = program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        tab = Tab(browser.new_page(viewport={"width": width, "height": height}, **page_options))
        tab.page.route("**/*", lambda route: tab._route(route))
        tab.page.on("console", lambda message: message.type == "error" and tab.errors.append(message.text))
        tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.page.on("dialog", lambda dialog: tab._dialog(dialog))
        yield tab
