"""Times the commands that explain an output.

    python -m benchmarks.explain [--documents 1000000] [--only explain|compare]

`explain` runs `dpk why` and `dpk report` on the code recipe's output, with packed sequences added. Its
documents are real source files cut into pieces of a few lines, each a member of a zip.

`compare` runs `dpk diff` and `dpk why --text` on lines of source code, and again on ten times as many. The
two outputs have different shard sizes, so that no shard can be passed over for being the same in both.

The outputs are kept under `benchmarks/work/`, so only the first run pays for building them.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml

from benchmarks import corpora
from benchmarks.measure import DPK, MB, WORK, BenchmarkError, Cost, measure, measure_run
from benchmarks.report import Report, require
from dpk_assets.recipe.loading import built_in_recipes

LINES = 8
LINES_IN_A_FILE = 250_000
COMPARED = [
    (["ededup", {"text_length_filter": {"min_len": 30}}], []),
    (
        ["ededup", "whitespace_normalization_mapper", {"text_length_filter": {"max_len": 80}}],
        ["--shard-size", "5MB"],
    ),
]


def pieces() -> Iterator[tuple[str, corpora.Member]]:
    for repository in corpora.repositories():
        for name, data in corpora.members(repository):
            path, lines = PurePosixPath(name), data.splitlines(keepends=True)
            for start in range(0, len(lines), LINES) if corpora.is_text(data) else ():
                piece = str(path.with_stem(f"{path.stem}.{start + 1}"))
                yield repository.name, (piece, b"".join(lines[start : start + LINES]))


def archives(documents: int) -> Path:
    def build(folder: Path) -> None:
        folder.mkdir()
        for name, group in groupby(islice(pieces(), documents), lambda piece: piece[0]):
            corpora.write_zip(folder / name, (member for _, member in group))

    return corpora.cached(f"code-pieces-{documents}", build)


def built_output(report: Report, documents: int) -> Path:
    recipe = yaml.safe_load(built_in_recipes()["code"].read_text("utf-8"))
    recipe["steps"].append({"pack": {"after": "tokenization"}})
    output, inputs = WORK / f"explain-{documents}", archives(documents)
    output.with_suffix(".yaml").write_text(yaml.safe_dump(recipe), "utf-8")
    cost, steps = measure_run(output.with_suffix(".yaml"), inputs, output)
    if steps["code2parquet"]["rows_in"] != documents:
        raise BenchmarkError(f"{steps['code2parquet']['rows_in']} documents were read, not {documents}")
    report.add("dpk run (no target)", cost, steps["tokenization"]["rows_out"])
    return output


def explain(report: Report, documents: int) -> None:
    output = built_output(report, documents)
    token_file = max((output / "export" / "megatron").glob("*.bin"), key=lambda path: path.stat().st_size)
    slowest = 0.0

    def why(label: str, pattern: str) -> dict:
        nonlocal slowest
        # No match exits 1, which the meter takes for a failure.
        script = '"$@"; [ $? -le 1 ]'
        cost, printed = measure(["sh", "-c", script, "sh", DPK, "why", output, pattern, "--json"])
        answer, slowest = json.loads(printed), max(slowest, cost.wall_seconds)
        if bool(answer["matches"]) == (label == "no match"):
            raise BenchmarkError(f"{pattern} has {answer['matches']} matches")
        report.add(f"dpk why: {label}", cost, matches=answer["matches"])
        return answer

    (story,) = why("a token", f"{token_file}@{token_file.stat().st_size // 5}")["documents"]
    why("a packed sequence", "pack@1")
    why("a record", story["address"])
    why("a path", story["title"])
    why("a name in many archives", "__init__.1.py")
    why("a glob for most documents", "*.py")
    why("no match", "__inti__.1.py")
    report.at_most("slowest answer, seconds", slowest, 2)

    cost, _ = measure([DPK, "report", output])
    report.add("dpk report", cost)
    report.at_most("report, seconds", cost.wall_seconds, 20)
    report.at_most("report, peak MB", cost.peak_bytes / MB, 1000)
    report.at_most("report, MB on disk", (output / "report.html").stat().st_size / MB, 5)


def lines(count: int) -> Path:
    """Past the first million they repeat, with a marker word, so that the copies are no duplicates."""

    def build(folder: Path) -> None:
        folder.mkdir()
        found = (line for _, data in corpora.distinct_texts() for line in data.decode().splitlines())
        texts = pa.array(islice((line for line in found if 20 < len(line) < 200), min(count, 1_000_000)))
        for start in range(0, count, LINES_IN_A_FILE):
            edition, first = divmod(start, len(texts))
            some = texts.slice(first, min(LINES_IN_A_FILE, count - start))
            marked = pc.binary_join_element_wise(some, f"v{edition}", " ")
            pq.write_table(
                pa.table({"contents": marked}), folder / f"{start:09}.parquet", row_group_size=25_000
            )

    return corpora.cached(f"lines-{count}", build)


def compared_outputs(documents: int) -> tuple[list[Path], list[int]]:
    """With the number of documents that each keeps."""
    outputs, kept = [WORK / f"compare-{documents}-{name}" for name in "ab"], []
    for output, (steps, flags) in zip(outputs, COMPARED, strict=True):
        recipe = output.with_suffix(".yaml")
        recipe.write_text(yaml.safe_dump({"name": "lines", "steps": ["documents", *steps]}), "utf-8")
        _, summary = measure_run(recipe, lines(documents), output, *flags)
        require(summary["documents"]["rows_out"] == documents, f"{output} has not {documents} documents")
        kept.append(summary["text_length_filter"]["rows_out"])
    shards = [{path.name for path in (output / "documents").iterdir()} for output in outputs]
    require(len(shards[0]) < len(shards[1]), "the two outputs have the same shards")
    return outputs, kept


def compare(report: Report, documents: int) -> None:
    costs: dict[str, list[Cost]] = defaultdict(list)
    for count in documents, 10 * documents:
        (a, b), kept = compared_outputs(count)
        cost, printed = measure([DPK, "diff", a, b, "--json"])
        counts = {name: json.loads(printed)[name] for name in ("added", "removed", "changed")}
        require(all(counts.values()), f"the outputs hardly differ: {counts}")
        require(counts["added"] - counts["removed"] == kept[1] - kept[0], f"{counts} do not add up to {kept}")
        report.add(f"dpk diff, {count:,}", cost, **counts)
        costs["dpk diff"].append(cost)
        for label, text in ("rare", "raise NotImplementedError"), ("common", "e"):
            cost, printed = measure([DPK, "why", b, "--text", text, "--json"])
            report.add(f"dpk why --text, {label}, {count:,}", cost, matches=json.loads(printed)["matches"])
            costs[f"dpk why --text, {label}"].append(cost)
    for label, (small, large) in costs.items():
        report.at_most(f"{label}: seconds", small.wall_seconds, 10)
        # The allocator's peak varies by about a tenth from run to run.
        report.at_most(f"{label}: memory at ten times the size", large.peak_bytes / small.peak_bytes, 1.1)


if __name__ == "__main__":
    benchmarks = {"explain": explain, "compare": compare}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--only", choices=benchmarks)
    arguments = parser.parse_args()
    chosen = {name: run for name, run in benchmarks.items() if arguments.only in (None, name)}
    sys.exit(Report("explain").run(chosen, arguments.documents))
