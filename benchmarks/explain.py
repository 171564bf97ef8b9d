"""Times `dpk why` and `dpk report` on the code recipe's output, with packed sequences added.

    python -m benchmarks.explain [--documents 1000000]

The documents are real source files cut into pieces of a few lines, each a member of a zip. Their output
is kept under `benchmarks/work/`, so only the first run pays for building it.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path, PurePosixPath

import yaml

from benchmarks import corpora
from benchmarks.measure import DPK, MB, WORK, BenchmarkError, measure, measure_run
from benchmarks.report import Report
from dpk_assets.recipe.loading import built_in_recipes

LINES = 8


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--documents", type=int, default=1_000_000)
    sys.exit(Report("explain").run({"explain": explain}, parser.parse_args().documents))
