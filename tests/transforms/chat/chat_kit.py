import io
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.pipeline_kit import build
from tests.transform_kit import apply
from transforms.chat.chat_prompts import ChatPrompts
from transforms.models import model_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIEF = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is 2+2?"}]
TOOLS = [
    {"type": "function", "function": {"name": "add", "description": "Somme <a> & <b> é", "parameters": {}}}
]
USUAL = ChatPrompts()


def model_folder(folder, files=(), **settings):
    """A copy of the model's tokenizer, with other settings and further files."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(model_file(MODEL, "tokenizer.json"), folder / "tokenizer.json")
    own = json.loads(model_file(MODEL, "tokenizer_config.json").read_bytes())
    for name, text in {"tokenizer_config.json": json.dumps(own | settings), **dict(files)}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return str(folder)


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def sums(numbers):
    return [{"question": f"What is {number} plus {number}?", "answer": 2 * number} for number in numbers]


def verl_row(question, truth, **more):
    prompt, reward = [{"role": "user", "content": question}], {"style": "rule", "ground_truth": truth}
    return {"data_source": "quiz", "prompt": prompt, "reward_model": reward} | more


def picture(colour, size=(32, 32)):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), "png")
    return file.getvalue()


def convert(records, transform=USUAL, folder="."):
    """The rows and the ledger of `chat_prompts`."""
    result = apply(transform, pa.Table.from_struct_array(pa.array(records)), folder)
    return result.rows.to_pylist(), result.ledger.to_pylist()


def small_model(folder):
    """A tokenizer of single letters, which loads at once."""
    letters = {letter: number for number, letter in enumerate("?abcdefghijklmnopqrstuvwxyz")}
    spec = {"version": "1.0", "added_tokens": [], "model": {"type": "BPE", "vocab": letters, "merges": []}}
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }} {{ m.tool_calls }}\n{% endfor %}"
    settings = {"chat_template": template, "tokenizer_class": "PreTrainedTokenizerFast"}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return str(folder)


class Built:
    """The `rl` recipe's result, after adding `files` (name -> records) to `folder`/in."""

    def __init__(self, folder, files, *, recipe="rl", documents=None, shard_size=1 << 20, **options):
        for name, records in files.items():
            write_jsonl(folder / "in" / name, [] if name.endswith(".parquet") else records)
            if name.endswith(".parquet"):
                pq.write_table(pa.Table.from_pylist(records), folder / "in" / name)
        self.model = options.pop("tokenizer", None) or small_model(folder / "model")
        options = {"chat_prompts": {"tokenizer": self.model} | options}
        options |= {"documents": documents} if documents else {}
        self.output = folder / "out"
        self.summary = build(recipe, folder / "in", self.output, options=options, shard_size=shard_size)
        self.files = {path.stem: path for path in (self.output / "export/verl").glob("*.parquet")}
        self.sides = {side: pq.read_table(path).to_pylist() for side, path in self.files.items()}
        rows = [row for side in self.sides.values() for row in side]
        self.rows = sorted(rows, key=lambda row: (row["dpk_source"], row["dpk_position"]))
        self.truths = [row["reward_model"]["ground_truth"] for row in self.rows]
        self.notes = " ".join(note for step in self.summary.steps for note in step.stats.get("notes", ()))

    def questions(self, side):
        return {row["prompt"][-1]["content"] for row in self.sides[side]}
