"""Runs a recipe on Data-Juicer's default executor."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import Cost, measure
from benchmarks.peers import WORKERS
from benchmarks.peers.environments import programs

FASTEST = {"np": WORKERS, "op_fusion": True, "fusion_strategy": "greedy", "turbo": True, "use_cache": False}


def write_recipe(input: Path, export: Path, process: list[dict[str, Any]], text_key: str = "text") -> Path:
    recipe = {"dataset_path": str(input), "export_path": str(export), "text_keys": text_key, **FASTEST}
    path = export.with_name("recipe.yaml")
    path.write_text(yaml.safe_dump({**recipe, "process": process}))
    return path


def run(recipe: Path) -> Cost:
    # Its caches would answer the next run, and its temporary files are part of what it writes.
    folders = {name: str(recipe.parent) for name in ("CACHE_HOME", "HF_HOME", "TMPDIR")}
    return measure([programs("data-juicer") / "dj-process", "--config", recipe], folders)[0]


def exported(export: Path) -> Iterator[dict[str, Any]]:
    with export.open("rb") as lines:
        yield from map(json.loads, lines)
