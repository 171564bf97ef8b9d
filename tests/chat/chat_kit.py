import json
import shutil

from transforms.models import model_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIEF = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is 2+2?"}]
TOOLS = [
    {"type": "function", "function": {"name": "add", "description": "Somme <a> & <b> é", "parameters": {}}}
]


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
