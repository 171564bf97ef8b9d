"""Reads benchmark files into the texts of their tasks."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from transforms.errors import UsageError
from transforms.side_files import SideFile

HUMANEVAL = SideFile("HumanEval", lambda: Path(__file__).with_name("_humaneval.jsonl.gz").open("rb"))

_ID_FIELDS = ("task_id", "problem_id", "question_id", "instance_id", "id", "uid", "idx")
_SUFFIXES = re.compile(r"(?i)(?:\.(?:jsonl?|ndjson|parquet|snappy|gz|zstd?|bz2|xz))+$")
_PAPERWORK = re.compile(
    r"(?i)(?:.*/)?(?:(?:readme|licen[cs]e|notice|citation)(?:\.\w+)?|dataset_infos?\.json|.*\.(?:md|py|ya?ml))"
)
# An id, a path or a link: a page that cites it has not copied the task.
_ONE_TOKEN = re.compile(r"[\w./:#?=&%~@+-]*", re.ASCII)
LABEL_TASKS, LABEL_LENGTH = 5, 100


class Task(NamedTuple):
    name: str
    texts: list[tuple[str, str]]
    """Each with its field."""


def benchmark_name(file: SideFile) -> str:
    return _SUFFIXES.sub("", file.name)


def data_files(files: Sequence[SideFile]) -> list[SideFile]:
    """A downloaded dataset comes with a README and the like."""
    if found := [file for file in files if not _PAPERWORK.fullmatch(file.name)]:
        return found
    raise UsageError(f"`against` names no JSON Lines or Parquet file, only {files[0].name}.")


def read_tasks(file: SideFile, fields: Collection[str]) -> list[Task]:
    tasks = []
    for number, record in enumerate(file.records(), 1):
        row = record if isinstance(record, dict) else {"text": record}
        key = next((key for key in _ID_FIELDS if isinstance(row.get(key), str | int)), None)
        texts = [found for name, value in row.items() for found in _strings(name, value)]
        if fields:
            texts = [(path, text) for path, text in texts if any(is_within(path, f) for f in fields)]
        else:
            texts = [(path, text) for path, text in texts if path != key]
        tasks.append(Task(str(row[key] if key else number), texts))
    return tasks if fields else _without_labels(tasks)


def is_within(path: str, field: str) -> bool:
    return path == field or path.startswith(f"{field}.")


def _strings(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value.encode(errors="ignore").decode()
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(f"{path}.{name}", item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(path, item)


def _without_labels(tasks: list[Task]) -> list[Task]:
    """A short text that many tasks share is a subject or a stock phrase, and gives none of them away."""
    distinct = {frozenset(text for _, text in task.texts) for task in tasks}
    uses = Counter(text for texts in distinct for text in texts if len(text) < LABEL_LENGTH)
    return [
        Task(name, [(path, t) for path, t in texts if uses[t] < LABEL_TASKS and not _is_reference(t)])
        for name, texts in tasks
    ]


def _is_reference(text: str) -> bool:
    return len(text) > 20 and bool(_ONE_TOKEN.fullmatch(text))
