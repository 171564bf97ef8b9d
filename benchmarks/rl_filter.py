"""Times ChatDataset's filter against filtering row by row with `datasets`, on the same cores.

Run it with the `training` extra installed. Both sides start from the Parquet file, with empty caches.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
from transformers import AutoTokenizer

from dpk_assets.training import ChatDataset

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LIMIT = 256
WORK = Path(__file__).parent / "work"


def write_prompts(path, count):
    """Stretches of Python's own reference manual, of about a word problem's length, with a long tail."""
    from pydoc_data.topics import topics

    words, chance = " ".join(topics.values()).split(), random.Random(0)
    rows = []
    for index in range(count):
        length = 5 + int(chance.lognormvariate(4, 0.7))
        start = chance.randrange(len(words) - length)
        rows.append(
            {
                "data_source": "benchmark",
                "prompt": [{"role": "user", "content": " ".join(words[start : start + length])}],
                "ability": "reading",
                "reward_model": {"style": "rule", "ground_truth": str(index)},
                "extra_info": {"split": "train", "index": index},
            }
        )
    pq.write_table(pa.Table.from_pylist(rows), path)


def row_by_row(path, tokenizer, workers, cache):
    def fits(row):
        text = tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True, tokenize=False)
        return len(tokenizer.encode(text, add_special_tokens=False)) <= LIMIT

    table = datasets.Dataset.from_parquet(str(path), cache_dir=cache)
    return table.filter(fits, num_proc=workers if workers > 1 else None)


def ours(path, tokenizer, workers, cache):
    config = {"max_prompt_length": LIMIT, "filter_overlong_prompts_workers": workers, "cache_dir": cache}
    return ChatDataset(path, tokenizer, config).dataframe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    # One thread in each worker, or the batches would be spread over more cores than the rows.
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    datasets.disable_progress_bars()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    WORK.mkdir(exist_ok=True)
    walls, cpus, kept = {row_by_row: [], ours: []}, {row_by_row: [], ours: []}, {}
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        path = Path(folder, "prompts.parquet")
        write_prompts(path, arguments.prompts)
        for build in [row_by_row, ours] * arguments.repeats:
            wall, cpu = time.perf_counter(), sum(os.times()[:4])
            table = build(path, tokenizer, arguments.workers, tempfile.mkdtemp(dir=folder))
            walls[build].append(time.perf_counter() - wall)
            cpus[build].append(sum(os.times()[:4]) - cpu)
            kept[build] = table.with_format("arrow")[:]["extra_info"]
        if not kept[ours].equals(kept[row_by_row]):
            raise SystemExit("The two filters kept different rows.")
    result = vars(arguments) | {"kept": len(kept[ours])}
    for name, times in {"seconds": walls, "cpu_seconds": cpus}.items():
        slow, fast = statistics.median(times[row_by_row]), statistics.median(times[ours])
        result[name] = {"row_by_row": round(slow, 2), "ours": round(fast, 2), "ratio": round(slow / fast, 2)}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
