"""Times `mix` and `shuffle` against tokenizing, on real prose and on ten times as much."""

import json
import sys

from benchmarks import corpora
from benchmarks.measure import DPK, Cost, measure, scratch
from benchmarks.report import Report, main, require

RECIPE = {
    "name": "mixing",
    "text_column": "text",
    "steps": [
        {"documents": {"input": "a", "as": "a"}},
        {"documents": {"input": "b", "as": "b"}},
        {"union": {"after": ["a", "b"]}},
        {"tokenization": {"tokenizer": "openai-community/gpt2"}},
        {"mix": {"weights": {"a": 0.7, "b": 0.3}}},
        {"shuffle": {"seed": 1}},
    ],
}


def _costs(report: Report, megabytes: int) -> tuple[Cost, Cost, float]:
    """Of tokenizing, of mixing and shuffling as many tokens, and the seconds of those two steps alone."""
    with scratch() as folder:
        inputs = dict.fromkeys("ab", str(corpora.prose_jsonl(megabytes // 2)))
        (folder / "recipe.yaml").write_text(json.dumps(RECIPE | {"inputs": inputs}))

        def run(*flags: str) -> tuple[Cost, dict]:
            command = [DPK, "run", folder / "recipe.yaml", "-o", folder / "out", "--json", "--workers=1"]
            cost, summary = measure([*command, "--shard-size=8MB", *flags])
            return cost, {step["name"]: step for step in json.loads(summary)["steps"]}

        run("--until=union")
        tokenizing, steps = run("--until=tokenization")
        tokens = steps["tokenization"]["stats"]["num_tokens"]
        mixing, steps = run(f"--set=mix.tokens={tokens}")
    require(0.98 * tokens < steps["shuffle"]["stats"]["tokens_train"] <= tokens, "the budget was missed")
    seconds = steps["mix"]["seconds"] + steps["shuffle"]["seconds"]
    report.add(f"tokenization, {megabytes} MB", tokenizing, tokens=tokens)
    report.add(f"mix and shuffle, {megabytes} MB", mixing, seconds_in_steps=seconds)
    return tokenizing, mixing, seconds


def growth(report: Report, megabytes: int) -> None:
    (_, small, small_seconds), (tokenizing, large, seconds) = (
        _costs(report, megabytes // n) for n in (10, 1)
    )
    report.at_most("time of the two steps at ten times the tokens", seconds / small_seconds, 12)
    report.at_most("memory at ten times the tokens", large.peak_bytes / small.peak_bytes, 1.1)
    report.at_most("CPU against tokenizing", large.cpu_seconds / tokenizing.cpu_seconds, 1)


if __name__ == "__main__":
    sys.exit(main("mixing", __doc__, {"growth": growth}, 400))
