"""A PDF's text as paragraphs, which is what the quality rules judge, and not as printed lines."""

import re
from collections import Counter
from collections.abc import Iterator

import pypdfium2

from transforms.ingest._crawl.refusal import Refusal

_EDGE_LINES = 2
_FULL_LINE = 0.8
"""A line shorter than this share of the usual one ends its paragraph."""
# PDFium joins a word that a hyphen broke at the end of a line, and leaves one of these in it.
_HYPHEN = re.compile("[\x02\ufffe]")
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\xad\uffff]")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_LIST_ITEM = re.compile(r"([•▪◦‣*]|[-–]\s|\(?\d{1,2}[.)]\s)")
_SENTENCE_END = re.compile(r"""[.!?:。！？]["'”’)]*$""")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]")


def pdf_text(data: bytes) -> str:
    try:
        document = pypdfium2.PdfDocument(data)
        try:
            pages = [_lines(document, number) for number in range(len(document))]
        finally:
            document.close()
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Refusal("encrypted", "the PDF needs a password") from None
        raise Refusal("unreadable", f"the PDF is broken: {error}") from None
    if not any(pages):
        raise Refusal("no_text", "the PDF holds no text. A scan needs OCR first")
    return _mend_words("".join(_reflowed(_without_running_heads(pages))).strip())


def _lines(document: pypdfium2.PdfDocument, number: int) -> list[str]:
    page = document[number]
    try:
        text = page.get_textpage().get_text_range()
    finally:
        page.close()
    lines = _HYPHEN.sub("\ufffe", text).translate(_LIGATURES).splitlines()
    return list(filter(None, (_UNPRINTABLE.sub("", line).strip() for line in lines)))


def _without_running_heads(pages: list[list[str]]) -> list[list[str]]:
    """A short line at the top or bottom of three pages or more, numbers aside, is a header or footer."""

    def edges(lines: list[str]) -> dict[int, str]:
        places = {*range(len(lines))[:_EDGE_LINES], *range(len(lines))[-_EDGE_LINES:]}
        return {place: re.sub(r"\d+", "0", lines[place]) for place in places}

    seen = Counter(shape for lines in pages for shape in set(edges(lines).values()))
    kept = []
    for lines in pages:
        heads = {place for place, shape in edges(lines).items() if seen[shape] >= 3 or shape == "0"}
        # A page of nothing else is a slide or a form, and that is its text.
        kept.append(
            [line for place, line in enumerate(lines) if place not in heads or len(heads) == len(lines)]
        )
    return kept


def _mend_words(text: str) -> str:
    """A hyphen at the margin stays where the document knows both halves as words, but not the whole."""
    words = set(re.findall(r"[\w\ufffe]+", text.lower()))

    def mend(broken: re.Match[str]) -> str:
        halves = broken[0].lower().split("\ufffe")
        is_compound = "".join(halves) not in words and all(len(half) > 3 and half in words for half in halves)
        return broken[0].replace("\ufffe", "-" if is_compound else "")

    return re.sub(r"(?<!\w)\w*+\ufffe[\w\ufffe]*", mend, text)


def _reflowed(pages: list[list[str]]) -> Iterator[str]:
    last, last_is_full = "", False
    for lines in filter(None, pages):
        usual = max(sorted(map(len, lines))[len(lines) * 2 // 3], 30)
        for line in lines:
            runs_on = line[0].islower() and not _SENTENCE_END.search(last) and len(last) > usual / 2
            if _LIST_ITEM.match(line) or not (last_is_full or runs_on):
                yield "\n"
            elif not (_UNSPACED.match(line) and _UNSPACED.match(last[-1])):
                yield " "
            yield line
            last = line
            # After a full stop, only a line that reaches the margin goes on.
            last_is_full = len(line) >= usual * (0.95 if _SENTENCE_END.search(line) else _FULL_LINE)
