"""Repeated paragraphs and substrings, against a plain reading of their rules."""

import random
import shutil
import unicodedata
from itertools import count

import polars as pl
import pytest
from click import unstyle

from dpk_assets.explain.output import Output
from dpk_assets.explain.why.answer import why
from dpk_assets.explain.why.narration import narrate
from tests.pipeline_kit import build, dataset, ledger, rows, write_texts
from tests.transforms.text.prose import ENGLISH, UNSPACED
from transforms.dedup import _first_copies

NOTICE = "All rights reserved. No part of this page may be copied without leave."
QUOTED = "The river rose all night. By dawn the lower town had gone. Nobody was hurt."
BOTH = [{"paragraph_dedup": {"min_bytes": 12}}, {"substring_dedup": {"min_words": 6}}]


@pytest.fixture
def cut(tmp_path):
    """What is left of each text, or None if it went."""
    folders = (tmp_path / str(number) for number in count())

    def run(step, texts, **options):
        folder = next(folders)
        write_texts(folder / "in/a.jsonl", texts)
        assert not build({"steps": ["documents", {step: options}]}, folder / "in", folder / "out").errors
        left = {row["dpk_position"]: row["contents"] for row in rows(folder / "out", step).to_pylist()}
        return [left.get(position) for position in range(len(texts))]

    return run


def test_a_paragraph_goes_with_one_of_its_gaps(cut):
    expected = {
        f"Title\n{NOTICE}\n{NOTICE}": f"Title\n{NOTICE}\n{NOTICE}",
        f"Title\n{NOTICE}\nEnd": "Title\nEnd",
        f"\n {NOTICE}\n\n  End": "  End",
        f"Title\r\n\r\n\t{NOTICE} \r\n{NOTICE}\r\n  End": "Title\r\n\r\n  End",
        f"Title\n{NOTICE}\n\nEnd": "Title\n\nEnd",
        f"Title\n\n{NOTICE}\n": "Title\n",
        f"{NOTICE} And more.": f"{NOTICE} And more.",
        f"{NOTICE}\n---": None,
        "---": "---",
    }
    assert cut("paragraph_dedup", list(expected)) == list(expected.values())


def test_the_options_of_paragraphs(cut):
    accented = "Déjà vu, à répétition, très légèrement"
    texts = [accented, f"Titre\n{unicodedata.normalize('NFD', accented)}", None]
    assert cut("paragraph_dedup", texts) == texts
    assert cut("paragraph_dedup", texts, min_bytes=20) == [accented, "Titre", None]
    assert cut("paragraph_dedup", texts, min_bytes=20, min_remaining_bytes=6) == [accented, None, None]
    assert cut("paragraph_dedup", texts, min_bytes=20, separator="\n\n") == texts


def test_a_run_is_found_however_it_is_wrapped_and_not_when_it_is_a_word_short(cut):
    words = ENGLISH.split()
    texts = [ENGLISH, "Before " + "\n".join(words[3:53]) + "  after", f"Before {' '.join(words[9:58])} after"]
    assert cut("substring_dedup", texts, whole_sentences=False) == [ENGLISH, "Before after", texts[2]]


def test_sentences_that_differ_stay_whole(cut):
    texts = [
        f"He saw Dr. Lee there at noon. {QUOTED} The mayor wept.",
        f"She met Dr. Lee there at noon. {QUOTED} The school shut.",
        f"They said: “Look at this. {QUOTED}” Then they left.",
        f"{QUOTED}\nA new line",
    ]
    assert cut("substring_dedup", texts, min_words=10)[1:] == [
        "She met Dr. Lee there at noon. The school shut.",
        "They said: “Look at this. Nobody was hurt.” Then they left.",
        "A new line",
    ]


def test_scripts_without_spaces(cut):
    chinese, thai = UNSPACED["zh"], UNSPACED["th"]
    texts = [chinese + thai, f"今天下雨。{chinese}明天会晴。", f"新闻。{chinese[:70]}", f"ข่าว {thai}"]
    assert cut("substring_dedup", texts) == [texts[0], "今天下雨。明天会晴。", texts[2], "ข่าว"]


def random_texts(draw, number):
    """Stretches of a few sources, so that repeats overlap, nest and recur."""
    sources = random.Random(0).choices([f"é{n}" for n in range(40)] + ["End.", "x\n", "y.\n"] * 3, k=600)
    sources[:40] = ["la", "di"] * 20

    def stretch():
        start = draw.randrange(0, len(sources), draw.choice([1, 50]))
        return " ".join(sources[start : start + draw.randrange(1, 40)])

    return [draw.choice(" \n").join(stretch() for _ in range(draw.randrange(1, 5))) for _ in range(number)]


@pytest.mark.parametrize("length", [5, 12])
def test_exactly_the_words_in_a_repeated_run_go(cut, length):
    texts, seen, expected = random_texts(random.Random(length), 60), set(), []
    for words in map(str.split, texts):
        runs = [tuple(words[at : at + length]) for at in range(len(words) - length + 1)]
        covered = {at + step for at, run in enumerate(runs) if run in seen for step in range(length)}
        expected.append([word for at, word in enumerate(words) if at not in covered])
        seen.update(runs)
    left = cut("substring_dedup", texts, min_words=length, whole_sentences=False)
    assert [(text or "").split() for text in left] == expected
    assert [] in expected


