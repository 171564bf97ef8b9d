import random
import re
import shutil

import pytest

from dpk_assets.recipe.loading import load_recipe
from tests.pipeline_kit import build, dataset, files_holding, ledger, rows, write_zip
from tests.transforms.code.repository_kit import DEEPSEEK, QWEN, STARCODER, shown, tokenizer
from tests.transforms.ingest.repositories_kit import plain
from transforms.code._file_order import dependencies_first
from transforms.code._imports import dependencies, imports_of
from transforms.errors import UsageError
from transforms.shared.languages import language_of, linguist_table

FILES = {"a.py": "import b\n", "b.py": "x = 1", "README.md": "Hi\n"}


def recipe(model, *before, **options):
    return {
        "steps": [
            "code2parquet",
            *before,
            {"repo_level_order": options},
            {"tokenization": {"tokenizer": model}},
        ]
    }


def documents(tmp_path, tokens, files=FILES, *, special=True, **options):
    write_zip(tmp_path / "in/org/r.zip", {f"r-main/{name}": text for name, text in files.items()})
    model = tokenizer(tmp_path / "model", tokens, special=special)
    assert not build(recipe(model, **options), tmp_path / "in", tmp_path / "out").errors
    return [shown(ids, tokens) for ids in rows(tmp_path / "out", "tokenization")["tokens"].to_pylist()]


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (STARCODER, "[<repo_name>]org/r{0}README.md\nHi\n{0}b.py\nx = 1{0}a.py\nimport b\n"),
        (QWEN, "[<|repo_name|>]org/r\n{0}README.md\nHi\n{0}b.py\nx = 1\n{0}a.py\nimport b\n"),
        (DEEPSEEK, "<!-- r/README.md -->\nHi\n\n# r/b.py\nx = 1\n\n# r/a.py\nimport b\n"),
    ],
)
def test_the_tokenizer_chooses_the_layout(tmp_path, tokens, expected):
    assert documents(tmp_path, tokens, fim_rate=0) == [expected.format(f"[{tokens[1]}]")]
    merged = ledger(tmp_path / "out", "repo_level_order").select(["title", "reason", "kept_position"])
    assert [tuple(row.values()) for row in merged.to_pylist()] == [
        ("r-main/a.py", "merged", 2),
        ("r-main/b.py", "merged", 2),
    ]


@pytest.mark.parametrize(("tokens", "special"), [(STARCODER, True), (QWEN, False)])
def test_source_that_spells_a_special_token_stays_text(tmp_path, tokens, special):
    text = f"print('{''.join(tokens)}</s>')\n"
    (document,) = documents(tmp_path, tokens, {"a.py": text}, special=special, fim_rate=0)
    assert document.endswith(f"a.py\n{text}")


@pytest.mark.parametrize(("tokens", "orders"), [(STARCODER, {"psm", "spm"}), (QWEN, {"psm"})])
def test_fill_in_the_middle_rearranges_half_the_files_and_loses_nothing(tmp_path, tokens, orders):
    files = {f"{number:02}.c": f"int f{number}() {{ return {number}; }}\n" * 5 for number in range(60)}
    (document,) = documents(tmp_path, tokens, files)
    restored, seen = [], []
    for file in document.split(f"[{tokens[1]}]")[1:]:
        lead, *parts = re.split(r"\[<\|?fim_\w+\|?>\]", file)
        prefix, suffix, middle = parts or ("", "", "")
        if parts:
            assert bool(lead) == (tokens is QWEN)
            seen.append("psm" if lead or prefix else "spm")
        restored.append(lead + prefix + middle + suffix)
    assert restored == [f"{name}\n{text}" for name, text in files.items()]
    assert set(seen) == orders
    assert 20 < len(seen) < 40


def test_with_comments_the_middle_ends_the_document(tmp_path):
    (document,) = documents(tmp_path, DEEPSEEK, fim_rate=1)
    pattern = "(.*)".join(re.escape(f"[{token}]") for token in DEEPSEEK) + "(.*)"
    prefix, suffix, middle = re.fullmatch(pattern, document, re.DOTALL).groups()
    assert [prefix + middle + suffix] == documents(tmp_path, DEEPSEEK, fim_rate=0)


def test_what_the_tokenizer_lacks_is_said_or_refused(tmp_path):
    write_zip(tmp_path / "in/r.zip", FILES)
    model, places = tokenizer(tmp_path / "model", STARCODER[:2]), (tmp_path / "in", tmp_path / "out")
    (note,) = build(recipe(model), *places)["repo_level_order"].stats["notes"]
    assert "no fill-in-the-middle tokens" in note
    for options in {"fim_rate": 0.5}, {"layout": "qwen"}:
        with pytest.raises(UsageError, match=r"needs .* tokens"):
            build(recipe(model, **options), *places)


