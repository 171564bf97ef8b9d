from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import pyarrow as pa
from pydantic import Field, field_validator, model_validator

from transforms.base import Context, Filter, Verdict
from transforms.columns import Values
from transforms.errors import UsageError, did_you_mean
from transforms.screening._addresses import ADDRESSES
from transforms.screening._benchmarks import (
    HUMANEVAL,
    Task,
    benchmark_name,
    data_files,
    is_within,
    read_tasks,
)
from transforms.screening._needles import Needles, length, ngrams, squashed
from transforms.screening._redaction import Redaction
from transforms.side import SideInput
from transforms.side_files import SideFiles


class Decontaminate(Filter):
    """Removes documents that hold a text of a benchmark's task. The ledger names the benchmark and the task.

    Only letters and digits are compared, in any case and any script, so layout and punctuation do not matter.
    """

    against: SideInput = []
    """Your own benchmarks: JSON Lines or Parquet files, or folders of them, local or on S3."""
    fields: list[str] = []
    """The fields of those files to look for, such as `question` or `choices.text`. By default, all text."""
    humaneval: bool = True
    """Also look for HumanEval's docstrings and solutions, which are built in."""
    min_length: int = Field(30, ge=1)
    """Texts with fewer letters and digits are too common to look for. A Chinese character counts as 2.5."""
    ngram_size: int | None = Field(None, ge=2)
    """Also remove partial copies, which share this many words in a row with a task. 10 to 13 are usual."""

    @field_validator("fields", mode="before")
    @classmethod
    def _one_or_many(cls, fields: Any) -> Any:
        return [fields] if isinstance(fields, str) else fields

    @model_validator(mode="after")
    def _has_a_benchmark(self) -> Self:
        if not self.against and (self.fields or not self.humaneval):
            raise ValueError("name your benchmarks with `against`")
        return self

    def prepare(self, files: SideFiles) -> Mapping[str, Values]:
        needles: dict[bytes, str] = {}
        notes, paths = [], set[str]()
        for file in data_files(files["against"]):
            tasks, name, missed = read_tasks(file, self.fields), benchmark_name(file), 0
            for task in _with_redacted_forms(tasks):
                found = dict(self._needles_of(name, task))
                needles.update({needle: found[needle] for needle in found if needle not in needles})
                paths.update(path for path, _ in task.texts)
                missed += not found
            if missed == len(tasks):
                where = f" in {', '.join(self.fields)}" if self.fields else ""
                raise UsageError(
                    f"the benchmark {file.name} has no text of {self.min_length} letters or more{where}. "
                    "See the options `fields` and `min_length`."
                    if tasks
                    else f"the benchmark {file.name} is empty."
                )
            if missed:
                notes.append(f"{missed:,} of the {len(tasks):,} tasks of {name} are too short to look for.")
        for field in self.fields:
            if not any(is_within(path, field) for path in paths):
                known = {
                    p for f in data_files(files["against"]) for t in read_tasks(f, ()) for p, _ in t.texts
                }
                raise UsageError(
                    f"no benchmark has text in '{field}'. {did_you_mean(field, sorted(known), 'fields')}"
                )
        tasks_named = pa.array(needles.values(), pa.string()).dictionary_encode()
        return {"needles": pa.array(needles, pa.large_binary()), "tasks": tasks_named, "notes": notes}

    def _needles_of(self, benchmark: str, task: Task) -> Iterator[tuple[bytes, str]]:
        texts = [(field, text.encode()) for field, text in task.texts]
        # A short question may still be unmistakable beside its answer.
        if not any(self._is_telling(squashed(text)) for _, text in texts):
            texts = [("all fields", b" ".join(text for _, text in texts))]
        for field, text in texts:
            named = f"{benchmark}, task {task.name} ({field})"
            parts = ngrams(text, self.ngram_size) if self.ngram_size else ()
            yield from ((needle, named) for needle in (squashed(text), *parts) if self._is_telling(needle))

    def _is_telling(self, needle: bytes) -> bool:
        return length(needle) >= self.min_length and not needle.isdigit()

    @cached_property
    def _sought(self) -> tuple[Needles, list[bytes], list[str]]:
        tasks = read_tasks(HUMANEVAL, ["docstring", "solution"]) if self.humaneval else []
        pairs = [pair for task in tasks for pair in self._needles_of(HUMANEVAL.name, task)]
        needles, names = [needle for needle, _ in pairs], [name for _, name in pairs]
        if self.against:
            needles += self.prepared["needles"].to_pylist()
            names += self.prepared["tasks"].to_pylist()
        return Needles(needles), needles, names

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        for note in self.prepared["notes"].to_pylist() if self.against else ():
            context.note(note)
        matcher, needles, names = self._sought
        details: list[str | None] = []
        for text in batch[self.text_column].cast(pa.large_binary()).to_pylist():
            found = sorted(matcher.found_in(text or b""))
            # The longest match is the surest: tasks may share a short solution.
            details.append(names[max(found, key=lambda n: len(needles[n]))] if found else None)
        detail = pa.array(details, pa.string())
        return Verdict(remove=detail.is_valid(), reason="contaminated", detail=detail)


def _with_redacted_forms(tasks: list[Task]) -> list[Task]:
    """`pii_redactor` may have replaced an address in the document's copy of a task."""
    texts = pa.array([[text for _, text in task.texts] for task in tasks], pa.list_(pa.large_string()))
    redacted = Redaction(ADDRESSES, ["EMAIL_ADDRESS", "IP_ADDRESS"]).of(pa.table({"texts": texts}))
    tasks = [*tasks]
    for row in redacted.entities:
        name, old = tasks[row]
        new = zip((path for path, _ in old), redacted.columns["texts"][row].as_py(), strict=True)
        tasks[row] = Task(name, [*dict.fromkeys([*old, *new])])
    return tasks
