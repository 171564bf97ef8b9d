"""Examples with their trained tokens, in `dpk why` and the report."""

import pytest

from tests.dpk_assets.explain.explain_kit import HOSTILE, command, report, story
from tests.pipeline_kit import rows
from tests.transforms.chat.sft_kit import chat, run_sft
from tests.transforms.screening.screening_kit import github_token

END = "<|im_end|>\n"
RECORDS = [
    {"messages": chat("Why?", "Because.", f"⟦{HOSTILE}", f"Use {github_token()} then.")},
    {"prompt": "Which?", "chosen": "This.", "rejected": "That."},
    {"messages": chat(*(f"Turn {number}. " + "So. " * 200 * (number == 1) for number in range(40)))},
]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    run_sft(folder := tmp_path_factory.mktemp("sft"), {"a.jsonl": RECORDS})
    return folder / "out"


def marked(output, address):
    examples = story(output, address)["steps"]["chat_tokens"]["examples"]
    return [[piece["text"] for piece in each["pieces"] if piece["trained"]] for each in examples]


def test_why_marks_what_is_trained_on(output):
    assert marked(output, "a.jsonl:1") == [[f"Because.{END}", f"Use <KEY> then.{END}"]]
    assert marked(output, "a.jsonl:2") == [[f"This.{END}"], [f"That.{END}"]]
    (long,) = marked(output, "a.jsonl:3")
    assert len(long) == 8 and "[…]" in long[0] and long[0].endswith(END) and long[-1].startswith("Turn 39.")

    told = command("why", output, "a.jsonl:1", color=True).stdout
    assert "⟦Because.<|im_end|>" in told and "\\u27e6</script>" in told
    assert "\x1b[2J" not in told and github_token() not in told


def test_the_report_shows_examples_lengths_and_the_share(output):
    page, table = report(output), rows(output, "chat_tokens")
    trained, tokens = (sum(table[name].to_pylist()) for name in ("trained_count", "token_count"))
    section = page.select_one("#training")
    assert f"{trained / tokens:.1%} of the tokens carry loss" in section.text
    assert [mark.text for mark in section.select("pre mark")][:4] == [
        f"{text}{END}" for text in ("Because.", "Use <KEY> then.", "This.", "That.")
    ]
    assert "<img src=x" in section.text and not section.select("img")
    assert "tokens per document" in page.select_one("#lengths").text
    assert page.select_one("#tokens").text == f"{tokens:,}" and github_token() not in str(page)
