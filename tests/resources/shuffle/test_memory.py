"""Shapes of data that must not be held whole. What is counted is rows, files and bytes, never seconds."""

import psutil
import pyarrow as pa

from resources.shuffle.partitioner import StoredBucket
from resources.store.reader import AssetReader
from tests.pipeline_kit import build, dataset, write_texts


def test_a_hot_key_is_reduced_in_pieces_to_the_same_result(tmp_path, monkeypatch):
    words = [f"w{number}" for number in range(40)]
    for name in "abcd":
        near = [" ".join([*words, f"{name}{number}"]) for number in range(100)]
        write_texts(tmp_path / "in" / f"{name}.jsonl", [*["same"] * 200, *near, name])
    recipe, sizes, pieces = {"steps": ["documents", "ededup", "fdedup"]}, [], StoredBucket.pieces
    whole = build(recipe, tmp_path / "in", tmp_path / "whole")

    monkeypatch.setattr("resources.shuffle.sort.PIECE_BYTES", 1)
    monkeypatch.setattr("transforms.dedup._near_duplicates.SHINGLES_IN_MEMORY", 100)
    monkeypatch.setattr("resources.shuffle.sort.MERGE_ROWS", 16 * 50)
    monkeypatch.setattr(StoredBucket, "pieces", lambda *a: (sizes.append(len(p)) or p for p in pieces(*a)))
    build(recipe, tmp_path / "in", tmp_path / "pieces")
    assert (whole["ededup"].removed, whole["fdedup"].removed) == (799, 399)
    assert dataset(tmp_path / "pieces") == dataset(tmp_path / "whole")
    assert 0 < max(sizes) < 400


def test_interleaved_shards_are_read_in_order_without_holding_them(tmp_path, monkeypatch):
    monkeypatch.setattr("resources.inputs.placement.SPARE_SHARDS", 1)
    for half in "ab":
        for number in range(40):
            write_texts(tmp_path / "in" / f"{half}{number:02}.jsonl", [f"{half}{number:02}" * 30_000])
    homes = iter(range(80))
    monkeypatch.setattr(
        "resources.inputs.placement._Placer._pack",
        lambda self, sources, _: [
            self.catalog.inputs[s].shards.append(f"p{next(homes) % 40}") for s in sources
        ],
    )
    held, in_order, process = [], AssetReader.in_corpus_order, psutil.Process()

    def watched(*arguments):
        before = pa.total_allocated_bytes(), process.num_fds()
        for batch in in_order(*arguments):
            held.append((pa.total_allocated_bytes() - before[0], process.num_fds() - before[1]))
            yield batch

    monkeypatch.setattr(AssetReader, "in_corpus_order", watched)
    build({"steps": ["documents", "data_juicer_export"]}, tmp_path / "in", tmp_path / "out")
    (export,) = (tmp_path / "out/export/data_juicer_export").glob("result.jsonl")
    assert [line[13:16] for line in export.read_text().splitlines()] == [
        f"{half}{number:02}" for half in "ab" for number in range(40)
    ]
    assert max(memory for memory, _ in held) < 20 * 180_000 and max(files for _, files in held) < 5
