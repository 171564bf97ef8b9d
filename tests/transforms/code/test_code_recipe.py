"""The built-in `code` recipe, from archives to tokens."""

import tarfile
import zipfile
from collections import Counter

from tests.pipeline_kit import build, ledger, rows, write_zip

PROSE = " ".join(f"word{number}" + "\n" * (number % 8 == 7) for number in range(200))
FILES = {
    "a.py": ("one = 1\n", None),
    "b.py": ("import os\n", None),
    "c.py": ("pass\n", None),
    "d.py": ("pass\n", "ededup"),
    "e.md": (PROSE, None),
    "f.md": (PROSE + " more", "fdedup"),
    "empty.py": ("", "empty"),
    "notes.xyz123": ("some notes\n", "allowed_language"),
    "long.py": ("x " * 501 + "\n" * 50, "line_max"),
    "wide.js": ("y " * 51, "line_mean"),
    "signs.c": ("{{{{}}}};;;;a\n", "alpha_percent"),
    "made.go": ("// Auto-generated\n", "generated"),
    "gpl.c": ("// SPDX-License-Identifier: GPL-2.0\nint x;\n", "restricted_license"),
    "vendor/v.py": ("import sys\n", "vendored"),
    "__init__.py": ("# Copyright 2020 Acme\n", "only_header"),
    "data.ts": ('<?xml version="1.0"?>\n<TS/>\n', "is_xml"),
    "bare.html": ("<html><p>hello</p></html>\n", "is_html"),
    "rich.html": ("<p>" + "a line of text to read\n" * 9, None),
}
STEPS = [
    "code2parquet",
    "license_select",
    "file_select",
    "rules",
    "header_cleanser",
    "ededup",
    "fdedup",
    "filter",
    "tokenization",
]


def test_each_file_meets_the_fate_that_its_rule_gives(tmp_path):
    repos, out = tmp_path / "repos", tmp_path / "out"
    repos.mkdir()
    with zipfile.ZipFile(repos / "main.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, (text, _) in FILES.items():
            archive.writestr(name, text)
    (tmp_path / "z.rs").write_text("fn main() {}\n")
    with tarfile.open(repos / "数据, [1].tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "z.rs", "z.rs")
    (repos / "cut.zip").write_bytes((repos / "main.zip").read_bytes()[:500])

    build("code", repos, out)

    fates = {
        row["title"]: row["step"] if "dedup" in row["step"] else row["reason"]
        for step in STEPS
        for row in ledger(out, step).to_pylist()
    }
    assert fates == {name: fate for name, (_, fate) in FILES.items() if fate} | {None: "malformed_input"}
    tokens = rows(out, "tokenization")
    assert tokens["document_id"] == rows(out, "filter")["document_id"]
    assert Counter(tokens["dpk_source"].to_pylist()) == {"main.zip": 5, "数据, [1].tar.gz": 1}
    assert tokens.schema.field("tokens").metadata[b"vocab_size"] == b"49152"


def test_a_copy_that_the_rules_reject_displaces_no_other(tmp_path):
    texts = {name: PROSE.replace("word", name * 4) for name in ("a", "b", "c", "d")}
    doomed = {
        "a.unheard-of": texts["a"],
        "b.py": texts["b"] + "x" * 1001,
        "c.py": "# Auto-generated\n" + texts["c"],
        "d.py": texts["d"],
    }
    write_zip(tmp_path / "in/first.zip", doomed)
    write_zip(tmp_path / "in/second.zip", {f"{name}.py": text for name, text in texts.items()})
    options = {"filter.criteria_list": ["title != 'c.py'"]}
    build("code", tmp_path / "in", tmp_path / "out", until="filter", options=options)
    kept = rows(tmp_path / "out", "filter").select(["repo_name", "title"]).to_pylist()
    assert [tuple(row.values()) for row in kept] == [
        ("first", "d.py"),
        ("second", "a.py"),
        ("second", "b.py"),
    ]
    assert ledger(tmp_path / "out", "filter")["title"].to_pylist() == ["c.py"]
