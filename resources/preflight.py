"""Checks that a worker on another machine has this product, and sees the same folders."""

import hashlib
import pickle
import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from resources.runtimes.base import Check
from resources.storage import Folder
from resources.storage.inputs import InputFolders
from resources.store.layout import TEMPORARY
from transforms.errors import UsageError


@cache
def installation() -> str:
    """What must be the same everywhere. Other versions call this too: keep its name and place.

    Two clones of one version may differ, hence the digest. Polars' hash assigns keys to buckets and
    may change between its releases, so that a mix of them would let duplicates through.
    """
    root, code = Path(__file__).parent.parent, hashlib.sha256()
    for path in sorted(
        path for package in ("resources", "transforms") for path in root.glob(f"{package}/**/*.py")
    ):
        code.update(path.read_text("utf-8").encode())
    return f"dpk-assets {version('dpk-assets')} (code {code.hexdigest()[:8]}) with polars {version('polars')}"


@dataclass(frozen=True)
class _Folders:
    inputs: InputFolders
    output: Folder
    marker: str | None
    """A file that the driver has just written. A folder of the same name on another disk lacks it."""

    def problem(self) -> str | None:
        return _problem(self)


@cache
def _problem(folders: _Folders) -> str | None:
    def sees_output() -> bool:
        if folders.marker is None:
            return True
        if folders.output.stat(folders.marker) is None:
            return False
        _leave_marker(folders.output)
        return True

    looks: list[tuple[str, Callable[[], bool]]] = [
        (f"the output folder {folders.output.url}", sees_output),
        *((f"the input folder {folder.url}", folder.exists) for _, folder in folders.inputs.by_name),
    ]
    for place, look in looks:
        try:
            if not look():
                return f"cannot see {place}. Use s3://, or a path that every machine mounts"
        except (OSError, UsageError) as error:
            return f"cannot use {place}: {str(error).rstrip('.')}"
    return None


def _leave_marker(output: Folder) -> str:
    path = f"{TEMPORARY}/{uuid4().hex}.marker"
    with output.staging(TEMPORARY) as staged:
        staged.touch()
        output.publish(staged, path, durable=False)
    return path


def worker_check(inputs: InputFolders, output: Folder, *, writer: bool) -> Check:
    expected = installation()
    folders = pickle.dumps(_Folders(inputs, output, _leave_marker(output) if writer else None))

    # A nested function travels as code, so it also runs where the product is missing or different.
    def check() -> str | None:
        try:
            from resources import preflight

            found = preflight.installation()
        except ImportError as error:
            found = f"no working dpk-assets ({error})"
        if found == expected:
            problem = pickle.loads(folders).problem()
        else:
            problem = f"has {found}, but the driver has {expected}. Install the same on every machine"
        return f"The worker on {socket.gethostname()} {problem}." if problem else None

    return check
