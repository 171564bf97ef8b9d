"""Reads git's files with Dulwich. No hook, filter or other command of a repository is ever run."""

import hashlib
import io
import shutil
import stat
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transforms.errors import MalformedInput
from transforms.ingest._members import LINK, Limits, Member, Refusal, date_of, member_of_folder
from transforms.source import InputFolder

SUBMODULE = Refusal("submodule", "another repository, which is read only as an input of its own")
_SUBMODULE_MODE = 0o160000


def refusal_of(mode: int) -> Refusal | None:
    return LINK if stat.S_ISLNK(mode) else SUBMODULE if stat.S_IFMT(mode) == _SUBMODULE_MODE else None


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """Dulwich raises errors of many kinds for damage."""
    try:
        yield
    except (MalformedInput, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise
        # The frames hold views of a pack, which could then not be closed.
        traceback.clear_frames(error.__traceback__)
        # Its message may hold a local path.
        raise MalformedInput(
            f"the git repository is damaged or incomplete: {what} cannot be read "
            f"({type(error).__name__}). Clone it again"
        ) from error


def tracked_files(index: bytes) -> dict[bytes, int]:
    """The mode of each path in a checkout's index."""
    from dulwich.index import read_index
    from dulwich.object_format import SHA1, SHA256

    with _reading("its index"):
        # The checksum at the end also tells the kind of hash. `index.skipHash` leaves zeros.
        is_sha256 = hashlib.sha256(index[:-32]).digest() == index[-32:]
        if not is_sha256 and index[-20:] not in (bytes(20), hashlib.sha1(index[:-20]).digest()):
            raise ValueError("wrong checksum")
        stream = io.BytesIO(index)
        modes = {entry.name: entry.mode for entry in read_index(stream, SHA256 if is_sha256 else SHA1)}
    if b"" in modes or stream.read(4) == b"link":
        raise MalformedInput("its git index is split. Run `git update-index --no-split-index` in it")
    return modes


def bare_members(folder: InputFolder, top: str, limits: Limits) -> Iterator[Member]:
    """The files of the commit at HEAD."""
    from dulwich.repo import Repo

    with ExitStack() as stack:
        path = _on_disk(folder, stack)
        with _reading("its HEAD"):
            repository: Any = stack.enter_context(Repo(path, bare=True))
            names, head = repository.refs.follow(b"HEAD")
            if not head:
                branch = names[-1].decode(errors="replace")
                raise MalformedInput(
                    f"its HEAD names {branch}, which has no commit. Choose a branch with `git symbolic-ref`"
                )
            commit = repository[head]
            date, positions, unpacked = date_of(commit.commit_time), count(), 0
        with _reading("a file or folder of its last commit"):
            for name, mode, sha in _files(repository, commit.tree, limits):
                data = b"" if refusal_of(mode) else repository[sha].data
                unpacked += len(data)
                limits.check_expansion(unpacked, folder.size)
                content = refusal_of(mode) or limits.too_large(len(data)) or data
                yield member_of_folder(next(positions), top, name, len(data), content, date)


def _files(repository: Any, tree: bytes, limits: Limits) -> list[tuple[bytes, int, bytes]]:
    # Trees can name each other over and over, so folders count against the limit too.
    files, pending, entries = [], [(b"", tree)], 0
    while pending:
        prefix, tree = pending.pop()
        for name, mode, sha in repository[tree].iteritems():
            limits.check_members(entries := entries + 1)
            if stat.S_ISDIR(mode):
                pending.append((prefix + name + b"/", sha))
            else:
                files.append((prefix + name, mode, sha))
    return sorted(files)


def _on_disk(folder: InputFolder, stack: ExitStack) -> str:
    """Packs are read in many small pieces, which only a disk can afford."""
    if "://" not in folder.location:
        return folder.location
    copy = Path(stack.enter_context(TemporaryDirectory(prefix="dpk-")))
    for name, file in folder.files.items():
        if (target := (copy / name).resolve()).is_relative_to(copy.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            with file.open() as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink)
    return str(copy)
