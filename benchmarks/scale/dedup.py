"""What dedup costs in many shards, first and in an update: time, memory, disk, reads, files and requests."""

import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import corpora
from benchmarks.measure import MB, measure_run, scratch
from benchmarks.report import Report, require

RECIPE = Path(__file__).with_name("dedup.yaml")
MODEL_SHARD_SIZE = "--shard-size=64KB"
"""With documents of 4 KB, such shards have as many buckets each as those of 64 MB."""


def ten_gigabytes(report: Report, megabytes: int) -> None:
    _first_and_updates(report, megabytes * 10 // 3, 50 * MB)


def many_shards(report: Report, megabytes: int) -> None:
    """2,000 shards at the full size."""
    _first_and_updates(report, megabytes // 5, 280_000, "--shard-size=250KB")


def _first_and_updates(report: Report, megabytes: int, file_bytes: int, *flags: str) -> None:
    _warm_up()
    texts = _editions(min(megabytes, 500))
    with scratch() as input, scratch() as output:

        def add(name: str, size: int) -> None:
            for number in range(-(-size // file_bytes)):
                contents = [data for _, data in corpora.up_to(min(size, file_bytes), texts)]
                table = pa.table({"contents": pa.array(contents, pa.string())})
                pq.write_table(
                    table, input / f"{name}-{number:05}.parquet", use_dictionary=False, compression="lz4"
                )

        def run(label: str) -> float:
            before = _stamps(output / "_meta")
            cost, steps = measure_run(RECIPE, input, output, "--workers=2", *flags)
            require(steps["ededup"]["removed"] and steps["fdedup"]["removed"], "no duplicate was found")
            facts = {
                "rows_in": steps["documents"]["rows_in"],
                "shards": len([*output.glob("documents/*")]),
                "shards_computed": sum(step["shards_computed"] for step in steps.values()),
                "cut_short": steps["fdedup"]["stats"].get("kept_at_max_comparisons", 0),
                "meta_files_written": len(_stamps(output / "_meta") - before),
                "disk_MB": _megabytes(output),
                "meta_MB": _megabytes(output / "_meta"),
            }
            seconds = {f"{name}_wall_s": step["seconds"] for name, step in steps.items()}
            report.add(label, cost, steps["fdedup"]["rows_out"], **facts, **seconds)
            return cost.cpu_seconds

        add("first", megabytes * MB)
        full = run(f"{megabytes:,} MB")
        idle = run("nothing to do")
        add("more", megabytes * MB // 100)
        update = run("1% added")
        _add_one_document(input)
        run("one document added")
    print(
        f"  1% more takes {100 * update / full:.1f}% of the CPU, and nothing to do {100 * idle / full:.1f}%"
    )


def _editions(megabytes: int) -> Iterator[corpora.Member]:
    """Source files without end. In each later round, nine in ten get one more word on every line."""
    paths, edition = sorted(corpora.code_documents(megabytes).iterdir()), 0
    while edition := edition + 1:
        for path in paths:
            for number, data in enumerate(pq.read_table(path)["contents"].cast(pa.binary()).to_pylist()):
                is_copy = edition == 1 or number % 10 == 0
                yield "", data if is_copy else data.replace(b"\n", b" v%d\n" % edition)


def reads(report: Report, megabytes: int) -> None:
    """From 70 shards to 280, in a scale model."""
    _warm_up()
    calls = []
    for shards in (70, 280):
        with _model(shards) as input, scratch() as output:
            before = _read_calls()
            cost, steps = measure_run(RECIPE, input, output, "--workers=2", MODEL_SHARD_SIZE)
            calls.append(_read_calls() - before)
            report.add(f"{shards} shards", cost, steps["fdedup"]["rows_out"], read_calls=calls[-1])
            _add_one_document(input)
            stamps = _stamps(output / "_meta")
            cost, steps = measure_run(RECIPE, input, output, "--workers=2", MODEL_SHARD_SIZE)
            report.add("one document added", cost, steps["fdedup"]["rows_out"])
            report.at_most("files written under _meta", len(_stamps(output / "_meta") - stamps), 150)
    report.at_most("growth of read calls", calls[1] / calls[0], 5)


def requests(report: Report, megabytes: int) -> None:
    """The same model with its output on S3. It needs the tests' server, SeaweedFS."""
    import pytest

    from tests.resources.storage.proxy import proxy
    from tests.s3_kit import running_s3_server

    _warm_up()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_s3_server(Path(folder)) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in server.environment.items():
            patch.setenv(name, value)
        for shards in (25, 100):
            output = server.new_bucket().url
            with _model(shards) as input:
                for label in (f"{shards} shards", "nothing to do", "one document added"):
                    if label == "one document added":
                        _add_one_document(input)
                    with proxy(server, patch) as traffic:
                        cost, steps = measure_run(RECIPE, input, output, "--workers=2", MODEL_SHARD_SIZE)
                    methods = Counter(method for method, path, _ in traffic if "_meta/lock" not in path)
                    report.add(label, cost, steps["fdedup"]["rows_out"], **methods)


@contextmanager
def _model(shards: int) -> Iterator[Path]:
    """An input for each shard. Three documents in ten are an earlier one with a word changed."""
    chance, originals = random.Random(1), []
    vocabulary = [f"w{number:06}" for number in range(100_000)]

    def document() -> str:
        if originals and chance.random() < 0.3:
            words = [*chance.choice(originals)]
            words[chance.randrange(len(words))] = chance.choice(vocabulary)
        else:
            originals.append(words := chance.choices(vocabulary, k=500))
        return json.dumps({"contents": " ".join(words)}) + "\n"

    with scratch() as folder:
        for shard in range(shards):
            (folder / f"{shard:05}.jsonl").write_text("".join(document() for _ in range(17)))
        yield folder


def _warm_up() -> None:
    with scratch() as output:
        measure_run(RECIPE, corpora.code_documents(20), output)


def _add_one_document(input: Path) -> None:
    (input / "new.jsonl").write_text(json.dumps({"contents": "one more document, and like no other"}) + "\n")


def _stamps(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def _megabytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) // MB


def _read_calls() -> int:
    """Of this process and all that it has waited for."""
    return int(Path("/proc/self/io").read_text().partition("syscr:")[2].split()[0])
