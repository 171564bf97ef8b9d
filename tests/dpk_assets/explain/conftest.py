import pytest

from tests.browser_kit import browser_tab
from tests.dpk_assets.explain.explain_kit import build_code


@pytest.fixture(scope="package")
def code(tmp_path_factory):
    """An output with every kind of fate. Tests may write its report, and nothing else."""
    return build_code(tmp_path_factory.mktemp("code"))


@pytest.fixture(scope="module")
def browser():
    with browser_tab(has_touch=True) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    """A test fails if its page complains, or asks for anything but itself."""
    browser.page.set_viewport_size({"width": 1280, "height": 900})
    browser.errors.clear()
    browser.requests.clear()
    yield browser
    assert browser.errors == [] and all(url.endswith("/report.html") for url in browser.requests)
