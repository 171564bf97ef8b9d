"""Small outputs to explain, and the commands run in this process."""

import json

from bs4 import BeautifulSoup
from click.testing import CliRunner

from dpk_assets.cli import dpk
from tests.pipeline_kit import build, write_zip

HOSTILE = '</script><img src=x onerror="alert(1)"> {{ 7*7 }} [bold]\x1b[2J\x1b]0;title\x07\x9b\u202e'
HOSTILE_NAME = "<img src=y onerror=alert(2)>\x1b[31m.py"
TOKENIZER = "openai-community/gpt2"

CODE = {
    "name": "code",
    "steps": [
        "code2parquet",
        "ededup",
        {"fdedup": {"jaccard_similarity_threshold": 0.7}},
        "code_quality",
        {"filter": {"criteria_list": ["line_max <= 100", "alphanum_frac >= 0.25"]}},
        {"tokenization": {"tokenizer": TOKENIZER}},
        "megatron",
        {"pack": {"after": "tokenization", "sequence_length": 64}},
        {"profiler": {"after": "filter"}},
    ],
}
PLAIN = {
    "name": "plain",
    "steps": ["documents", "ededup", {"text_length_filter": {"min_len": 5, "max_len": 60, "as": "length"}}],
}


def module(name, lines=40):
    return "".join(f"{name}_{line} = compute({line}, '{name}')\n" for line in range(lines))


MEMBERS = {
    "alpha.zip": {
        "src/core.py": module("core"),
        "src/test_core.py": module("test", 3),
        "LICENSE": "Do as you like with it.\n",
        "bundle.js": f"var a = '{'x' * 300}';\n",
        "[id].py": module("route", 2),
        "logo.png": b"\x89PNG\0\0",
        "logo@2": module("logo", 2),
    },
    "beta.zip": {
        "lib/core.py": module("core").replace("compute(17,", "measure(17,"),
        "LICENSE": "Do as you like with it.\n",
        "bundle.js": f"var a = '{'x' * 300}';\n",
        HOSTILE_NAME: f"{HOSTILE} {'y' * 100}\n",
        "rule.txt": "-- == --\n",
        **{f"many/part{number}.py": module(f"part{number}", 1 + number) for number in range(12)},
    },
    "more/gamma.zip": {"LICENSE": "Do as you like with it.\n", "main.py": module("main", 9)},
}


def build_code(folder):
    for name, members in MEMBERS.items():
        write_zip(folder / "in" / name, members)
    (folder / "in" / "broken.zip").write_bytes((folder / "in" / "alpha.zip").read_bytes()[:200])
    (folder / "in" / "notes.docx").write_text("no archive")
    build(CODE, folder / "in", folder / "out")
    return folder / "out"


def write_texts(path, texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    records = (text if isinstance(text, dict) else {"contents": text} for text in texts)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def command(*arguments, **keywords):
    """Its `return_value` is the exit status. A UsageError is raised."""
    words = list(map(str, arguments))
    return CliRunner().invoke(dpk, words, standalone_mode=False, catch_exceptions=False, **keywords)


def why(output, pattern, *flags):
    return json.loads(command("why", output, pattern, "--json", *flags).stdout)


def story(output, pattern):
    """The one match, with its steps by name."""
    (found,) = why(output, pattern)["documents"]
    return found | {"steps": {event["step"]: event for event in found["steps"]}}


def report(output):
    assert command("report", output).return_value == 0
    return BeautifulSoup((output / "report.html").read_text("utf-8"), "html.parser")


def diff(a, b, *flags):
    return json.loads(command("diff", a, b, "--json", *flags).stdout)
