"""Whatever happened to an output before, a run leaves what a fresh build would."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from resources.shuffle.partitioner import Partitioner
from tests.pipeline_kit import build, dataset, write_zip, zip_bytes
from tests.transform_kit import ROOT

TOKENIZER = "openai-community/gpt2"
NAMES = st.sampled_from(["a.zip", "A.zip", "b/main.zip", "c/main.zip", "é.zip", "z.zip"])
TEXTS = st.builds(
    lambda start, length: " ".join(f"w{number}" for number in range(start, start + length)),
    st.sampled_from([0, 3, 6, 9, 100]),
    st.sampled_from([0, 2, 30, 34]),
)
ARCHIVES = st.lists(TEXTS, max_size=5).map(lambda texts: {f"{n}.py": text for n, text in enumerate(texts)})


class LivingDataset(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.input, self.output = self.folder / "in", self.folder / "out"
        self.ids, self.owners = {}, {}
        self.threshold, self.longest, self.exact_first, self.shard_size = 0.7, 1000, True, 10_000

    def teardown(self):
        shutil.rmtree(self.folder)

    def recipe(self):
        steps = [
            {"fdedup": {"jaccard_similarity_threshold": self.threshold}},
            {"filter": {"criteria_list": [f"size <= {self.longest}"]}},
            "profiler",
            {f"{ROOT}/examples/other_kinds/lines.py:Lines": {"after": "filter"}},
            {"data_juicer_export": {"after": "filter", "export_path": "kept.parquet"}},
            {"doc_id": {"after": "filter", "int_column": "id"}},
            {"tokenization": {"tokenizer": TOKENIZER, "after": "filter"}},
            "megatron",
        ]
        return {"steps": ["code2parquet", *["ededup"] * self.exact_first, *steps]}

    def inputs(self):
        return sorted(self.input.rglob("*.zip"))

    @initialize(archives=st.dictionaries(NAMES, ARCHIVES, min_size=1, max_size=4))
    def start(self, archives):
        for name, members in archives.items():
            write_zip(self.input / name, members)

    @rule(name=NAMES, members=ARCHIVES)
    def add_or_edit(self, name, members):
        write_zip(self.input / name, members)

    @rule(index=st.integers(0, 5))
    def truncate(self, index):
        self.inputs()[index % len(self.inputs())].write_bytes(zip_bytes({"cut.py": "off"})[:40])

    @precondition(lambda self: len(self.inputs()) > 1)
    @rule(index=st.integers(0, 5))
    def delete(self, index):
        self.inputs()[index % len(self.inputs())].unlink()

    @rule(
        threshold=st.sampled_from([0.6, 0.7, 0.9]),
        longest=st.sampled_from([10, 120, 1000]),
        exact_first=st.booleans(),
    )
    def change_recipe(self, threshold, longest, exact_first):
        self.threshold, self.longest, self.exact_first = threshold, longest, exact_first

    @rule(size=st.sampled_from([120, 400, 10_000]), name=NAMES, members=ARCHIVES)
    def ingest_only_with_another_shard_size(self, size, name, members):
        self.shard_size = size
        write_zip(self.input / name, members)
        build(
            self.recipe(), self.input, self.output, shard_size=size, allow_deletion=True, until="code2parquet"
        )

    @invariant()
    def equals_a_fresh_build(self):
        updated = build(
            self.recipe(), self.input, self.output, shard_size=self.shard_size, allow_deletion=True
        )
        fresh = build(self.recipe(), self.input, self.folder / "fresh")
        ours, theirs = dataset(self.output), dataset(self.folder / "fresh")
        ids = {(row["dpk_source"], row["dpk_position"]): row.pop("id") for row in ours["doc_id"]}
        assert len({row.pop("id") for row in theirs["doc_id"]}) == len(set(ids.values())) == len(ids)
        assert ours == theirs
        # An id lasts for as long as its input does, and is never given to another document.
        present = {path.relative_to(self.input).as_posix() for path in self.inputs()}
        self.ids = {document: id for document, id in self.ids.items() if document[0] in present}
        assert all(self.ids.setdefault(document, id) == id for document, id in ids.items())
        assert all(self.owners.setdefault(id, document) == document for document, id in ids.items())
        assert updated.errors == fresh.errors
        shutil.rmtree(self.folder / "fresh")


@pytest.mark.parametrize("spare_shards", [16, 2], ids=["a shard each", "packed"])
def test_an_updated_output_equals_a_fresh_build(spare_shards, monkeypatch):
    monkeypatch.setattr("resources.inputs.placement.SPARE_SHARDS", spare_shards)
    monkeypatch.setattr("resources.shuffle.driver.SMALLEST_BUCKET_BYTES", 2000)
    monkeypatch.setattr("resources.shuffle.partitioner.MOST_WAYS", 2)
    counts, deal = set(), Partitioner.deal
    monkeypatch.setattr(
        Partitioner, "deal", lambda self, *given: counts.add(self.by and self.count) or deal(self, *given)
    )
    run_state_machine_as_test(LivingDataset, settings=settings(max_examples=12, stateful_step_count=7))
    assert max(filter(None, counts)) > 2, "no update had several hash buckets"
