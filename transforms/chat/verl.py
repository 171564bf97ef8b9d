from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from transforms.base import Context
from transforms.chat import _layout as layout
from transforms.chat._layout import FACTS, SPLIT, TOOLS, VERL_COLUMNS, WITH_CALLS
from transforms.chat._rewards import KNOWN, reward_of
from transforms.chat._split_files import write_splits
from transforms.columns import IDENTITY, is_list
from transforms.errors import UsageError
from transforms.export import Asset, CorpusExport, Files
from transforms.splits import refuse_splits

SPLITS = ("train", "test")
OPTIONAL = ("images", TOOLS, WITH_CALLS)
_EMPTY = {
    "train": "There is no train.parquet: all prompts are held out, by path, split or `test_fraction`. "
    "To train on them, set `chat_prompts.own_splits` to false.",
    "test": "There is no test.parquet: `test_fraction` is 0, or there are too few questions to split.",
}


@dataclass
class _Survey:
    filled: set[str] = field(default_factory=set)
    """The optional columns in which some row has a value."""
    sources: set[str] = field(default_factory=set)
    test_questions: set[bytes] = field(default_factory=set)


class Verl(CorpusExport):
    """Writes the prompts of `chat_prompts` as `train.parquet` and `test.parquet`, which verl trains on.

    The files hold verl's five columns, `images` and `tools` if any row has them, `dpk_source` and
    `dpk_position`, in corpus order. Inputs in verl's layout keep all their other columns too. A side with
    no rows gets no file.
    """

    version: ClassVar = 2
    for_trainer: ClassVar = True

    keep_columns: list[str] = Field(default_factory=list)
    """Further columns to write, such as `agent_name`."""

    def needs(self) -> list[str]:
        return [*VERL_COLUMNS, *self.keep_columns]

    def check_columns(self, schema: pa.Schema) -> None:
        if not {*VERL_COLUMNS, *OPTIONAL, FACTS, SPLIT} <= set(schema.names):
            raise UsageError("it reads what the step `chat_prompts` writes. Put that step before it.")
        refuse_splits(schema, "Hold prompts out with `chat_prompts.test_fraction`.")
        super().check_columns(schema)

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        survey = _survey(asset)
        stored = self._stored_names(asset, survey)
        types = {name: asset.schema.field(source).type for name, source in stored.items()}
        if WITH_CALLS in survey.filled:
            types["prompt"] = _type_with_calls(types["prompt"])
        types = {name: kind for name in types if (kind := _without_maps(types[name])) is not None}
        counts = write_splits(_rows(asset, stored, pa.schema(types), survey), files)
        for split in SPLITS:
            context.count(f"{split}_rows", counts[split])
            if counts and not counts[split]:
                context.note(_EMPTY[split])
        _tell_what_verl_lacks(survey, context)

    def _stored_names(self, asset: Asset, survey: _Survey) -> dict[str, str]:
        """Each column of the files, and its name in the asset."""
        source = asset
        while source.parent:
            source = source.parent
        present = set(asset.schema.names)
        own = [name for name in source.schema.names if name in present and name not in layout.BOOKKEEPING]
        names = [*VERL_COLUMNS, *(own if layout.is_verl(source.schema) else ()), *self.keep_columns]
        names += ["images"] if "images" in survey.filled else []
        stored = {name: layout.OWN + name if layout.OWN + name in present else name for name in names}
        stored |= {"tools": TOOLS} if TOOLS in survey.filled and "tools" not in stored else {}
        return stored | {name: name for name in IDENTITY.names}


def _rows(
    asset: Asset, stored: dict[str, str], schema: pa.Schema, survey: _Survey
) -> Iterator[tuple[str, pa.Table]]:
    for batch in asset.batches([*stored.values(), SPLIT, FACTS, WITH_CALLS]):
        _refuse_leaks(batch, survey.test_questions)
        columns = {name: batch[source] for name, source in stored.items()}
        if WITH_CALLS in survey.filled:
            pairs = zip(batch[WITH_CALLS].to_pylist(), batch["prompt"].to_pylist(), strict=True)
            columns["prompt"] = pa.array(
                [whole or plain for whole, plain in pairs], schema.field("prompt").type
            )
        for name, values in columns.items():
            _refuse_filled_maps(name, values)
        table = pa.table(columns).select(schema.names).cast(schema)
        for split in SPLITS:
            yield split, table.filter(pc.equal(batch[SPLIT], split))


def _survey(asset: Asset) -> _Survey:
    survey = _Survey()
    for batch in asset.batches([*OPTIONAL, "data_source", SPLIT, FACTS]):
        survey.filled |= {name for name in OPTIONAL if batch[name].null_count < len(batch)}
        survey.sources.update(batch["data_source"].unique().to_pylist())
        survey.test_questions.update(_questions(batch, "test"))
    return survey


def _questions(batch: pa.Table, split: str) -> list[bytes]:
    return list(pc.struct_field(batch[FACTS], "question").filter(pc.equal(batch[SPLIT], split)).to_pylist())


def _refuse_leaks(batch: pa.Table, test_questions: set[bytes]) -> None:
    if not test_questions.isdisjoint(_questions(batch, "train")):
        raise UsageError(
            "a test question is in the training split too. Put the step `chat_split` before this."
        )


def _without_maps(data_type: pa.DataType) -> pa.DataType | None:
    """An object that never has a key is stored as a map, and `datasets` opens no file with one."""
    if pa.types.is_map(data_type):
        return None
    if pa.types.is_struct(data_type):
        kept = [(each.name, kind) for each in data_type if (kind := _without_maps(each.type)) is not None]
        return pa.struct(kept) if kept else None
    if is_list(data_type):
        item = _without_maps(data_type.value_type)
        return None if item is None else pa.list_(item)
    return data_type


def _refuse_filled_maps(name: str, values: pa.Array | pa.ChunkedArray) -> None:
    if pa.types.is_map(values.type):
        if any(values.to_pylist()):
            raise UsageError(f"'{name}' is a map, which verl cannot open. Store it as an object or as text.")
    elif pa.types.is_struct(values.type):
        for child, inner in zip(values.type, values.flatten(), strict=True):
            _refuse_filled_maps(f"{name}.{child.name}", inner)
    elif is_list(values.type):
        _refuse_filled_maps(name, pc.list_flatten(values))


def _type_with_calls(prompt: pa.DataType) -> pa.DataType:
    if layout.fields(prompt.value_type) != layout.fields(layout.TYPES["prompt"].value_type):
        raise UsageError(
            "some inputs have tool calls, and others verl's layout with messages of another type. "
            "Build the two kinds of row into two outputs."
        )
    return layout.TYPES[WITH_CALLS]


def _tell_what_verl_lacks(survey: _Survey, context: Context) -> None:
    if unknown := sorted(source for source in survey.sources if not reward_of(source)):
        named = ", ".join(f"'{source[:80]}'" for source in unknown[:10])
        named += f" and {len(unknown) - 10} more" if unknown[10:] else ""
        near = [known for known in KNOWN if any(each.lower() in known.lower() for each in unknown[:10])]
        context.note(
            f"verl has no reward function for the data_source {named}, and stops at the first reward. "
            "Give it a `custom_reward_function`, or set `chat_prompts.data_source` to one that it knows, "
            f"such as {(near or list(KNOWN))[0]}."
        )
    if TOOLS in survey.filled:
        context.note("verl offers the tools of its own `tool_config_path`, not those in the column `tools`.")
