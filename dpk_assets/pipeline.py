"""The Python interface to one pipeline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from dpk_assets.recipe.bound import BoundRecipe, InputLike, bind
from dpk_assets.recipe.loading import RecipeLike
from dpk_assets.recipe.options import DEFAULT_SHARD_SIZE
from dpk_assets.run import materialize
from dpk_assets.summary import Summary

if TYPE_CHECKING:
    import dagster as dg

    from resources.runtimes.dagster_resources import Runtime


class Pipeline:
    """Make one with `from_recipe`."""

    def __init__(self, bound: BoundRecipe) -> None:
        self._bound = bound

    @classmethod
    def from_recipe(
        cls,
        recipe: RecipeLike,
        *,
        input: InputLike | None = None,
        output: str | PathLike[str] | None = None,
        name: str | None = None,
        options: Mapping[str, Any] | None = None,
        runtime: str | Runtime | None = None,
        shard_size: str | int = DEFAULT_SHARD_SIZE,
    ) -> Pipeline:
        """`recipe` is a built-in name, a YAML file, a transform's name, or a recipe as a mapping.

        `options` overrides the recipe's, as in `{"fdedup.jaccard_similarity_threshold": 0.8}`.
        For named inputs, `input` maps names to paths. A recipe that gives the paths itself needs none,
        and a Data-Juicer recipe no `output` either.
        """
        return cls(
            bind(recipe, input, output, name=name, options=options, runtime=runtime, shard_size=shard_size)
        )

    @property
    def name(self) -> str:
        """The prefix of its asset keys, partitions, jobs, sensors and resource keys."""
        return self._bound.name

    @property
    def output(self) -> str:
        return self._bound.output

    def definitions(self) -> dg.Definitions:
        """Its assets, checks, jobs, sensors, schedule and resources."""
        from dpk_assets.orchestration.definitions import definitions

        return definitions(self._bound)

    def register_shards(self, instance: dg.DagsterInstance) -> list[str]:
        """Take in the inputs and make their shards partitions. Returns the keys in Dagster's order."""
        from dpk_assets.orchestration.layout import Layout
        from dpk_assets.orchestration.partitions import sync_partitions

        with self._bound.open(writer=True) as build:
            build.admit()
            return sync_partitions(instance, Layout(self._bound), build, retire=True)[self.name]

    def materialize(
        self,
        *,
        until: str | None = None,
        instance: dg.DagsterInstance | None = None,
        allow_deletion: bool = False,
    ) -> Summary:
        """Bring all steps, or those that lead to `until`, up to date.

        Malformed inputs are listed in the summary's `errors`. A step that fails raises BuildFailed.
        A run that would drop built steps, or withdraw inputs wholesale, needs `allow_deletion`.
        """
        bound = replace(self._bound, allow_deletion=allow_deletion)
        if instance is None:
            return materialize(bound, until)
        from dpk_assets.orchestration.logged_run import materialize_in

        return materialize_in(instance, bound, until)
