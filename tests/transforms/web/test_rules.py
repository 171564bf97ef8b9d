"""The four quality filters: datatrove's own decisions, every reason, and other languages."""

import gzip
import hashlib
import json
import random
from collections import Counter
from itertools import product

import pyarrow as pa
import pytest
from pydantic import ValidationError

from tests.pipeline_kit import build, ledger, rows, write_texts
from tests.transform_kit import apply, conformance
from tests.transforms.text.prose import ENGLISH, UNSPACED
from transforms.base import Threshold
from transforms.errors import UsageError
from transforms.web.c4_quality_filter import C4QualityFilter as C4
from transforms.web.fineweb_quality_filter import FinewebQualityFilter as Fineweb
from transforms.web.gopher_quality_filter import GopherQualityFilter as Quality
from transforms.web.gopher_repetition_filter import GopherRepetitionFilter as Repetition

FILTERS = [Repetition, Quality, C4, Fineweb]
WORDS = ["".join(letters) for letters in product("bdfgklmn", "aeiou", "prstvz", "aeiou")]
SENTENCES = [
    f"The {word} came with {other} on Friday." for word, other in zip(WORDS, WORDS[100:105], strict=False)
]
FIVE = "\n".join(SENTENCES)
PROSE = {
    "zh": UNSPACED["zh"] + "\n“你还会走吗？”有人问他。他笑着摇了摇头：“这里就是我的家。”",
    "ja": UNSPACED["ja"]
    + "\n「また来てくださいね。」\n帰りぎわに店の人がそう言って、大きく手を振ってくれました。",
    "th": UNSPACED["th"] + "\nหลายครอบครัวจึงเริ่มเปิดบ้านให้นักท่องเที่ยวเข้าพักและพาไปชมสวนในตอนเย็น",
    "de": "Der Hafen wurde in einem einzigen Sommer von Hand gegraben. Hundert Jahre lang gab er der Stadt "
    "Arbeit, bis die Schiffe zu groß für seine schmale Einfahrt wurden. Danach standen die Lagerhäuser leer, "
    "und viele Familien zogen fort.\nHeute beherbergen sie einen Markt, zwei Schulen und ein Museum. "
    "Ein alter Lotse sagt dazu: „Das hätte ich nicht gedacht, als ich jung war.“",
    "ru": "Гавань выкопали вручную за одно лето, и сто лет она кормила весь город. Когда корабли стали "
    "слишком велики, торговля ушла на юг, а склады опустели. Многие, конечно, уехали, но некоторые, "
    "как ни странно, остались.\nТеперь здесь рынок, две школы и музей, в котором хранятся старые карты. "
    "Смотритель, бывший лоцман, любит повторять: «Море всегда возвращается».",
    "hi": "यह बंदरगाह एक ही गर्मी में हाथ से खोदा गया था। सौ साल तक इसने पूरे शहर को काम दिया। जब जहाज़ बहुत "
    "बड़े हो गए तो व्यापार दूसरी जगह चला गया और गोदाम खाली रह गए।\nआज वहाँ एक बाज़ार और दो स्कूल हैं। "
    "संग्रहालय में पुराने नक्शे रखे हैं जिन्हें देखने लोग दूर से आते हैं।",
}


def words(count, start=0):
    return " ".join(WORDS[start : start + count])


def reasons(transform, texts, **columns):
    found = apply(transform, {"contents": pa.array(texts, pa.string()), **columns}).ledger
    by_row = dict(zip(found["dpk_position"].to_pylist(), found["reason"].to_pylist(), strict=True))
    return [by_row.get(row) for row in range(len(texts))]


def rewritten(text, **options):
    return apply(C4(**options), {"contents": [text]}).rows["contents"][0].as_py()


@pytest.fixture(scope="module")
def recorded():
    with gzip.open(conformance("datatrove/quality-filters.jsonl.gz")) as file:
        return [row for row in map(json.loads, file) if row["language"] == "en"]


@pytest.mark.parametrize(
    ("field", "transform"),
    [
        ("gopher_repetition", Repetition()),
        ("gopher_quality", Quality()),
        ("c4", C4(filter_no_terminal_punct=False)),
        ("c4_terminal_punct", C4()),
        ("fineweb_quality", Fineweb()),
    ],
)
def test_reasons_and_texts_are_datatroves(recorded, field, transform):
    texts = [row["text"] for row in recorded]
    found = zip(reasons(transform, texts), recorded, strict=True)
    assert sum(reason == row[field]["reason"] for reason, row in found) >= 0.99 * len(texts)
    if isinstance(transform, C4):
        kept = apply(transform, {"contents": texts}).rows["contents"].to_pylist()
        digests = [hashlib.sha256(text.encode()).hexdigest() for text in kept]
        assert digests == [row[field]["sha256"] for row in recorded if row[field]["keep"]]


