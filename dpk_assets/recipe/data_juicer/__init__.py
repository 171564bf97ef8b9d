"""Reads Data-Juicer's recipes."""

from dpk_assets.recipe.data_juicer.translation import is_data_juicer, translate

__all__ = ["is_data_juicer", "translate"]
