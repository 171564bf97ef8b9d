"""Many builds on one start of a runtime."""

import json
import random
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from dpk_assets.recipe.bound import bind
from dpk_assets.run import finish, prepared
from resources.runtimes.base import Executor
from tests.pipeline_kit import write_texts

TROUBLED = Path(__file__).parent.parent / "troubled.py"
PROBES = Path(__file__).with_name("probes.py")


class Shared(Executor):
    """An executor that outlives each build."""

    def __init__(self, inner):
        self.inner = inner

    def executor(self):
        return self

    def start(self, make_check=None):
        self.inner.start(make_check)

    def map(self, function, tasks, needs):
        return self.inner.map(function, tasks, needs)

    def close(self):
        pass


@contextmanager
def shared(runtime):
    with closing(runtime.executor()) as executor:
        yield Shared(executor)


def materialize(binding):
    """As `pipeline_kit.build`, but on the binding's own runtime."""
    with prepared(binding, None, writer=True) as (session, steps):
        for node in session.stale_nodes(steps):
            if session.run(node):
                break
        return finish(session, steps)


def build_on(runtime, recipe, input, output, **keywords):
    return materialize(replace(bind(recipe, input, output, **keywords), runtime=runtime))


def prose(count, words=60):
    """Distinct English-looking texts, then exact and near copies of the first ones."""
    chance = random.Random(0)
    nouns = ["river", "garden", "window", "letter", "market", "winter", "engine", "doctor", "forest"]
    glue = ["the", "and", "of", "with", "to", "that", "have", "be"]
    texts = [
        "\n".join(
            " ".join(
                f"{chance.choice(glue)} {chance.choice(nouns)} {chance.choice(nouns)}s" for _ in range(4)
            )
            for _ in range(words // 12)
        )
        for _ in range(count)
    ]
    return [*texts, *texts[:5], *(f"{text} again" for text in texts[5:15]), "too short"]


def write_prose(folder, count=40):
    texts = prose(count)
    for index, name in enumerate("abc"):
        write_texts(folder / f"{name}.jsonl", texts[index::3])
    return folder


def write_troubled(folder):
    """A recipe file whose step `trouble` meets the text "bad" in the shard b, and does as `switch` says."""
    for name, texts in {"a": ["fine"], "b": ["bad"], "c": ["fine", "too"]}.items():
        write_texts(folder / "in" / f"{name}.jsonl", texts)
    steps = ["documents", {f"{TROUBLED}:Trouble": {"switch": str(folder / "switch")}}]
    (folder / "recipe.yaml").write_text(json.dumps({"steps": steps}))
    return folder / "recipe.yaml"


def alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]
