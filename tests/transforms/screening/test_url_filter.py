import pyarrow as pa
import pytest

from tests.transform_kit import apply
from tests.transforms.screening.screening_kit import prepared
from transforms.errors import UsageError
from transforms.screening.url_filter import UrlFilter

LISTS = {
    "domains": "# A comment\nBad.co.uk\r\nspam.blogspot.com\n0.0.0.0 hosts.org # why\n"
    "||block.org^\nstraße.de\n203.0.113.9\nco.jp",
    "urls": "good.org/Bad/page?id=1\nhttps://www.good.org/other/",
    "banned_words": "casino\nfree-spins\nказино",
    "soft_banned_words": "bet\nodds\nBET",
    "banned_subwords": "viagra\n---\npay day",
}
FATES = {
    "https://bad.co.uk": "domain",
    "HTTP://me@WWW.BAD.CO.UK.:8080/a": "domain",
    "bad.co.uk/a": "domain",
    "https://a.hosts.org/": "domain",
    "https://block.org?a": "domain",
    "https://xn--strae-oqa.de/": "domain",
    "http://203.0.113.9/a": "domain",
    "https://spam.blogspot.com/": "subdomain",
    "https://www.spam.blogspot.com/": "subdomain",
    "https://good.org/Bad/page?id=1#top": "url",
    "http://good.org:80/other": "url",
    "https://good.org/Best%20CASINO": "hard_blacklisted",
    "https://good.org/free_spins": "hard_blacklisted",
    "https://freespins.org/": "hard_blacklisted",
    "https://good.org/%D0%9A%D0%B0%D0%B7%D0%B8%D0%BD%D0%BE": "hard_blacklisted",
    "https://good.org/casino在线": "hard_blacklisted",
    "https://bet.org/Odds": "soft_blacklisted",
    "https://good.org/buyViagranow": "blacklisted_subword",
    "https://good.org/mypay-days": "blacklisted_subword",
    "https://notbad.co.uk/bad.co.uk": None,
    "https://strasse.de/": None,
    "https://ham.blogspot.com/": None,
    "https://shop.co.jp/": None,
    "https://good.org/Bad/page?id=12": None,
    "https://good.org/casinos/bet/bet": None,
    "https://good.org/via-grand-canyon": None,
    "http://[::1": None,
    "http://xn--.-/%ff": None,
    "": None,
    None: None,
}


def with_lists(folder, lists, **options):
    for option, text in lists.items():
        (folder / option).write_text(text)
    return prepared(UrlFilter(**{option: folder / option for option in lists}, **options))


def fates(step, urls):
    ledger = apply(step, {"url": pa.array(urls, pa.string())}).ledger
    reasons = dict(zip(ledger["dpk_position"].to_pylist(), ledger["reason"].to_pylist(), strict=True))
    return {url: reasons.get(position) for position, url in enumerate(urls)}


def test_reasons(tmp_path):
    assert fates(with_lists(tmp_path, LISTS), [*FATES]) == FATES


def test_the_soft_threshold_moves(tmp_path):
    step = with_lists(tmp_path, {"soft_banned_words": "bet"}, soft_word_threshold=1)
    assert fates(step, ["https://bet.org"]) == {"https://bet.org": "soft_blacklisted"}


def test_without_lists_it_needs_no_url():
    assert len(apply(UrlFilter(), {"contents": ["a"]}).rows) == 1


@pytest.mark.parametrize(
    ("text", "message"), [("# none\n", "is empty"), ("1,bad.org\n2,worse.org", "line 1")]
)
def test_a_useless_list_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        with_lists(tmp_path, {"domains": text})