def test_a_long_repository_is_cut_between_files_in_order(tmp_path):
    files = {f"m{number}.py": f"import m{number + 1}\n" for number in range(5)}
    found = documents(tmp_path, STARCODER[:2], files, max_size=20)
    assert [re.findall(r"m(\d)\.py", document) for document in found] == [["0"], ["2", "1"], ["4", "3"]]
    assert all(document.startswith("[<repo_name>]org/r[") for document in found)


def analysed(files):
    languages = [language_of(path.rpartition("/")[2], linguist_table()) for path in files]
    return list(files), languages, list(map(imports_of, files.values(), languages))


@pytest.mark.parametrize(
    ("path", "text", "imported", "others"),
    [
        (
            "s/p/a.py",
            "import os, p.b as c\nfrom .q import (\n  d,  # why\n)",
            "s/p/b.py s/p/q/d.py",
            "t/b.py",
        ),
        ("p/q/a.py", "def f():\n    from .. import b", "p/__init__.py p/b.py", "p/q/b.py"),
        ("tests/a.py", "import p", "src/p/__init__.py", "tests/apps/deep/p.py"),
        ("p/a.py", "import json", "", "p/json.py p/__init__.py"),
        ("src/a.c", '#include "b.h"\n# include <x/c.h>', "src/b.h include/x/c.h", "src/b.c lib/b.h"),
        (
            "w/a.ts",
            "import {b} from './b.js'\nrequire('../c')\nimport d from 'd'",
            "w/b.ts c/index.js",
            "d.js",
        ),
        ("m/o/A.java", "import o.p.B;\nimport static o.C.f;", "m/o/p/B.java m/o/C.java", "m/o/B.java"),
        ("a.go", 'import (\n  "fmt"\n  x "site.test/r/p/q"\n)', "p/q/b.go", "p/q/b_test.go fmt/f.go"),
        ("src/lib.rs", "mod b;\nuse crate::c::{d, E};", "src/b.rs src/c/mod.rs src/c/d.rs", "src/e.rs"),
        ("lib/a.rb", "require 'a/b'\nrequire_relative '../c'", "lib/a/b.rb c.rb", "lib/c.rb"),
        ("a.php", "<?php\nuse App\\Models\\User;", "src/Models/User.php", "src/User.php"),
    ],
)
def test_imports_lead_to_the_repositorys_files(path, text, imported, others):
    files = {path: text} | dict.fromkeys(f"{imported} {others}".split(), "")
    assert sorted(list(files)[number] for number in dependencies(*analysed(files))[0]) == sorted(
        imported.split()
    )


def test_the_order_survives_a_cycle():
    files = {"a.py": "import b", "b.py": "import c", "c.py": "import b", "alone.py": "", "doc/use.md": ""}
    files |= {"pyproject.toml": "", "README.md": "", "t/package.json": "", ".github/x.md": ""}
    order = [list(files)[number] for number in dependencies_first(*analysed(files))]
    assert order[:6] == ["README.md", "pyproject.toml", "doc/use.md", "b.py", "a.py", "c.py"]
    assert order[6:] == ["alone.py", ".github/x.md", "t/package.json"]


def test_the_recipe_repos_is_code_with_this_step():
    code, repos = load_recipe("code"), load_recipe("repos", {"tokenization.tokenizer": "org/other"})
    steps = {step.name: step for step in repos.steps}
    assert steps.pop("repo_level_order").transform.tokenizer == "org/other"
    parents = {step.name: step.parent for step in code.steps} | {"tokenization": "repo_level_order"}
    assert {name: step.parent for name, step in steps.items()} == parents


@pytest.mark.parametrize("seed", range(3))
def test_an_updated_output_equals_a_fresh_build(tmp_path, seed):
    draw, repos, out = random.Random(seed), tmp_path / "in", tmp_path / "out"
    steps = recipe(tokenizer(tmp_path / "model", STARCODER), "ededup", max_size=90)

    def edit(name, count):
        for number in draw.sample(range(9), count):
            text = f"import m{draw.randrange(9)}\n" + draw.choice(["", f"# only in {name}\n"])
            plain(repos / name, {f"m{number}.py": text})

    edit("m", 8)
    for _ in range(6):
        name = draw.choice("amz")
        if is_withdrawn := (name != "m" and (repos / name).exists() and draw.random() < 0.7):
            shutil.rmtree(repos / name)
        else:
            edit(name, draw.choice([1, 6]))
        assert not build(steps, repos, out, shard_size=draw.choice([600, 10_000]), allow_deletion=True).errors
        build(steps, repos, tmp_path / "fresh")
        assert dataset(out) == dataset(tmp_path / "fresh")
        assert not is_withdrawn or not files_holding(out, f"only in {name}")
        shutil.rmtree(tmp_path / "fresh")


def test_without_sorting_files_keep_the_order_of_their_archive(tmp_path):
    (text,) = documents(tmp_path, STARCODER, sorting_enabled=False, combine_rows=True, fim_rate=0)
    assert re.findall(r"\[<file_sep>\](\S+)", text) == list(FILES)
