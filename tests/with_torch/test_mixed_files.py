"""The files of `shuffle` and `publish`, opened by the programs that they are for."""

import runpy
from collections import Counter

import datasets
import pytest
from huggingface_hub import DatasetCard
from megatron.core.datasets.indexed_dataset import IndexedDataset

from tests.pipeline_kit import build, rows
from tests.transform_kit import ROOT
from tests.transforms.mixing.mixing_kit import TOKENIZER, mixing, write_prose


@pytest.fixture(autouse=True)
def no_download_counts(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    write_prose(folder / "a/alpha.jsonl", 100, 10, license=["MIT"], lang=["en"])
    write_prose(folder / "b/beta.jsonl", 300, 10)
    steps = [
        {"mix": {"weights": {"a": 0.5, "b": 0.5}, "tokens": 6000}},
        {"shuffle": {"tokens_per_file": 2500}},
        {"shuffle": {"as": "packed", "after": "mix", "format": "parquet", "sequence_length": 32}},
        {"publish": {"after": "split", "file_size": "8kB", "license": "odc-by", "name": "Made up"}},
    ]
    build(
        mixing(folder, *steps, before=[{"split": {"validation": 0.05, "test": 0.05}}]), None, folder / "out"
    )
    return folder / "out"


@pytest.mark.parametrize("split", ["train", "validation", "test"])
def test_megatron_reads_each_split(output, split):
    listing = output / "export/shuffle" / ("data_path.txt" if split == "train" else f"{split}_data_path.txt")
    files = [IndexedDataset(prefix) for prefix in listing.read_text().splitlines()]
    assert len(files) == (3 if split == "train" else 1)
    found = Counter(tuple(file[number].tolist()) for file in files for number in range(len(file)))
    mixed = rows(output, "mix").to_pylist()
    assert found == Counter((*row["tokens"], 50256) for row in mixed if row["split"] == split)


def test_datasets_opens_the_export_with_its_splits_and_its_card(output, tmp_path):
    data = datasets.load_dataset(str(output / "export/publish"), cache_dir=str(tmp_path))
    table = rows(output, "split").to_pylist()
    for split in ("train", "validation", "test"):
        assert list(data[split]["contents"]) == [row["contents"] for row in table if row["split"] == split]
    assert data["train"].column_names == ["contents", "lang", "license"]
    card = DatasetCard.load(output / "export/publish/README.md")
    assert (card.data.license, card.data.language, card.data.pretty_name) == ("odc-by", ["en"], "Made up")
    assert "300 of the 400 documents have no known licence" in card.text


def test_the_example_trains_and_validates(output, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("sys.argv", ["train.py", str(output / "export/packed"), TOKENIZER])
    runpy.run_path(str(ROOT / "examples/training/train.py"))
    before, _, after = capsys.readouterr().out.split()[-3:]
    assert float(after) < float(before) - 2
