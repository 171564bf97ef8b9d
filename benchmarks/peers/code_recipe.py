"""The `code` recipe, from zips to tokens and word counts, against the same steps in Data Prep Kit."""

import json
import shutil
from collections import defaultdict
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
import yaml
from huggingface_hub import hf_hub_download

from benchmarks import corpora
from benchmarks.measure import Cost, measure_run, scratch
from benchmarks.peers import WARM_UP_MEGABYTES, WORKERS, data_prep_kit
from benchmarks.report import Report, require
from transforms.shared.languages import linguist_table

TOKENIZER = "HuggingFaceTB/SmolLM2-135M"


@dataclass(frozen=True)
class Result:
    cost: Cost
    files_read: int
    kept: pl.DataFrame
    """The hash, `char_token_ratio` and `token_count` of each document that became tokens."""
    distinct_words: int


def _tokenizer_folder() -> str:
    def build(folder: Path) -> None:
        folder.mkdir()
        shutil.copy(hf_hub_download(TOKENIZER, "tokenizer.json"), folder)
        # With the model's own configuration, transformers 5 drops this file's rule for digits.
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')

    return str(corpora.cached("tokenizer", build))


def _kept(output: Path) -> pl.DataFrame:
    # Data Prep Kit's `filter` comes before its dedup, but the join leaves only what became tokens.
    documents = pl.read_parquet(
        output / "filter/*.parquet", columns=["document_id", "hash", "char_token_ratio"]
    )
    tokens = pl.read_parquet(output / "tokenization/*.parquet", columns=["document_id", "token_count"])
    return documents.join(tokens, "document_id").drop("document_id")


def _recipe() -> dict[str, Any]:
    """The built-in recipe less its Megatron export, which the peer's stages lack."""
    recipe = yaml.safe_load(files("dpk_assets").joinpath("recipes/code.yaml").read_text())
    return {**recipe, "steps": [step for step in recipe["steps"] if "megatron" not in step]}


def _product(megabytes: int) -> Result:
    flags = [f"--set={step}.tokenizer={_tokenizer_folder()}" for step in ("code_quality", "tokenization")]
    with scratch() as folder:
        recipe, output = folder / "code.yaml", folder / "output"
        recipe.write_text(yaml.safe_dump(_recipe()))
        cost, steps = measure_run(
            recipe, corpora.code_zips(megabytes), output, f"--workers={WORKERS}", *flags
        )
        words = pl.scan_parquet(output / "profiler/*.parquet").select(pl.len()).collect().item()
        return Result(cost, steps["code2parquet"]["rows_out"], _kept(output), words)


def _stages(folder: Path) -> dict[str, dict[str, Any]]:
    """The recipe in Data Prep Kit's terms. The two files that it needs go into `folder`."""
    with_options = (step for step in _recipe()["steps"] if isinstance(step, dict))
    ours = {options.get("as", name): options for step in with_options for name, options in step.items()}
    extensions = defaultdict(list)
    for pattern, language in linguist_table().items():
        if pattern.startswith("*."):
            extensions[language].append(pattern.removeprefix("*"))
    (folder / "extensions.json").write_text(json.dumps(extensions))
    (folder / "allowed.txt").write_text("\n".join(ours["proglang_select"]["allowed_languages"]))
    return {
        "code2parquet": {
            "data_files_to_use": "['.zip']",
            "code2parquet_supported_langs_file": str(folder / "extensions.json"),
        },
        "proglang_select": {
            "proglang_select_allowed_langs_file": str(folder / "allowed.txt"),
            "proglang_select_language_column": "programming_language",
        },
        "code_quality": {
            "cq_language_column_name": "programming_language",
            "cq_tokenizer": _tokenizer_folder(),
        },
        "filter": {"filter_criteria_list": repr(ours["rules"]["criteria_list"])},
        "ededup": {},
        "doc_id": {"doc_id_int_column": corpora.ID_COLUMN},  # Its fdedup needs integers.
        "fdedup": data_prep_kit.fdedup_options(ours["fdedup"]["jaccard_similarity_threshold"]),
        "tokenization": {"tkn_tokenizer": _tokenizer_folder()},
        "profiler": {},
    }


def _peer(megabytes: int, processes: int) -> Result:
    with scratch() as output:
        cost = data_prep_kit.run(_stages(output), corpora.code_zips(megabytes), output, processes)
        files_read = data_prep_kit.statistics(output, "code2parquet")["number of rows"]
        words = data_prep_kit.statistics(output, "profiler")["unique words"]
        return Result(cost, files_read, _kept(output), words)


def _require_same_work(ours: Result, theirs: Result) -> None:
    """Its dedup ignores punctuation and numbers and keeps the longest copy, so the results are only close."""
    for what, our_count, their_count, tolerance in (
        ("files read", ours.files_read, theirs.files_read, 0.01),
        ("tokens", ours.kept["token_count"].sum(), theirs.kept["token_count"].sum(), 0.15),
        ("distinct words", ours.distinct_words, theirs.distinct_words, 0.15),
    ):
        close = abs(their_count - our_count) <= tolerance * our_count
        require(close, f"{what}: {our_count:,} here, {their_count:,} in Data Prep Kit")
    both = ours.kept.join(theirs.kept, "hash")
    for column in ("char_token_ratio", "token_count"):
        # Not all: it takes a special token's spelling in a document for the token.
        equal = ((both[column] - both[f"{column}_right"]).abs() < 1e-9).sum()
        require(equal > 0.99 * len(both), f"{column} is equal in only {equal} of {len(both)} documents")


def compare(report: Report, megabytes: int) -> None:
    """A pool makes Data Prep Kit sooner done but dearer, so each ratio takes the better of two settings."""

    def add(label: str, result: Result) -> None:
        report.add(label, result.cost, len(result.kept), tokens=int(result.kept["token_count"].sum()))

    _product(WARM_UP_MEGABYTES)
    _peer(WARM_UP_MEGABYTES, 1)
    add(f"dpk-assets, {megabytes} MB", ours := _product(megabytes))
    costs = []
    for processes in (WORKERS, 1):
        theirs = _peer(megabytes, processes)
        add(f"Data Prep Kit, {megabytes} MB, {'a pool' if processes > 1 else 'one process'}", theirs)
        _require_same_work(ours, theirs)
        costs.append(theirs.cost)
    report.at_least("times less CPU", min(cost.cpu_seconds for cost in costs) / ours.cost.cpu_seconds, 10)
    report.at_least(
        "times less wall time", min(cost.wall_seconds for cost in costs) / ours.cost.wall_seconds, 10
    )
