"""Spares a Spark worker the chores that PySpark repeats for every task, which can outlast the task."""

import gc
import zipimport

_last_function: bytes | None = None


def after_task(function: bytes) -> None:
    global _last_function
    # PySpark has every zip importer read its archive's directory again, though its own never change.
    zipimport.zipimporter.invalidate_caches = lambda self: None  # type: ignore[method-assign]
    # It also walks all objects for garbage. Once for each function is enough to free the last step's model.
    if function != _last_function:
        _last_function = function
        gc.unfreeze()
        gc.collect()
        gc.freeze()
