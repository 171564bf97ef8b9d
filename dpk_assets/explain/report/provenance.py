"""What it takes to build the same dataset again."""

import hashlib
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


def _recipe(output: Output) -> str:
    """As it ran, with every `--set`, in a form that `dpk run` reads."""
    steps, text_column = output.record.steps, output.source.options["text_column"]
    entries = [_entry(step, above, text_column) for above, step in zip([None, *steps], steps, strict=False)]
    recipe = {"name": output.record.name, "text_column": text_column, "steps": entries}
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True, default_flow_style=None, width=60)


def _entry(step: StepRecord, above: StepRecord | None, text_column: str) -> str | dict[str, Any]:
    options = {name: step.options[name] for name in step.given if name != "text_column"}
    if step.options["text_column"] != text_column:
        options["text_column"] = step.options["text_column"]
    if step.name != step.transform:
        options["as"] = step.name
    if above and step.parent != above.name:
        options["after"] = step.parent
    return {step.transform: options} if options else step.transform
