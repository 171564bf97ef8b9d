"""Rebuilds the texts that `decontaminate` looks for from a clone of github.com/openai/human-eval.

python scripts/build_humaneval_table.py CLONE

The table is compressed so that crawlers of this repository do not learn the benchmark from it.
"""

import ast
import gzip
import json
import sys
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "transforms" / "screening"
CREDIT = (
    "_humaneval.jsonl.gz holds the docstrings and solutions of HumanEval (github.com/openai/human-eval).\n\n"
)


def docstring(task: dict[str, str]) -> str:
    """As it is written, escapes and all. In one task it follows an import."""
    source = task["prompt"] + task["canonical_solution"]
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    function = next(node for node in functions if node.name == task["entry_point"])
    first = next(n for n in function.body if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
    return str(ast.get_source_segment(source, first)).strip("\"'")


def main(clone: Path) -> None:
    with gzip.open(clone / "data" / "HumanEval.jsonl.gz") as file:
        tasks = [json.loads(line) for line in file]
    rows = (
        {"task_id": t["task_id"], "docstring": docstring(t), "solution": t["canonical_solution"]}
        for t in tasks
    )
    table = "".join(json.dumps(row) + "\n" for row in rows)
    (FOLDER / "_humaneval.jsonl.gz").write_bytes(gzip.compress(table.encode(), mtime=0))
    (FOLDER / "_humaneval.LICENSE").write_text(CREDIT + (clone / "LICENSE").read_text())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
