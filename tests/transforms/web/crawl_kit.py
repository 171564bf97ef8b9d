"""Makes pages, WARC files and documents for tests, and reads them with the source alone."""

import base64
import gzip
import hashlib
import random
from functools import cache

import pyarrow as pa

from tests.transform_kit import LocalContext, input_file
from transforms.ingest.crawl import Crawl
from transforms.source import Part, Skipped

_NOUNS = """river garden teacher market bridge village library harbour farmer window kitchen mountain school
    engine forest doctor island letter museum orchard station valley painter council season bakery"""
_VERBS = "visited repaired described followed painted opened measured admired crossed studied watched found"
_ADJECTIVES = "old quiet narrow famous small busy distant green modern wooden friendly northern"


def paragraphs(seed, count=5):
    """English that passes the quality rules, and differs from seed to seed."""
    draw = random.Random(seed)

    def thing():
        return f"the {draw.choice(_ADJECTIVES.split())} {draw.choice(_NOUNS.split())}"

    def sentence():
        link = draw.choice(["and then", "because they", "after they", "before we", "while people"])
        first, second = draw.sample(_VERBS.split(), 2)
        return f"{thing()} {first} {thing()} {link} {second} {thing()} with {thing()}.".capitalize()

    return [" ".join(sentence() for _ in range(3)) for _ in range(count)]


def page(blocks, head=""):
    article = "".join(f"<p>{block}</p>" for block in blocks)
    return (
        f"<!DOCTYPE html><html><head>{head}<title>A site</title><script>var menu = '<p>';</script></head>"
        '<body><nav><a href="/">Home</a> <a href="/about">About us</a></nav>'
        f"<article>{article}</article><footer>All rights reserved.</footer></body></html>"
    )


def record(kind, url, block, **fields):
    digest = base64.b32encode(hashlib.sha1(block).digest()).decode()
    header = {
        "WARC-Type": kind,
        "WARC-Target-URI": url,
        "WARC-Date": "2024-05-06T07:08:09Z",
        "WARC-Record-ID": f"<urn:sha1:{digest}>",
        "WARC-Block-Digest": f"sha1:{digest}",
        "Content-Length": len(block),
    } | {name.replace("_", "-"): value for name, value in fields.items()}
    lines = "".join(f"{name}: {value}\r\n" for name, value in header.items())
    return f"WARC/1.0\r\n{lines}\r\n".encode() + block + b"\r\n\r\n"


def response(url, body, content_type="text/html", status=200, headers="", **fields):
    head = f"HTTP/1.1 {status} Whatever\r\nContent-Type: {content_type}\r\n{headers}\r\n".encode()
    block = head + (body.encode() if isinstance(body, str) else body)
    return record("response", url, block, Content_Type="application/http; msgtype=response", **fields)


def url(number):
    return f"https://example.org/{number}"


def article(number):
    return response(url(number), page(paragraphs(number)))


def by_record(records):
    return b"".join(gzip.compress(each, mtime=0) for each in records)


@cache
def source(**options):
    return Crawl(**options)


def read(path, data, parts=1, **options):
    """The rows as dicts, and the skips."""
    reader, file, rows, skips, position = source(**options), input_file(path, data), [], [], 0
    whole = reader.inspect(file, Part(0, parts))
    for index, found in enumerate(whole.parts or [whole]):
        for item in reader.read(
            file, Part(index, parts, position, found.notes), whole.schema, LocalContext()
        ):
            if isinstance(item, Skipped):
                skips.append(item)
            else:
                rows += pa.table(item).to_pylist()
        position += found.span
    return rows, skips


def text_of(path, data, **options):
    rows, skips = read(path, data.encode() if isinstance(data, str) else data, **options)
    assert not skips
    return rows[0]["contents"]


def reason_of(path, data, **options):
    rows, [skip] = read(path, data.encode() if isinstance(data, str) else data, **options)
    assert not rows
    return skip.reason


def pdf(pages, trailer="", stream=None):
    """Each page is a list of lines. `stream` is deflated content that replaces them."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        content = (
            stream or ("BT/F 10 Tf 12 TL 50 780 Td " + "".join(f"({x})' " for x in lines) + "ET").encode()
        )
        resources = f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]{resources}>>".encode())
        packing = b"/Filter/FlateDecode" if stream else b""
        objects.append(b"<</Length %d%s>>stream\n%s\nendstream" % (len(content), packing, content))
    data, table = b"%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(data)}\n%%EOF\n"
    return data + f"xref\n0 {size}\n{table}{end}".encode()


def write_crawl(folder):
    """Two WARC files that share pages, one of them cut off, and a PDF."""
    (folder / "a.warc.gz").write_bytes(by_record(map(article, range(40))))
    (folder / "cut.warc").write_bytes(b"".join(map(article, range(30, 50)))[:-100])
    (folder / "report.pdf").write_bytes(pdf([["A short report."]]))
