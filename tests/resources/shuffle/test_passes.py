"""How the shuffle's reads grow. What is counted is files and rows, never seconds."""

import pytest

from resources.shuffle import partitioner
from tests.pipeline_kit import build, dataset, write_texts

RECIPE = {"steps": ["documents", "fdedup"]}


@pytest.fixture
def reads(monkeypatch):
    """The chunks that are read, with buckets of a few documents' keys."""
    chunks, read_chunk = [], partitioner.read_chunk
    monkeypatch.setattr("resources.shuffle.driver.SMALLEST_BUCKET_BYTES", 1)
    monkeypatch.setattr(partitioner, "read_chunk", lambda *given: chunks.append(given) or read_chunk(*given))
    return chunks


def test_several_passes_give_the_same_rows_in_fewer_reads(tmp_path, monkeypatch, reads):
    for number in range(36):
        texts = [
            " ".join(f"w{word}" for word in range(start, start + 300)) for start in (number, 1000 * number)
        ]
        write_texts(tmp_path / "in" / f"{number}.jsonl", texts)
    assert build(RECIPE, tmp_path / "in", tmp_path / "one", shard_size=2000)["fdedup"].removed > 30
    in_one_pass = len(reads)
    reads.clear()
    monkeypatch.setattr(partitioner, "MOST_WAYS", 4)
    monkeypatch.setattr(partitioner, "HELD_BYTES", 1)
    build(RECIPE, tmp_path / "in", tmp_path / "several", shard_size=2000)
    assert dataset(tmp_path / "several") == dataset(tmp_path / "one")
    assert len(reads) < 0.8 * in_one_pass
