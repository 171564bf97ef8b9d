"""Which records of a WARC give rows, and what damage costs."""

import bz2
import gzip
import io
import lzma
import random
import tracemalloc
import zlib

import brotli
import pytest
from fastwarc import stream_io

from tests.transform_kit import LocalContext
from tests.transforms.web.crawl_kit import (
    article,
    by_record,
    page,
    paragraphs,
    pdf,
    read,
    record,
    response,
    source,
    url,
)
from transforms.compression import zstd
from transforms.errors import MalformedInput
from transforms.source import InputFile, Part

ARTICLES = [article(number) for number in range(12)]
URLS = [url(number) for number in range(12)]
TEXT = "\n".join(paragraphs(0))
HTML = page(paragraphs(0)).encode()


def _written_by(writer, records, **options):
    class Kept(io.BytesIO):
        def close(self):
            pass

    with writer(buffer := Kept(), **options) as stream:
        for each in records:
            stream.write(each)
            stream.finish()
    return buffer.getvalue()


def _in_blocks(records):
    data = b"".join(records)
    return by_record(data[start : start + 1000] for start in range(0, len(data), 1000))


PACKINGS = {
    "a.warc": b"".join,
    "a.warc.gz": by_record,
    "whole.warc.gz": lambda records: gzip.compress(b"".join(records), mtime=0),
    "blocks.warc.gz": _in_blocks,
    "unpacked.warc.gz": b"".join,
    "a.warc.zst": lambda records: b"".join(map(zstd.compress, records)),
    "dictionary.warc.zst": lambda records: _written_by(
        stream_io.ZstdWriter,
        records,
        dictionary=stream_io.zstd_train_dictionary_from_samples(ARTICLES * 9, 2000),
    ),
    "a.warc.lz4": lambda records: _written_by(stream_io.Lz4Writer, records),
    "a.warc.bz2": lambda records: bz2.compress(b"".join(records)),
    "a.warc.xz": lambda records: lzma.compress(b"".join(records)),
}


def urls(rows):
    return [row["url"] for row in rows]


@pytest.mark.parametrize("name", PACKINGS)
def test_every_packing_gives_the_same_rows_in_any_number_of_parts(name):
    bookkeeping = [record(kind, url(0), b"a: b") for kind in ("warcinfo", "request", "metadata")]
    data = PACKINGS[name]([*bookkeeping, *ARTICLES, *bookkeeping])
    rows, skips = read(name, data)
    assert (urls(rows), [row["dpk_position"] for row in rows], skips) == (URLS, list(range(12)), [])
    assert (rows[0]["contents"], rows[0]["date"]) == (TEXT, "2024-05-06T07:08:09Z")
    assert read(name, data, parts=5) == read(name, data, parts=20) == (rows, [])


@pytest.mark.parametrize("pack", [b"".join, lambda records: b"".join(gzip.compress(r, 0) for r in records)])
def test_a_crawled_warc_is_not_taken_for_records(pack):
    data = pack([article(20), response(url("copy"), pack(ARTICLES), "application/warc"), article(21)])
    for parts in (1, 2, 7):
        rows, [skip] = read("a.warc", data, parts)
        assert (urls(rows), skip.reason) == ([url(20), url(21)], "content_type")


def test_each_skipped_record_has_its_cause():
    records = {
        "http_status": response(url(0), HTML, status=404),
        "content_type": response(url(1), b"\x89PNG", "image/png"),
        "too_large": response(url(2), HTML * 200),
        "no_text": response(url(3), page([])),
        "record_type": record("revisit", url(4), b""),
        "truncated": response(
            url(5), pdf([["Some text."]])[:-40], "application/pdf", WARC_Truncated="length"
        ),
    }
    rows, skips = read("a.warc", b"".join(records.values()), max_page_bytes=100_000)
    assert not rows
    assert [(skip.reason, skip.title) for skip in skips] == list(zip(records, URLS, strict=False))
    assert not any(skip.fails_run for skip in skips)


def test_wet_records_resources_and_mislabelled_types_are_read():
    records = [
        record("conversion", url(0), TEXT.encode(), Content_Type="text/plain"),
        record("resource", f"<{url(1)}>", HTML, Content_Type="text/html"),
        response(url(2), HTML, ""),
        response(url(3), pdf([["One line."]]), "application/octet-stream"),
        response(url(4), "User-agent: *", "text/plain"),
    ]
    rows, [skip] = read("a.warc.wet", b"".join(records))
    assert [row["contents"] for row in rows] == [TEXT, TEXT, TEXT, "One line."]
    assert (urls(rows), skip.reason) == (URLS[:4], "content_type")


