"""Finds a model's files, in a local folder or on the Hugging Face Hub."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from transforms.caches import cache_folder
from transforms.errors import UsageError, one_line

Pins = dict[tuple[str, str | None], str]
"""The commit that each Hub name and revision stands for in one run."""

_pins: ContextVar[Pins | None] = ContextVar("pins", default=None)
_surveying = ContextVar("surveying", default=False)


@contextmanager
def recording() -> Iterator[Pins]:
    """For the driver. A model's further files come from the commit of its first."""
    pins: Pins = {}
    before = _pins.set(pins)
    try:
        yield pins
    finally:
        _pins.reset(before)


@contextmanager
def surveying() -> Iterator[None]:
    """For a run that cannot start anyway: a file that would be downloaded is named in an error instead."""
    before = _surveying.set(True)
    try:
        yield
    finally:
        _surveying.reset(before)


def follow(pins: Pins) -> None:
    """For a worker, whose own cache or Hub may know another commit of the same branch."""
    _pins.set(pins)


def model_file(model: str, filename: str, revision: str | None = None, token: str | None = None) -> Path:
    """The file `filename` of `model`, which is a Hub name, a folder, or that file itself.

    A copy in the Hub's cache is used without asking for a newer one, so that runs repeat and work
    offline. Name a `revision` to move on.
    """
    local = Path(model)
    if local.exists():
        path = local / filename if local.is_dir() else local
        if not path.is_file():
            raise UsageError(f"the folder {model} has no {filename}.")
        return path

    pins = _pins.get()
    path = _hub_file(model, filename, (pins or {}).get((model, revision), revision), token)
    if pins is not None:
        pins[model, revision] = path.parents[filename.count("/")].name
    return path


def _hub_file(model: str, filename: str, revision: str | None, token: str | None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError

    try:
        cached = try_to_load_from_cache(model, filename, revision=revision)
        if cached is None:
            cached = try_to_load_from_cache(model, filename, hub_cache(), revision)
        if isinstance(cached, str):
            return Path(cached)
        if cached is not None:
            raise FileNotFoundError("the model has no such file")
        if not _surveying.get():
            return Path(
                hf_hub_download(model, filename, revision=revision, token=token, cache_dir=hub_cache())
            )
    except GatedRepoError as error:
        raise UsageError(
            f"'{model}' is a gated model. Accept its licence at https://huggingface.co/{model}, "
            "and put your token in HF_TOKEN."
        ) from error
    except Exception as error:
        raise UsageError(
            f"'{model}' is no local path, and its {filename} could not be fetched from the Hub: "
            f"{one_line(error)[:500]}"
        ) from error
    raise UsageError(f"it needs {filename}, which the run downloads from '{model}' on the Hugging Face Hub.")


def hub_cache() -> Path:
    """The Hub's own, unless that cannot be written."""
    from huggingface_hub.constants import HF_HUB_CACHE

    with suppress(OSError):
        os.makedirs(HF_HUB_CACHE, exist_ok=True)
    return Path(HF_HUB_CACHE) if os.access(HF_HUB_CACHE, os.W_OK) else cache_folder() / "hub"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
