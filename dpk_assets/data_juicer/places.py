"""Where a Data-Juicer recipe reads and writes."""

import posixpath
from pathlib import Path

from dpk_assets.data_juicer.keys import Config
from transforms.errors import UsageError

FILE_FORMATTERS = ("JsonFormatter", "ParquetFormatter", "CsvFormatter", "TsvFormatter", "TextFormatter")


def input_of(config: Config, folder: Path) -> str | None:
    """Relative to the working directory, as in Data-Juicer, or else to the recipe's folder."""
    path = _dataset_path(config)
    if not path or "://" in path:
        return path
    places = [Path(base, Path(path).expanduser()).absolute() for base in (".", folder)]
    return str(next((place for place in places if place.exists()), places[0]))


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
    advice = "Remove it, and name the files with -i."
    if generated := config.generated_dataset_config:
        if generated.get("type") not in FILE_FORMATTERS or generated.keys() != {"type", "dataset_path"}:
            raise UsageError(
                f"'generated_dataset_config' can only give a file formatter a dataset_path. {advice}"
            )
        return str(generated["dataset_path"])
    if config.dataset_path or not config.dataset:
        return config.dataset_path
    match config.dataset:
        case {"configs": [{"path": str(path), **entry}], **rest} if (
            not any(rest.values())
            and entry.keys() <= {"type", "source", "weight"}
            and (entry.get("type", "local") == "local" or path.startswith("s3://"))
        ):
            return path
    raise UsageError(
        f"'dataset' can only name one local or S3 path, with no sampling, mixing or credentials. {advice}"
    )
