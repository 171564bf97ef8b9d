"""The page on a phone, by keyboard, and with text that runs from right to left."""

import pytest

from tests.dpk_assets.explain.explain_kit import write_texts
from tests.dpk_assets.explain.page_kit import show
from tests.pipeline_kit import build, rows

pytestmark = pytest.mark.slow
LONG = "a_very_long_name_without_a_break_" * 2
HEBREW = " ".join(f"מילה{letter}{other}" for letter in "אבגדהוזחטי" for other in "כלמנסעפצקר")


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    texts = [HEBREW, HEBREW.replace("מילההכ", "אחרת"), "Title\nשלום עולם!", LONG * 3]
    records = [{"contents": t, "title": LONG, LONG: len(t), "programming_language": LONG} for t in texts]
    write_texts(folder / f"in/{LONG}.jsonl", records)
    (folder / f"in/{LONG}.parquet").write_text("not Parquet")
    steps = ["documents", "fdedup", {"filter": {"criteria_list": [f"{LONG} > 20"], "as": LONG}}, "profiler"]
    build({"steps": steps}, folder / "in", folder / "out")
    return folder / "out"


@pytest.mark.parametrize("width", [320, 700])
def test_nothing_sticks_out_or_must_be_scrolled_sideways(tab, output, code, width):
    tab.page.set_viewport_size({"width": width, "height": 700})
    for each in output, code:
        too_wide = show(tab, each).evaluate(
            """[...document.querySelectorAll('html, nav, .card, table, pre')]
            .filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth)
            .map(each => each.outerHTML.slice(0, 200))"""
        )
        assert too_wide == []


def test_right_to_left_text_starts_on_the_right(tab, output):
    def runs_leftwards(selector, start, end):
        return tab.page.locator(selector).first.evaluate(
            """(element, [start, end]) => {
                const text = document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode();
                const left = at => {
                    const range = new Range();
                    range.setStart(text, at), range.setEnd(text, at + 1);
                    return range.getBoundingClientRect().left;
                };
                return left(start) > left(end);
            }""",
            [start, end],
        )

    show(tab, output)
    # Punctuation at either end lands on the wrong side of a line that is laid out from the left.
    assert runs_leftwards("#removals pre:has-text('Title')", 6, 15)
    assert not runs_leftwards("#removals pre:has-text('Title')", 0, 4)
    assert runs_leftwards(".diff code", 0, 2)


def test_a_histograms_figures_open_by_keyboard_and_by_touch(tab, output):
    page = show(tab, output)
    summary, counts = page.locator("#lengths summary"), page.locator("#lengths td.n")
    summary.tap()
    assert not counts.first.is_visible()
    summary.press("Enter")
    assert counts.first.is_visible() and sum(map(int, counts.all_inner_texts())) == len(rows(output, LONG))
