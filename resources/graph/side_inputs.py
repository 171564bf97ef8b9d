"""Prepares steps' side inputs once, and keeps the results in the output for the workers."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from pathlib import PurePosixPath
from typing import cast

import pyarrow as pa
from pydantic import BaseModel

from resources.digests import digest
from resources.graph.step import Step
from resources.storage import Folder, absolute, open_folder, split_file
from resources.storage.local import LocalFolder
from resources.store.layout import SIDE, TEMPORARY, prepared_path, side_record_path
from resources.store.store import Store
from transforms.errors import UsageError
from transforms.side import packed, side_inputs
from transforms.side_files import SideFile

SIDE_INPUTS = "side_inputs"
"""The entry of a step's state that holds the digest of what it prepared."""


class _Record(BaseModel):
    made_from: str = ""
    digest: str = ""
    stamp: str = ""
    """Of the prepared file."""
    sha256: dict[str, str] = {}
    """Of the user's files, by version, so that an unchanged one is not read again."""


@dataclass(frozen=True)
class _File:
    name: str
    folder: Folder
    path: str
    stamp: str

    @property
    def version(self) -> str:
        return digest([self.folder.locate(self.path), self.stamp])

    def sha256(self) -> str:
        with self.folder.open(self.path) as stream:
            return hashlib.file_digest(cast(BufferedIOBase, stream), "sha256").hexdigest()


@dataclass(frozen=True)
class SideInputs:
    store: Store
    writer: bool

    def state(self, step: Step) -> dict[str, str]:
        options = side_inputs(step.transform)
        if not any(options.values()):
            return {}
        if step.parent is None:
            raise UsageError("a source cannot have side inputs.")
        try:
            files = {option: _files(option, locations) for option, locations in options.items()}
            return {SIDE_INPUTS: self._prepare(step, files)}
        except OSError as error:
            raise UsageError(f"its side inputs cannot be prepared: {error}") from error

    def _prepare(self, step: Step, files: dict[str, list[_File]]) -> str:
        old = self.store.load(side_record_path(step.name), _Record) or _Record()
        known = {
            f.version: old.sha256.get(f.version) or f.sha256() for found in files.values() for f in found
        }
        contents = {option: [(f.name, known[f.version]) for f in found] for option, found in files.items()}
        made_from = digest([step.identity, dict(step.transform.state()), contents])
        new, path = old.model_copy(update={"made_from": made_from, "sha256": known}), prepared_path(step.name)
        stored = self.store.folder.stat(path)
        if made_from != old.made_from or not stored or stored.stamp != old.stamp:
            given = {o: [SideFile(f.name, partial(f.folder.open, f.path)) for f in files[o]] for o in files}
            result = packed(step.transform.prepare(given))
            new.digest = _sha256(result)
            if self.writer:
                with self.store.folder.staging(TEMPORARY) as staged:
                    staged.write_bytes(result)
                    new.stamp = self.store.folder.publish(staged, path).stamp
        if self.writer and new != old:
            self.store.save(side_record_path(step.name), new)
        return new.digest

    def tidy(self, steps: Iterable[Step]) -> None:
        named = [step.name for step in steps if any(side_inputs(step.transform).values())]
        wanted = {path(name) for name in named for path in (prepared_path, side_record_path)}
        self.store.delete(self.store.folder.list(SIDE).keys() - wanted)


def read_prepared(folder: Folder, step: str, expected: str) -> pa.Buffer:
    """From a disk it is mapped, so that the workers of one machine share it."""
    path = prepared_path(step)
    if isinstance(folder, LocalFolder):
        with pa.memory_map(folder.locate(path)) as mapped:
            content = mapped.read_buffer()
    else:
        content = pa.py_buffer(folder.read(path))
    if _sha256(content) != expected:
        raise UsageError(f"{folder.locate(path)} is not what this run prepared. Delete it, and run again")
    return content


def _sha256(content: pa.Buffer) -> str:
    return hashlib.sha256(content).hexdigest()


def _files(option: str, locations: list[str]) -> list[_File]:
    files = [file for location in dict.fromkeys(locations) for file in _files_at(option, location)]
    # Two benchmarks may each have a test.jsonl.
    uses = Counter(file.name for file in files)
    return [
        _File(f"{PurePosixPath(f.folder.url).name}/{f.name}", f.folder, f.path, f.stamp)
        if uses[f.name] > 1
        else f
        for f in files
    ]


def _files_at(option: str, location: str) -> list[_File]:
    if not location:
        raise UsageError(f"`{option}` is an empty text. Name a file or a folder.")
    whole = absolute(location)
    if "/" in whole.rpartition("://")[2]:
        above, name = split_file(whole)
        if found := above.stat(name):
            return [_File(name, above, name, found.stamp)]
    folder = open_folder(whole)
    listed = folder.list()
    if paths := [path for path in sorted(listed) if not any(part[:1] in "._" for part in path.split("/"))]:
        return [_File(path, folder, path, listed[path].stamp) for path in paths]
    problem = "holds no file" if isinstance(folder, LocalFolder) and folder.exists() else "does not exist"
    raise UsageError(f"`{option}` names {location}, which {problem}.")
