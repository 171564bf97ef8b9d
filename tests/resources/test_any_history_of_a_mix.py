"""Whatever happened to a mix before, a run leaves the files that a fresh build would."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.pipeline_kit import build, dataset, write_texts
from tests.transforms.mixing.mixing_kit import TOKENIZER, mixing, token_files

NAMES = st.sampled_from([f"{origin}/{name}.jsonl" for origin in ("a", "b", "old") for name in "xy"])
TEXTS = st.builds(
    lambda start, length: " ".join(f"w{number}" for number in range(start, start + length)),
    st.sampled_from([0, 1, 50, 100]),
    st.sampled_from([0, 5, 30, 34]),
)


class LivingMix(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.weight, self.shard_size = Path(tempfile.mkdtemp()), 1, 10_000
        for origin in ("a", "b", "old"):
            write_texts(self.folder / origin / "lasting.jsonl", [f"{origin} {n} " * 9 for n in range(9)])

    def teardown(self):
        shutil.rmtree(self.folder)

    def build(self, output, **keywords):
        against = {"against": str(self.folder / "old")}
        before = [
            {"fdedup": against},
            {"doc_chunk": {"tokenizer": TOKENIZER, "chunk_size_tokens": 32}},
            {"ededup": against},
            {"split": {"validation": 0.2}},
        ]
        steps = [
            {"mix": {"weights": {"a": self.weight, "b": 1}, "tokens": 500, "max_epochs": 50}},
            "shuffle",
            {"sample": {"after": "mix", "tokens": 100}},
            {"publish": {"after": "split"}},
        ]
        return build(mixing(self.folder, *steps, before=before), None, self.folder / output, **keywords)

    @rule(name=NAMES, texts=st.lists(TEXTS, min_size=1, max_size=5), size=st.sampled_from([150, 10_000]))
    def add_or_edit(self, name, texts, size):
        write_texts(self.folder / name, texts)
        self.shard_size = size

    @rule(name=NAMES)
    def delete(self, name):
        (self.folder / name).unlink(missing_ok=True)

    @rule(weight=st.sampled_from([0, 1, 9]))
    def weigh(self, weight):
        self.weight = weight

    @invariant()
    def equals_a_fresh_build(self):
        assert self.build("out", shard_size=self.shard_size).errors == self.build("fresh").errors == []
        assert dataset(self.folder / "out") == dataset(self.folder / "fresh")
        assert token_files(self.folder / "out") == token_files(self.folder / "fresh")
        shutil.rmtree(self.folder / "fresh")


def test_an_updated_mix_equals_a_fresh_build():
    run_state_machine_as_test(LivingMix, settings=settings(max_examples=3, stateful_step_count=6))
