"""`dpk why --text` and `--url`."""

import json

import click
import pytest

from tests.dpk_assets.explain.explain_kit import command, write_texts
from tests.pipeline_kit import build
from tests.transforms.screening.screening_kit import gibberish, github_token
from tests.transforms.web.crawl_kit import article
from transforms.errors import UsageError

PAGES = {
    "https://www.example.org/": "The Quick brown\n  fox jumps.",
    "http://example.org/a%20b/caf%C3%A9/?x=1#top": "the quick brown fox",
    "https://blog.example.org:8080/post": "Write to jo@corp.io about cafe\u0301s (a+b)*.",
    "https://notexample.org/example.org": "the quick brown fox",
    "https://xn--bcher-kva.example/a": "fox",
    None: "ПРИВЕТ, мир",
}


def find(output, flag, typed, *flags):
    return json.loads(command("why", output, flag, typed, "--json", *flags).stdout)


def lines(answer):
    return [story["position"] + 1 for story in answer["documents"]]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write_texts(folder / "in/a.jsonl", [{"contents": text, "url": url} for url, text in PAGES.items()])
    steps = [
        "documents",
        "ededup",
        "clean_email_mapper",
        {"text_length_filter": {"min_len": 5, "as": "length"}},
    ]
    build({"steps": steps}, folder / "in", folder / "out", shard_size=200)
    return folder / "out"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("quick brown fox", [1, 2, 4]),
        (" Quick  brown fox\n", [1]),
        ("caf\u00e9s (a+b)*", [3]),
        ("привет", [6]),
        ("jo@corp.io", [3]),
        ("write to about", [3]),
        ("f.x", []),
        ("example.org", []),
    ],
)
def test_words_are_found_as_they_were_read_or_rewritten(pages, typed, expected):
    answer = find(pages, "--text", typed)
    assert lines(answer) == expected
    assert all(story["quote"]["match"] for story in answer["documents"])


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("https://example.org", [1]),
        ("EXAMPLE.org/", [1]),
        ("example.org", [1, 2, 3]),
        ("https://www.example.org/a b/café", [2]),
        ("example.org/a%20b/caf%c3%a9?x=1#end", [2]),
        ("example.org/a b/café?x=2", []),
        ("example.org/a", []),
        ("example.org/a*", [2]),
        ("blog.example.org:8080/post", [3]),
        ("bücher.example/a", [5]),
        ("example.org/%ff", []),
    ],
)
def test_addresses_are_found_however_they_are_spelt(pages, typed, expected):
    assert lines(find(pages, "--url", typed)) == expected


def test_all_matches_are_counted_by_fate_and_the_first_are_quoted(pages):
    answer = find(pages, "--text", "fox", "--limit", 2)
    assert (answer["matches"], answer["kept"], lines(answer)) == (4, 2, [1, 2])
    assert [(tally["step"], tally["documents"]) for tally in answer["removed"]] == [
        ("ededup", 1),
        ("length", 1),
    ]
    assert (
        "a.jsonl:1  kept\n    line 2: fox jumps."
        in command("why", pages, "--text", "fox", "--limit", 2).stdout
    )
    result = command("why", pages, "--text", "FOX")
    assert result.return_value == 1 and "lower case" in result.stderr


def test_a_record_that_a_crawl_skipped_is_found_by_its_address(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.warc").write_bytes(article(0) + article(1).replace(b" 200 ", b" 404 ", 1))
    build("crawl", tmp_path / "in", tmp_path / "out")
    stories = find(tmp_path / "out", "--url", "*")["documents"]
    assert [story["fate"] for story in stories] == ["kept", "removed"]
    assert lines(find(tmp_path / "out", "--url", stories[1]["title"])) == [2]


def test_conversations_and_nested_addresses(tmp_path):
    turns = [[{"role": "user", "content": text} for text in ("Hello", last)] for last in ("Bye", "So long")]
    records = [{"messages": some, "meta": {"url": f"https://a.org/{n}"}} for n, some in enumerate(turns)]
    write_texts(tmp_path / "in/a.jsonl", records)
    build({"steps": [{"documents": {"require_text": False}}]}, tmp_path / "in", tmp_path / "out")
    for flag, typed in ("--text", "so long"), ("--url", "a.org/1"):
        (story,) = find(tmp_path / "out", flag, typed)["documents"]
        assert story["position"] == 1 and story["quote"]["match"].lower().endswith(typed)


def test_no_quote_holds_what_a_redactor_hides(tmp_path):
    token, password = github_token(), "x7" + gibberish(10)
    text = f'password = "{password}"\nthe marker {"word " * 7}{token} ends'
    write_texts(tmp_path / "in/a.jsonl", [{"contents": text, "url": f"https://a.org/?key={token}"}] * 2)
    build({"steps": ["documents", "ededup", "pii_redactor"]}, tmp_path / "in", tmp_path / "out")
    for query in ("--text", "marker"), ("--text", token[:12]), ("--text", password), ("--url", "a.org"):
        for flags in [], ["--json"], ["--limit", 1]:
            result = command("why", tmp_path / "out", *query, *flags)
            assert result.return_value == 0
            assert token[:8] not in result.output and password not in result.output
    assert [s["quote"]["hidden"] for s in find(tmp_path / "out", "--text", token)["documents"]] == [
        True,
        True,
    ]
    assert find(tmp_path / "out", "--text", "marker")["documents"][1]["quote"]["after"].endswith("<KEY> ends")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give one of"),
        (["--text", "two", "words"], "Put quotes"),
        (["--text", " "], "is empty"),
        (["--text", "x" * 2001], "may have 2,000"),
        (["--text", "caf\udce9"], "not UTF-8"),
        (["--url", "/page"], "needs a host"),
        (["--url", "a.org"], "no column 'url'"),
    ],
)
def test_bad_queries(code, arguments, message):
    with pytest.raises((UsageError, click.UsageError), match=message):
        command("why", code, *arguments)


def test_the_longest_queries_work(pages):
    assert (
        find(pages, "--text", "é " * 1000)["matches"]
        == find(pages, "--url", "a.org/" + "é" * 1994)["matches"]
        == 0
    )
