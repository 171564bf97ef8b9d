"""Notes of the runs that do without Dagster, which takes longer to load than a small run takes to work.

A note holds names, times and counts, and never a document's text. The Dagster layer makes a run of it.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from dpk_assets.history.folder import history_folder, notes_folder
from resources.build import Build
from resources.graph.step import Node

MOST_NOTES_KEPT = 100
Outcome = Literal["succeeded", "failed", "interrupted"]


class StepNote(BaseModel):
    asset: str
    shards: list[str]
    """Those that were stale."""
    started: float = Field(default_factory=time.time)
    ended: float | None = None
    failed: list[str] = []


class RunNote(BaseModel):
    id: str = Field(default_factory=lambda: str(uuid4()))
    process: int = Field(default_factory=os.getpid)
    planned: list[str]
    started: float = Field(default_factory=time.time)
    ended: float | None = None
    outcome: Outcome | None = None
    steps: list[StepNote] = []


Listener = Callable[[RunNote], object]
"""Is told of a run each time that it has come further."""


def run_noted(build: Build, nodes: Sequence[Node], listener: Listener) -> None:
    """Bring the assets up to date in turn, until one fails."""
    with _noting(RunNote(planned=[node.name for node in nodes]), listener) as note:
        for node in nodes:
            note.steps.append(step := StepNote(asset=node.name, shards=[*build.stale_shards(node)]))
            listener(note)
            step.failed = [unit.shard for unit in build.run(node)]
            step.ended = time.time()
            if step.failed:
                break


@contextmanager
def _noting(note: RunNote, listener: Listener) -> Iterator[RunNote]:
    outcome: Outcome = "failed"
    try:
        yield note
        outcome = "failed" if note.steps[-1].failed else "succeeded"
    except KeyboardInterrupt:
        outcome = "interrupted"
        raise
    finally:
        note.outcome, note.ended = outcome, time.time()
        listener(note)


def keep_note(output: str, note: RunNote) -> None:
    """The history is disposable, so no state of it may stop the work."""
    with suppress(OSError):
        history_folder(output)
        (folder := notes_folder(output)).mkdir(exist_ok=True)
        (partial := folder / "partial").write_text(note.model_dump_json(), "utf-8")
        partial.replace(folder / f"{note.started:.6f}.json")
        for old in sorted(folder.glob("*.json"))[:-MOST_NOTES_KEPT] if note.ended else ():
            old.unlink()


def kept_notes(output: str) -> list[RunNote]:
    """The oldest first. A run that was killed counts as interrupted."""
    notes = []
    for path in sorted(notes_folder(output).glob("*.json")):
        with suppress(OSError, ValidationError):
            notes.append(note := RunNote.model_validate_json(path.read_bytes()))
            if not note.ended and not _is_alive(note.process):
                # Read again, in case it has just ended.
                notes[-1] = note = RunNote.model_validate_json(path.read_bytes())
                note.outcome, note.ended = note.outcome or "interrupted", note.ended or path.stat().st_mtime
    return notes


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True
