"""Keeps held-out rows apart from those to train on."""

import re
from collections.abc import Sequence
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SIDES = ("train", "test", "all")
ASSET_SPLIT = "prompt_split"
_HELD_OUT = re.compile(r"(?<![a-z])(test|val|valid|validation|dev|eval|evaluation)(?![a-z])", re.IGNORECASE)


def refuse_both_sides(folder: Path, paths: Sequence[Path]) -> None:
    held_out = [path for path in paths if _HELD_OUT.search(path.stem)]
    if 0 < len(held_out) < len(paths):
        other = next(path for path in paths if path not in held_out)
        raise ValueError(f"{folder} holds both splits. Name its {other.name} or its {held_out[0].name}.")


def held_out_rows(table: datasets.Dataset) -> NDArray[np.bool_] | None:
    """None where the rows name no split, or where the step `verl` has already put each in its file."""
    names = table.column_names
    if ASSET_SPLIT in names:
        return _held_out(table.select_columns(ASSET_SPLIT).with_format("arrow")[:][ASSET_SPLIT])
    if {"dpk_source", "reward_model"} <= set(names) and "prompt_text" not in names:
        return None
    if not (columns := [name for name in ("split", "extra_info") if name in names]):
        return None
    flat = table.select_columns(columns).with_format("arrow")[:].flatten()
    marks = [flat[name] for name in ("split", "extra_info.split") if name in flat.column_names]
    return np.logical_or.reduce([_held_out(mark) for mark in marks]) if marks else None


def _held_out(splits: pa.ChunkedArray) -> NDArray[np.bool_]:
    splits = splits.cast(pa.string())
    names = [name for name in splits.unique().to_pylist() if name and _HELD_OUT.search(name)]
    return np.asarray(pc.is_in(splits, pa.array(names, pa.string())))
