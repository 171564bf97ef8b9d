"""Repositories with licences, and what the steps make of them."""

from tests.pipeline_kit import build, ledger, rows, write_zip
from transforms.code._spdx import texts

TEXTS = texts()
MIT = "MIT License\n\nCopyright (c) 2021 Acme Tools\n\n" + TEXTS["MIT"]
GPL = TEXTS["GPL-3.0-only"]
APACHE_NOTICE = """\
Copyright 2021 Acme Tools

Licensed under the Apache License, Version 2.0 (the "License");
you may not use this file except in compliance with the License.
You may obtain a copy of the License at

    http://www.apache.org/licenses/LICENSE-2.0

Unless required by applicable law or agreed to in writing, software
distributed under the License is distributed on an "AS IS" BASIS,
WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND, either express or implied."""
GPL_NOTICE = """\
This program is free software; you can redistribute it and/or modify it under the terms of the GNU General
Public License as published by the Free Software Foundation; either version 2 of the License, or (at your
option) any later version."""
CODE = "value = compute()\n"


def commented(text, marker="#"):
    return "".join(f"{marker} {line}".rstrip() + "\n" for line in text.splitlines())


def run(tmp_path, step, repositories, shard_size="64MB", **options):
    """The summary, the kept rows and the ledger's, the last two by `repository:path`."""
    for name, files in repositories.items():
        write_zip(tmp_path / "in" / f"{name}.zip", {f"top/{path}": text for path, text in files.items()})
    out = tmp_path / "out"
    summary = build({"steps": ["code2parquet", {step: options}]}, tmp_path / "in", out, shard_size=shard_size)
    assert not summary.errors

    def by_name(table):
        return {f"{row['dpk_source'][:-4]}:{row['title'][4:]}": row for row in table.to_pylist()}

    return summary[step], by_name(rows(out, step)), by_name(ledger(out, step))
