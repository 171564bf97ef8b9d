"""Against the results that Data-Juicer 1.6.1 recorded. Those with CLIP and BLIP are in tests/with_torch."""

import json
from unicodedata import category

import pytest

from dpk_assets import Pipeline
from dpk_assets.recipe.loading import load_recipe
from tests.data_juicer_kit import (
    MODEL_OPERATORS,
    check_operator,
    check_run,
    close_to,
    is_mended,
    mapped,
    measured,
    recorded,
    reference_recipe,
    stand_ins,
    write_lines,
)
from tests.pipeline_kit import build, ledger, rows
from tests.transform_kit import conformance
from tests.transforms.image.image_kit import comparable
from transforms.shared.characters import special_characters

TEXT_FILTERS = {
    "alnum_ratio": "alphanumeric_filter",
    "char_rep_ratio": "character_repetition_filter",
    "flagged_words_ratio": "flagged_words_filter",
    "perplexity": "perplexity_filter",
    "special_char_ratio": "special_characters_filter",
    "word_rep_ratio": "word_repetition_filter",
}
IMAGE_FILTERS = ["image_aspect_ratio_filter", "image_shape_filter", "image_size_filter"]
VARIANTS = {
    "word_rep_ratio@rep_len=2": {"rep_len": 2},
    "word_rep_ratio@tokenization": {"tokenization": True},
    "char_rep_ratio@rep_len=3": {"rep_len": 3},
    "flagged_words_ratio@tokenization": {"tokenization": True},
    "flagged_words_ratio@all,words_aug": {"lang": "all", "use_words_aug": True},
}


def texts_and_results(cases):
    cases = [(row["input"], result) for row, result in cases]
    return zip(*(case for case in cases if case[0] is not None), strict=True)


def sound_cases():
    """The recorded rows, less those with something that Data-Juicer measures wrongly."""
    cases = [
        (row, result)
        for row, result in zip(*recorded("text"), strict=True)
        if not any(map(is_mended, [row["input"], *result.get("mapped", {}).values()]))
    ]
    assert sum(row["kind"] == "english" for row, _ in cases) == 130 and len(cases) > 300
    return cases


def test_character_tables():
    ranges = json.loads(conformance("data-juicer/special-characters.json").read_bytes())["hex_ranges"]
    ends = [[int(end, 16) for end in item.split("-")] for item in ranges]
    theirs = [chr(at) for end in ends for at in range(end[0], end[-1] + 1)]
    assert sorted(special_characters()) == [
        each for each in theirs if category(each)[0] not in "LM" or each == "ℹ"
    ]
    table = json.loads(conformance("data-juicer/punctuation-map.json").read_bytes())
    del table["１"]
    everything = " ".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    assert mapped("punctuation_normalization_mapper", [everything]) == [
        everything.translate(str.maketrans(table))
    ]


def test_mappers():
    texts, expected = texts_and_results(zip(*recorded("text"), strict=True))
    for name in "fix_unicode_mapper", "punctuation_normalization_mapper":
        texts = mapped(name, texts)
        assert texts == [result["mapped"][name] for result in expected]


@pytest.mark.parametrize("name", TEXT_FILTERS.values())
@pytest.mark.parametrize("data", ["text", "images"])
def test_text_filters(name, data):
    check_operator(name, data)


@pytest.mark.parametrize("name", IMAGE_FILTERS)
@pytest.mark.parametrize("data", ["images", "images-bad"])
def test_image_filters(name, data):
    check_operator(name, data)


def test_statistics_of_unmapped_text():
    texts, expected = texts_and_results(sound_cases())
    for statistic in expected[0]["raw_stats"]:
        wanted = [result["raw_stats"][statistic] for result in expected]
        assert measured(TEXT_FILTERS[statistic], texts, statistic) == close_to(statistic, wanted)


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_settings(variant):
    _, expected = texts_and_results(sound_cases())
    assert expected[0]["variants"].keys() == VARIANTS.keys()
    statistic = variant.partition("@")[0]
    name = TEXT_FILTERS[statistic]
    options = VARIANTS[variant] | stand_ins().get(name, {})
    if "tokenization" in options:
        options |= stand_ins()["perplexity_filter"]
    texts = [result["mapped"]["punctuation_normalization_mapper"] for result in expected]
    wanted = [result["variants"][variant] for result in expected]
    assert measured(name, texts, statistic, **options) == close_to(statistic, wanted)


@pytest.mark.parametrize("data", ["images", "images-bad"])
def test_image_deduplicator_alone(data, tmp_path):
    recipe = reference_recipe() | {"process": ["image_deduplicator"], "keep_hashes_in_res_ds": True}
    data, output = comparable(data, tmp_path, scored=False), tmp_path / "out"
    build(recipe, f"{data}.jsonl", output, shard_size="2KB")
    _, expected = recorded(data)
    kept = rows(output, "image_deduplicator").select(["id", "__dj__imagehash"]).to_pylist()
    assert [tuple(row.values()) for row in kept] == [
        (result["id"], result["phash"]) for result in expected if result["keep"].get("image_deduplicator")
    ]
    for entry in ledger(output, "image_deduplicator").to_pylist():
        result = expected[entry["dpk_position"]]
        if "phash" in result:
            assert expected[entry["kept_position"]]["phash"] == result["phash"]
        else:
            assert (entry["reason"], entry["kept_source"]) in [
                ("missing_image", None),
                ("broken_image", None),
            ]


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["python", "ray", "spark"])
def test_whole_recipe_on_text(runtime, tmp_path):
    recipe = reference_recipe(without=[*IMAGE_FILTERS, *MODEL_OPERATORS, "image_deduplicator"])
    given, expected = zip(*sound_cases(), strict=True)
    write_lines(tmp_path / "in" / "text.expected.jsonl", expected)
    data, output = write_lines(tmp_path / "in" / "text.jsonl", given), tmp_path / "out"
    Pipeline.from_recipe(recipe, input=data, output=output, runtime=runtime, shard_size="100KB").materialize()
    check_run(output, data.with_suffix(""), recipe)


def test_built_in_recipe_is_the_reference_recipe():
    def settings(recipe, options=None):
        steps = load_recipe(recipe, options).steps[1:-1]
        own = {"text_column", "image_column", "memory"}
        return [
            (
                s.name,
                s.transform.model_dump(exclude=own | {"max_ratio"}),
                getattr(s.transform, "thresholds", list)(),
            )
            for s in steps
        ]

    assert settings("image_text", stand_ins()) == settings(reference_recipe())
