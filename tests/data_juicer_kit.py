"""The reference recipe on the stand-in models, and small helpers."""

import json

import pyarrow as pa
import pytest
import regex
import yaml

from dpk_assets.recipe.loading import load_recipe
from tests.pipeline_kit import ledger
from tests.transform_kit import apply, conformance
from transforms.registry import find

MODEL_OPERATORS = ("image_text_similarity_filter", "image_text_matching_filter")
MENDED_FILTERS = (
    "alphanumeric_filter",
    "flagged_words_filter",
    "special_characters_filter",
    "word_repetition_filter",
)


def operator(name, **options):
    return find(name).load().model_validate(options)


def _table(texts):
    return {"contents": texts if isinstance(texts, pa.ChunkedArray) else pa.array(texts, pa.string())}


def measured(name, texts, statistic, **options):
    return apply(operator(name, measure_only=True, **options), _table(texts)).rows[statistic].to_pylist()


def mapped(name, texts, **options):
    return apply(operator(name, **options), _table(texts)).rows["contents"].to_pylist()


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def recorded(name):
    """The input rows of a conformance file, and what Data-Juicer made of each."""
    folder = conformance("data-juicer")
    return read_lines(folder / f"{name}.jsonl"), read_lines(folder / f"{name}.expected.jsonl")


def is_mended(text):
    """Whether a text has what Data-Juicer measures wrongly: a letter that it calls special, a vowel sign, a
    script without spaces, or the phrase on the stand-in word list."""
    return bool(
        regex.search(r"[ªºøıπГه\p{Devanagari}\p{Han}\p{Katakana}\p{Thai}]|(?i:ice cream)", text or "")
    )


def stand_ins():
    folder = conformance("data-juicer/standins")
    return {
        "flagged_words_filter": {"flagged_words_dir": str(folder)},
        "perplexity_filter": {"models": str(folder)},
        "image_text_similarity_filter": {"hf_clip": str(folder / "tiny-clip")},
        "image_text_matching_filter": {"hf_blip": str(folder / "tiny-blip")},
    }


def reference_recipe(without=()):
    recipe = yaml.safe_load(conformance("data-juicer/reference-recipe.yaml").read_text())
    recipe["process"] = [
        {name: (options or {}) | stand_ins().get(name, {})}
        for entry in recipe["process"]
        for name, options in entry.items()
        if name not in without
    ]
    return recipe


def reference_operator(name, **options):
    (step,) = (step for step in load_recipe(reference_recipe()).steps if step.name == name)
    return operator(name, **step.transform.model_dump() | options)


def close_to(statistic, value):
    tolerance = 1e-5 if statistic.startswith("image_text_") else 1e-9
    return pytest.approx(value, abs=tolerance, rel=0, nan_ok=True)


def check_operator(name, data, **options):
    """One filter alone over all rows, on the mapped text, against the recorded statistics and verdicts."""
    rows, expected = recorded(data)
    cases = [
        (row, result) for row, result in zip(rows, expected, strict=True) if result["dropped_by"] != "load"
    ]
    if name in MENDED_FILTERS:
        cases = [
            case for case in cases if not is_mended(case[1]["mapped"]["punctuation_normalization_mapper"])
        ]
    table = {
        "id": [row["id"] for row, _ in cases],
        "input": [result["mapped"]["punctuation_normalization_mapper"] for _, result in cases],
        "image": [row.get("image") for row, _ in cases],
    }
    folder = conformance("data-juicer")
    transform = reference_operator(name, **options)
    kept = apply(transform, table, folder).rows["id"].to_pylist()
    assert kept == [result["id"] for _, result in cases if result["keep"].get(name)]
    all_rows = apply(reference_operator(name, measure_only=True, **options), table, folder).rows
    for statistic in transform.adds():
        for value, (_, result) in zip(all_rows[statistic].to_pylist(), cases, strict=True):
            wanted = (
                None if name in result.get("errors", {}) else close_to(statistic, result["stats"][statistic])
            )
            assert value == wanted, (result["id"], statistic)


def check_run(output, data, recipe):
    """The export, its statistics and the ledgers of a whole run, against the recorded outcome."""
    rows, expected = recorded(data)
    names = [name for entry in recipe["process"] for name in entry]
    folder = output / "export" / "data_juicer_export"
    survivors = [(row, result) for row, result in zip(rows, expected, strict=True) if result["kept"]]
    exported = read_lines(folder / "result.jsonl")
    columns = {name for row in rows for name in row}
    assert [
        {name: value for name, value in row.items() if name != "__dj__imagehash"} for row in exported
    ] == [
        dict.fromkeys(columns) | row | {"input": result["mapped"]["punctuation_normalization_mapper"]}
        for row, result in survivors
    ]
    if recipe["keep_hashes_in_res_ds"]:
        assert [row["__dj__imagehash"] for row in exported] == [result["phash"] for _, result in survivors]
    for line, (_, result) in zip(read_lines(folder / "result_stats.jsonl"), survivors, strict=True):
        stats = {
            name: value for name, value in line["__dj__stats__"].items() if name in result["stats"] or value
        }
        assert stats == {name: close_to(name, value) for name, value in result["stats"].items()}
    removed_by = {
        position: "load" if name == "documents" else name
        for name in ["documents", *names]
        for position in ledger(output, name)["dpk_position"].to_pylist()
    }
    assert removed_by == {
        position: result["dropped_by"].removeprefix("error:")
        for position, result in enumerate(expected)
        if not result["kept"]
    }
