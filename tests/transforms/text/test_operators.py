"""The operators beyond the reference recipe, against results recorded from Data-Juicer, and their models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.data_juicer_kit import mapped, measured, operator, stand_ins, write_lines
from tests.pipeline_kit import build, ledger, rows
from tests.transform_kit import LocalContext, apply, conformance
from tests.transforms.image.image_kit import SEEN_OTHERWISE
from tests.transforms.text.fasttext_kit import LID_176
from transforms.base import Threshold
from transforms.errors import UsageError
from transforms.image._hashes import image_hash
from transforms.shared.pictures import Picture

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_bytes())
TEXTS = RECORDED["texts"]


# Where Data-Juicer's result is a defect: the texts, by operator. Other tests say what is right.
MENDED = {
    "clean_email_mapper": {1},
    "clean_links_mapper": {2, 3},
    "clean_copyright_mapper": {5, 6, 7},
    "whitespace_normalization_mapper": {8},
    "words_num_filter": {3, 9, 11},
}


def sound(case, values):
    return [value for index, value in enumerate(values) if index not in MENDED.get(case["operator"], ())]


def cases(kind):
    found = [case for case in RECORDED["cases"] if case["operator"].endswith(kind)]
    return pytest.mark.parametrize("case", found, ids=[case["operator"] for case in found])


@cases("mapper")
def test_mappers(case):
    expected = [case["changed"].get(str(index), text) for index, text in enumerate(TEXTS)]
    found = mapped(case["operator"], [*TEXTS, None], **case["options"])
    assert sound(case, found) == sound(case, [*expected, None])


@cases("filter")
def test_filters(case):
    name, options = case["operator"], case["options"]
    if name == "language_id_score_filter":
        options = options | {"model": LID_176}
    elif options.get("tokenization"):
        options = options | stand_ins()["perplexity_filter"]
    kept = apply(operator(name, **options), {"contents": TEXTS}).rows["dpk_position"].to_pylist()
    assert set(kept) ^ set(case["kept"]) <= MENDED.get(name, set())
    for statistic, values in case["columns"].items():
        found = measured(name, TEXTS, statistic, **options)
        assert sound(case, found) == pytest.approx(sound(case, values), abs=1e-6)


@cases("deduplicator")
def test_deduplicators(case, tmp_path):
    name, data = case["operator"], write_lines(tmp_path / "in.jsonl", [{"text": text} for text in TEXTS])
    recipe = {"process": [{name: case["options"]}], "keep_hashes_in_res_ds": True}
    build(recipe, data, tmp_path / "out", shard_size=800)
    kept = rows(tmp_path / "out", name)
    found = dict(zip(kept["dpk_position"].to_pylist(), kept.columns[-1].to_pylist(), strict=True))
    expected = dict(zip(case["kept"], case["hashes"], strict=True))
    # Texts of few windows, which Data-Juicer takes for copies or hashes badly, all stay.
    short = {"space": {*range(12)}, "punctuation": {*range(17)} - {1, 2, 3}, "character": set()}
    for index in short[case["options"].get("tokenization", "space")] if "simhash" in name else ():
        expected[index] = found[index]
    assert found == expected
    assert set(ledger(tmp_path / "out", name)["kept_position"].to_pylist()) <= set(found)


@pytest.mark.parametrize("name", sorted(RECORDED["image_hashes"].keys() - SEEN_OTHERWISE))
def test_image_hashes(name):
    image = Picture(name, None, "input", LocalContext(conformance("data-juicer/images"))).pixels()
    expected = RECORDED["image_hashes"][name]
    assert {method: image_hash(image, method) for method in expected} == expected


@pytest.mark.parametrize("distance", [0, 1, 4, 8])
def test_hashes_within_the_distance_share_a_key(distance):
    masks = [*map(int, operator("document_simhash_deduplicator", hamming_distance=distance)._masks())]
    random = np.random.default_rng(0)
    for _ in range(500):
        difference = sum(1 << bit for bit in random.choice(64, distance, replace=False).tolist())
        assert any(not difference & mask for mask in masks)


def test_ledger_and_thresholds():
    transform = operator("text_length_filter", min_len=2, max_len=3)
    removed = apply(transform, {"contents": ["a", "ab", "abcd"]}).ledger
    assert [
        tuple(row.values()) for row in removed.select(["reason", "detail", "measure", "value"]).to_pylist()
    ] == [
        ("below_minimum", "text_len is below 2", "text_len", 1),
        ("above_maximum", "text_len is above 3", "text_len", 4),
    ]
    assert transform.thresholds() == [Threshold("text_len", 2, 3)]
    assert operator("text_length_filter", max_len=2**63 - 1).thresholds() == [Threshold("text_len", 10, None)]
    removed = apply(
        operator("language_id_score_filter", lang="en", model=LID_176), {"contents": [TEXTS[10]]}
    ).ledger
    assert (removed["reason"][0].as_py(), removed["detail"][0].as_py()) == ("other_language", "lang is de")


def test_a_ratio_equal_to_its_limit_is_kept():
    assert (
        len(apply(operator("special_characters_filter", max_ratio=0.3), {"contents": ["abc123defg"]}).rows)
        == 1
    )


def test_letters_for_each_token():
    texts = ["Hello world, 42", "<|endoftext|>", ""]
    options = {"tokenization": True, "tokenizer": "openai-community/gpt2"}
    assert measured("alphanumeric_filter", texts, "alpha_token_ratio", **options) == [10 / 4, 9 / 1, 0]


def test_word_lists(tmp_path):
    (tmp_path / "flagged_words.json").write_text('{"en": ["spam", "ice cream"], "de": ["müll"]}', "utf-8-sig")
    (tmp_path / "more_flagged_words.json").write_text('{"en": ["eggs"]}')
    text = ["Spam, eggs and MÜLL"]

    def ratio(texts=text, **options):
        options.setdefault("flagged_words_dir", str(tmp_path))
        return measured("flagged_words_filter", texts, "flagged_words_ratio", **options)

    assert (ratio(), ratio(lang="all")) == ([0.5], [0.75])
    assert ratio(flagged_words_dir=str(tmp_path / "more_flagged_words.json")) == [0.25]
    assert ratio(["Ice cream!"], use_words_aug=True, words_aug_join_char=" ") == [1 / 3]
    before = operator("flagged_words_filter", flagged_words_dir=str(tmp_path)).state()
    (tmp_path / "more_flagged_words.json").write_text('{"en": ["ham"]}')
    assert operator("flagged_words_filter", flagged_words_dir=str(tmp_path)).state() != before
    with pytest.raises(UsageError, match="no word list for 'fr'"):
        ratio(lang="fr")
    (tmp_path / "more_flagged_words.json").write_text('{"en": "ham"}')
    with pytest.raises(UsageError, match="must be JSON that maps each language to a list of words"):
        ratio()


def test_data_juicers_own_folders_are_used(monkeypatch, tmp_path):
    folder = conformance("data-juicer/standins")
    (tmp_path / "data_juicer/models").mkdir(parents=True)
    shutil.copyfile(LID_176, tmp_path / "data_juicer/models/lid.176.bin")
    monkeypatch.setenv("CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("DATA_JUICER_EXTERNAL_MODELS_HOME", str(folder))
    monkeypatch.setenv("DATA_JUICER_ASSETS_CACHE", str(folder))
    for name, options in (stand_ins() | {"language_id_score_filter": {"model": LID_176}}).items():
        if not name.startswith("image"):
            assert operator(name).state() == operator(name, **options).state()


def test_wrong_language_models_are_refused_before_any_work(tmp_path):
    def state():
        return operator("perplexity_filter", models=str(tmp_path), lang="EN").state()

    with pytest.raises(UsageError, match=r"has no en\.sp\.model"):
        state()
    (tmp_path / "en.sp.model").write_text("<html>Not found</html>")
    with pytest.raises(UsageError, match="not a SentencePiece model"):
        state()
    shutil.copyfile(conformance("data-juicer/standins/en.sp.model"), tmp_path / "en.sp.model")
    with pytest.raises(UsageError, match=r"has no en\.arpa\.bin"):
        state()


def test_large_string_columns_keep_their_type():
    table = {"contents": pa.array(["“a”，b ", None], pa.large_string())}
    for name in "fix_unicode_mapper", "clean_links_mapper", "whitespace_normalization_mapper":
        assert apply(operator(name), table).rows["contents"].type == pa.large_string()
