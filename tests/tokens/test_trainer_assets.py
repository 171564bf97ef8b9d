"""`megatron` and `pack` as steps of a recipe."""

from tests.chat.chat_kit import write_jsonl
from tests.pipeline_kit import build

RECIPE = {
    "name": "hand",
    "steps": ["documents", "tokenization", "megatron", {"pack": {"after": "tokenization"}}],
}


def test_both_follow_the_inputs(tmp_path):
    inputs, output = tmp_path / "in", tmp_path / "out"

    def run():
        steps = {step.name: step for step in build(RECIPE, inputs, output).steps}
        for name in ("megatron", "pack"):
            stats = steps[name].stats
            assert stats["tokens_in"] == stats["tokens_out"] == steps["tokenization"].stats["num_tokens"]
        prefixes = (output / "export/megatron/data_path.txt").read_text().splitlines()
        assert sorted(map(str, output.glob("export/megatron/*.bin"))) == [f"{each}.bin" for each in prefixes]
        return len(prefixes), steps["megatron"].shards_computed, steps["pack"].shards_computed

    write_jsonl(inputs / "a.jsonl", [{"contents": "one two three"}])
    write_jsonl(inputs / "b.jsonl", [{"contents": "four five"}])
    assert run() == (2, 2, 2)
    assert run() == (2, 0, 0)
    write_jsonl(inputs / "c.jsonl", [{"contents": "six"}])
    assert run() == (3, 1, 1)
    write_jsonl(inputs / "b.jsonl", [{"contents": ""}])
    assert run() == (2, 1, 1)
    (inputs / "a.jsonl").unlink()
    assert run() == (1, 0, 0)
