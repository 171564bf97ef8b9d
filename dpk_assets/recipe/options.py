"""Options as users type them, and what to tell users when they are wrong."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from operator import gt
from typing import Any

import yaml
from pydantic import ByteSize, TypeAdapter, ValidationError

from resources.inputs.placement import AUTOMATIC
from transforms.errors import UsageError, did_you_mean, one_line

DEFAULT_SHARD_SIZE = "auto"
MOST_CHARACTERS, MOST_VALUES, MOST_DEPTH = 1 << 20, 100_000, 50


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str | bytes) -> None:
        if len(text) > MOST_CHARACTERS:
            raise yaml.YAMLError(f"it is longer than {MOST_CHARACTERS:,} bytes")
        super().__init__(text)
        self._depth = 0
        self._extents: dict[yaml.Node, tuple[int, int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Measures each node with its aliases spelt out, which is what all later work on it costs."""
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        node = super().compose_node(parent, index) if self._depth <= MOST_DEPTH else None
        self._depth -= 1
        if node and not is_alias:
            text = node.value if isinstance(node, yaml.ScalarNode) else ""
            inner = [] if text == node.value else node.value
            parts = [
                self._extents[n] for n in (chain(*inner) if isinstance(node, yaml.MappingNode) else inner)
            ]
            values, characters, depths = zip((1, len(text), 0), *parts, strict=True)
            self._extents[node] = sum(values), sum(characters), 1 + max(depths)
        if (
            not node
            or node not in self._extents
            or any(map(gt, self._extents[node], (MOST_VALUES, MOST_CHARACTERS, MOST_DEPTH)))
        ):
            raise yaml.YAMLError(
                f"with its aliases spelt out, it passes a limit: {MOST_VALUES:,} values, "
                f"{MOST_CHARACTERS:,} characters or {MOST_DEPTH} levels"
            )
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        for key in (key for key, uses in keys.items() if uses > 1):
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
    if size == DEFAULT_SHARD_SIZE:
        return AUTOMATIC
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
