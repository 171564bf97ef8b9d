"""The files beside a tokenizer.json. A model may lack any of them, but one out of reach is an error."""

import os
from contextlib import suppress
from pathlib import Path

from transforms.errors import UsageError
from transforms.models import model_file


def side_file(model: str, main: Path, filename: str, revision: str | None, token: str | None) -> Path | None:
    """`main` is the model's tokenizer.json."""
    if Path(model).exists():
        return model_file(str(main.parent), filename) if os.path.lexists(main.parent / filename) else None

    from huggingface_hub import constants

    try:
        return model_file(model, filename, revision, token)
    except UsageError as error:
        if _is_absent(error.__cause__):
            # The Hub's client remembers this only if the answer names the commit, and a mirror's may not.
            with suppress(OSError):
                marker = main.parents[2] / ".no_exist" / main.parent.name / filename
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
            return None
        # Offline by choice, the cache stands for the model, unless it lacks what nearly every model has.
        if constants.HF_HUB_OFFLINE and filename != "tokenizer_config.json":
            return None
        raise UsageError(
            f"{error} To do with the files that are here, name the folder {main.parent}."
        ) from error


def _is_absent(error: BaseException | None) -> bool:
    from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError, RevisionNotFoundError

    if isinstance(error, HfHubHTTPError):
        is_about_the_file = not isinstance(error, RepositoryNotFoundError | RevisionNotFoundError)
        return is_about_the_file and error.response.status_code == 404
    # The cache's own word is a plain FileNotFoundError. Its subclasses mean that the Hub gave no answer.
    return error is not None and (type(error) is FileNotFoundError or _is_absent(error.__cause__))
