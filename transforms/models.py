"""Finds a model's files, in a local folder or on the Hugging Face Hub."""

import hashlib
from pathlib import Path

from transforms.errors import UsageError, first_line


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

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        if cached is not None:
            raise FileNotFoundError("the model has no such file")
        return Path(hf_hub_download(model, filename, revision=revision, token=token))
    except Exception as error:
        raise UsageError(
            f"'{model}' is no local path, and its {filename} could not be fetched from the Hub: "
            f"{first_line(error)}"
        ) from error


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
