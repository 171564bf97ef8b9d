"""The entries of a recipe's `process`, and what to tell users about those that we lack."""

import reprlib
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from dpk_assets.recipe.data_juicer.keys import HARDWARE, IGNORED_IN_OPERATORS, INHERITED
from transforms import registry
from transforms.errors import UsageError, UsageErrors, did_you_mean

Options = dict[str, Any]

SAME_AS = {
    "ray_bts_minhash_cpp_deduplicator": "document_minhash_deduplicator",
    "ray_document_deduplicator": "document_deduplicator",
    "ray_image_deduplicator": "image_deduplicator",
}
"""Data-Juicer has these apart for Ray. Ours run on every runtime."""

NEAREST = {
    "document_minhash_deduplicator_with_uid": "document_minhash_deduplicator",
    "extract_tables_from_html_mapper": "clean_html_mapper",
    "frequency_specified_field_selector": "specified_field_filter",
    "llm_perplexity_filter": "perplexity_filter",
    "llm_quality_score_filter": "quality_classifier",
    "pii_redaction_mapper": "pii_redactor",
    "random_selector": "sample",
    "range_specified_field_selector": "specified_numeric_field_filter",
    "ray_bts_minhash_deduplicator_with_uid": "ray_bts_minhash_deduplicator",
    "sentence_split_mapper": "text_chunk_mapper",
    "tags_specified_field_selector": "specified_field_filter",
    "topk_specified_field_selector": "specified_numeric_field_filter",
}
"""For an operator that we lack, the step that comes nearest to its job."""
INSTEAD = {
    ("remove_repeat_sentences_mapper", "tokenizer"): "It finds the ends of sentences by its own rules.",
    ("text_chunk_mapper", "tokenizer"): "'doc_chunk' splits by tokens.",
}
"""Advice on the options that we lack."""


def read_process(process: list[Any]) -> list[tuple[str, Options]]:
    """Each operator's name and options. One error names all the operators and options that we lack."""
    found = [_entry(entry) for entry in process]
    if lacking := [*dict.fromkeys(line for name, options in found for line in _lacking(name, options))]:
        raise UsageErrors(lacking, "The recipe names {} things that are not here. `dpk list` shows what is.")
    return found


def _entry(entry: Any) -> tuple[str, Options]:
    match [(entry, None)] if isinstance(entry, str) else isinstance(entry, dict) and [*entry.items()]:
        case [(str(name), dict() | None as options)]:
            return name, dict(options or {})
    raise UsageError(
        f"An entry of 'process' is one operator with its options indented, unlike {reprlib.repr(entry)}."
    )


def _lacking(name: str, options: Options) -> Iterator[str]:
    if SAME_AS.get(name, name) not in registry.names():
        yield f"There is no operator '{name}'. {_advice(name)}"
        return
    kind = registry.find(SAME_AS.get(name, name)).load()
    own = [*kind.model_fields, *kind.aliases]
    known = {*own, *HARDWARE, *IGNORED_IN_OPERATORS, *INHERITED, "stats_export_path"}
    for option in (option for option in options if option not in known):
        advice = INSTEAD.get((name, option)) or did_you_mean(str(option), own, "options")
        yield f"'{name}' has no option '{option}'. {advice}"


def _advice(name: str) -> str:
    if name in NEAREST:
        return f"The nearest is '{NEAREST[name]}', whose options `dpk show {NEAREST[name]}` lists."
    if name.startswith("python_"):
        return "Write its code as a transform of your own."
    if misspelt := get_close_matches(name, registry.names(), n=1, cutoff=0.92):
        return f"Did you mean '{misspelt[0]}'?"
    for medium in {"audio", "video"}.intersection(name.split("_")):
        return f"No step here reads {medium}."
    # Operators' names are much alike, so one that is less near than this says nothing.
    nearest = get_close_matches(name, registry.names(), n=1, cutoff=0.7)
    return f"The nearest name is '{nearest[0]}'." if nearest else "No step here is like it."
