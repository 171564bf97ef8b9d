"""Data-Juicer's text operators, from JSON Lines to JSON Lines. Both tools run one recipe."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.measure import DPK, Cost, measure, scratch
from benchmarks.peers import WARM_UP_MEGABYTES, data_juicer
from benchmarks.report import Report, require

FLAGGED_WORDS = {"en": ["attacker", "malicious", "poison", "vulgar", "weapon"]}
STOP_WORDS = {"en": ["a", "and", "for", "in", "is", "of", "or", "that", "the", "to"]}

Operators = Callable[[Path], list[dict[str, Any]]]


def _operators(word_lists: Path) -> list[dict[str, Any]]:
    """Seven, with the thresholds of the `image_text` recipe."""
    return [
        {"fix_unicode_mapper": {}},
        {"punctuation_normalization_mapper": {}},
        {"alphanumeric_filter": {"min_ratio": 0.6}},
        {"character_repetition_filter": {"rep_len": 10, "max_ratio": 0.09373663}},
        {"flagged_words_filter": {"lang": "en", "max_ratio": 0.0, "flagged_words_dir": str(word_lists)}},
        {"special_characters_filter": {"min_ratio": 0.16534802, "max_ratio": 0.42023757}},
        {"word_repetition_filter": {"rep_len": 10, "max_ratio": 0.03085751}},
    ]


def _further_operators(word_lists: Path) -> list[dict[str, Any]]:
    """Those that cut text or read a field, stop words and MinHash."""
    return [
        {"suffix_filter": {"suffixes": [".jsonl"]}},
        {"specified_numeric_field_filter": {"field_key": "id", "min_value": 1}},
        {"specified_field_filter": {"field_key": "id", "target_value": [7], "reversed_range": True}},
        {"clean_html_mapper": {}},
        {"expand_macro_mapper": {}},
        {"remove_header_mapper": {"drop_no_head": False}},
        {"remove_comments_mapper": {}},
        {"remove_bibliography_mapper": {}},
        {"clean_ip_mapper": {}},
        {"replace_content_mapper": {"pattern": r"\[Page \d+\]"}},
        {"remove_specific_chars_mapper": {}},
        {"remove_table_text_mapper": {}},
        {"remove_repeat_sentences_mapper": {}},
        {"remove_words_with_incorrect_substrings_mapper": {}},
        {"remove_long_words_mapper": {"max_len": 25}},
        {"stopwords_filter": {"min_ratio": 0.05, "stopwords_dir": str(word_lists)}},
        {"document_minhash_deduplicator": {}},
        {"chinese_convert_mapper": {}},
        {"remove_non_chinese_character_mapper": {}},
    ]


def _product(recipe: Path) -> Cost:
    return measure([DPK, "run", recipe])[0]


def _run(tool: Callable[[Path], Cost], operators: Operators, megabytes: int) -> tuple[Cost, dict[int, int]]:
    """The cost, and a hash of each exported text by its id."""
    with scratch() as folder:
        (folder / "flagged_words.json").write_text(json.dumps(FLAGGED_WORDS))
        (folder / "stopwords.json").write_text(json.dumps(STOP_WORDS))
        export = folder / "kept.jsonl"
        cost = tool(data_juicer.write_recipe(corpora.prose_jsonl(megabytes), export, operators(folder)))
        return cost, {row["id"]: hash(row["text"]) for row in data_juicer.exported(export)}


def _both(report: Report, operators: Operators, megabytes: int) -> tuple[dict[int, int], dict[int, int]]:
    results = []
    for name, tool in {"dpk-assets": _product, "Data-Juicer": data_juicer.run}.items():
        _run(tool, operators, WARM_UP_MEGABYTES)
        cost, kept = _run(tool, operators, megabytes)
        report.add(f"{name}, {megabytes} MB", cost, len(kept))
        results.append((cost, kept))
    (ours, our_rows), (theirs, their_rows) = results
    report.at_least("times less CPU", theirs.cpu_seconds / ours.cpu_seconds, 10)
    return our_rows, their_rows


def compare(report: Report, megabytes: int) -> None:
    ours, theirs = _both(report, _operators, megabytes)
    differing = sorted({id for id, _ in ours.items() ^ theirs.items()})
    require(ours and not differing, f"the exports differ in {len(differing)} rows, first {differing[:5]}")


def compare_further(report: Report, megabytes: int) -> None:
    """On a tenth of the size, since Data-Juicer is slow here. The texts differ by its defects."""
    ours, theirs = _both(report, _further_operators, max(2, megabytes // 10))
    shared = len(ours.keys() & theirs.keys()) / max(1, len(ours.keys() | theirs.keys()))
    report.at_least("share of the kept rows that both keep", shared, 0.95)
