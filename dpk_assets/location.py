"""The code location that `workspace.yaml`, `dpk dev` and the container image load.

Environment variables choose its pipelines; docs/dagster.md lists them.
"""

import os
from contextlib import suppress
from pathlib import Path

import dagster as dg

from dpk_assets.shadowing import refuse_shadowed_packages

refuse_shadowed_packages()

from dpk_assets.orchestration.definitions import definitions  # noqa: E402
from dpk_assets.recipe.bound import BoundRecipe, bind  # noqa: E402
from dpk_assets.recipe.loading import built_in_recipes, load_recipe  # noqa: E402
from dpk_assets.recipe.options import DEFAULT_SHARD_SIZE, parse_yaml  # noqa: E402


def _setting(name: str) -> str | None:
    return os.environ.get(f"DPK_{name}") or None


def _recipes() -> list[str]:
    chosen = _setting("RECIPE")
    if chosen is None:
        return list(built_in_recipes())
    if chosen not in built_in_recipes() and Path(chosen).is_dir():
        return [str(path) for path in sorted(Path(chosen).glob("*.y*ml"))]
    return [chosen] if Path(chosen).is_file() else [name.strip() for name in chosen.split(",")]


def _bound(recipe: str, *, alone: bool) -> BoundRecipe:
    def folder(role: str) -> str | None:
        stem, given = Path(recipe).stem, _setting(role.upper())
        if given:
            return given if alone else f"{given.rstrip('/')}/{stem}"
        # `dpk dev` leaves it to a Data-Juicer recipe to name its own folders.
        return None if _setting("DATA") == "-" else f"{_setting('DATA') or 'data'}/{stem}/{role}"

    options, named = parse_yaml(_setting("OPTIONS") or "{}"), parse_yaml(_setting("INPUTS") or "{}")
    # A recipe that says where all its inputs lie needs no folder of ours.
    unplaced = [name for name, place in load_recipe(recipe, options).inputs.items() if not place]
    unnamed = {"": place} if (place := folder("input")) and unplaced else {}
    bound = bind(
        recipe,
        unnamed | named,
        folder("output"),
        options=options,
        runtime=_setting("RUNTIME"),
        address=_setting("ADDRESS"),
        workers=int(_setting("WORKERS") or 0) or None,
        shard_size=_setting("SHARD_SIZE") or DEFAULT_SHARD_SIZE,
    )
    # The folders that we chose are there to drop files into. One that has gone since a run may be unmounted.
    if not _setting("INPUT") and "://" not in (place or "") and not Path(bound.output).exists():
        for chosen in (bound.inputs[name] for name in unplaced if unnamed and name not in named):
            with suppress(OSError):  # Then its sensor says that it does not exist.
                Path(chosen).mkdir(parents=True, exist_ok=True)
    return bound


def _location() -> dg.Definitions:
    recipes = _recipes()
    bounds = [_bound(recipe, alone=len(recipes) == 1) for recipe in recipes]
    pipelines = [definitions(bound, _setting("AS_OPENED")) for bound in bounds]
    # A process for each step would start the runtime again each time.
    return dg.Definitions.merge(*pipelines, dg.Definitions(executor=dg.in_process_executor))


defs = _location()
