"""Seven of Data-Juicer's text operators, from JSON Lines to JSON Lines. Both tools run one recipe."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.measure import DPK, Cost, measure, scratch
from benchmarks.peers import WARM_UP_MEGABYTES, data_juicer
from benchmarks.report import Report, require

FLAGGED_WORDS = {"en": ["attacker", "malicious", "poison", "vulgar", "weapon"]}


def _operators(word_lists: Path) -> list[dict[str, Any]]:
    """With the thresholds of the `image_text` recipe."""
    return [
        {"fix_unicode_mapper": {}},
        {"punctuation_normalization_mapper": {}},
        {"alphanumeric_filter": {"min_ratio": 0.6}},
        {"character_repetition_filter": {"rep_len": 10, "max_ratio": 0.09373663}},
        {"flagged_words_filter": {"lang": "en", "max_ratio": 0.0, "flagged_words_dir": str(word_lists)}},
        {"special_characters_filter": {"min_ratio": 0.16534802, "max_ratio": 0.42023757}},
        {"word_repetition_filter": {"rep_len": 10, "max_ratio": 0.03085751}},
    ]


def _product(recipe: Path) -> Cost:
    return measure([DPK, "run", recipe])[0]


def _run(tool: Callable[[Path], Cost], megabytes: int) -> tuple[Cost, dict[int, int]]:
    """The cost, and a hash of each exported text by its id."""
    with scratch() as folder:
        (folder / "flagged_words.json").write_text(json.dumps(FLAGGED_WORDS))
        export = folder / "kept.jsonl"
        cost = tool(data_juicer.write_recipe(corpora.prose_jsonl(megabytes), export, _operators(folder)))
        return cost, {row["id"]: hash(row["text"]) for row in data_juicer.exported(export)}


def compare(report: Report, megabytes: int) -> None:
    results = []
    for name, tool in {"dpk-assets": _product, "Data-Juicer": data_juicer.run}.items():
        _run(tool, WARM_UP_MEGABYTES)
        cost, kept = _run(tool, megabytes)
        report.add(f"{name}, {megabytes} MB", cost, len(kept))
        results.append((cost, kept))
    (ours, our_rows), (theirs, their_rows) = results
    differing = sorted({id for id, _ in our_rows.items() ^ their_rows.items()})
    require(our_rows and not differing, f"the exports differ in {len(differing)} rows, first {differing[:5]}")
    report.at_least("times less CPU", theirs.cpu_seconds / ours.cpu_seconds, 10)