def _chunked(data):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (data[:100], data[100:], b""))


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Transfer-Encoding: chunked", _chunked(HTML)),
        ("Content-Encoding: gzip\r\nTransfer-Encoding: chunked", _chunked(gzip.compress(HTML))),
        ("Content-Encoding: deflate", zlib.compress(HTML)),
        ("Content-Encoding: deflate", zlib.compress(HTML, wbits=-15)),
        ("Content-Encoding: br", brotli.compress(HTML)),
        ("Content-Encoding: zstd", zstd.compress(HTML)),
        ("Content-Encoding: gzip\r\nTransfer-Encoding: chunked", HTML),
        ("Content-Encoding: UTF-8", HTML),
    ],
    ids=range(8),
)
def test_http_codings_are_undone_unless_the_crawler_did_that(headers, body):
    [row], _ = read("a.warc", response(url(0), body, headers=f"{headers}\r\n"))
    assert (row["contents"], row["truncated"]) == (TEXT, False)


def test_a_truncated_page_is_marked_and_loses_its_broken_paragraph():
    cut = HTML[: HTML.index(b"</article>") - 30]
    [row], _ = read("a.warc", response(url(0), cut, WARC_Truncated="length"))
    assert (row["contents"], row["truncated"]) == ("\n".join(paragraphs(0)[:-1]), True)


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz", "whole.warc.gz", "a.warc.zst"])
def test_a_cut_off_file_gives_its_whole_records_and_no_piece_of_one(name):
    data = PACKINGS[name](ARTICLES)
    whole, _ = read(name, data)
    for length in random.Random(0).sample(range(len(data) // 3, len(data) - 4), 8):
        rows, [skip] = read(name, data[:length])
        assert skip.fails_run
        assert rows == whole[: len(rows)] and len(rows) >= 12 * length // len(data) - 2
        assert read(name, data[:length], parts=3) == (rows, [skip])


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
@pytest.mark.parametrize("seed", range(15))
def test_damage_costs_only_the_records_that_it_touches(name, seed):
    draw, pieces = random.Random(seed), [PACKINGS[name]([each]) for each in ARTICLES]
    victim = seed % 12
    at = draw.randrange(len(pieces[victim]) // 4, len(pieces[victim]) - 40) if seed % 4 else 0
    before, after = pieces[victim][:at], pieces[victim][at + 20 :]
    pieces[victim] = before + draw.choice([bytes(20) + after, draw.randbytes(33) + after, b"x"])
    rows, skips = read(name, b"".join(pieces))
    assert [(row["url"], row["contents"]) for row in rows] == [
        (url(number), "\n".join(paragraphs(number))) for number in range(12) if number != victim
    ]
    assert skips and all(skip.fails_run for skip in skips)
    assert read(name, b"".join(pieces), parts=5) == (rows, skips)


@pytest.mark.parametrize("pack", [b"".join, by_record])
@pytest.mark.parametrize("length", [10, 5000, 10**12, "many"])
def test_a_wrong_length_swallows_no_other_record(pack, length):
    wrong = response(url("wrong"), HTML, Content_Length=length)
    rows, [skip] = read("a.warc", pack([*ARTICLES[:3], wrong, *ARTICLES[3:]]))
    assert (urls(rows), skip.reason, skip.title) == (URLS, "damaged_record", url("wrong"))


def test_stale_digests_can_be_waived():
    stale = response(url(0), HTML, WARC_Block_Digest="sha1:" + "A" * 32)
    assert "verify_digests" in read("a.warc", stale)[1][0].detail
    assert urls(read("a.warc", stale, verify_digests=False)[0]) == [url(0)]


def test_an_empty_file_is_malformed():
    with pytest.raises(MalformedInput, match="empty"):
        read("a.warc.gz", b"")


def test_a_failing_disk_is_not_taken_for_damage():
    class Failing(io.BytesIO):
        def readinto(self, buffer):
            if self.tell() > 400_000:
                raise OSError("the disk failed")
            return super().readinto(buffer)

    noise = response(url(0), random.Random(0).randbytes(1 << 20), "image/png")
    for data in (noise, by_record([noise]), zstd.compress(noise)):
        file = InputFile("a.warc", len(data), lambda data=data: Failing(data))
        with pytest.raises(OSError, match="the disk failed"):
            list(source().read(file, Part(), source().merge_schemas({}), LocalContext()))


def test_huge_records_are_not_held_in_memory():
    bomb = response(url("bomb"), gzip.compress(bytes(40 << 20), 1), headers="Content-Encoding: gzip\r\n")
    data = by_record([response(url("huge"), bytes(40 << 20)), bomb, article(0)])
    tracemalloc.start()
    rows, skips = read("a.warc.gz", data, max_page_bytes=1 << 20, max_document_bytes=1 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (urls(rows), [skip.reason for skip in skips]) == ([url(0)], ["too_large"] * 2)
    assert peak < 20 << 20
