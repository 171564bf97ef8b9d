import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

from tests.pipeline_kit import dpk, ledger, rows, write_texts, write_zip, zip_bytes

SOURCE = "def add(first, second):\n    return first + second\n"


@pytest.mark.slow
def test_the_main_job(tmp_path):
    for number, name in enumerate(["a/main.zip", "b/main.zip", "my repo, [v2].zip", "中文.zip"]):
        write_zip(
            tmp_path / "repos" / name,
            {"same.py": SOURCE, "own.py": f"value = {number}\n", "logo.png": b"\x89PNG\0"},
        )
    (tmp_path / "repos" / "cut \x1b[31m.zip").write_bytes(zip_bytes({"a.py": SOURCE})[:60])
    first, second = (
        dpk("run", "code", "-i", "repos/", "-o", "out/", "--json", cwd=tmp_path) for _ in range(2)
    )

    for done in (first, second):
        summary = json.loads(done.stdout)
        assert done.returncode == 1
        assert [(error["source"], error["step"]) for error in summary["errors"]] == [
            ("cut \x1b[31m.zip", "code2parquet")
        ]
        assert "cut \\x1b[31m.zip" in done.stderr and "\x1b" not in done.stderr
        assert "out/tokenization/" in done.stderr
        assert not any(noise in done.stderr for noise in ("DEBUG", "Traceback", "Warning"))
    assert not any(step["shards_computed"] for step in summary["steps"])
    assert list(summary["steps"][0]) == [
        "name", "rows_in", "rows_out", "removed", "added", "merged",
        "shards_computed", "shards_reused", "seconds", "stats",
    ]  # fmt: skip
    assert [
        (step["rows_in"], step["rows_out"], step["removed"])
        for step in summary["steps"]
        if step["name"] in ("code2parquet", "ededup")
    ] == [
        (13, 8, 5),
        (8, 5, 3),
    ]

    out = tmp_path / "out"
    assert len(rows(out, "tokenization")) == len(pl.read_parquet(out / "tokenization")) == 5
    assert duckdb.sql(f"select count(*) from '{out}/filter/*.parquet'").fetchall() == [(5,)]
    assert set(ledger(out, "ededup")["kept_source"].to_pylist()) == {"a/main.zip"}


@pytest.mark.slow
def test_the_step_that_emptied_the_data_is_named(tmp_path):
    write_texts(tmp_path / "in" / "a.jsonl", ["one", "two"])
    done = dpk(
        "run",
        "filter",
        "-i",
        "in",
        "-o",
        "out",
        "--set",
        "filter.criteria_list=[length(contents) > 9]",
        cwd=tmp_path,
    )
    assert done.returncode == 0
    assert "filter removed all 2 documents" in done.stderr
    assert done.stdout == ""


@pytest.mark.slow
def test_workers_have_one_thread_no_dagster_and_no_say_in_the_json(tmp_path):
    write_texts(tmp_path / "in" / "a.jsonl", ["one"])
    transform = Path(__file__).parents[2] / "resources" / "troubled.py"
    done = dpk("run", f"{transform}:Threads", "-i", "in", "-o", "out", "--json", cwd=tmp_path)

    assert json.loads(done.stdout)["errors"] == []
    assert rows(tmp_path / "out", "threads").select(["threads", "has_dagster"]).to_pylist() == [
        {"threads": 1, "has_dagster": False}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("code -i missing -o out", "does not exist"),
        ("code -i empty -o out", "holds nothing"),
        ("code -i repos -o repos/out", "lies inside the input"),
        ("code -i repos -o file/out", "Cannot write to the output"),
        ("code -i repos", "-o"),
        ("coed -i repos -o out", "Did you mean 'code'?"),
        (
            "code -i repos -o out --set fdedup.jacard_similarity_threshold=0.8",
            "Did you mean 'jaccard_similarity_threshold'?",
        ),
        ("code -i repos -o out --set fdedup", "STEP.OPTION=VALUE"),
        ("code -i repos -o out --until filtr", "Did you mean 'filter'?"),
        ("code -i repos -o out --shard-size big", "64MB"),
        ("code -i repos -o out --runtime pyton", "Did you mean 'python'?"),
    ],
)
def test_a_wrong_call_gets_one_line_and_leaves_nothing_behind(tmp_path, arguments, message):
    write_zip(tmp_path / "repos" / "a.zip", {"a.py": SOURCE})
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    done = dpk("run", *arguments.split(), cwd=tmp_path)

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not list(tmp_path.rglob("out"))


@pytest.mark.slow
def test_a_wrong_column_is_found_before_any_step_runs(tmp_path):
    write_zip(tmp_path / "repos" / "a.zip", {"a.py": SOURCE})
    done = dpk(
        "run", "code", "-i", "repos", "-o", "out", "--set", "filter.criteria_list=[line_mx < 9]", cwd=tmp_path
    )
    assert done.returncode == 2 and "line_max" in done.stderr
    assert not (tmp_path / "out" / "code2parquet").exists()


def test_list_and_show():
    listed = {line.split()[0] for line in dpk("list").stdout.splitlines() if line.startswith("  ")}
    assert listed >= {"code", "language", "code2parquet", "fdedup"}
    assert dpk("show", "code").stdout.startswith("name: code")
    assert "jaccard_similarity_threshold: 0.75" in dpk("show", "fdedup").stdout


def test_help_and_the_package_import_nothing_heavy():
    code = (
        "import sys, dpk_assets.cli; print(*{'dagster', 'pyarrow', 'pydantic', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


@pytest.mark.parametrize("name", ["transforms", "resources"])
def test_a_users_module_that_hides_ours_is_named(tmp_path, name):
    (tmp_path / f"{name}.py").touch()
    script = subprocess.run(
        [sys.executable, "-c", "from dpk_assets import Pipeline"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    command = dpk("list", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    for done in (script, command):
        assert f"{tmp_path / name}.py hides the package '{name}'" in done.stderr
