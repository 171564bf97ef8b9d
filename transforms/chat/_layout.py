"""The columns that `chat_prompts` writes. Where the input has verl's layout, its own types stand."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from transforms.chat._values import without_nulls
from transforms.columns import IDENTITY, is_list, is_text
from transforms.errors import UsageError

VERL_COLUMNS = ("data_source", "prompt", "ability", "reward_model", "extra_info")
TEXT, LENGTH, SPLIT = "prompt_text", "prompt_length", "prompt_split"
WITH_CALLS, TOOLS, FACTS, TASK = "prompt_with_calls", "prompt_tools", "prompt_facts", "task_hash"
BOOKKEEPING = (SPLIT, WITH_CALLS, TOOLS, FACTS, TASK, "answers_differ", *IDENTITY.names)
OWN = "own_"
"""Starts the name under which an input's column waits for the export, if one of ours takes its name."""

_MESSAGE = [("role", pa.string()), ("content", pa.string())]
_FUNCTION = pa.struct([("name", pa.string()), ("arguments", pa.string())])
_CALL = pa.struct([("id", pa.string()), ("type", pa.string()), ("function", _FUNCTION)])
CALL_FIELDS = {"tool_calls": pa.list_(_CALL), "tool_call_id": pa.string(), "name": pa.string()}
TARGETS = pa.struct([("target", pa.list_(pa.string()))])

TYPES = {
    "data_source": pa.string(),
    "prompt": pa.list_(pa.struct(_MESSAGE)),
    "ability": pa.string(),
    "reward_model": pa.struct([("style", pa.string()), ("ground_truth", pa.string())]),
    "extra_info": pa.struct([("split", pa.string()), ("index", pa.int64())]),
    "images": pa.list_(pa.struct([("bytes", pa.binary()), ("path", pa.string())])),
    TEXT: pa.string(),
    LENGTH: pa.int64(),
    SPLIT: pa.string(),
    WITH_CALLS: pa.list_(pa.struct([*_MESSAGE, *CALL_FIELDS.items()])),
    TOOLS: pa.string(),
    FACTS: pa.struct(
        [
            ("marked", pa.string()),  # The side that the row's file or columns name.
            ("own_split", pa.bool_()),  # Whether `extra_info.split` must stay as it came.
            ("draw", pa.float64()),  # Under 1 if `test_fraction` takes it; null if it takes none.
            *((name, pa.binary()) for name in ("question", "prompt", "answer")),
        ]
    ),
    TASK: pa.string(),
}


def is_verl(schema: pa.Schema) -> bool:
    return {"prompt", "reward_model"} <= set(schema.names)


def has_own_info(schema: pa.Schema) -> bool:
    return is_verl(schema) and "extra_info" in schema.names and bool(fields(schema.field("extra_info").type))


def fields(data_type: pa.DataType) -> dict[str, pa.DataType]:
    return {field.name: field.type for field in data_type} if pa.types.is_struct(data_type) else {}


def displaced(schema: pa.Schema) -> list[str]:
    """The input's columns that must reach the export, though ours take their names."""
    return [name for name in (TEXT, LENGTH) if name in schema.names and is_verl(schema)]


def output_types(
    schema: pa.Schema, extra_columns: Sequence[str], truth: pa.DataType | None, with_style: bool
) -> dict[str, pa.DataType]:
    """`truth` is the type of the ground truth, where the options settle it."""
    types = TYPES | {"extra_info": _extra_info(schema, extra_columns)}
    reward = fields(TYPES["reward_model"])
    if is_verl(schema):
        own = dict(zip(schema.names, schema.types, strict=True))
        if is_list(own["prompt"]) and {"role", "content"} <= set(fields(own["prompt"].value_type)):
            types["prompt"] = own["prompt"]
        if "images" in own and is_list(own["images"]):
            types["images"] = own["images"]
        reward = fields(own["reward_model"]) or reward
        types |= {OWN + name: own[name] for name in displaced(schema)}
    if truth is not None:
        reward["ground_truth"] = truth
    if with_style:
        reward["style"] = pa.string()
    return types | {"reward_model": pa.struct(reward)}


def _extra_info(schema: pa.Schema, extra_columns: Sequence[str]) -> pa.StructType:
    own = schema.field("extra_info").type if "extra_info" in schema.names else pa.null()
    extra = {name: schema.field(name).type for name in extra_columns}
    if has_own_info(schema):
        return pa.struct(fields(own) | extra)
    # Readers store a column of empty objects as a map, and one with no values as text.
    if not any(test(own) for test in (pa.types.is_struct, pa.types.is_null, pa.types.is_map, is_text)):
        raise UsageError(f"the column 'extra_info' holds {own}, not objects. Rename it.")
    return pa.struct(fields(TYPES["extra_info"]) | fields(own) | extra | {"split": pa.string()})


def index_maker(extra_info: pa.StructType) -> Callable[[int], Any]:
    """Makes an index for a row that has none, in the type of the other rows' own."""
    own = fields(extra_info).get("index", pa.null())
    if pa.types.is_integer(own):
        return lambda number: number % 2 ** (own.bit_width - 1)
    return str if is_text(own) else lambda number: None


def fits(value: Any, data_type: pa.DataType) -> bool:
    """Whether a column of that type gives the value back."""
    try:
        return bool(without_nulls(pa.scalar(value, data_type).as_py()) == without_nulls(value))
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return False
