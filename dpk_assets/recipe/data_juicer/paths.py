"""Where a Data-Juicer recipe reads and writes."""

import posixpath
from pathlib import Path

from dpk_assets.recipe.data_juicer.keys import Config
from transforms.errors import UsageError

FILE_FORMATTERS = ("JsonFormatter", "ParquetFormatter", "CsvFormatter", "TsvFormatter", "TextFormatter")


def input_of(config: Config, folder: Path) -> str | None:
    """Relative to the working directory, as in Data-Juicer, or else to the recipe's folder."""
    path = _dataset_path(config)
    if not path or "://" in path:
        return path
    places = [Path(base, Path(path).expanduser()).absolute() for base in (".", folder)]
    return str(next((place for place in places if place.exists()), places[0]))


def export_file(config: Config) -> str:
    """Recipes for Data-Juicer's Ray executor name a folder."""
    if config.executor_type.startswith("ray") and not posixpath.splitext(config.export_path)[1]:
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
