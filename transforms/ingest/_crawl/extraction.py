"""Turns a payload into text. This is the program that `Extractor` starts."""

import os
import pickle
import re
import resource
import signal
import sys
from typing import Any

from transforms.ingest._crawl import charsets, formats, nesting
from transforms.ingest._crawl.formats import Payload, Settings
from transforms.ingest._crawl.main_text import main_text
from transforms.ingest._crawl.refusal import Refusal

_OWN_ADDRESS = 'link[rel="canonical" i][href^="http"],meta[property="og:url"][content^="http"]'
_UP_TO_LAST_BLOCK = re.compile(r".*</(p|div|li|tr|h\d|section|article)>", re.DOTALL | re.IGNORECASE)
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def extract(payload: Payload, settings: Settings) -> tuple[str, str | None]:
    """The text, and the address that a page gives as its own."""
    kind = formats.KINDS[payload.media_type]
    if kind == "html":
        return _page(payload, settings)
    if kind == "text":
        return charsets.decode(payload.data, payload.charset).replace("\r\n", "\n").strip(), None
    if payload.truncated:
        raise Refusal("truncated", "the crawler stored only its start")
    if kind == "office":
        return _office_text(payload), None
    from transforms.ingest._crawl.pdf_text import pdf_text

    return pdf_text(payload.data), None


def _page(payload: Payload, settings: Settings) -> tuple[str, str | None]:
    html = charsets.decode(payload.data, payload.charset)
    if payload.truncated and (whole_blocks := _UP_TO_LAST_BLOCK.match(html)):
        html = whole_blocks[0]
    page = nesting.parse(html)
    link = page.head.css_first(_OWN_ADDRESS) if page.head else None
    url = link.attrs.get("href") or link.attrs.get("content") if link else None
    if page.body is None:
        return "", url
    if settings is None:
        return main_text(page.body), url
    import trafilatura

    nesting.check_depth(page.body)
    # Its `deduplicate` would make a page's text depend on the pages before it.
    return trafilatura.extract(html, **settings, deduplicate=False) or "", url


def _office_text(payload: Payload) -> str:
    import kreuzberg

    if payload.data.startswith(formats.COMPOUND_FILE) and _ENCRYPTED in payload.data:
        raise Refusal("encrypted", "the document needs a password")
    settings = kreuzberg.ExtractionConfig(use_cache=False, enable_quality_processing=False)
    text = kreuzberg.extract_bytes_sync(payload.data, payload.media_type, config=settings).content
    return "\n".join(filter(None, map(str.strip, text.splitlines())))


def _answer(payload: Payload, settings: Settings, most_text_bytes: int) -> Any:
    try:
        text, url = extract(payload, settings)
        encoded = text.encode(errors="ignore")
    except (Refusal, ImportError) as error:
        return error
    except MemoryError:
        os.abort()
    except Exception as error:
        return Refusal("unreadable", " ".join(f"{type(error).__name__}: {error}".split())[:200])
    if len(encoded) > most_text_bytes:
        return Refusal("too_large", "its text exceeds `max_page_bytes`")
    return (encoded, url) if encoded else Refusal("no_text", "no main text was found")


def serve(memory: int) -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory if hard < 0 else min(memory, hard), hard))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    while requests.peek(1):
        seconds, *request = pickle.load(requests)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer = _answer(*request)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
