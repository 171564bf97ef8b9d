"""Ends an in-process run at a chosen write."""

from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from resources.storage.local import LocalFolder


class Killed(KeyboardInterrupt):
    """No handler for errors catches it."""


@contextmanager
def killed_at(write, counts=lambda path: True):
    """The run dies instead of making this write, from 0, among those whose path `counts`."""
    publish, writes = LocalFolder.publish, count()

    def dying(folder, staged, path, **keywords):
        if counts(path) and next(writes) >= write:
            raise Killed
        return publish(folder, staged, path, **keywords)

    with patch.object(LocalFolder, "publish", dying):
        yield
