"""The decorator for compiled hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile `function` on its first call and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _LeanCache(function)
    return cast(Function, compiled)


class _LeanCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, less its loading of the whole compiler and of SciPy in every worker.

    Machine code over numbers and arrays needs only the memory manager.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _CompileOnce(event.Listener):  # type: ignore[misc]
    """Makes workers take turns, so that one compiles a kernel and the others load its result."""

    def __init__(self) -> None:
        self.lock = FileLock(user_cache_path("dpk-assets") / "compile.lock")

    def on_start(self, _: object) -> None:
        self.lock.acquire(poll_interval=0.01)

    def on_end(self, _: object) -> None:
        self.lock.release()


event.register("numba:compiler_lock", _CompileOnce())
