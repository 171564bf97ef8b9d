"""PDF and Office files, and which files of a folder are read."""

import io
import textwrap
import zlib

import docx
import openpyxl
import pptx
import pytest

from tests.transforms.web.crawl_kit import paragraphs, pdf, read, reason_of, response, source, text_of, url
from transforms.ingest import crawl

BLOCKS = paragraphs(3, 12)


def test_a_pdf_gives_paragraphs_without_its_running_heads():
    blocks = [block for block in BLOCKS if len(textwrap.wrap(block, 80)[-1]) < 60]
    lines = [line for block in blocks for line in textwrap.wrap(block, 80)]
    pages = [["Annual report", *lines[at : at + 9], f"Page {at}"] for at in range(0, len(lines), 9)]
    assert len(pages) >= 3
    assert text_of("a.pdf", pdf(pages)).splitlines() == blocks


def test_a_word_broken_at_the_margin_is_joined():
    assert text_of("a.pdf", pdf([["The bridge was built by an engi-", "neer."]])).endswith("an engineer.")
    assert text_of("a.pdf", pdf([["A stone is built on, so it is stone-", "built."]])).endswith(
        "stone-built."
    )


def test_a_hopeless_pdf_costs_one_row():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
    assert reason_of("a.pdf", pdf([["Secret"]], lock)) == "encrypted"
    assert reason_of("a.pdf", pdf([[]])) == "no_text"
    assert reason_of("a.pdf", pdf([["Text"]])[:150]) == "unreadable"
    assert reason_of("a.pdf", pdf([["Text"]]), max_document_bytes=100) == "too_large"
    bomb = pdf([[]], stream=zlib.compress(b"BT/F 9 Tf(word)Tj ET " * 2_000_000, 1))
    assert reason_of("a.pdf", bomb, max_extraction_memory=256 << 20) == "too_complex"
    assert text_of("a.pdf", pdf([["Text"]]), max_extraction_memory=256 << 20) == "Text"


def _saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _word():
    document = docx.Document()
    for block in BLOCKS:
        document.add_paragraph(block)
    return _saved(document)


def test_word_powerpoint_and_excel_give_their_text():
    assert text_of("a.docx", _word()).splitlines() == BLOCKS
    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[0]).shapes.title.text = "Plans for the harbour"
    assert "Plans for the harbour" in text_of("a.pptx", _saved(slides))
    book = openpyxl.Workbook()
    book.active.append(["Orchard", 42])
    assert "Orchard 42" in text_of("a.xlsx", _saved(book))
    assert reason_of("a.docx", _word()[:500]) == "unreadable"


def test_a_crawled_document_is_read_unless_its_kind_is_left_out():
    data = response(url("a.docx"), _word(), "application/octet-stream")
    assert text_of("a.warc", data).splitlines() == BLOCKS
    assert read("a.warc", data, kinds=("html",))[1][0].reason == "content_type"


def test_data_that_cannot_be_read_is_named_and_the_rest_of_a_site_is_not():
    inputs = ["a.warc.gz", "b.warc.wet.gz", "c.WARC", "d.docx", "e.pdf", "notes.md", "site/index.html?p=2"]
    unread = ["a.arc.gz", "a.wacz", "b.jsonl.gz", "c.mht", "pages.zip"]
    others = [".git/HEAD", "README.md", "a.cdx.gz", "a.warc.wat.gz", "robots.txt", "s/a.css?v=2", "~$d.docx"]
    choice = source().choose(sorted(inputs + unread + others))
    assert (choice.inputs, list(choice.unread)) == (inputs, unread)


@pytest.mark.parametrize(("kinds", "unread"), [(["office"], True), (["html"], False)])
def test_office_files_name_the_missing_extra(monkeypatch, kinds, unread):
    monkeypatch.setattr(crawl, "find_spec", lambda name: None)
    assert ("[office]" in crawl.Crawl(kinds=kinds).choose(["a.docx"]).unread.get("a.docx", "")) == unread
