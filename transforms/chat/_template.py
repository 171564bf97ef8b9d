"""A model's chat template, rendered as transformers renders it."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, NoReturn

from jinja2 import TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from transforms.errors import UsageError
from transforms.tokens._tokenizer import Tokenizer

# Some templates print today's date, and no result may depend on the clock.
TODAY = datetime(2025, 1, 1)


def model_template(tokenizer: Tokenizer, with_tools: bool) -> str:
    """The template that transformers would choose: a file of its own goes before the settings' entry."""
    if with_tools and (source := _text_beside(tokenizer, "additional_chat_templates/tool_use.jinja")):
        return source
    if source := _text_beside(tokenizer, "chat_template.jinja"):
        return source
    entry = tokenizer.settings("tokenizer_config.json").get("chat_template")
    if isinstance(entry, list):
        named = {each["name"]: each["template"] for each in entry}
        entry = named["tool_use"] if with_tools and "tool_use" in named else named.get("default")
    if not entry:
        raise UsageError(
            f"the tokenizer {tokenizer.name} has no chat template. "
            "Name an instruction-tuned model, or set `chat_template`."
        )
    return str(entry)


def special_tokens(tokenizer: Tokenizer) -> dict[str, str]:
    """`bos_token` and the like, which templates use as variables."""
    settings = tokenizer.settings("tokenizer_config.json")
    if "added_tokens_decoder" not in settings:
        settings |= tokenizer.settings("special_tokens_map.json")
    spelled = {
        name: value.get("content") if isinstance(value, dict) else value
        for name, value in settings.items()
        if name.endswith("_token")
    }
    return {name: value for name, value in spelled.items() if isinstance(value, str)}


def compile_template(source: str, variables: Mapping[str, Any]) -> Callable[..., str]:
    """A function of `messages=`. A template is a stranger's code, so it runs in Jinja's sandbox."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
    )
    environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    environment.globals.update(raise_exception=_refuse, strftime_now=lambda layout: TODAY.strftime(layout))
    try:
        template = environment.from_string(source)
    except TemplateSyntaxError as error:
        raise UsageError(f"the chat template has an error in line {error.lineno}: {error.message}") from None
    return partial(template.render, **variables)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for loss masks, and prints nothing of its own."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _text_beside(tokenizer: Tokenizer, filename: str) -> str | None:
    return path.read_text("utf-8") if (path := tokenizer.file_beside(filename)) else None
