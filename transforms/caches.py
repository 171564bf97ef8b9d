"""Where this machine keeps what can be made again."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's cache folder. It exists and can be written."""
    with suppress(OSError, RuntimeError):  # The second is for a user with no home folder at all.
        folder = user_cache_path("dpk-assets")
        if folder.is_absolute():
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return _temporary_folder()


@cache
def _temporary_folder() -> Path:
    """For a home folder that cannot be written, as under OpenShift's arbitrary user ids."""
    folder = Path(tempfile.gettempdir(), f"dpk-assets-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    # Machine code is loaded from it, so one that somebody else made or may write to will not do.
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
        return folder
    own = tempfile.mkdtemp(prefix="dpk-assets-")
    atexit.register(shutil.rmtree, own, ignore_errors=True)
    return Path(own)
