"""Uses a whole recipe as one branch of another: `- code: {input: repos}`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from dpk_assets.recipe.entries import Entry, asset_name, settle_conditions
from transforms.errors import UsageError


class BranchOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input: str = ""
    name: str | None = Field(None, alias="as")
    without: list[str] = []
    set: dict[str, object] = {}


def as_branch(
    entries: list[Entry], name: str, origin: str, text_column: str | None, earlier: Sequence[Entry]
) -> list[Entry]:
    """Its steps above `tokenization`. The last with documents is called `name`, the others `name_<step>`."""
    settle_conditions(entries)
    if sum(entry.is_source for entry in entries) != 1:
        raise UsageError(f"Step '{name}': only a recipe with one input can be a branch.")
    below = {entry.name for entry in entries if entry.reference.name == "tokenization"}
    ends = [parent for entry in entries if entry.name in below for parent in entry.parents]
    for entry in entries:
        below |= {entry.name} if below.intersection(entry.parents) else set()
    kept = [entry for entry in entries if entry.name not in below]
    end = ends[0] if ends else [entry.name for entry in kept if entry.gives_documents][-1]
    names = {e.name: asset_name(name if e.name == end else f"{name}_{e.name}", name, earlier) for e in kept}
    branch = []
    for entry in kept:
        options = [(folder, _renamed(dict(given), names)) for folder, given in entry.options]
        own: list[tuple[Path, dict[str, object]]] = [(options[0][0], {"text_column": text_column})]
        parents = [names[parent] for parent in entry.parents]
        branch.append(
            replace(
                entry,
                name=names[entry.name],
                parents=parents,
                options=[*own[: bool(text_column)], *options],
                input=origin,
            )
        )
    for entry in branch:
        entry.when, entry.unless = [], []
    branch[-1].branch_end = name
    return branch


def _renamed(options: dict[str, object], names: dict[str, str]) -> dict[str, object]:
    against = options.get("against")
    return options | ({"against": names[against]} if isinstance(against, str) and against in names else {})
