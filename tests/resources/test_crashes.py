import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from dpk_assets import BuildFailed
from resources.storage.local import LocalFolder
from tests.dagster_kit import PROGRAMS
from tests.pipeline_kit import build, dataset, dpk, rows, write_texts
from tests.servers import wait_until

TROUBLED = Path(__file__).with_name("troubled.py")
KILLS = int(os.environ.get("DPK_TEST_KILLS", 6))


@pytest.fixture
def call(tmp_path):
    """The arguments of a run whose step `trouble` meets the text "bad" in the shard b."""
    for name, texts in {"a": ["fine"], "b": ["bad"], "c": ["fine", "too"]}.items():
        write_texts(tmp_path / "in" / f"{name}.jsonl", texts)
    steps = ["documents", {f"{TROUBLED}:Trouble": {"switch": str(tmp_path / "switch")}}, "ededup"]
    (tmp_path / "recipe.yaml").write_text(json.dumps({"steps": steps}))
    return "run", tmp_path / "recipe.yaml", "-i", tmp_path / "in", "-o", tmp_path / "out", "--json"


@contextmanager
def started(*arguments):
    process = subprocess.Popen(
        [PROGRAMS / "dpk", *map(str, arguments)], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]


def assert_only_whole_files(output):
    for folder in [*output.glob("[!_]*/"), *output.glob("_removed/*/")]:
        for file in folder.iterdir() if folder.name != "export" else ():
            assert file.suffix == ".parquet"
            pq.read_table(file)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "message"), [("raise", "ValueError: no good"), ("die", "worker process died")]
)
def test_a_failing_shard_is_named_and_the_others_are_kept(tmp_path, call, how, message):
    (tmp_path / "switch").write_text(how)
    done = dpk(*call)

    (error,) = json.loads(done.stdout)["errors"]
    assert (done.returncode, error["step"], error["source"]) == (1, "trouble", "b.jsonl")
    assert "shard b" in error["message"] and message in error["message"]
    assert not (tmp_path / "out" / "ededup").exists()

    (tmp_path / "switch").unlink()
    summary = build(call[1], tmp_path / "in", tmp_path / "out")
    assert [step.shards_computed for step in summary.steps] == [0, 1, 3]


@pytest.mark.slow
def test_a_worker_that_dies_once_is_replaced(tmp_path, call):
    (tmp_path / "switch").write_text("die once")
    assert dpk(*call).returncode == 0
    assert not (tmp_path / "switch").exists()
    assert rows(tmp_path / "out", "ededup")["contents"].to_pylist() == ["fine", "bad", "too"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_second_writer_is_refused_until_the_first_has_gone_with_all_its_workers(tmp_path, call, how):
    (tmp_path / "switch").write_text("hang")
    with started(*call) as run:
        wait_until((tmp_path / "switch.reached").exists, "the step to hang")
        second = dpk(*call)
        assert second.returncode == 2 and "Another run is writing" in second.stderr

        workers = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGINT) if how == "ctrl-c" else run.kill()
        stderr = run.communicate(timeout=60)[1]
        wait_until(lambda: not alive(workers), "the workers to end", 30)
    if how == "ctrl-c":
        assert run.returncode == 130 and "Traceback" not in stderr

    (tmp_path / "switch").unlink()
    assert build(call[1], tmp_path / "in", tmp_path / "out")["ededup"].rows_out == 3


def corpus(folder):
    chance = random.Random(0)
    for name in "abcd":
        texts = [
            " ".join(f"w{n}" for n in range(start, start + 60))
            for start in chance.choices(range(9000), k=500)
        ]
        write_texts(folder / f"{name}.jsonl", texts)
    (recipe := folder.with_name("recipe.yaml")).write_text("steps: [documents, ededup, fdedup, profiler]")
    return recipe


@pytest.mark.slow
def test_runs_killed_at_varied_moments_end_as_a_fresh_build(tmp_path):
    recipe, output = corpus(tmp_path / "in"), tmp_path / "out"
    moments = [
        "_meta/catalog.json",
        "documents",
        "_meta/index/ededup",
        "ededup",
        "_meta/index/fdedup",
        "fdedup",
    ]
    chance = random.Random(0)
    for moment in moments:
        with started("run", recipe, "-i", tmp_path / "in", "-o", output):
            wait_until((output / moment).exists, moment, pause=0.002)
            time.sleep(chance.random() * 0.02)
        assert_only_whole_files(output)

    summary = build(recipe, tmp_path / "in", output)
    build(recipe, tmp_path / "in", tmp_path / "fresh")
    assert summary["ededup"].shards_computed == 0
    assert dataset(output) == dataset(tmp_path / "fresh")
    assert not (output / "_meta" / "tmp").exists()


