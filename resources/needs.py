"""Finds all that a recipe's steps lack before any work: extras, word lists and models."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec

from resources.graph.graph import Graph
from resources.graph.step import Step
from transforms import models
from transforms.downloads import Download, Downloading
from transforms.errors import UsageError, UsageErrors, install_hint, lines_of


def missing_downloads(steps: Iterable[Step]) -> list[Download]:
    transforms = (step.transform for step in steps)
    wanted = (each.missing_downloads() for each in transforms if isinstance(each, Downloading))
    return [*dict.fromkeys(download for downloads in wanted for download in downloads)]


def check_needs(graph: Graph, steps: Sequence[Step]) -> None:
    """Asks each step for its outside state, and raises one UsageError for all that will not do."""
    # Models can be gigabytes, which nobody should wait for only to hear that an extra is missing.
    is_hopeless = any(map(_missing_extras, steps)) or bool(missing_downloads(steps))
    users: dict[str, list[str]] = {}
    for step in steps:
        for need in dict.fromkeys(_surveyed(step) if is_hopeless else _unmet(graph, step)):
            users.setdefault(need, []).append(f"'{step.name}'")
    lines = [f"Step{'s' * (len(names) > 1)} {', '.join(names)}: {need}" for need, names in users.items()]
    if lines:
        raise UsageErrors(lines, "The recipe has {} needs. No work has begun.")


def _missing_extras(step: Step) -> list[str]:
    missing = {module: extra for module, extra in step.transform.requires.items() if not find_spec(module)}
    return [f"it needs {module}. {install_hint(extra)}" for module, extra in missing.items()]


def _unmet(graph: Graph, step: Step) -> Iterator[str]:
    try:
        graph.state(step)
    except UsageError as error:
        yield from map(step.without_secrets, lines_of(error.__cause__ or error))


def _surveyed(step: Step) -> Iterator[str]:
    yield from _missing_extras(step)
    try:
        with models.surveying(), suppress(ImportError):
            step.instantiate().state()
    except UsageError as error:
        yield from map(step.without_secrets, lines_of(error))
