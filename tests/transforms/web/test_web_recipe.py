"""The `web` recipe as a whole, and through any history of its inputs."""

import random

import pytest

from tests.dpk_assets.explain.explain_kit import story
from tests.pipeline_kit import build, dataset, ledger, rows
from tests.transform_kit import apply
from tests.transforms.text.fasttext_kit import LID_176
from tests.transforms.web.crawl_kit import (
    article,
    by_record,
    page,
    paragraphs,
    record,
    response,
    url,
    write_crawl,
)
from transforms.errors import UsageError
from transforms.text.lang_id import LangId

GERMAN = "Gestern Abend sind wir lange durch die alte Stadt gelaufen und haben über Bücher gesprochen."
SHARED = paragraphs("shared", 1)


def web(input, output, options=None, **keywords):
    options = {"lang_id.model_url": LID_176, **(options or {})}
    return build("web", input, output, until="pages", options=options, **keywords)


def test_a_crawl_becomes_clean_english_pages(tmp_path):
    (tmp_path / "in").mkdir()
    letter = "You can write to the keeper of the garden at keeper@harbour-museum.org with any question."
    records = [
        record("warcinfo", "", b"software: test"),
        response(url(0), page([*paragraphs(0), *SHARED])),
        response(url(1), page([*paragraphs(1), *SHARED, letter])),
        response(url("copy"), page([*paragraphs(0), *SHARED])),
        response(url("german"), page([GERMAN] * 5)),
        response(url("short"), page(["This is the only sentence that the page has to offer."])),
        response(url("gone"), page(paragraphs(2)), status=404),
    ]
    (tmp_path / "in/a.warc.gz").write_bytes(by_record(records))
    out = tmp_path / "out"
    assert not web(tmp_path / "in", out).errors
    pages = rows(out, "pages")
    assert pages["url"].to_pylist() == [url(0), url(1)]
    redacted = letter.replace("keeper@harbour-museum.org", "<EMAIL>")
    expected = [[*paragraphs(0), *SHARED], [*paragraphs(1), redacted]]
    assert [text.splitlines() for text in pages["contents"].to_pylist()] == expected
    for step, name in {"crawl": "gone", "lang_id": "german", "ededup": "copy"}.items():
        assert ledger(out, step)["title"].to_pylist() == [url(name)]
    assert "<p>" not in repr(dataset(out))


@pytest.mark.parametrize("shard_size", [5000, 1 << 20])
def test_every_run_names_a_damaged_warc_and_keeps_its_sound_pages(tmp_path, shard_size):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/cut.warc.gz").write_bytes(by_record(map(article, range(12)))[:-100])
    for _ in range(2):
        [error] = build("crawl", tmp_path / "in", tmp_path / "out", shard_size=shard_size).errors
        assert error.source == "cut.warc.gz" and "cut off" in error.message
        assert rows(tmp_path / "out", "crawl")["url"].to_pylist() == list(map(url, range(11)))
    assert (len(list((tmp_path / "out/crawl").iterdir())) > 1) == (shard_size == 5000)
    assert story(tmp_path / "out", "cut.warc.gz:5")["title"] == url(4)


def test_overlapping_crawls_give_each_page_once(tmp_path):
    (tmp_path / "in").mkdir()
    write_crawl(tmp_path / "in")
    assert [error.source for error in web(tmp_path / "in", tmp_path / "out").errors] == ["cut.warc"]
    assert ledger(tmp_path / "out", "ededup")["title"].to_pylist() == list(map(url, range(30, 40)))


@pytest.mark.parametrize("seed", range(2))
def test_any_history_and_shard_size_give_what_a_fresh_build_gives(tmp_path, seed):
    draw, inputs = random.Random(seed), tmp_path / "in"
    inputs.mkdir()

    def html():
        return page([*paragraphs(draw.randrange(12)), *SHARED * draw.randrange(2)])

    for _ in range(3):
        for name in draw.sample(["a.warc.gz", "b.warc", "c.warc.gz", "d.html"], 2):
            records = [response(url(n), html(), status=draw.choice([200, 200, 301])) for n in range(8)]
            data = by_record(records) if name.endswith(".gz") else b"".join(records)
            data = data[: draw.choice([None, None, len(data) * 2 // 3])]
            (inputs / name).write_bytes(html().encode() if name == "d.html" else data)
        if len(present := sorted(inputs.iterdir())) > 2:
            draw.choice(present).unlink()
        updated = web(inputs, tmp_path / "updated", shard_size=8000)
    fresh = web(inputs, tmp_path / "fresh")
    assert len(rows(tmp_path / "fresh", "pages"))
    assert dataset(tmp_path / "updated") == dataset(tmp_path / "fresh")
    assert {error.source for error in updated.errors} == {error.source for error in fresh.errors}


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ({}, []),
        ({"languages": "EN"}, ["other_language", "other_language"]),
        (
            {"languages": ["de", "en"], "language_threshold": 1},
            [*["uncertain_language"] * 2, "other_language"],
        ),
    ],
)
def test_lang_id_keeps_the_languages_asked_for(options, reasons):
    step = LangId(model_url=LID_176, **options)
    assert step.state()
    assert apply(step, {"contents": [SHARED[0], GERMAN, " "]}).ledger["reason"].to_pylist() == reasons


def test_lang_id_refuses_a_language_that_it_could_never_find():
    with pytest.raises(UsageError, match="no language 'english'"):
        LangId(model_url=LID_176, languages=["english"]).state()
