"""The decorator for compiled hot loops."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile `function` on its first call and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


class _CompileOnce(event.Listener):  # type: ignore[misc]
    """Makes workers take turns, so that one compiles a kernel and the others load its result."""

    def __init__(self) -> None:
        self.lock = FileLock(user_cache_path("dpk-assets") / "compile.lock")

    def on_start(self, _: object) -> None:
        self.lock.acquire(poll_interval=0.01)

    def on_end(self, _: object) -> None:
        self.lock.release()


event.register("numba:compiler_lock", _CompileOnce())
