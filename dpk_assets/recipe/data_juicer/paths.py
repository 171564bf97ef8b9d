"""Where a Data-Juicer recipe reads and writes."""

import posixpath
from pathlib import Path
from typing import Any

from dpk_assets.recipe.data_juicer.keys import Config
from transforms.errors import UsageError
from transforms.shared.languages import linguist_table

FILE_FORMATTERS = ("JsonFormatter", "ParquetFormatter", "CsvFormatter", "TsvFormatter", "TextFormatter")
TABLES = {".jsonl", ".json", ".parquet", ".csv", ".tsv"}
PAGES = {".txt", ".text", ".md", ".markdown", ".mdx", ".rst"}


def input_of(config: Config, folder: Path) -> str | None:
    """Relative to the working directory, as in Data-Juicer, or else to the recipe's folder."""
    path = _dataset_path(config)
    if not path or "://" in path:
        return path
    places = [Path(base, Path(path).expanduser()).absolute() for base in (".", folder)]
    return str(next((place for place in places if place.exists()), places[0]))


def names_source_files(suffixes: Any) -> bool:
    """Whether they are those of source code or LaTeX, and of no table of documents."""
    listed = suffixes if isinstance(suffixes, list) else [suffixes]
    dotted = {f".{str(suffix).lower().lstrip('.')}" for suffix in listed} - PAGES
    return not dotted & TABLES and any(f"*{suffix}" in linguist_table() for suffix in dotted)


def export_file(config: Config) -> str:
    """A path with no suffix is a folder, as recipes for Data-Juicer's Ray executor have it."""
    is_folder = config.executor_type.startswith("ray") or not config.export_type
    if is_folder and not posixpath.splitext(config.export_path)[1]:
        return posixpath.join(config.export_path, f"result.{config.export_type or 'jsonl'}")
    return config.export_path


def target(path: str, *, output_given: bool) -> str:
    """With an output folder, files go there and keep only their names."""
    if output_given:
        return posixpath.basename(path)
    return path if "://" in path else str(Path(path).expanduser().absolute())


def check_apart(dataset: str | None, export: str) -> None:
    if dataset and "://" not in dataset and Path(export).resolve().is_relative_to(Path(dataset).resolve()):
        raise UsageError(
            f"The export {export} would overwrite or join the input {dataset}. Change its path, or pass -o."
        )


def _dataset_path(config: Config) -> str | None:
    """None for a source that is not one path, such as a Hub dataset. The call must then name the input."""
    if generated := config.generated_dataset_config:
        is_file = generated.get("type") in FILE_FORMATTERS and generated.keys() == {"type", "dataset_path"}
        return str(generated["dataset_path"]) if is_file else None
    if config.dataset_path or not config.dataset:
        return config.dataset_path
    if config.dataset.get("max_sample_num"):
        raise UsageError(
            "Sampling with 'max_sample_num' is not supported. Remove it, or sample the files first."
        )
    match config.dataset.get("configs"):
        case [{"path": str(path), **entry}] if entry.keys() <= {"type", "source", "weight"}:
            return path if entry.get("type", "local") == "local" or path.startswith("s3://") else None
    return None