CASES = [
    (Repetition(), "empty", " \n"),
    (Repetition(), "dup_para_frac", f"a\n\na\n\n{words(50)}"),
    (Repetition(), "dup_para_char_frac", f"{words(30)}\n\na\n\nb\n\n{words(30)}"),
    (Repetition(), "dup_line_frac", f"a\na\n{words(50)}"),
    (Repetition(), "dup_line_char_frac", f"{words(30)}\na\nb\n{words(30)}"),
    (Repetition(), "top_2_gram", " ".join(f"buy cheap {word}" for word in WORDS[:30])),
    (Repetition(), "top_3_gram", " ".join(f"{words(3)} {words(12, 12 * n + 3)}" for n in range(9))),
    (Repetition(), "duplicated_5_n_grams", f"{words(100)} {words(30)}"),
    (Repetition(), "duplicated_10_n_grams", f"{words(60)} {words(10)}"),
    (Repetition(dup_line_frac=None), None, f"a\na\n{words(50)}"),
    (Quality(), None, f"the of {words(48)}"),
    (Quality(), "gopher_short_doc", f"the of {words(47)} ! ?"),
    (Quality(max_doc_words=59), "gopher_long_doc", ENGLISH),
    (Quality(), "gopher_below_avg_threshold", "to be " * 30),
    (Quality(), "gopher_above_avg_threshold", "extraordinarily " * 60),
    (Quality(), "gopher_too_many_hashes", ENGLISH + " #tag" * 10),
    (Quality(), "gopher_too_many_ellipsis", ENGLISH + " so… well..." * 6),
    (Quality(), "gopher_too_many_bullets", f" - {ENGLISH}\n• more"),
    (Quality(), "gopher_too_many_end_ellipsis", f"{ENGLISH}\nRead on… \n"),
    (Quality(), "gopher_below_alpha_threshold", ENGLISH + " 2024" * 20),
    (Quality(), "gopher_enough_stop_words", f"the The the {words(60)}"),
    (Quality(min_stop_words=0), None, words(60)),
    (Quality(stop_words=WORDS[:2]), None, words(60)),
    (Quality(stop_words=WORDS[:2]), "gopher_enough_stop_words", ENGLISH),
    (C4(), None, " ".join(SENTENCES)),
    (C4(), "too_few_sentences", " ".join(SENTENCES[:3]) + " Dr. Jones paid 3.50 in the U.S. for it."),
    (C4(min_num_sentences=-1), None, SENTENCES[0]),
    (C4(), "lorem_ipsum", f"{FIVE}\nLorem Ipsum dolor sit."),
    (C4(), "curly_bracket", f"{FIVE}\nUse a {{ here."),
    (C4(), None, f"{FIVE}\nIn JavaScript use a {{ here.\nlorem ipsum dolor"),
    (Fineweb(), "empty", "\n \n"),
    (Fineweb(), "line_punct_ratio", words(60)),
    (Fineweb(line_punct_exclude_zero=True), None, words(60)),
    (Fineweb(stop_chars=[WORDS[59]]), None, words(60)),
    (Fineweb(), "short_line_ratio", f"{ENGLISH}\nHome\nAbout\nContact"),
    (Fineweb(), "char_dup_ratio", f"{FIVE}\n{SENTENCES[0]}"),
    (Fineweb(), "list_ratio", "\n\n\n\n".join(SENTENCES)),
    (Fineweb(), None, "\r\n".join(SENTENCES) + "\r\n"),
]


@pytest.mark.parametrize(("transform", "reason", "text"), CASES, ids=lambda case: str(case)[:30])
def test_each_reason(transform, reason, text):
    assert reasons(transform, [text]) == [reason]


def test_c4_keeps_the_lines_of_prose():
    junk = ["", "Too short.", "No mark at the end", "It trails off...", "Please enable JavaScript now."]
    junk += ["This site USES COOKIES, sorry.", "See our Terms of Use.", f"A long {'x' * 1001} word."]
    text = "\r\n".join(["  It is so[1][edit] here [citation needed].  ", *junk, *SENTENCES])
    assert rewritten(text) == f"It is so here .\n{FIVE}"
    stats = apply(C4(), {"contents": [text]}).stats
    assert (stats["lines_policy"], stats["lines_no_terminal_punct"], stats["lines_javascript"]) == (2, 3, 1)
    by_sentence = rewritten(" ".join(["Enable JavaScript first.", *SENTENCES]), split_paragraph=False)
    assert by_sentence == " ".join(SENTENCES)


def test_c4_cuts_cookie_notices_in_other_languages():
    assert rewritten(f"Diese Website verwendet Cookies.\n{PROSE['de']}", language="de") == PROSE["de"]


