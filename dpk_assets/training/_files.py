"""Brings Parquet files and folders into the cache, and opens them memory-mapped."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import datasets
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import FileSystem

from dpk_assets.training._cache import completed, current_version, sweep, text_digest
from dpk_assets.training._sides import ASSET_SPLIT, held_out_rows, refuse_both_sides

CORPUS_ORDER = ("dpk_source", "dpk_position")
# Arrow reads these with no further package.
ARROW_SCHEMES = ("s3://", "gs://", "hdfs://")

logger = logging.getLogger("dpk_assets.training")


def local_copy(location: str, cache: Path) -> str:
    """A local path for a file or folder. A remote one is fetched again only when it has changed."""
    if "://" not in location:
        return str(Path(location).expanduser().absolute())
    # Only its neighbours are asked after, since other servers may be out of reach.
    place = _parent(location)
    sweep(cache, lambda other, stamp: _has_changed(other, stamp, remote=_parent(other) == place))
    remote, is_folder, entries = _listing(location)
    names = [Path(entry["name"]).name if is_folder else "data.parquet" for entry in entries]
    stamp = text_digest(entries)
    with current_version(cache, location, stamp, stamp) as copy:
        for entry, name in zip(entries, names, strict=True):
            if not (copy / name).exists():
                with (
                    completed(copy / name) as part,
                    remote.open(entry["name"]) as source,
                    part.open("wb") as sink,
                ):
                    shutil.copyfileobj(source, sink)
    return str(copy if is_folder else copy / names[0])


def drop_outdated(cache: Path) -> None:
    """Removes the tables of all local files that have changed or gone."""
    sweep(cache, lambda location, stamp: _has_changed(location, stamp, remote=False))


def open_table(locations: Sequence[str], cache: Path, side: str | None) -> tuple[datasets.Dataset, str]:
    """The rows of local files and folders, in the order given, and a digest of their contents.

    Of a table that holds both splits it takes `side`, or else the rows to train on.
    """
    parts, digests = [], []
    for location in map(Path, locations):
        tables = _mapped(location, cache)
        digests += [digest for digest, _ in tables]
        if filled := [table for _, table in tables if len(table)]:
            joined = datasets.concatenate_datasets(filled)
            joined = _in_corpus_order(joined) if location.is_dir() else joined
            parts.append(joined if ASSET_SPLIT in joined.column_names else _one_side(joined, side, location))
    if not parts:
        raise ValueError(f"There are no rows in {list(locations)}.")
    table = datasets.concatenate_datasets(parts)
    if ASSET_SPLIT in table.column_names:  # A list of an asset's shards is one table.
        table = _one_side(table, side, ", ".join(locations))
    if not len(table):
        raise ValueError(f"There are no {side} rows in {list(locations)}.")
    return table, text_digest(digests)


def _one_side(table: datasets.Dataset, side: str | None, place: object) -> datasets.Dataset:
    if side == "all" or (held_out := held_out_rows(table)) is None:
        return table
    if side is None:
        if held_out.all() or not held_out.any():
            return table
        logger.warning("Left out %d test rows of %s. `split: test` reads those.", held_out.sum(), place)
    return table.select(np.flatnonzero(held_out == (side == "test")))


def _mapped(location: Path, cache: Path) -> list[tuple[str, datasets.Dataset]]:
    """Parquet cannot be mapped. Each copy is named after its file's contents, so it is never stale."""
    paths, stamp = _parquet_files(location), _local_stamp(location)
    if not paths:
        raise FileNotFoundError(f"The folder {location} holds no Parquet file.")
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(_file_digest(file))
    with current_version(cache, str(location), stamp, text_digest(digests)) as folder:
        copies = [folder / f"{digest}.arrow" for digest in digests]
        for path, copy in zip(paths, copies, strict=True):
            if not copy.exists():
                _write_arrow(path, copy)
        tables = [(copy.stem, datasets.Dataset.from_file(str(copy))) for copy in copies]
    # An asset's shards are named after their inputs, and its rows say which split they are in.
    if not any(ASSET_SPLIT in table.column_names for _, table in tables):
        refuse_both_sides(location, paths)
    return tables


def _write_arrow(path: Path, copy: Path) -> None:
    with path.open("rb") as file:
        if _file_digest(file) != copy.stem:
            raise RuntimeError(f"{path} changed while it was being read.")
        try:
            parquet = pq.ParquetFile(file)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{path} is not a Parquet file: {error}") from None
        with completed(copy) as part, pa.ipc.new_stream(str(part), parquet.schema_arrow) as writer:
            for batch in parquet.iter_batches(batch_size=8192):
                writer.write_batch(batch)


def _file_digest(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def _in_corpus_order(table: datasets.Dataset) -> datasets.Dataset:
    """Shards hold stretches of the corpus in no fixed order. Other folders are read by file name."""
    if not set(CORPUS_ORDER) <= set(table.column_names):
        return table
    names = [name for name in (*CORPUS_ORDER, "dpk_chunk") if name in table.column_names]
    order = pc.sort_indices(table.data.table, [(name, "ascending") for name in names])
    return table.select(order.to_pylist())


def _parquet_files(location: Path) -> list[Path]:
    return sorted(location.glob("[!._]*.parquet")) if location.is_dir() else [location]


def _local_stamp(location: Path) -> str:
    found = {path.name: path.stat() for path in _parquet_files(location)}
    return text_digest([(name, each.st_ino, each.st_size, each.st_mtime_ns) for name, each in found.items()])


def _listing(location: str) -> tuple[Any, bool, list[dict[str, Any]]]:
    if location.startswith(ARROW_SCHEMES):
        store, path = FileSystem.from_uri(quote(location, safe=":/?=&@"))
        remote = ArrowFSWrapper(store, skip_instance_cache=True)
    else:
        remote, path = fsspec.url_to_fs(location, skip_instance_cache=True)
    info = remote.info(path)
    if info["type"] != "directory":
        return remote, False, [info]
    entries = [entry for entry in remote.ls(path, detail=True) if entry["name"].endswith(".parquet")]
    return remote, True, sorted(entries, key=lambda entry: entry["name"])


def _has_changed(location: str, stamp: str, remote: bool) -> bool:
    try:
        if "://" not in location:
            return _local_stamp(Path(location)) != stamp
        return remote and text_digest(_listing(location)[2]) != stamp
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False


def _parent(location: str) -> str:
    return location.partition("?")[0].rstrip("/").rpartition("/")[0]
