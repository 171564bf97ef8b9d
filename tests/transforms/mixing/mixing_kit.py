"""Two inputs of made-up prose, and the recipe that mixes them."""

import json
import random
from pathlib import Path

TOKENIZER = "openai-community/gpt2"
WORDS = "the of river stone light under garden seven quickly window paper north".split()  # noqa: SIM905


def write_prose(path, documents, words, **columns):
    """Each text begins with its file's stem and its number. A column's values go round."""
    draw, path = random.Random(str(Path(path).name)), Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (
        {"contents": f"{path.stem} {n} " + " ".join(draw.choices(WORDS, k=draw.randint(1, 2 * words)))}
        | {name: values[n % len(values)] for name, values in columns.items()}
        for n in range(documents)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def mixing(folder, *steps, before=()):
    return {
        "inputs": {"a": str(folder / "a"), "b": str(folder / "b")},
        "steps": [
            {"documents": {"input": "a", "as": "a"}},
            {"documents": {"input": "b", "as": "b"}},
            {"union": {"after": ["a", "b"]}},
            *before,
            {"tokenization": {"tokenizer": TOKENIZER}},
            *steps,
        ],
    }


def token_files(output):
    files = Path(output, "export/shuffle").iterdir()
    return {file.name: file.read_bytes() for file in files if file.suffix != ".txt"}
