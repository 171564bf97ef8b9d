"""Whatever is kept from ftfy, ftfy would have treated alike."""

import random
import unicodedata
from itertools import product

import ftfy
import numpy as np
import pyarrow as pa
import pytest
from ftfy import badness
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data_juicer_kit import mapped
from transforms.text import _ftfy_gate as gate

FORMS = ["NFC", "NFKC", "NFD", "NFKD"]
NAMED = sorted(gate._named_in(badness.BADNESS_RE.pattern))
PIECES = [
    *"aZ1 .<;&#\n\r\t\f\0\x1b\x7f\x85\xa0\u2028\ufeff\u3000",
    *"’”“…—éçã£ÃÂœﬁ＆；＜ａＡ，ｶ一😀\u0301\u030a\u1100\u1161\u09c7\u09be",
    *("&amp;", "&amp", "&#233;", "&lt;", "&rsquo;", "\r\n", "\x1b[1m", "Ã©", "â€™", "вЂ™", "√©"),
]


def agree(texts, form="NFC"):
    expected = [text and ftfy.fix_text(text, normalization=form) for text in texts]
    found = mapped("fix_unicode_mapper", texts, normalization=form.lower())
    assert [text for text, ours, theirs in zip(texts, found, expected, strict=True) if ours != theirs] == []


@settings(max_examples=400)
@given(
    st.lists(
        st.none() | st.text() | st.lists(st.sampled_from(PIECES) | st.sampled_from(NAMED)).map("".join),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(FORMS),
)
def test_any_text(texts, form):
    agree(texts, form)


def test_short_runs_of_awkward_pieces():
    pick = random.Random(0).choices
    agree([*map("".join, product(PIECES, repeat=2))])
    agree(["".join(pick(PIECES, k=4)) for _ in range(5000)])
    agree(["".join(pick([*NAMED, *"aa  ａａ\u2003\u3000" * 10], k=4)) for _ in range(15000)])


@pytest.mark.parametrize(
    "encoding", ["latin-1", "sloppy-windows-1252", "sloppy-windows-1251", "macroman", "cp437"]
)
def test_mojibake(encoding):
    agree(
        [
            f"it{chr(point)}s ok".encode().decode(encoding)
            for point in [*range(0xA0, 0x500), *range(0x2010, 0x2040)]
        ]
    )


def test_every_sign_of_mojibake_reaches_ftfy():
    texts = [f"{before}{a}{b}{after}" for a, b in product(NAMED, repeat=2) for before, after in ("aa", " В")]
    texts += [
        f"{before}{a}{after}" for a in NAMED for before, after in product(["", "a", " ", "a ", "."], repeat=2)
    ]
    data, offsets = gate.text_buffers(pa.array([text for text in texts if badness.is_bad(text)]))
    lines, _ = gate._doubtful_lines(data, offsets, gate._kinds("NFC"))
    assert len(lines) == len(offsets) - 1 > 10_000
    assert gate._may_be_mojibake(data, lines[:, 1:3]).all()


def test_no_passed_character_is_changed_or_joins_the_one_before():
    passed = "".join(map(chr, np.flatnonzero(gate._kinds("NFC") != gate.SUSPECT)))
    passed = passed.encode(errors="ignore").decode()
    agree([" ".join(passed[at : at + 50]) for at in range(0, len(passed), 50)])
    parts = (unicodedata.decomposition(chr(point)).split() for point in range(0x110000))
    seconds = {chr(int(pair[1], 16)) for pair in parts if len(pair) == 2 and pair[0][0] != "<"}
    assert seconds.isdisjoint(passed)
    assert not any(map(unicodedata.combining, passed))


def test_entities_stay_from_the_first_line_with_markup():
    assert mapped("fix_unicode_mapper", ["&amp;\n<b>\n&amp; Ã©", "&amp;"]) == ["&\n<b>\n&amp; é", "&"]


def test_a_line_that_ftfy_cuts():
    agree(["a" * (gate.LONGEST_LINE - 1) + "\r\nb"])


def test_ordinary_prose_never_reaches_ftfy(monkeypatch):
    monkeypatch.delattr(ftfy, "fix_text")
    texts = ["It’s “fine”—AT&T…\r\n", "Uma ramificação é saudável", "Всё хорошо", "你好，世界。😀"]
    assert mapped("fix_unicode_mapper", texts) == ['It\'s "fine"—AT&T…\n', *texts[1:3], "你好,世界。😀"]