@pytest.mark.slow
@pytest.mark.timeout(60 * KILLS + 300)
def test_after_a_kill_at_any_moment_the_next_run_ends_as_a_fresh_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPK_HISTORY", str(tmp_path / "history"))
    Path("recipe.yaml").write_text(
        "steps: [documents, ededup, data_juicer_export, {profiler: {after: ededup}}]"
    )
    call, chance = ("run", "recipe.yaml", "-i", "in", "-o", "out", "--workers", 2), random.Random(0)
    reached = Counter()

    def edit(name):
        write_texts(f"in/{name}.jsonl", [f"w{chance.randrange(30)}" for _ in range(10)])

    def whole_run():
        start, done = time.monotonic(), dpk(*call)
        assert done.returncode == 0, done.stderr
        return time.monotonic() - start

    for name in "abc":
        edit(name)
    seconds = whole_run()
    while reached["killed"] < KILLS:
        if chance.random() < 0.5:
            for folder in ("out", "history"):
                shutil.rmtree(folder, ignore_errors=True)
        edit(chance.choice("abc"))
        Path("in/d.jsonl").unlink() if Path("in/d.jsonl").exists() else edit("d")
        start = time.monotonic()
        with started(*call) as run, suppress(subprocess.TimeoutExpired):
            run.wait(chance.random() * seconds)
            seconds = time.monotonic() - start
        reached["killed" if run.returncode == -signal.SIGKILL else "finished"] += 1
        reached[f"{len([*Path('out').glob('[!_]*/')])} assets"] += 1
        assert_only_whole_files(Path("out"))

        seconds = max(whole_run(), 0.9 * seconds)
        build("recipe.yaml", "in", "fresh")
        assert dataset("out") == dataset("fresh"), reached
        shutil.rmtree("fresh")
    print(reached)


def test_a_table_is_on_the_disk_before_the_manifest_that_names_it(tmp_path, monkeypatch):
    events, fsync, rename = [], os.fsync, Path.replace

    def noting_fsync(descriptor):
        events.append(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def noting_rename(source, target):
        events.append(target)
        return rename(source, target)

    monkeypatch.setattr(os, "fsync", noting_fsync)
    monkeypatch.setattr(Path, "replace", noting_rename)
    write_texts(tmp_path / "in" / "a.jsonl", ["text"])
    build("noop", tmp_path / "in", output := tmp_path / "out")

    table, manifest = output / "noop/a.parquet", output / "_meta/manifests/noop/shard/a.json"
    placed, named = events.index(table), len(events) - 1 - events[::-1].index(manifest)
    assert table.stat().st_ino in events[:placed]
    assert {path.stat().st_ino for path in (table.parent, output, manifest)} <= set(events[placed:named])


@pytest.mark.slow
def test_a_write_that_the_disk_refuses_fails_the_step_and_shows_no_partial_file(tmp_path):
    recipe, output = corpus(tmp_path / "in"), tmp_path / "out"
    (tmp_path / "in" / "big.jsonl").write_text(
        json.dumps({"contents": random.Random(0).randbytes(9_000_000).hex()})
    )

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))

    done = dpk(
        "run", recipe, "-i", tmp_path / "in", "-o", output, "--until", "documents", preexec_fn=limit_file_size
    )
    assert done.returncode == 1 and "shard big" in done.stderr and "Traceback" not in done.stderr
    assert sorted(file.stem for file in (output / "documents").iterdir()) == list("abcd")
    assert build(recipe, tmp_path / "in", output, until="documents")["documents"].shards_computed == 1


def test_a_stop_before_any_one_write_is_mended_even_if_the_input_is_then_withdrawn(tmp_path, monkeypatch):
    recipe, publish = {"steps": ["documents", "ededup"]}, LocalFolder.publish
    write_texts(tmp_path / "in" / "b.jsonl", ["shared", "own"])
    build(recipe, tmp_path / "in", tmp_path / "fresh")

    for writes in range(100):
        output, remaining = tmp_path / f"out{writes}", iter(range(writes))

        def publish_until_full(*arguments, remaining=remaining, **keywords):
            if next(remaining, None) is None:
                raise OSError(28, "No space left on device")
            return publish(*arguments, **keywords)

        build(recipe, tmp_path / "in", output)
        write_texts(tmp_path / "in" / "a.jsonl", ["shared"])
        with monkeypatch.context() as patch, suppress(OSError, BuildFailed):
            patch.setattr(LocalFolder, "publish", publish_until_full)
            build(recipe, tmp_path / "in", output)
        (tmp_path / "in" / "a.jsonl").unlink()
        build(recipe, tmp_path / "in", output)

        assert dataset(output) == dataset(tmp_path / "fresh")
        assert not list(output.rglob("a.*"))
        if next(remaining, None) is not None:
            break
    assert 15 < writes < 99
