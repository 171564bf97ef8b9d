"""The keys of a Data-Juicer recipe (release 1.6), by what becomes of them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dpk_assets.recipe.options import explain
from transforms.errors import UsageError

# They tune Data-Juicer's engine, or feed its checks and analysis tools, and cannot change an export.
IGNORED = frozenset(
    """
    adaptive_batch_size auto auto_num auto_op_parallelism cache_compress checkpoint checkpoint_dir
    config conflict_resolve_strategy data_probe_algo data_probe_ratio dataset_dir debug ds_cache_dir
    elastic_juicer_adaptive_batching elastic_juicer_profile_seed event_log_dir event_logging
    export_in_parallel export_original_dataset fusion_strategy hpo_config job_id load_jsonl_lenient
    mapper_fusion mapper_fusion_vram_limit min_common_dep_num_to_combine op_fusion op_list_to_mine
    open_insight_mining open_monitor override_num_blocks partition partition_dir partition_size percentiles
    resume save_stats_in_one_file skip_op_error strict_preflight temp_dir timestamp turbo use_cache
    use_checkpoint use_dag validators
    """.split()  # noqa: SIM905
)
IGNORED_IN_OPERATORS = frozenset(
    """
    accelerator adaptive_batching audio_key auto_op_parallelism batch_mode batch_size num_proc
    ray_execution_mode runtime_env skip_op_error turbo video_key work_dir
    actor_memory backend dedup_set_num max_pending_edge_buffer_task max_pending_filter_tasks memory_per_sample
    merge_batch_size minhash_batch_size num_edge_buffer_task_returns num_filter_task_returns redis_address
    task_memory union_find_parallel_num union_threshold
    """.split()  # noqa: SIM905
)
HARDWARE = {"cpu_required": "num_cpus", "gpu_required": "num_gpus", "mem_required": "memory"}
# Passing over one of these would read or write something else than the recipe asks for.
REFUSED = {
    "custom_operator_paths": "Rewrite those operators as transforms, and install them as entry points.",
    "decrypt_after_reading": "Decrypt the input first.",
    "encrypt_before_export": "Encrypt the export afterwards.",
    "encryption_key_path": "Encrypt the export afterwards.",
    "export_extra_args": "Remove it.",
    "load_dataset_kwargs": "Set options of the `documents` step with --set instead.",
    "read_options": "Set options of the `documents` step with --set instead.",
}

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Config(BaseModel):
    """The keys that count, with Data-Juicer's defaults."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    process: list[Any] = []
    project_name: str | None = None

    dataset_path: str | None = None
    dataset: dict[str, Any] | None = None
    generated_dataset_config: dict[str, Any] | None = None
    suffixes: Names = []
    add_suffix: bool = False
    text_keys: Names = Field(["text"], min_length=1)

    image_key: str | None = None
    image_bytes_key: str | None = None
    audio_key: str = "audios"
    video_key: str = "videos"
    image_special_token: str | None = None
    audio_special_token: str | None = None
    video_special_token: str | None = None
    eoc_special_token: str | None = None

    export_path: str = "./outputs/hello_world/hello_world.jsonl"
    export_aws_credentials: Any = None
    export_type: str | None = None
    export_shard_size: int | str = 0
    keep_stats_in_res_ds: bool = False
    keep_hashes_in_res_ds: bool = False

    open_tracer: bool = False
    op_list_to_trace: Names = []
    trace_num: int = 10
    trace_keys: Names = []
    work_dir: str | None = None

    executor_type: Literal["default", "local", "ray", "ray_partitioned"] = "default"
    ray_address: str = "auto"
    np: int | None = None

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        for key, advice in REFUSED.items():
            if document.get(key):
                raise UsageError(f"Data-Juicer's key '{key}' is not supported. {advice}")
        given = {
            str(key): value
            for key, value in document.items()
            if value is not None and key not in REFUSED and str(key).split(".")[0] not in IGNORED
        }
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            known = [*cls.model_fields, *sorted(IGNORED)]
            raise UsageError(f"Data-Juicer recipe: {explain(error, known, 'key')}") from None


INHERITED = {key for key in Config.model_fields if key.endswith(("_key", "_token"))}
"""The recipe's keys that an operator takes, unless it sets its own."""
