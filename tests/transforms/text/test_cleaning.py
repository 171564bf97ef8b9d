"""The mappers remove what they are for, and nothing else."""

import ast
import sysconfig
from pathlib import Path

import pytest

from tests.data_juicer_kit import mapped


def marked(name, cases):
    """Each case has what must be found between ⟦ and ⟧."""
    texts = [case.replace("⟦", "").replace("⟧", "") for case in cases]
    return mapped(name, texts, repl="⟦\\1⟧")


def test_addresses():
    cases = [
        "⟦Ann.Lee@Example.com⟧, <⟦ANN@EXAMPLE.CO.UK⟧> or ⟦a@example.org⟧.",
        "⟦ann@example.museum⟧ ⟦müller@bücher.example⟧ ⟦josé@example.es⟧ ⟦иван@пример.рф⟧",
        "Ask ⟦pat.o'neil@example.ie⟧ or '⟦12345@163.com⟧', and wait...⟦ann@example.com⟧(work)",
        "Write to ⟦ann@example.com⟧.Then wait for ⟦bo@example.org⟧Thanks",
        "请联系⟦ann@example.com⟧获取资料",
        r'print("Mail:\n⟦ann@example.com⟧")',
        "y = x@self.weight + q@k.transpose(0, 1) + left@right.sum() + A@B.T",
        "logo@2x.png left-pad@1.3.0.tgz getty@tty1.service",
        "git@example.com:team/repo.git ssh://deploy@example.com/srv",
        "+@pytest.mark.slow\n-@app.route",
    ]
    assert marked("clean_email_mapper", cases) == cases


def test_links():
    cases = [
        "See ⟦https://example.org/a_(b)?c[]=1#d⟧, (⟦WWW.EXAMPLE.ORG⟧) or ⟦bücher.de/neu⟧.",
        "⟦git+ssh://git@example.org/a.git⟧ ⟦mailto:ann@example.org⟧ ⟦file:///tmp/a⟧ ⟦http://[::1]:80/⟧",
        "Source:⟦https://example.org⟧,and more at⟦http://example.org/b⟧—or not",
        "[⟦https://example.org⟧](⟦https://example.org/a⟧) **⟦https://example.org/b⟧** |⟦t.co/c⟧|next|",
        """get("⟦https://example.org/a⟧",timeout=3);get('⟦http://example.org/it's⟧',x)""",
        '<a href="⟦https://example.org/a⟧">text</a><img src="⟦data:image/png;base64,AAAA⟧">',
        "请访问⟦https://example.org/a⟧了解更多，或⟦https://example.org/wiki/长江⟧ 和⟦www.example.org⟧。",
        "Time:10:30 Warning:never Tel:555-0100 data:none ratio:3/4 key:value awww.that is nice",
        "std::vector items[start:end] {width:100px} lambda x:x+1 :class:`Path` 'http://' + host",
        "Node.js/React ASP.NET/Java setup.py/cfg np.pi/180 self.id/2 /srv/example.org/html",
    ]
    assert marked("clean_links_mapper", cases) == cases


@pytest.mark.parametrize("unit", ["a://(", "a.", "a@", "a://x/[", "www.a", "/* ", "# a\n", "o'"])
def test_no_text_stalls_a_mapper(unit):
    text = unit * 20_000 + "\nThe end"
    for name in "clean_links_mapper", "clean_email_mapper", "clean_copyright_mapper":
        assert mapped(name, [text])[0].endswith("\nThe end")


def test_notices():
    cases = [
        "⟦// Copyright 2020 Acme\n// All rights reserved.\n⟧#include <a.h>\n#define A 1\n",
        "#!/bin/sh\n# -*- coding: utf-8 -*-\n⟦# (c) 2020 Acme\n#\n# MIT\n⟧\n# Starts it.\nrun\n",
        "\ufeff⟦// Copyright The Acme Authors\r\n⟧//go:build linux\r\npackage a\r\n",
        "⟦# Copyright 2020 Acme\r⟧x = 1\r",
        "/* A note */\n#pragma once\n⟦/*\n * Copyright Acme\n */⟧\nint x;",
        '"""What it does."""\n⟦#Copyright (C) Acme\n⟧import os\n',
        "<?php\n⟦/** @copyright Acme */⟧\necho 1;",
        "⟦--[[ Copyright 2020 Acme\nMIT ]]⟧\nlocal x",
        "⟦-- Copyright 2020 Acme\n⟧SELECT 1; -- one",
        'A = "src/*.py"\nB = "Copyright 2020"\nC = "tests/*/"\n',
        '#define NOTICE "Copyright 2020 Acme"\n# define OTHER "Copyright 2020"\n',
        "# Updates the copyright line of each file.\nimport os\n",
        "# Copyright law\n\nIt began in 1710.",
        "---\ntitle: A page\n---\n# A heading\n",
    ]
    texts = [case.replace("⟦", "").replace("⟧", "") for case in cases]
    expected = [case.partition("⟦")[0] + case.partition("⟧")[2] for case in cases]
    assert mapped("clean_copyright_mapper", texts) == expected


def test_real_programs_mean_the_same_without_their_notices():
    library = Path(sysconfig.get_path("stdlib"))
    texts = [
        path.read_text("utf-8") for name in ("email", "wsgiref") for path in library.glob(f"{name}/*.py")
    ]
    pairs = zip(texts, mapped("clean_copyright_mapper", texts), strict=True)
    changed = [(before, after) for before, after in pairs if before != after]
    assert len(changed) > 10
    for before, after in changed:
        assert "# Copyright" not in after
        assert ast.dump(ast.parse(before)) == ast.dump(ast.parse(after))


def test_numbers_keep_their_values():
    texts = ["２０２１年１月", "約３．１４と1．2．3。", "100、200。3个，►5", "１，０００円．次"]
    assert mapped("punctuation_normalization_mapper", texts) == [
        "２０２１年１月",
        "約３.１４と1.2.3.",
        "100, 200. 3个,- 5",
        "１,０００円. 次",
    ]


def test_joiners_stay():
    words = ["می\u200cخواهم", "ශ්\u200dරී", "👩\u200d🔬", "no\u2060break"]
    assert mapped("whitespace_normalization_mapper", words) == words
