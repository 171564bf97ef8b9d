"""Inputs on the Hugging Face Hub. A model's repository stands in for a dataset's: only the prefix differs."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, model_info

from dpk_assets import UsageError
from tests.pipeline_kit import build, rows, write_texts

NAME = "openai-community/gpt2"


@pytest.fixture(scope="module")
def pinned():
    return f"hf://{NAME}@{model_info(NAME).sha}"


@pytest.mark.parametrize("path", ["merges.txt", "merg*.txt"])
def test_a_file_at_a_revision_is_read_once(pinned, path, tmp_path):
    recipe = {"inputs": {"hub": f"{pinned}/{path}"}, "steps": [{"documents": {"input": "hub"}}]}
    build(recipe, None, tmp_path)
    (row,) = rows(tmp_path, "documents").to_pylist()
    assert row["dpk_source"] == "hub/merges.txt"
    assert row["contents"] == Path(hf_hub_download(NAME, "merges.txt")).read_text()
    assert build(recipe, None, tmp_path)["documents"].shards_computed == 0


def test_what_cannot_work_is_refused(pinned, tmp_path):
    for moving in ("hf://datasets/owner/name", "hf://datasets/owner/name@main/data"):
        with pytest.raises(UsageError, match="OWNER/NAME@REVISION"):
            build("documents", moving, tmp_path / "out")
    with pytest.raises(UsageError, match=r"absent\.jsonl does not exist"):
        build("documents", f"{pinned}/absent.jsonl", tmp_path / "out")
    write_texts(tmp_path / "in/a.jsonl", ["text"])
    with pytest.raises(UsageError, match="can only be read"):
        build("documents", tmp_path / "in", f"{pinned}/out")
