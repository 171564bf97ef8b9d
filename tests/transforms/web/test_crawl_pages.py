"""The main text of HTML pages, in any encoding and of any shape."""

import gzip

import pytest

from tests.transforms.web.crawl_kit import page, paragraphs, read, reason_of, response, text_of, url

BLOCKS = paragraphs(1)
PROSE = "".join(f"<p>{block}</p>" for block in BLOCKS)
OTHER = paragraphs(2)[0]


@pytest.mark.parametrize("extractor", ["resiliparse", "trafilatura"])
def test_only_the_article_is_kept_however_often_it_was_seen(extractor):
    for _ in range(5):
        assert text_of("a.html", page(BLOCKS), extractor=extractor) == "\n".join(BLOCKS)


@pytest.mark.parametrize(
    "furniture",
    [
        '<div class="relatedPosts">{}</div>',
        '<div id="comments">{}</div>',
        "<aside>{}</aside>",
        "<div hidden>{}</div>",
    ],
)
def test_furniture_within_the_article_goes(furniture):
    html = f'<div class="with-sidebar">{PROSE}{furniture.format(f"<p>{OTHER}</p>")}</div>'
    assert text_of("a.html", html) == "\n".join(BLOCKS)


def test_lists_code_dates_and_short_sections_stay():
    html = (
        f"<section><p>{OTHER}</p><ul><li>An item</li></ul><pre>def f():\n    return 1 &lt; 2</pre></section>"
        f'<section>{PROSE}<p>On <time>4 May</time> we saw <a rel="tag">otters</a> there.</p></section>'
    )
    expected = [OTHER, "An item", "def f():", "    return 1 < 2", *BLOCKS, "On 4 May we saw otters there."]
    assert text_of("a.html", html).splitlines() == expected


def test_a_class_name_does_not_outweigh_the_prose():
    assert text_of("a.html", f'<div class="article-body"></div>{PROSE}') == "\n".join(BLOCKS)


def test_what_furniture_leaves_behind_goes_too():
    html = (
        f'<div>{PROSE}<p>- Advertisement -</p>One.<div class="share">Share</div>Two.'
        '<h3>More stories</h3><ul><li><a href="/1">A story</a></li></ul></div>'
    )
    assert text_of("a.html", html).splitlines() == [*BLOCKS, "One.", "Two."]


def test_teasers_do_not_outweigh_the_article():
    teasers = f'<a href="/"><p>{OTHER}</p></a>' * 30
    assert text_of("a.html", f"<div>{PROSE}</div><div>{teasers}</div>") == "\n".join(BLOCKS)


def test_paragraphs_parted_by_line_breaks_are_found():
    html = f"<table><tr><td><a href=/>Home</a><td>{'<br><br>'.join(BLOCKS)}</table>"
    assert text_of("a.htm", html) == "\n".join(BLOCKS)


def test_a_saved_page_keeps_the_address_that_it_names():
    html = page(BLOCKS, f'<link rel="canonical" href="{url(1)}">').encode()
    for name, data in {"a.html.gz": gzip.compress(html), "about": html, "index.php?p=1.5": html}.items():
        [row], _ = read(name, data)
        assert (row["url"], row["date"], row["contents"]) == (url(1), None, "\n".join(BLOCKS))


RUSSIAN = "Вчера вечером мы долго гуляли по старому городу и говорили о книгах, которые прочитали этим летом."
JAPANESE = "昨日の夜、私たちは古い町を長い間歩きながら、この夏に読んだ本について話しました。"
FRENCH = "Hier soir, nous avons marché près de l’église et parlé des “œuvres” que nous avions lues cet été."
TEXTS = {
    "cp1251": RUSSIAN,
    "koi8-r": RUSSIAN,
    "shift_jis": JAPANESE,
    "euc-jp": JAPANESE,
    "iso-2022-jp": JAPANESE,
    "gbk": "昨天晚上，我们在老城区散步了很长时间，谈论了今年夏天读过的那些书和以后的生活。",
    "big5": "昨天晚上，我們在老城區散步了很長時間，談論了今年夏天讀過的那些書和以後的生活。",
    "euc-kr": "어제 저녁에 우리는 오래된 도시를 오랫동안 걸으면서 이번 여름에 읽은 책에 대해 이야기했습니다.",
    "iso-8859-7": "Χθες το βράδυ περπατήσαμε ώρες στην παλιά πόλη και μιλήσαμε για τα βιβλία που διαβάσαμε.",
    "iso-8859-2": "Wczoraj długo chodziliśmy po mieście i rozmawialiśmy o książkach, które są ważne.",
    "cp1252": FRENCH,
    "utf-8": FRENCH,
    "utf-16": RUSSIAN,
}


@pytest.mark.parametrize("encoding", TEXTS)
def test_a_page_reads_right_whatever_it_declares(encoding):
    blocks = [TEXTS[encoding]] * 3
    for declared in (encoding, "", "utf-8", "iso-8859-1", "windows-1251", "utf-16", "hex"):
        in_page = page(blocks, f'<meta charset="{declared}">').encode(encoding)
        in_header = response(url(0), page(blocks).encode(encoding), f"text/html; charset={declared}")
        assert text_of("a.html", in_page) == text_of("a.warc", in_header) == "\n".join(blocks), declared


def test_a_stray_byte_does_not_spoil_utf_8():
    data = page([FRENCH, "A caf# here."]).encode().replace(b"#", b"\xe9")
    assert text_of("a.html", data) == f"{FRENCH}\nA café here."


@pytest.mark.parametrize(
    ("html", "reason"),
    [
        ("<div>" * 200_000 + PROSE, "too_deep"),
        ("<div>" * 2000 + PROSE, "too_deep"),
        ("<ul><li>An item" * 2000, "too_deep"),
        (PROSE * 5000, "too_large"),
        (bytes(range(256)) * 20, "content_type"),
        ("", "no_text"),
    ],
    ids=range(6),
)
def test_a_hopeless_page_costs_one_row(html, reason):
    assert reason_of("a.html", html) == reason


def test_a_page_that_fills_memory_costs_one_row():
    # The parser opens every unclosed `font` again in each later paragraph.
    greedy = "".join(f"<p><font id={number}>text</p>" for number in range(3000))
    data = response(url(0), greedy) + response(url(1), page(BLOCKS))
    [row], [skip] = read("a.warc", data, max_extraction_memory=256 << 20)
    assert (row["url"], skip.title) == (url(1), url(0))
