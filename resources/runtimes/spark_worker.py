"""Spares a Spark worker the search for garbage that PySpark makes after every task: 35 CPU ms each."""

import gc

_last_function: bytes | None = None


def after_task(function: bytes) -> None:
    global _last_function
    # Once for each function is enough to free the last step's model.
    if function != _last_function:
        _last_function = function
        gc.unfreeze()
        gc.collect()
        gc.freeze()
