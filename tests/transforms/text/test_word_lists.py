import json
from unicodedata import normalize

import pytest

from tests.data_juicer_kit import measured
from transforms.errors import UsageError


def ratios(path, texts, **options):
    options["flagged_words_dir"] = str(path)
    return measured("flagged_words_filter", texts, "flagged_words_ratio", **options)


@pytest.mark.parametrize(
    ("entry", "text", "ratio"),
    [
        ("Viagra", "Buy VIAGRA here, now", 1 / 4),
        (" payday\xa0 Loan ", "Get a Payday\nloan!", 2 / 4),
        ("payday loan", "A loan on payday", 0),
        ("ha ha", "ha ha ha, no", 3 / 4),
        (normalize("NFD", "Müll"), "Nur Müll", 1 / 2),
        ("müll", normalize("NFD", "Nur Müll"), 1 / 2),
        ("垃圾", "这是垃圾。", 2 / 4),
        ("viagra", "快买Viagra吧", 1 / 4),
        ("พนัน", "เว็บพนัน", 3 / 5),
        ("c++", "Learn C++, not c", 1 / 4),
        ("18+", "Only 18+ since 2018+", 1 / 2),
        ("🎰", "🎰🎰", 1),
    ],
)
def test_every_entry_can_match(tmp_path, entry, text, ratio):
    (tmp_path / "flagged_words.json").write_text(json.dumps({"en": [entry, ""]}))
    assert ratios(tmp_path, [text, None, "A plain text"]) == [ratio, 0, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("words.json", '{"DE": ["Müll"], "de": ["spam"], "DE": []}'),
        ("words.json", '["Müll", "spam"]'),
        ("words.TXT", "Müll \r\n\r\nspam"),
    ],
)
def test_lists_as_editors_save_them(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert ratios(tmp_path / name, ["Müll und Spam hier"], lang="De") == [0.5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [('["Müll"]'.encode("cp1252"), "Save it as UTF-8"), (b'{"en": ["a",]}', "line 1 column"), (b"", "empty")],
)
def test_a_list_that_cannot_be_read_is_named(tmp_path, content, cause):
    (tmp_path / "flagged_words.json").write_bytes(content)
    with pytest.raises(UsageError, match=rf"flagged_words\.json .*{cause}"):
        ratios(tmp_path, ["text"])
