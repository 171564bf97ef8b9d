"""Options as users type them, and what to tell users when they are wrong."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from pydantic import ByteSize, TypeAdapter, ValidationError

from transforms.errors import UsageError, did_you_mean, one_line

DEFAULT_SHARD_SIZE = "64MB"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        for key in (key for index, key in enumerate(keys) if key in keys[:index]):
            raise yaml.MarkedYAMLError(problem=f"the key '{key}' appears twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


# No option is a date: `snapshot: 2024-01-31` is text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def parse_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """`--set STEP.OPTION=VALUE`, where the value is YAML."""
    options = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes STEP.OPTION=VALUE, not '{setting}'.")
        try:
            options[key.strip()] = parse_yaml(value)
        except yaml.YAMLError as error:
            raise UsageError(f"The value of {key} is not YAML: {one_line(error)}") from None
    return options


def split_overrides(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Top-level keys, and each step's options, from `{"step.option": v}` or `{"step": {"option": v}}`."""
    top_level: dict[str, Any] = {}
    by_step: dict[str, dict[str, Any]] = {}
    for key, value in options.items():
        step, dot, option = key.partition(".")
        if dot or isinstance(value, Mapping):
            by_step.setdefault(step, {}).update({option: value} if dot else value)
        elif key in ("name", "text_column"):
            top_level[key] = value
        else:
            raise UsageError(f"Name the step of the option '{key}', as in STEP.{key}.")
    return top_level, by_step


def parse_size(size: str | int) -> int:
    try:
        if (parsed := int(TypeAdapter(ByteSize).validate_python(size))) > 0:
            return parsed
    except ValidationError:
        pass
    raise UsageError(f"The shard size must be positive and look like 64MB, not '{size}'.")


def explain(error: ValidationError, known: Iterable[str], noun: str) -> str:
    """One line on the first thing that is wrong. It never repeats a value, which may be a secret."""
    # A misspelt name also makes the right one missing, and is the better thing to report.
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    name = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    if first["type"] == "extra_forbidden":
        return f"there is no {noun} '{name}'. {did_you_mean(name, known, f'{noun}s')}"
    if first["type"] == "missing":
        return f"the {noun} '{name}' is required."
    hint = {"string_type": " (put it in quotes)", "list_type": " (put it in square brackets)"}.get(
        first["type"], ""
    )
    return f"{noun} '{name}': {message}{hint}." if name else f"{message}."
