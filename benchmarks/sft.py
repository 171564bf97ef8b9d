"""The `sft` recipe against `datasets.map` with `apply_chat_template`, from JSON Lines to ids and labels.

Run `python -m benchmarks.sft` in the main environment. The other side runs in that of `make test-torch`.
"""

import argparse
import json
import random
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import MB, BenchmarkError, measure, measure_run, scratch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS_ONLY = "extends: sft\nwithout: [pii_redactor, decontaminate, chat_split, chat_texts, ededup, fdedup]\n"
# In batches, which is its quickest form. Labels need a template that marks the answers, as TRL's does.
WITH_DATASETS = """
import sys
from importlib.metadata import distribution
import datasets
from transformers import AutoTokenizer

model, source, cache = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(model)
marked = distribution("trl").locate_file("trl/chat_templates/smollm2_training.jinja").read_text()

def labels(batch):
    found = tokenizer.apply_chat_template(
        batch["messages"], chat_template=marked, return_assistant_tokens_mask=True
    )
    pairs = zip(found["input_ids"], found["assistant_masks"])
    labels = [[id if trained else -100 for id, trained in zip(*pair)] for pair in pairs]
    return {"input_ids": found["input_ids"], "labels": labels}

rows = datasets.Dataset.from_json(source, cache_dir=cache)
rows.map(labels, batched=True, remove_columns=["messages"], cache_file_name=f"{cache}/result.arrow")
"""


def write_conversations(path: Path, count: int) -> None:
    """One to three exchanges of sentences from Python's reference manual, with a long tail of lengths."""
    from pydoc_data.topics import topics

    sentences = re.split(r"(?<=\.) ", " ".join(" ".join(topics.values()).split()))
    sentences, chance = [each for each in sentences if len(each) < 300], random.Random(0)

    def turn(role: str, size: float) -> dict[str, str]:
        length = 1 + int(chance.lognormvariate(size, 0.7))
        return {"role": role, "content": " ".join(chance.choices(sentences, k=length))}

    with path.open("w") as file:
        for _ in range(count):
            exchanges = range(chance.choice([1, 1, 2, 3]))
            messages = [each for _ in exchanges for each in (turn("user", 0), turn("assistant", 1.3))]
            file.write(json.dumps({"messages": messages}) + "\n")


def check_equal(ours: Path, theirs: Path) -> None:
    table = pa.concat_tables(map(pq.read_table, ours.glob("export/trl/sft/*.parquet")))
    expected = pa.ipc.open_stream(pa.memory_map(str(theirs))).read_all()
    for name in expected.schema.names:
        if not table.sort_by("dpk_position")[name].equals(expected[name].cast(table[name].type)):
            raise BenchmarkError(f"the two sides give different {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--torch-python", default=Path(__file__).parent.parent / ".venv-torch/bin/python")
    arguments = parser.parse_args()
    count, costs = arguments.conversations, {}
    with scratch() as folder:
        (recipe := folder / "tokens.yaml").write_text(TOKENS_ONLY)
        for size in (count // 100, count // 4, count):
            write_conversations(source := folder / f"{size}.jsonl", size)
            for name, steps in {"to tokens": recipe, "whole recipe": "sft"}.items():
                cost, _ = measure_run(steps, source, folder / f"{name} {size}", "--workers", "1")
                if size > count // 100:  # The first runs fill the caches of models and compiled code.
                    costs[f"{name}, {size}"] = cost
        command = [arguments.torch_python, "-c", WITH_DATASETS, MODEL, source, folder / "cache"]
        costs[f"datasets.map, {count}"], _ = measure(command, {"TOKENIZERS_PARALLELISM": "false"})
        check_equal(folder / f"to tokens {count}", folder / "cache/result.arrow")
        print(f"{source.stat().st_size / MB:.0f} MB of conversations")
    for name, cost in costs.items():
        print(f"{name:32}{cost.cpu_seconds:8.1f} CPU s{cost.peak_bytes / MB:8.0f} MB")


if __name__ == "__main__":
    main()
