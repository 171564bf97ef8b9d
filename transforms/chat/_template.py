"""A model's chat template, rendered as transformers renders it."""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import TemplateSyntaxError

from transforms.chat._renderer import MAX_CHARACTERS, MAX_SECONDS, Stopped, environment
from transforms.errors import UsageError
from transforms.shared.tokenizer import Tokenizer

# Few enough that their texts are far from the renderer's memory limit.
CONVERSATIONS_AT_ONCE = 128
_ADVICE = "Set `chat_template` to a file with another."


def model_template(tokenizer: Tokenizer, with_tools: bool) -> str:
    """The template that transformers would choose: a file of its own goes before the settings' entry."""
    if with_tools and (source := _text_beside(tokenizer, "additional_chat_templates/tool_use.jinja")):
        return source
    if source := _text_beside(tokenizer, "chat_template.jinja"):
        return source
    # The first is a processor's, which verl prefers to its tokenizer.
    entry = tokenizer.settings("chat_template.json").get("chat_template")
    entry = entry or tokenizer.settings("tokenizer_config.json").get("chat_template")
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


def check_template(source: str) -> None:
    """Only parses, since compiling already works out a template's constant expressions."""
    if len(source) > MAX_CHARACTERS:
        raise UsageError(f"the chat template has over {MAX_CHARACTERS:,} characters. {_ADVICE}")
    try:
        environment().parse(source)
    except TemplateSyntaxError as error:
        raise UsageError(f"the chat template has an error in line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise UsageError(f"the chat template is nested too deeply. {_ADVICE}") from None


class Renderer:
    """Runs templates in a process of its own, which lives as long as this object."""

    def __init__(self, variables: Mapping[str, Any], seconds: float = MAX_SECONDS) -> None:
        self._variables, self._seconds = dict(variables), seconds
        self._process: subprocess.Popen[bytes] | None = None

    def render(self, requests: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
        """The text for each template and its further variables, or a `Refused`."""
        starts = range(0, len(requests), CONVERSATIONS_AT_ONCE)
        return [text for at in starts for text in self._ask(requests[at : at + CONVERSATIONS_AT_ONCE])]

    def _ask(self, requests: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
        # An exchange that is cut short must not leave its answer for the next one.
        process, self._process = self._process or self._start(), None
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps((self._seconds, self._variables, requests)))
            process.stdin.flush()
            texts: list[str] = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            if (status := process.wait()) != -signal.SIGPROF:
                raise RuntimeError(f"the chat template's process ended with status {status}") from None
            texts = [Stopped(f"takes over {self._seconds} seconds of CPU time for one prompt")]
        if isinstance(texts[-1], Stopped):
            raise UsageError(f"the chat template {texts[-1]}. {_ADVICE}")
        self._process = process
        return texts

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from transforms.chat._renderer import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        weakref.finalize(self, _end, process)
        return process


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()


def _text_beside(tokenizer: Tokenizer, filename: str) -> str | None:
    return path.read_text("utf-8") if (path := tokenizer.file_beside(filename)) else None
