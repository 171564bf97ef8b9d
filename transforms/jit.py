"""The decorator for compiled hot loops.

It builds on Numba's cache classes, which are not public, so pyproject.toml holds Numba to tested releases.
"""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import BaseFileLock, FileLock
from numba.core import caching, event
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from transforms.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile `function` on its first call and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _compiled_in(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """What machine code takes from `value`: the code of kernels, and the constants that they name."""
    parts: list[Any] = []
    if is_jitted(value):
        parts = [value.py_func] if value not in seen else []
        seen.add(value)
    elif isinstance(value, FunctionType):
        names = tuple(_names(value.__code__))
        parts = [value.__code__, value.__defaults__, *map(value.__globals__.get, names)]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, ModuleType):
        if (value, names) not in seen:
            seen.add((value, names))
            # Functions that are not kernels are Numba's to compile, and its version is in the key already.
            named = map(vars(value).get, names)
            parts = [part for part in named if not isinstance(part, FunctionType | None)]
    elif isinstance(value, tuple):
        parts = [len(value), *value]
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, int | float | complex | str | bytes | np.generic | type | None):
        yield value
    for part in parts:
        yield from _compiled_in(part, names, seen)


class _InOurCacheFolder(caching.InTreeCacheLocator):  # type: ignore[misc]
    """For when neither the package's folder nor the home folder can be written."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels" / self.get_suitable_cache_subpath(self._py_file))


class _Places(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = [caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, _InOurCacheFolder]


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Places

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba notices a change in the kernel's own file alone, not in what it takes from others."""
        taken = repr([*_compiled_in(self._py_func, (), set())])
        return *super()._index_key(signature, codegen), hashlib.sha256(taken.encode()).hexdigest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code over numbers and arrays needs only the memory manager.

        Numba would load its whole compiler and SciPy first: 0.43 CPU s and 30 MB in every worker.
        """
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _CompileOnce(event.Listener):  # type: ignore[misc]
    """Makes workers take turns, so that one compiles a kernel and the others load its result."""

    @cached_property
    def lock(self) -> BaseFileLock:
        return FileLock(cache_folder() / "compile.lock")

    def on_start(self, _: object) -> None:
        self.lock.acquire(poll_interval=0.01)

    def on_end(self, _: object) -> None:
        self.lock.release()


event.register("numba:compiler_lock", _CompileOnce())
