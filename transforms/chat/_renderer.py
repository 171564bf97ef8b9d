"""The process in which chat templates run.

A template is a stranger's code. Jinja's sandbox keeps it from Python, but not from looping for ever or
asking for all memory in one call, and only a process can be stopped at that.
"""

import json
import pickle
import resource
import signal
import sys
from collections.abc import Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_SECONDS = 5
MAX_MEMORY = 1 << 30
MAX_CHARACTERS = 1_000_000
"""Of a template, and of what it prints beyond a few copies of what it was given."""

# Some templates print today's date, and no result may depend on the clock.
TODAY = datetime(2025, 1, 1)


class Refused(str):
    """Why a template raised on one conversation."""


class Stopped(str):
    """Why a template is of no use at all."""


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for loss masks, and prints nothing of its own."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


@cache
def environment() -> ImmutableSandboxedEnvironment:
    """As transformers sets it up."""
    result = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
    )
    result.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    result.globals.update(raise_exception=_refuse, strftime_now=lambda layout: TODAY.strftime(layout))
    return result


@cache
def _compiled(source: str) -> Template:
    template = environment().from_string(source)
    template.globals = dict(template.globals)  # Jinja copies them for each text, and a ChainMap slowly.
    return template


def _render(source: str, variables: Mapping[str, Any]) -> str:
    template = _compiled(source)
    try:
        text = template.render(variables)
    except MemoryError:
        raise
    except Exception as error:
        return Refused(f"{type(error).__name__}: {str(error)[:500]}")
    if len(text) > MAX_CHARACTERS and len(text) > MAX_CHARACTERS + 8 * len(str(variables)):
        return Stopped(f"prints over {MAX_CHARACTERS:,} characters of its own")
    return text


def serve() -> None:
    """Answers each list of templates and variables with their texts, until its input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        _, most = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY if most < 0 else min(most, MAX_MEMORY), most))
    while True:
        try:
            seconds, common, requests = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        texts: list[str] = []
        try:
            for source, variables in requests:
                # The signal has no handler, so it ends the process even within one long call.
                signal.setitimer(signal.ITIMER_PROF, seconds)
                texts.append(_render(source, common | variables))
                if isinstance(texts[-1], Stopped):
                    break
        except MemoryError:
            texts = [Stopped(f"takes over {MAX_MEMORY >> 30} GiB of memory")]
        except Exception as error:
            texts = [Stopped(f"cannot be compiled ({type(error).__name__}: {error})")]
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(texts, sys.stdout.buffer)
        sys.stdout.buffer.flush()
