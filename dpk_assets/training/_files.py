"""Brings Parquet files and folders into the cache, and opens them memory-mapped."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import datasets
import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import FileSystem

CORPUS_ORDER = ("dpk_source", "dpk_position")
# Arrow reads these with no further package.
ARROW_SCHEMES = ("s3://", "gs://", "hdfs://")


def local_copy(location: str, cache: Path) -> str:
    """A local path for a file or folder. A remote one is fetched again only when it has changed."""
    if "://" not in location:
        return str(Path(location).expanduser().absolute())
    if location.startswith(ARROW_SCHEMES):
        store, path = FileSystem.from_uri(quote(location, safe=":/?=&@"))
        remote = ArrowFSWrapper(store, skip_instance_cache=True)
    else:
        remote, path = fsspec.url_to_fs(location, skip_instance_cache=True)
    info = remote.info(path)
    is_folder = info["type"] == "directory"
    entries = remote.ls(path, detail=True) if is_folder else [info]
    entries = sorted(
        (entry for entry in entries if not is_folder or entry["name"].endswith(".parquet")),
        key=lambda entry: entry["name"],
    )
    copy = cache / "copies" / text_digest([location, entries])
    names = [Path(entry["name"]).name if is_folder else "data.parquet" for entry in entries]
    copy.mkdir(parents=True, exist_ok=True)
    for entry, name in zip(entries, names, strict=True):
        if not (copy / name).exists():
            with (
                _complete(copy / name) as part,
                remote.open(entry["name"]) as source,
                part.open("wb") as sink,
            ):
                shutil.copyfileobj(source, sink)
    return str(copy if is_folder else copy / names[0])


def open_table(locations: Sequence[str], cache: Path) -> tuple[datasets.Dataset, str]:
    """The rows of local files and folders, in the order given, and a digest of their contents."""
    parts, digests = [], []
    for location in map(Path, locations):
        paths = sorted(location.glob("[!._]*.parquet")) if location.is_dir() else [location]
        if not paths:
            raise FileNotFoundError(f"The folder {location} holds no Parquet file.")
        if location.parent.name == "export" and [path.stem for path in paths] == ["test", "train"]:
            raise ValueError(f"{location} holds both splits. Name its train.parquet or its test.parquet.")
        files = [_as_arrow(path, cache) for path in paths]
        digests += [file.stem for file in files]
        if tables := [table for file in files if len(table := datasets.Dataset.from_file(str(file)))]:
            joined = datasets.concatenate_datasets(tables)
            parts.append(_in_corpus_order(joined) if location.is_dir() else joined)
    if not parts:
        raise ValueError(f"There are no rows in {list(locations)}.")
    return datasets.concatenate_datasets(parts), text_digest(digests)


def text_digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _as_arrow(path: Path, cache: Path) -> Path:
    """Parquet cannot be mapped. The copy is named after the contents, so it is never stale."""
    with path.open("rb") as file:
        arrow = cache / "tables" / f"{hashlib.file_digest(file, 'sha256').hexdigest()}.arrow"
        if not arrow.exists():
            arrow.parent.mkdir(parents=True, exist_ok=True)
            try:
                parquet = pq.ParquetFile(file)
            except pa.ArrowInvalid as error:
                raise ValueError(f"{path} is not a Parquet file: {error}") from None
            with _complete(arrow) as part, pa.ipc.new_stream(str(part), parquet.schema_arrow) as writer:
                for batch in parquet.iter_batches(batch_size=8192):
                    writer.write_batch(batch)
    return arrow


def _in_corpus_order(table: datasets.Dataset) -> datasets.Dataset:
    """Shards hold stretches of the corpus in no fixed order. Other folders are read by file name."""
    if not set(CORPUS_ORDER) <= set(table.column_names):
        return table
    order = pc.sort_indices(table.data.table, [(name, "ascending") for name in CORPUS_ORDER])
    return table.select(order.to_pylist())


@contextmanager
def _complete(path: Path) -> Iterator[Path]:
    """A name to write under, so that the trainer's other ranks never see half a file."""
    part = path.with_name(f".{uuid4().hex}.part")
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
