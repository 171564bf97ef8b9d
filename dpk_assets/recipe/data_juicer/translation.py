"""Turns a Data-Juicer recipe into one of ours: a source, a step for each operator, and exports."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from dpk_assets.recipe.data_juicer import paths
from dpk_assets.recipe.data_juicer.keys import HARDWARE, IGNORED_IN_OPERATORS, INHERITED, Config
from dpk_assets.recipe.data_juicer.operators import SAME_AS, Options, read_process
from resources.runtimes.base import cpu_count
from transforms import registry
from transforms.base import Transform
from transforms.errors import UsageError


def is_data_juicer(document: Mapping[str, Any]) -> bool:
    return "steps" not in document and not document.keys().isdisjoint(
        {"process", "dataset_path", "export_path"}
    )


def translate(document: Mapping[str, Any], folder: Path, *, output_given: bool) -> dict[str, Any]:
    """Our recipe, and what this one says about the call: input, output, runtime, address and workers."""
    config = Config.of(document)
    dataset = paths.input_of(config, folder)
    if config.export_aws_credentials and not output_given:
        raise UsageError(
            "Give S3's endpoint and keys in the AWS_ variables, not in 'export_aws_credentials'."
        )

    def target(path: str) -> str:
        written = paths.target(path, output_given=output_given)
        if not output_given:
            paths.check_apart(dataset, written)
        return written

    operators = read_process(config.process)
    steps = _source(config, operators)
    ((source, source_options),) = steps[-1].items()
    last, uses = source_options.get("as", source), Counter[str]()
    traced: list[str] = []
    last_whole = last  # A trace cannot follow documents into their chunks.
    for written, given in operators:
        uses[written] += 1
        operator = SAME_AS.get(written, written)
        name = written if uses[written] == 1 else f"{written}_{uses[written]}"
        stats_path = given.pop("stats_export_path", None)
        options = _options(operator, given, config)
        if stats_path and operator.endswith("_filter"):
            if "measure_only" not in registry.find(operator).load().model_fields:
                raise UsageError(f"'{written}' measures nothing, so it takes no 'stats_export_path'.")
            measuring = {"measure_only": True, "as": f"{name}_stats", "after": last}
            export = {
                "export_path": target(str(stats_path)),
                "export_stats": False,
                "keep_stats_in_res_ds": True,
            }
            steps += (
                {operator: options | measuring},
                {"data_juicer_export": export | {"as": f"{name}_export"}},
            )
        if last_whole == last and not registry.find(operator).load().splits:
            last_whole = name
            traced += [name] if written in (config.op_list_to_trace or [written]) else []
        steps.append({operator: options | {"as": name, "after": last}})
        last = name

    if config.open_tracer and traced:
        trace = config.model_dump(include={"trace_num", "trace_keys"}) | {"op_list_to_trace": traced}
        if config.work_dir and not output_given:
            trace["work_dir"] = target(config.work_dir)
        steps.append({"data_juicer_trace": trace | {"after": last_whole}})
    export_path = target(paths.export_file(config))
    export = config.model_dump(
        include={"export_type", "export_shard_size", "keep_stats_in_res_ds", "keep_hashes_in_res_ds"}
    )
    export["path_columns"] = [config.image_key or "images", config.audio_key, config.video_key]
    steps.append({"data_juicer_export": export | {"export_path": export_path, "after": last}})

    recipe = {
        "name": config.project_name,
        "text_column": config.text_keys[0],
        "steps": steps,
        "input": dataset,
        "output": None if output_given else f"{export_path}.dpk",
        **_runtime(config),
    }
    return {key: value for key, value in recipe.items() if value is not None}


def _source(config: Config, operators: list[tuple[str, Options]]) -> list[Options]:
    """Data-Juicer reads a file of source code or LaTeX as one document, and so does `code2parquet`."""
    filters = [options for name, options in operators if name == "suffix_filter"]
    kept = [
        each.get("suffixes") for each in filters if not each.get("reversed_range") and "field_key" not in each
    ]
    if not paths.names_source_files(config.suffixes or next(filter(None, kept), [])):
        source = {"required_columns": config.text_keys, "suffixes": config.suffixes}
        return [{"documents": source | ({"suffix_column": "__dj__suffix__"} if config.add_suffix else {})}]
    for options in filters:
        options.setdefault("field_key", "title")
    chosen = {"suffix_filter": {"suffixes": config.suffixes, "field_key": "title", "as": "suffixes"}}
    return [{"code2parquet": {}}, *([chosen] if config.suffixes else [])]


def _options(operator: str, given: Options, config: Config) -> Options:
    """The recipe's keys that this operator takes, overridden by its own."""
    kind = registry.find(operator).load()
    inherited = config.model_dump(include=INHERITED)
    inherited["keep_hashes"] = config.keep_hashes_in_res_ds
    options = {}
    for key, value in [*inherited.items(), *given.items()]:
        field = HARDWARE.get(key) or kind.aliases.get(key, key)
        if (
            (value is None and not (key in given and _takes_null(kind, field)))
            or key in IGNORED_IN_OPERATORS
            or (key in inherited and field not in kind.model_fields)
        ):
            continue
        if field in HARDWARE.values() and not value:
            continue
        # Data-Juicer reads a bare amount of memory as gigabytes.
        options[field] = f"{value}GiB" if field == "memory" and isinstance(value, int | float) else value
    return options


def _takes_null(kind: type[Transform], option: str) -> bool:
    """For any other option, a null stands for the default."""
    return option in kind.model_fields and type(None) in get_args(kind.model_fields[option].annotation)


def _runtime(config: Config) -> Options:
    if config.executor_type.startswith("ray"):
        return {"runtime": "ray", "address": config.ray_address}
    # Recipes are written on large machines, and workers beyond the cores only cost memory.
    return {"workers": min(config.np, cpu_count())} if config.np and config.np > 0 else {}
