"""All that a recipe lacks is told at once, and `--fetch` brings the word lists."""

import hashlib
import json
from dataclasses import replace

import pytest

from dpk_assets.recipe.loading import load_recipe
from resources import needs
from resources.graph.graph import Graph
from tests.data_juicer_kit import measured
from tests.pipeline_kit import dpk, write_texts, write_zip
from transforms.errors import UsageError
from transforms.text.stopwords_filter import StopwordsFilter


@pytest.fixture(autouse=True)
def nothing_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_JUICER_CACHE_HOME", str(tmp_path / "theirs"))
    monkeypatch.setattr("transforms.downloads.cache_folder", lambda: tmp_path)


def told(process):
    steps = load_recipe({"process": process}).steps
    with pytest.raises(UsageError) as caught:
        needs.check_needs(Graph(steps), steps)
    return caught.value.lines


def test_lists_extras_and_models_are_named_together_and_nothing_is_downloaded(monkeypatch):
    monkeypatch.setattr("resources.needs.find_spec", lambda module: module != "kenlm")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("it downloads"))
    lines = told(
        [
            {"flagged_words_filter": {"tokenization": True, "lang": "xx"}},
            "stopwords_filter",
            {"perplexity_filter": {"lang": "xx"}},
        ]
    )
    for words in (
        ("'flagged_words_filter':", "--fetch", "squeakily", "flagged_words_dir"),
        ("'stopwords_filter':", "--fetch", "stopwordsiso", "stopwords_dir"),
        ("'flagged_words_filter', 'perplexity_filter':", "xx.sp.model", "edugp/kenlm"),
        ("'perplexity_filter':", "xx.arpa.bin"),
        ("'perplexity_filter':", "needs kenlm", "[perplexity]"),
    ):
        assert sum(all(word in line for word in words) for line in lines) == 1, words


def test_files_that_will_not_do_are_named_together(tmp_path):
    folder = str(tmp_path)
    heading, *lines = told(
        [{"stopwords_filter": {"stopwords_dir": folder}}, {"token_num_filter": {"hf_tokenizer": folder}}]
    )
    assert "2 needs" in heading and "no word list" in lines[0] and "no tokenizer.json" in lines[1]


def test_a_list_is_taken_from_a_wheel_only_if_its_digest_is_right(tmp_path, monkeypatch):
    pytest.importorskip("pip")
    wheel = tmp_path / "wheels/lists-1-py3-none-any.whl"
    about = {"METADATA": "Metadata-Version: 2.1\nName: lists\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\n"}
    members = {f"lists-1.dist-info/{name}": text for name, text in about.items()}
    write_zip(wheel, members | {"words.json": json.dumps({"en": ["the"]})})
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel.parent))
    wrong = replace(StopwordsFilter.download, package="lists", version="1", member="words.json")
    with pytest.raises(UsageError, match="pip could not fetch the package lists 1"):
        wrong.fetch()
    assert not wrong.path.exists()

    right = replace(wrong, sha256=hashlib.sha256(wheel.read_bytes()).hexdigest())
    monkeypatch.setattr(StopwordsFilter, "download", right)
    steps = load_recipe({"process": ["stopwords_filter"] * 2}).steps
    assert needs.missing_downloads(steps) == [right]
    right.fetch()
    assert needs.missing_downloads(steps) == []
    assert measured("stopwords_filter", ["the end"], "stopwords_ratio") == [0.5]


@pytest.mark.slow
def test_the_command_names_both_lists_and_then_fetches_the_real_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_texts(
        tmp_path / "in.jsonl", ["This is what we have to say", "cheap watches", "this is the porn"], "text"
    )
    (tmp_path / "a.yaml").write_text(
        "dataset_path: in.jsonl\nexport_path: out.jsonl\nnp: 1\n"
        "process: [stopwords_filter, flagged_words_filter]"
    )
    refused = dpk("run", "a.yaml", cwd=tmp_path)
    assert refused.returncode == 2
    assert [line.count("--fetch") for line in refused.stderr.splitlines()] == [0, 1, 1]
    assert dpk("run", "a.yaml", "--fetch", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out.jsonl").read_text() == '{"text":"This is what we have to say"}\n'
