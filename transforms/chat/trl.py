from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from transforms.base import Context
from transforms.chat._conversations import Messages
from transforms.chat._dialogues import CHOSEN, REJECTED, TOOLS, shared_turns, stored_messages
from transforms.chat._packing import packed, windows
from transforms.chat._split_files import write_splits
from transforms.chat._token_columns import IDS, LABELS, LENGTH, OF_REJECTED
from transforms.chat._values import Row, as_text, parsed
from transforms.columns import identity_of
from transforms.errors import UsageError
from transforms.export import Asset, CorpusExport, Files
from transforms.splits import SPLIT, SPLITS, TRAIN

_PLAIN = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
_PAIR_TOKENS = {f"chosen_{name}": name for name in (IDS, LABELS)}
_PAIR_TOKENS |= {OF_REJECTED + name: OF_REJECTED + name for name in (IDS, LABELS)}
_IS_PAIR = pc.field(OF_REJECTED + LENGTH).is_valid()


class Trl(CorpusExport):
    """Writes the result of `chat_tokens` as `train.parquet` and `test.parquet`, which TRL trains on.

    Conversations go into the folder `sft`, with `input_ids` and `labels`. Pairs go into `dpo`, with the
    messages as `prompt`, `chosen` and `rejected`, and each side's ids and labels. A side with no rows gets no
    file. The rows are the same at any shard size.
    """

    for_trainer: ClassVar = True

    pack_length: int | None = Field(None, ge=1, le=1 << 24)
    """Pack whole conversations into sequences of at most so many tokens. `seq_lengths` and `position_ids`
    give their boundaries, and `documents` their identities."""

    def needs(self) -> list[str]:
        return [SPLIT, CHOSEN, REJECTED, TOOLS, LENGTH, OF_REJECTED + LENGTH, *_PAIR_TOKENS.values()]

    def check_columns(self, schema: pa.Schema) -> None:
        if not set(self.needs()) <= set(schema.names):
            raise UsageError("it reads what the step `chat_tokens` writes. Put that step before it.")

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        conversations, pairs = self._survey(asset)
        kinds = {
            "sft": self._conversations(asset) if conversations else (),
            "dpo": _pairs(asset) if pairs else (),
        }
        for kind, tables in kinds.items():
            counts = write_splits(tables, files, f"{kind}/")
            for split, count in counts.items():
                context.count(f"{kind}_{split}_rows", count)
            if counts and not counts[TRAIN]:
                context.note(
                    f"There is no {kind}/train.parquet: all rows are held out, by path, split or "
                    "`test_fraction`. To train on them, set `chat_messages.own_splits` to false."
                )

    def _survey(self, asset: Asset) -> tuple[int, int]:
        """The numbers of conversations and of pairs."""
        conversations = pairs = longest = 0
        for batch in asset.batches([LENGTH, OF_REJECTED + LENGTH]):
            rows = batch.filter(~_IS_PAIR)
            conversations, pairs = conversations + len(rows), pairs + len(batch) - len(rows)
            longest = max(longest, pc.max(rows[LENGTH]).as_py() or 0)
        if self.pack_length and longest > self.pack_length:
            raise UsageError(
                f"a conversation has {longest} tokens, and packing never splits one. "
                f"Set `chat_tokens.max_length` to {self.pack_length}, or raise `pack_length`."
            )
        return conversations, pairs

    def _conversations(self, asset: Asset) -> Iterator[tuple[str, pa.Table]]:
        length = self.pack_length or 0
        waiting = {split: windows(length) for split in SPLITS}
        for batch in asset.batches([IDS, LABELS, LENGTH, SPLIT, OF_REJECTED + LENGTH]):
            for split in SPLITS:
                wanted = pc.and_(batch[OF_REJECTED + LENGTH].is_null(), pc.equal(batch[SPLIT], split))
                rows = batch.drop_columns([SPLIT, OF_REJECTED + LENGTH]).filter(wanted)
                if length:
                    yield from ((split, packed(window, length)) for window in waiting[split].add(rows))
                else:
                    yield split, rows.drop_columns(LENGTH)
        for split in SPLITS:
            yield from ((split, packed(window, length)) for window in waiting[split].finish())


def _pairs(asset: Asset) -> Iterator[tuple[str, pa.Table]]:
    def batches(*columns: str) -> Iterator[pa.Table]:
        every = asset.batches([*columns, CHOSEN, REJECTED, TOOLS, OF_REJECTED + LENGTH])
        return filter(len, (batch.filter(_IS_PAIR) for batch in every))

    # In a list of structs every message gets all keys, and templates take a null `tool_calls` for a call.
    as_json = not all(map(_is_plain, batches()))
    for batch in batches(SPLIT, *_PAIR_TOKENS.values()):
        parts: dict[str, list[Messages]] = {"prompt": [], "chosen": [], "rejected": []}
        for chosen, rejected in zip(*(stored_messages(batch[n]) for n in (CHOSEN, REJECTED)), strict=True):
            shared = shared_turns(chosen, rejected)
            for name, turns in zip(parts, (chosen[:shared], chosen[shared:], rejected[shared:]), strict=True):
                parts[name].append(turns)
        columns = {
            name: _as_json(rows) if as_json else pa.array(rows, _PLAIN) for name, rows in parts.items()
        }
        columns |= {TOOLS: batch[TOOLS]} if as_json else {}
        columns |= {name: batch[stored] for name, stored in _PAIR_TOKENS.items()}
        columns |= {name: batch[name] for name in identity_of(batch.schema)}
        for split in SPLITS:
            yield split, pa.table(columns).filter(pc.equal(batch[SPLIT], split))


def _is_plain(batch: pa.Table) -> bool:
    messages = (each for name in (CHOSEN, REJECTED) for side in stored_messages(batch[name]) for each in side)
    return batch[TOOLS].null_count == len(batch) and all(len(message) == 2 for message in messages)


def _as_json(rows: list[Messages]) -> pa.Array:
    texts = [[as_text(_with_parsed_arguments(message)) for message in row] for row in rows]
    return pa.array(texts, pa.list_(pa.string())).cast(pa.list_(pa.json_()))


def _with_parsed_arguments(message: Row) -> Row:
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = parsed(call["function"]["arguments"])
    return message
