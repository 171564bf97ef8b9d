"""The folder that the card heads holds the finished dataset and nothing else."""

import sys
from pathlib import Path

import pytest
import yaml

from tests.dpk_assets.explain.explain_kit import TOKENIZER, command
from tests.pipeline_kit import build, files_holding, rows, write_texts

CARD = Path("out/_publish/README.md")
PRIVATE = {"filter": {"criteria_list": ["contents NOT LIKE '%Ann%'"]}}
TOKENS = {"tokenization": {"tokenizer": TOKENIZER}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts("in/a.jsonl", ["The ferry is late.", "Ann, who keeps the lamp, has gout again."])
    write_texts("in/b.jsonl", ["Bring marmalade."])


def configs():
    return [
        config["config_name"]
        for config in yaml.safe_load(CARD.read_text().split("---\n")[1]).get("configs", [])
    ]


@pytest.mark.parametrize(
    ("steps", "tables"),
    [
        (
            [PRIVATE, TOKENS, "pack", {"profiler": {"after": "filter"}}],
            ["filter", "tokenization", "pack", "profiler"],
        ),
        (["profiler", {"filter": PRIVATE["filter"] | {"after": "documents"}}], ["filter"]),
        (
            [
                TOKENS,
                {"filter": {"criteria_list": ["token_count < 8"]}},
                {"profiler": {"after": "documents"}},
            ],
            ["documents", "filter"],
        ),
    ],
    ids=["all that follows the text", "no earlier summary", "a filter after the text is dropped"],
)
def test_it_holds_no_removed_text(steps, tables):
    build({"steps": ["documents", *steps]}, "in", "out")
    command("report", "out")
    assert files_holding("out", "gout") and not files_holding(CARD.parent, "gout")
    assert configs() == tables
    assert rows(CARD.parent, tables[0])["contents"].to_pylist() == ["The ferry is late.", "Bring marmalade."]


def test_nothing_is_published_before_the_last_filter_has_run():
    build({"steps": ["documents", PRIVATE]}, "in", "out", until="documents")
    command("report", "out")
    assert list(CARD.parent.iterdir()) == [CARD] and not configs()


def test_the_card_follows_the_data_and_keeps_the_users_edits():
    recipe = {"name": "notes", "steps": ["documents", "profiler"]}
    build(recipe, "in", "out")
    command("report", "out")
    edits = {
        "---\npretty_name: notes\n": "---\nlicense: mit\npretty_name: Harbour notes\n",
        "# notes\n": "# Harbour notes\n",
        "## Dataset Creation": "Ask before you use it.\n\n## Dataset Creation",
    }
    text = CARD.read_text()
    for old, new in edits.items():
        text = text.replace(old, new)
    CARD.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (own := CARD.with_name("LICENSE")).write_text("mine")

    for documents in (2, 3):
        write_texts("in/c.jsonl", ["New."]) if documents == 3 else Path("in/b.jsonl").unlink()
        build(recipe, "in", "out")
        text = CARD.read_text()
        assert f"kept from {documents} in" in text and text.count("kept from") == 1 and "# notes" not in text
        assert all(line in text for new in edits.values() for line in new.splitlines(keepends=True))
        assert own.exists() and not files_holding("out", "marmalade")


def test_the_tables_follow_a_withdrawal_even_if_their_record_is_lost():
    build("noop", "in", "out")
    command("report", "out")
    for path in ("out/_meta/report.json", "in/b.jsonl"):
        Path(path).unlink()
    build("noop", "in", "out")
    assert files_holding(CARD.parent, "ferry") and not files_holding(CARD.parent, "marmalade")


def test_a_run_spares_a_users_table_in_a_folder_that_it_never_published():
    build("noop", "in", "out")
    write_texts(own := Path("out/_publish/noop/mine.parquet"), ["mine"])
    Path("in/b.jsonl").unlink()
    build("noop", "in", "out")
    assert own.exists()


def test_tables_that_a_stopped_run_published_follow_a_withdrawal(monkeypatch):
    build("noop", "in", "out")
    command("report", "out")
    write_texts("in/c.jsonl", ["Buy kippers."])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("dpk_assets.explain.report.rendering.page", lambda _: sys.exit())
        build("noop", "in", "out")
    assert files_holding(CARD.parent, "kippers")
    Path("in/c.jsonl").unlink()
    build("noop", "in", "out")
    assert files_holding("out", "kippers") == []
