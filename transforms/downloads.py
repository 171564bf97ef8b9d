"""Files that a step can do with, which `dpk run --fetch` takes out of a Python package."""

import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from transforms.caches import cache_folder
from transforms.errors import UsageError, one_line


@dataclass(frozen=True)
class Download:
    """The package is never installed, and none of its code is run."""

    package: str
    version: str
    sha256: str
    """Of its wheel."""
    licence: str
    member: str
    convert: Callable[[bytes], bytes] = bytes

    def __str__(self) -> str:
        return f"the package {self.package} {self.version} ({self.licence})"

    @property
    def path(self) -> Path:
        return cache_folder() / "fetched" / f"{self.package}-{self.version}.json"

    def fetch(self) -> None:
        """With pip, which knows the user's mirror and proxy."""
        self.path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
            wanted, staged = Path(folder, "requirements.txt"), Path(folder, self.path.name)
            wanted.write_text(f"{self.package}=={self.version} --hash=sha256:{self.sha256}")
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
            done = subprocess.run([*command, "-r", wanted, "-d", folder], capture_output=True, text=True)
            if done.returncode:
                raise UsageError(f"pip could not fetch {self}: {one_line(done.stderr)[-400:]}")
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                staged.write_bytes(self.convert(wheel.read(self.member)))
            staged.replace(self.path)


@runtime_checkable
class Downloading(Protocol):
    def missing_downloads(self) -> list[Download]:
        """Those that this step, with its options, would use and does not find."""