def test_n_gram_shares_equal_a_plain_count():
    draw = random.Random(0)
    texts = [" ".join(draw.choices(["a", "bb", "ccc"], k=draw.randrange(1, 60))) for _ in range(50)]
    transform = Repetition(top_n_grams=[(3, 9)], dup_n_grams=[(4, 9)])
    for row in apply(transform, {"contents": texts}).rows.to_pylist():
        text, split = row["contents"], row["contents"].split()
        grams = Counter(" ".join(split[at : at + 3]) for at in range(len(split) - 2)).most_common(1)
        assert row["gopher_top_3_gram"] == sum(len(gram) * times for gram, times in grams) / len(text)
        seen, repeated, at = set(), 0, 0
        while at + 4 <= len(split):
            gram = tuple(split[at : at + 4])
            repeated, at = (repeated + len("".join(gram)), at + 4) if gram in seen else (repeated, at + 1)
            seen.add(gram)
        assert row["gopher_duplicated_4_n_grams"] == repeated / len(text)


@pytest.mark.parametrize("kind", FILTERS)
def test_prose_in_other_languages_stays_whole_whether_or_not_it_is_labelled(kind):
    texts = list(PROSE.values())
    assert apply(kind(), {"contents": texts, "lang": list(PROSE)}).rows["contents"].to_pylist() == texts
    unlabelled = [text.replace("„", '"').replace("war.“", 'war."') for text in texts]
    assert apply(kind(), {"contents": unlabelled}).rows["contents"].to_pylist() == unlabelled


@pytest.mark.parametrize(
    ("transform", "reason", "text"),
    [
        (Repetition(), "top_2_gram", "便宜机票" * 60),
        (Repetition(), "duplicated_5_n_grams", UNSPACED["th"] * 2),
        (Quality(), "gopher_short_doc", UNSPACED["zh"][:60]),
        (Quality(language="deu_Latn"), "gopher_enough_stop_words", words(60)),
        (Quality(language="sw"), None, words(60)),
        (Quality(language="en"), "gopher_enough_stop_words", PROSE["hi"]),
        (Quality(), "gopher_below_alpha_threshold", " | ".join(PROSE["ru"].split())),
        (Quality(max_avg_word_length=4), "gopher_above_avg_threshold", PROSE["ru"]),
        (C4(), "too_few_sentences", UNSPACED["zh"][:60] + "。"),
        (C4(), "too_few_sentences", "หน้าแรก"),
        (C4(), None, UNSPACED["ja"] * 10),
        (Fineweb(), "short_line_ratio", "首页\n新闻中心\n联系我们\n" + UNSPACED["zh"]),
        (Fineweb(), None, UNSPACED["zh"].replace("，", "。\n")),
    ],
    ids=lambda case: str(case)[:30],
)
def test_the_rules_of_other_languages(transform, reason, text):
    assert reasons(transform, [text]) == [reason]


def test_where_the_language_comes_from():
    texts, labels, rejected = [words(60)] * 4, ["sw", "en-GB", None, "Python"], "gopher_enough_stop_words"
    assert reasons(Quality(), texts, language=labels) == [None, *[rejected] * 3]
    assert reasons(Quality(language_column="tag"), texts, tag=labels, lang=["sw"] * 4)[:2] == [None, rejected]
    assert reasons(Quality(), texts, lang=[1, 2, 3, 4]) == [rejected] * 4
    with pytest.raises(UsageError, match="not language codes"):
        reasons(Quality(language_column="tag"), texts, tag=[1, 2, 3, 4])
    with pytest.raises(ValidationError, match="no language code"):
        Quality(language="German")


@pytest.mark.parametrize("kind", FILTERS)
def test_a_row_is_judged_alone(kind):
    texts = [None, "", "я", " .я", "…", "\0", ENGLISH * 300, *PROSE.values(), FIVE, "http://", "a."]
    together = apply(kind(), {"contents": texts})
    alone = [apply(kind(), {"contents": pa.array([text], pa.string())}) for text in texts]
    for part in "rows", "ledger":
        expected = pa.concat_tables(getattr(each, part) for each in alone)
        assert getattr(together, part).drop(["dpk_position"]).equals(expected.drop(["dpk_position"]))
    assert together.ledger["dpk_position"].to_pylist()[:2] == [0, 1]


def test_limits_name_the_columns_and_the_ledger_has_the_value(tmp_path):
    for kind in FILTERS:
        assert [limit.measure for limit in kind().thresholds()] == list(kind().adds())
    assert Quality().thresholds()[0] == Threshold("gopher_words", 50, 100_000)
    write_texts(tmp_path / "in/a.jsonl", [f"the of {words(58)}", words(7)])
    build("gopher_quality_filter", tmp_path / "in", tmp_path / "out")
    assert rows(tmp_path / "out", "gopher_quality_filter")["gopher_words"].to_pylist() == [60]
    (removed,) = ledger(tmp_path / "out", "gopher_quality_filter").to_pylist()
    assert (removed["measure"], removed["value"]) == ("gopher_words", 7)
    assert removed["detail"] == "gopher_words is below 50"
