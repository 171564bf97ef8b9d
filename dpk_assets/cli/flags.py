"""The flags that name a pipeline, shared by the commands that take one."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dpk_assets.recipe.bound import BoundRecipe


def _once(context: click.Context, flag: click.Parameter, values: Sequence[str]) -> str | None:
    """Left to itself, click would keep the last and pass over the others."""
    if len(set(values)) > 1:
        raise click.BadParameter("it was given more than once. Name one folder, file or quoted glob.")
    return values[0] if values else None


_PLACE: dict[str, Any] = {"metavar": "PATH", "multiple": True, "callback": _once}
_FLAGS = (
    click.argument("recipe"),
    click.option(
        "-i",
        "--input",
        multiple=True,
        metavar="[NAME=]PATH",
        help="A folder, file or glob; local, s3:// or hf://. A recipe with named inputs takes one for each.",
    ),
    click.option("-o", "--output", help="The output folder; local or s3://.", **_PLACE),
    click.option("--runtime", metavar="python|ray|spark", help="Where the work runs.  [default: python]"),
    click.option("--address", help="The Ray cluster or Spark master to join."),
    click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Worker processes.  [default: all cores]"
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="STEP.OPTION=VALUE",
        help="Override an option. VALUE is YAML.",
    ),
    click.option(
        "--shard-size",
        default="auto",
        show_default=True,
        metavar="SIZE",
        help="Uncompressed input for each new shard.",
    ),
)


def pipeline_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


@dataclass(frozen=True)
class PipelineFlags:
    recipe: str
    input: Sequence[str]
    output: str | None
    runtime: str | None
    address: str | None
    workers: int | None
    settings: Sequence[str]
    shard_size: str

    @property
    def options(self) -> dict[str, Any]:
        from dpk_assets.recipe.options import parse_settings

        return parse_settings(self.settings)

    @property
    def inputs(self) -> dict[str, str]:
        """By name. A path such as `lang=en/` has the look of a named one, so the recipe's names decide."""
        from dpk_assets.recipe.loading import load_recipe
        from transforms.errors import UsageError

        has_names = any("=" in given for given in self.input)
        names = [*filter(None, load_recipe(self.recipe, self.options).inputs)] if has_names else []
        found: dict[str, str] = {}
        for given in self.input:
            name, equals, place = given.partition("=")
            # A misspelt name is left for `bind` to refuse.
            if not (
                equals and names and name.isidentifier() and (name in names or not os.path.exists(given))
            ):
                name, place = "", given
            if found.setdefault(name, place) != place:
                raise UsageError(
                    f"-i{f' {name}=' if name else ''} was given more than once. Name one folder, file "
                    "or quoted glob, or list several under `inputs` in a recipe."
                )
        return found

    def bind(self) -> BoundRecipe:
        from dpk_assets.recipe.bound import bind

        return bind(
            self.recipe,
            self.inputs,
            self.output,
            options=self.options,
            runtime=self.runtime,
            address=self.address,
            workers=self.workers,
            shard_size=self.shard_size,
        )
