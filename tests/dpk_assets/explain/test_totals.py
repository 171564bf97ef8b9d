"""The report and the card of recipes that fork, join, compare with a reference or cut documents up."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

from tests.dpk_assets.explain.explain_kit import TOKENIZER, report, write_texts
from tests.dpk_assets.explain.page_kit import paste
from tests.pipeline_kit import build, dataset, files_holding, rows

OUT, CARD = Path("out"), Path("out/_publish/README.md")
TOKENS = {"tokenization": {"tokenizer": TOKENIZER}}
SOURCES = [{"documents": {"input": name, "as": name}} for name in "ab"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts(Path("a/x.jsonl"), ["x" * n for n in range(1, 11)])
    texts = ["xxxxx", "held out", "one two three four five six"]
    write_texts(Path("b/y.jsonl"), [{"contents": text, "programming_language": "Go"} for text in texts])
    write_texts(Path("held/z.jsonl"), ["held out", "never seen"])


def keeping(criterion, name, **options):
    return {"filter": {"criteria_list": [criterion], "as": name, **options}}


def totals(page):
    return [int(page.select_one(f"#{name}").text) for name in ("read", "removed", "kept")]


def test_a_document_that_one_branch_keeps_is_not_removed():
    short = keeping("length(contents) <= 3", "short")
    long = keeping("length(contents) >= 9", "long", after="documents")
    build({"steps": ["documents", short, long]}, "a", "out")
    page = report(OUT)
    assert totals(page) == [10, 5, 5] and "after short or long" in page.select_one("header").text
    assert page.select_one("#inputs td.loss").contents[0] == "5"
    assert "2 documents (19 B of text), kept from 10 in 1 input" in CARD.read_text(), "what is published"


def test_a_branch_that_only_exports_statistics_keeps_nothing():
    process = [{"text_length_filter": {"min_len": 9, "stats_export_path": "stats.jsonl"}}]
    build({"export_path": "kept.jsonl", "text_keys": "contents", "process": process}, "a", "out")
    assert totals(report(OUT)) == [10, 8, 2]


def test_a_union_with_a_reference(tmp_path):
    steps = [
        *SOURCES,
        keeping("length(contents) > 2", "long", after="a"),
        {"union": {"after": ["long", "b"]}},
    ]
    recipe = {"inputs": {"a": "a", "b": None}, "steps": [*steps, {"ededup": {"against": "held"}}, TOKENS]}
    Path("mix.yaml").write_text(yaml.safe_dump(recipe))
    build("mix.yaml", {"b": "b/y.jsonl"}, "out")
    page, card = report(OUT), CARD.read_text()
    assert totals(page) == [13, 4, 9] and "9 documents" in card and "kept from 13 in 2 inputs" in card
    assert "a reference" in page.select_one("#funnel [data-step=reference]").text
    assert "| union (after long and b) | 11 |" in card
    assert "Languages of b, by tokens: Go 100%." in card
    assert "held out" in page.select_one("#duplicates").text
    assert not files_holding(CARD.parent, str(tmp_path)) and not files_holding(CARD.parent, "never seen")

    paste(page.select_one("#command pre").text)
    shown = yaml.safe_load(page.select_one("#recipe").text)
    build(shown, {"a": "a", "b": "b/y.jsonl", "reference": "held"}, "third")
    assert dataset("out-again") == dataset("third") == dataset(OUT)


def test_chunks_are_added_rows_and_not_documents():
    Path("words.py").write_text(
        "from dpk_assets import Splitter\n"
        "class Words(Splitter):\n"
        "    def split(self, batch, context):\n"
        "        return [text.split() for text in batch['contents'].to_pylist()]\n"
    )
    steps = ["documents", "text_length_filter", "./words.py:Words", keeping("length(contents) < 5", "short")]
    build({"steps": [*steps, TOKENS]}, "b", "out", options={"text_length_filter.min_len": 1})
    page, card = report(OUT), CARD.read_text()
    assert totals(page) == [3, 1, 2] and "as 7 rows" in page.select_one("header").text
    assert page.select_one("[data-step=words] [data-figure=added]").text == "6"
    assert "7 rows, which are chunks or copies of 2 documents" in card and "| words | 9 (6 added) |" in card
    tokens = sum(rows(OUT, "tokenization")["token_count"].to_pylist())
    assert page.select_one("#sizes-programming_language td.n").contents[0] == str(tokens)
    assert "three" in page.select_one("#removed-short").text


def test_a_mix_shows_its_shares_and_publishes_each_split_apart():
    write_texts(Path("a/x.jsonl"), [f"page {n} " * 12 for n in range(200)])
    write_texts(
        Path("b/y.jsonl"), [{"contents": f"file {n} " * 12, "programming_language": "Go"} for n in range(30)]
    )
    chunks = {"doc_chunk": {"chunk_size_tokens": 16}}
    mix = {"mix": {"weights": {"a": 1, "b": 1}, "tokens": 4000}}
    steps = [*SOURCES, {"union": {"after": ["a", "b"]}}, chunks, {"split": {"validation": 0.2}}, TOKENS, mix]
    build({"inputs": {"a": "a", "b": "b"}, "steps": steps}, None, "out")
    page, card, mixed = report(OUT), CARD.read_text(), rows(OUT, "mix").to_pylist()

    def tokens(step, part):
        own = (row for row in rows(OUT, step).to_pylist() if row["dpk_source"][0] == part)
        return sum(row["token_count"] + 1 for row in own if row["split"] == "train")

    taken, whole = tokens("mix", "b"), tokens("mix", "a") + tokens("mix", "b")
    cells = ["b", f"{taken:,}", f"{taken / whole:.1%}", "50.0%", f"{taken / tokens('tokenization', 'b'):.2f}"]
    assert [cell.text for cell in page.select("[data-mix] tr")[2].select("th, td")] == cells
    assert f"| {' | '.join(cells)} |" in card and float(cells[-1]) > 1
    assert totals(page)[::2] == [230, len({(row["dpk_source"], row["dpk_position"]) for row in mixed})]

    copies = sum(row["dpk_source"][0] == "b" for row in mixed)
    assert page.select_one("#documents-programming_language td.n").contents[0] == str(copies)

    text, tokenized = yaml.safe_load(card.split("---\n")[1])["configs"]
    for at, split in enumerate(["train", "validation"]):
        own = [row for row in mixed if row["split"] == split]
        assert f"| {split} | {len(own):,} | {sum(row['token_count'] for row in own):,} |" in card
        files = [sorted(CARD.parent.glob(config["data_files"][at]["path"])) for config in (text, tokenized)]
        assert text["data_files"][at]["split"] == split and pq.read_table(files[1]).to_pylist() == own
        published = pq.read_table(files[0], columns=["dpk_source", "dpk_position", "dpk_chunk"]).to_pylist()
        wanted = {(row["dpk_source"], row["dpk_position"], row["dpk_parent_chunk"]) for row in own}
        assert [tuple(row.values()) for row in published] == sorted(wanted)
