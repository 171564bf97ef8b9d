import ast
import sysconfig
from pathlib import Path

import pytest

from tests.transform_kit import apply
from tests.transforms.code.license_kit import APACHE_NOTICE, GPL_NOTICE, TEXTS, commented
from transforms.code.header_cleanser import HeaderCleanser

HASHES, SLASHES = commented(APACHE_NOTICE), commented(APACHE_NOTICE, "//")
BSD = commented("Copyright (c) 2009, Acme\nAll rights reserved.\n\n" + TEXTS["BSD-3-Clause"], " *")
CUT = [
    (
        "Python",
        f"#!/usr/bin/env python\n# coding: utf-8\n{HASHES}\nx = 1\n",
        "#!/usr/bin/env python\n# coding: utf-8\n\nx = 1\n",
    ),
    ("Python", f"{HASHES}#\n# Adds numbers.\nx = 1\n", "# Adds numbers.\nx = 1\n"),
    ("Python", f"\ufeff{HASHES}\nx = 1\n", "\ufeffx = 1\n"),
    ("Go", f"{SLASHES}//go:build linux\n\npackage a\n", "//go:build linux\n\npackage a\n"),
    ("C", f"/* a.c - adds numbers\n *\n{BSD} */\nint a;\n", "/* a.c - adds numbers\n */\nint a;\n"),
    ("C", "/* Copyright 2020 Acme\n *\n * Adds numbers. */\nint a;\n", "/*\n * Adds numbers. */\nint a;\n"),
    ("C", "/* Adds numbers.\n * Copyright 2020 Acme */ int a;\n", "/* Adds numbers.\n*/ int a;\n"),
    ("C", f"#include <a.h>\n\n/*\n{BSD} */\nint a;\n", "#include <a.h>\n\nint a;\n"),
    (
        "Java",
        f"package a;\n\n/*\n{commented(GPL_NOTICE, ' *')} */\nclass A {{}}\n",
        "package a;\n\nclass A {}\n",
    ),
    ("PHP", "<?php // Copyright 2020 Acme\necho 1;\n", "<?php\necho 1;\n"),
    (
        "PHP",
        "<?php\n/*\n * This file is part of Otter.\n *\n * (c) 2020 Acme\n */\necho 1;\n",
        "<?php\necho 1;\n",
    ),
    ("XML", f'<?xml version="1.0"?>\n<!--\n{APACHE_NOTICE}\n-->\n<a/>\n', '<?xml version="1.0"?>\n<a/>\n'),
    ("Ruby", "# (c) Acme <<EMAIL>>\nputs 1\n", "puts 1\n"),
    ("Lua", f"--[[\n{APACHE_NOTICE}\n]]\nreturn 1\n", "return 1\n"),
    ("Haskell", "  {- Copyright 2020 Acme -}\nmodule A where\n", "module A where\n"),
    ("Rust", "// SPDX-License-Identifier: MIT\n//! Adds numbers.\n", "//! Adds numbers.\n"),
]
UNTOUCHED = [
    ("Markdown", "# Copyright 2020 Acme\n"),
    ("unknown", HASHES + "x\n"),
    ("Python", f'"""{APACHE_NOTICE}"""\n'),
    ("Python", f'text = """\n{HASHES}"""\n'),
    ("Python", "# Finds the copyright notice and the licence of a file.\nx = 1\n"),
    ("Rust", "/* Copyright 2020 Acme /* inner */ still a comment */\nfn a() {}\n"),
    ("Tcl", "# Copyright 2020 Acme \\\nexec tclsh\n"),
    ("C", "/* Copyright 2020 Acme\nint a;\n"),
    ("Python", None),
]


def cleanse(cases, **options):
    languages, texts = zip(*cases, strict=True)
    return apply(HeaderCleanser(**options), {"contents": texts, "programming_language": languages})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("language", "before", "after"), CUT, ids=lambda value: value[:20])
def test_only_the_notice_goes(language, before, after, line_end):
    (row,) = cleanse([(language, before.replace("\n", line_end))]).rows.to_pylist()
    assert row["contents"] == after.replace("\n", line_end)
    assert row["license_header"]


def test_what_is_no_header_or_cannot_be_cut_safely_stays():
    result = cleanse(UNTOUCHED).rows
    assert result["contents"].to_pylist() == [text for _, text in UNTOUCHED]
    assert result["license_header"].null_count == len(UNTOUCHED)


def test_the_notice_is_kept_and_a_file_without_more_goes():
    result = cleanse([("Python", HASHES + "x = 1\n"), ("Python", HASHES + "\n")])
    assert result.rows["license_header"].to_pylist() == [HASHES.strip()]
    assert result.ledger["reason"].to_pylist() == ["only_header"]


def test_copyright_and_licence_are_cut_apart():
    case = [("Python", "# Copyright 2020 Acme\n# Licensed under the MIT License.\nx = 1\n")]
    assert (
        cleanse(case, license=False).rows["contents"][0].as_py()
        == "# Licensed under the MIT License.\nx = 1\n"
    )
    assert cleanse(case, copyright=False).rows["contents"][0].as_py() == "# Copyright 2020 Acme\nx = 1\n"


def test_real_python_keeps_its_syntax_tree():
    library = Path(sysconfig.get_path("stdlib"))
    texts = [
        path.read_text("utf-8")
        for name in ("email", "logging")
        for path in sorted(library.glob(f"{name}/*.py"))
    ]
    texts = [text for text in texts if "copyright" in text[:300].lower()]
    result = cleanse([("Python", text) for text in texts]).rows
    assert result["license_header"].null_count < len(texts) / 2
    for before, after in zip(texts, result["contents"].to_pylist(), strict=True):
        assert ast.dump(ast.parse(before)) == ast.dump(ast.parse(after))


def test_one_language_for_data_that_names_none():
    result = apply(HeaderCleanser(language="python"), {"contents": [HASHES + "x = 1\n"]})
    assert result.rows["contents"].to_pylist() == ["x = 1\n"]