def test_bytes_balance_and_an_emptied_document_names_its_original(tmp_path):
    texts = random_texts(random.Random(1), 80)
    write_texts(tmp_path / "in/b.jsonl", [*texts, ENGLISH])
    write_texts(tmp_path / "in/a.jsonl", ["Something else", ENGLISH])
    output, before = tmp_path / "out", "documents"
    summary = build({"steps": ["documents", *BOTH]}, tmp_path / "in", output)
    for step in summary.steps[1:]:
        sizes = [
            len("".join(rows(output, name)["contents"].to_pylist()).encode()) for name in (before, step.name)
        ]
        assert step.stats["bytes_cut"] > 0
        assert sizes[0] == sizes[1] + step.stats["bytes_cut"] + sum(
            ledger(output, step.name)["bytes"].to_pylist()
        )
        assert rows(output, step.name).schema == rows(output, before).schema
        before = step.name
    last = ledger(output, "paragraph_dedup").to_pylist()[-1]
    assert (last["reason"], last["kept_source"], last["kept_position"]) == ("emptied", "a.jsonl", 1)


def test_a_hot_key_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(_first_copies, "ROWS_AT_ONCE", 100)
    bucket = [
        pl.DataFrame({"hash": 7, "check": 7, "doc": range(first, first + 50), "start": first, "end": 9999})
        for first in range(950, -1, -50)
    ]
    later = list(_first_copies.later_pieces(bucket))
    assert max(map(len, later)) <= 100
    assert pl.concat(later).select("kept", "kept_start").unique().rows() == [(0, 0)]
    assert sorted(pl.concat(later)["doc"]) == list(range(1, 1000))
    shared = list(_first_copies.shared_keys([frame.select("hash", "doc") for frame in bucket]))
    assert [*map(len, shared)] == [100] * 10


@pytest.mark.parametrize("seed", range(2))
def test_any_history_leaves_what_a_fresh_build_would(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("resources.shuffle.driver.SMALLEST_BUCKET_BYTES", 1)
    draw, inputs = random.Random(seed), tmp_path / "in"
    write_texts(inputs / "m.jsonl", random_texts(draw, 40))
    for _ in range(4):
        path = inputs / f"{draw.choice('Aaéz')}.jsonl"
        if path.exists() and draw.random() < 0.5:
            path.unlink()
        else:
            write_texts(path, random_texts(draw, draw.randrange(1, 20)))
        filters = [
            {"gopher_repetition_filter": {"top_n_grams": [[2, draw.choice([0.3, 0.5])]], "dup_n_grams": []}},
            {"gopher_quality_filter": {"min_doc_words": draw.choice([3, 9]), "language": "fi"}},
            {"c4_quality_filter": {"min_num_sentences": 1, "filter_no_terminal_punct": False}},
            {"fineweb_quality_filter": {"line_punct_thr": None}},
        ]
        recipe = {"steps": ["documents", *filters, *BOTH]}
        summary = build(recipe, inputs, tmp_path / "out", shard_size=4000)
        build(recipe, inputs, tmp_path / "fresh")
        assert not summary.errors
        assert all(step.stats["spans_cut"] for step in summary.steps[-2:])
        assert dataset(tmp_path / "out") == dataset(tmp_path / "fresh")
        shutil.rmtree(tmp_path / "fresh")


def test_why_shows_each_span_and_its_first_copy(tmp_path):
    recipe, inputs = {"steps": ["documents", "paragraph_dedup", "substring_dedup"]}, tmp_path / "in"
    write_texts(inputs / "b.jsonl", [f"Café\n\n{NOTICE}\nAs we said. {ENGLISH} So it is.", NOTICE])
    build(recipe, inputs, tmp_path / "out")
    write_texts(inputs / "a.jsonl", ["Nothing", f"One\nTwo\nThree\n{NOTICE}", ENGLISH])
    build(recipe, inputs, tmp_path / "out")

    def told(address):
        return unstyle("\n".join(narrate(why(Output.at(str(tmp_path / "out")), address, 5))))

    assert f"cut {len(NOTICE) + 1} bytes, line 3; first in a.jsonl:2, line 4" in told("b.jsonl:1")
    assert f"- {NOTICE}\n" in told("b.jsonl:1")
    assert f"cut {len(ENGLISH) + 1} bytes, line 3; first in a.jsonl:3, line 1" in told("b.jsonl:1")
    assert f"- {ENGLISH[:45]} … {ENGLISH[-45:]}" in told("b.jsonl:1")
    assert "removed: emptied" in told("b.jsonl:2")
    assert f"cut {len(NOTICE)} bytes, line 1; first in a.jsonl:2, line 4" in told("b.jsonl:2")
    assert "cut " not in told("a.jsonl:2")


def test_why_quotes_no_span_that_a_later_step_would_redact(tmp_path):
    private = "Write to anna.meier@gmail.com if you would like to have a copy of your own."
    write_texts(tmp_path / "in/a.jsonl", [f"{title}\n{private}\n{NOTICE}" for title in "AB"])
    build({"steps": ["documents", "paragraph_dedup", "pii_redactor"]}, tmp_path / "in", tmp_path / "out")
    (story,) = why(Output.at(str(tmp_path / "out")), "a.jsonl:2", 5).documents
    assert [(cut.line, cut.text) for cut in story.steps[1].cuts] == [(2, ""), (3, NOTICE)]
