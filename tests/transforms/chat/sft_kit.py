import json

import pyarrow.parquet as pq

from tests.pipeline_kit import build
from tests.transform_kit import apply
from tests.transforms.chat.chat_kit import write_jsonl
from transforms.chat.chat_messages import ChatMessages

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WITH_TOOLS = "{% if tools %}{{ tools | tojson }}\n{% endif %}" + CHATML
ADD = {
    "type": "function",
    "function": {
        "name": "add_up",
        "description": "Adds.",
        "parameters": {"type": "object", "properties": {"a": {"type": "integer", "description": "A number"}}},
    },
}


def chat(*texts, system=None):
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    return [{"role": "system", "content": system}] * bool(system) + turns


def tool_chat():
    call = {"id": "abcdefghi", "type": "function", "function": {"name": "add_up", "arguments": {"a": 2}}}
    return [
        {"role": "user", "content": "Add two."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "Result: 4", "tool_call_id": "abcdefghi", "name": "add_up"},
        {"role": "assistant", "content": "It is four."},
    ]


def byte_model(folder, template=WITH_TOOLS, special=("<|im_start|>", "<|im_end|>"), plain=(), **settings):
    """A tokenizer of bytes and a few merges, some of which reach across an answer's start."""
    merges = [("Ċ", "Ċ"), ("Ġ", "I"), ("Ġ", "t"), ("h", "e"), ("Ġt", "he")]
    pieces = [*map(chr, [*range(33, 127), *range(161, 173), *range(174, 324)]), *map("".join, merges)]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    names = dict.fromkeys(["<bos>", "<eos>", *special], True) | dict.fromkeys(plain, False)
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    spec = {
        "version": "1.0",
        "added_tokens": [
            {"id": at, "content": name, "special": names[name]} | flags
            for at, name in enumerate(names, len(pieces))
        ],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": {piece: at for at, piece in enumerate(pieces)}, "merges": merges},
    }
    usual = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<bos>", "eos_token": "<eos>"}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    (folder / "tokenizer_config.json").write_text(json.dumps(usual | {"chat_template": template} | settings))
    return str(folder)


def read(records, **options):
    """`chat_messages`, with lists and objects as JSON text, as the recipe's source stores them."""
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name) for record in records] for name in names}
    texts = {n: [json.dumps(v) if isinstance(v, list | dict) else v for v in columns[n]] for n in columns}
    return apply(ChatMessages(**options), texts)


def tokenized(transform, records):
    checked = read(records)
    assert not checked.ledger.to_pylist()
    return apply(transform, checked.rows.drop_columns(["dpk_source", "dpk_position"]))


def run_sft(folder, files, options=(), output="out", recipe="sft", **keywords):
    """The summary of the recipe, after adding `files` (name -> records) to `folder`/in."""
    for name, records in files.items():
        write_jsonl(folder / "in" / name, records)
    options = {"chat_tokens.tokenizer": byte_model(folder / "model")} | dict(options)
    return build(recipe, folder / "in", folder / output, options=options, **keywords)


def exported(output, name):
    return pq.read_table(output / "export/trl" / f"{name}.parquet").to_pylist()
