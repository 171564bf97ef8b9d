"""What it takes to build the same dataset again."""

import hashlib
import posixpath
from dataclasses import dataclass
from typing import Any

import yaml

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.catalog import InputRecord

MOST_INPUTS_LISTED = 1000


@dataclass(frozen=True)
class Provenance:
    recipe: str
    versions: dict[str, str]
    models: dict[str, dict[str, str]]
    """By step: the names, revisions and digests of what it used from outside."""
    inputs: list[tuple[str, InputRecord]]
    """The first of them."""
    input_count: int
    input_bytes: int
    inputs_sha256: str | None
    """Of a list of all inputs as `sha256sum` prints it, in corpus order. None until all are known."""


def provenance(output: Output) -> Provenance:
    inputs = sorted(output.catalog.inputs.items())
    listing = "".join(f"{record.sha256}  {source}\n" for source, record in inputs)
    known = all(record.sha256 for _, record in inputs)
    return Provenance(
        _recipe(output),
        output.record.versions,
        {name: state for name, step in output.steps.items() if (state := output.state(step))},
        inputs[:MOST_INPUTS_LISTED],
        len(inputs),
        sum(record.size for _, record in inputs),
        hashlib.sha256(listing.encode()).hexdigest() if known else None,
    )


def inward(step: StepRecord) -> dict[str, str | None]:
    """Options under which an export that wrote to a folder of its own stays within the output."""
    if not step.is_export:
        return {}
    path = step.options.get("export_path")
    name = {"export_path": posixpath.basename(path)} if isinstance(path, str) and "/" in path else {}
    return {**name, **({"work_dir": None} if step.options.get("work_dir") else {})}


def _recipe(output: Output) -> str:
    """As it ran, with every `--set`, in a form that `dpk run` reads. It names no place outside the output."""
    steps, text_column = output.record.steps, output.source.options["text_column"]
    entries = [_entry(step, above, text_column) for above, step in zip([None, *steps], steps, strict=False)]
    named = dict.fromkeys(filter(None, output.record.inputs))
    recipe = {"name": output.record.name, "text_column": text_column, "inputs": named, "steps": entries}
    recipe = {key: value for key, value in recipe.items() if value}
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True, default_flow_style=None, width=60)


def _entry(step: StepRecord, above: StepRecord | None, text_column: str) -> str | dict[str, Any]:
    options = {name: step.options[name] for name in step.given if name != "text_column"}
    options = {name: value for name, value in (options | inward(step)).items() if value or name != "work_dir"}
    if step.options["text_column"] != text_column:
        options["text_column"] = step.options["text_column"]
    if step.name != step.transform:
        options["as"] = step.name
    if not step.parents and step.origin:
        options["input"] = step.origin
    if above and step.parents not in ([], [above.name]):
        options["after"] = step.parents if len(step.parents) > 1 else step.parent
    return {step.transform: options} if options else step.transform
