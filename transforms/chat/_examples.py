"""Makes verl's five columns of a row: as they are where it has them, or else from its conversation."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from transforms.base import Context
from transforms.chat import _layout as layout
from transforms.chat._conversations import (
    COMPANION_COLUMNS,
    CONTEXT_COLUMNS,
    PICTURE,
    PROMPT_COLUMNS,
    REPLY_COLUMNS,
    Messages,
    are_messages,
    listed_turns,
    read_conversation,
    reply_text,
)
from transforms.chat._pictures import Picture, load_picture
from transforms.chat._rewards import CODE, reward_of
from transforms.chat._values import Row, Unusable, as_text, first_filled, is_blank, parsed
from transforms.columns import SOURCE, is_text
from transforms.errors import UsageError

if TYPE_CHECKING:
    from transforms.chat._options import PromptOptions

ANSWER_COLUMNS = ("answer", "ground_truth", "final_answer", "golden_answers", "input_output")


@dataclass
class Example:
    columns: Row
    asked: Messages
    """The messages that make the question: not the system's, and without our instruction."""
    is_own: bool
    """Whether the row had verl's layout."""
    pictures: list[Picture] = field(default_factory=list)
    tools: list[Row] | None = None


@dataclass
class Examples:
    """For the rows of one batch."""

    options: PromptOptions
    schema: pa.Schema
    types: dict[str, pa.DataType]
    context: Context

    @cached_property
    def columns(self) -> list[str]:
        """Those that can find their way into an example."""
        usual = (*self._prompt_columns, *self._context_columns, *ANSWER_COLUMNS, *REPLY_COLUMNS)
        names = {*usual, *COMPANION_COLUMNS, *layout.VERL_COLUMNS, *self.options.needs(), "split", SOURCE}
        names |= {"agent_name", "videos", "audios"} if self._is_verl else set()
        return [name for name in self.schema.names if name in names]

    def of(self, row: Row) -> Example:
        reward = parsed(row.get("reward_model"))
        reward = reward if isinstance(reward, dict) else {}
        info = parsed(row.get("extra_info"))
        if not is_blank(info) and not isinstance(info, dict):
            raise UsageError(f"'extra_info' of {row[SOURCE]} holds text, not objects. Rename it.")
        source = self.options.data_source or as_text(row.get("data_source")) or "custom"
        own_prompt = self._own_prompt(row) if reward else None
        example = (
            self._kept(row, own_prompt, reward, source) if own_prompt else self._made(row, reward, source)
        )
        messages = example.columns["prompt"]
        if self.options.system_prompt is not None and len(example.asked) == len(messages):
            messages.insert(0, {"role": "system", "content": self.options.system_prompt})
        usual_ability = None if example.is_own and "ability" in row else "general"
        example.columns |= {
            "data_source": source,
            "ability": self.options.ability or (as_text(row.get("ability")) or usual_ability),
            "extra_info": info if isinstance(info, dict) else None,
        }
        truth = example.columns["reward_model"].get("ground_truth")
        if self._is_verl or info or not isinstance(truth, str):
            for name in ("prompt", "reward_model", "images", "extra_info"):
                self._check_fits(row, name, example.columns[name])
        return example

    def _own_prompt(self, row: Row) -> Messages | None:
        if self.options.answer_column or self.options.prompt_column not in (None, "prompt"):
            return None
        turns = listed_turns(row.get("prompt"), "prompt") or []
        if not all(isinstance(each, dict) and each.get("role") and "content" in each for each in turns):
            return None
        fits = "prompt" in self._own_types or layout.fits(turns, self.types["prompt"])
        return list(turns) if fits else None

    def _kept(self, row: Row, prompt: Messages, reward: Row, source: str) -> Example:
        truth = reward.get("ground_truth")
        if (known := reward_of(source)) and reward.get("style") != "model":
            if (scorable := known.truth(truth, False)) is None:
                self.context.note(f"verl's reward for '{source}' needs {known.wants}. Some rows have none.")
            elif scorable != truth and not known.forgives(truth):
                self.context.count("ground_truths_rewritten")
                self.context.note(f"Some ground truths were rewritten as verl's reward for '{source}' needs.")
                truth = scorable
        if "ground_truth" in reward:
            reward = reward | {"ground_truth": None if truth is None else self._typed(truth, source)}
        if self.options.reward_style:
            reward = reward | {"style": self.options.reward_style}
        asked = _asked(prompt)
        images = parsed(row.get("images"))
        pictures = []
        for given in images if isinstance(images, list) else []:
            pictures += self._own_picture(given, row[SOURCE])
        return Example({"prompt": prompt, "reward_model": reward, "images": images}, asked, True, pictures)

    def _own_picture(self, given: Any, source: str) -> list[Picture]:
        # verl reads `bytes` wherever there is that key, and finds other pictures by itself.
        needs_bytes = isinstance(given, dict) and "bytes" in given
        try:
            picture = load_picture(given, source, self.context)
        except Unusable:
            if needs_bytes:
                raise
            self.context.note("Some pictures do not lie beside their input, so their tokens are not counted.")
            return []
        if needs_bytes:
            given["bytes"] = picture.data
        return [picture]

    def _made(self, row: Row, reward: Row, source: str) -> Example:
        if not (column := first_filled(row, self._prompt_columns)):
            raise Unusable("no_prompt", "the row has no question")
        apart = {name: None for name in self.options.extra_columns if name in COMPANION_COLUMNS}
        chat = read_conversation(
            row | apart, column, [name for name in self._context_columns if name != column]
        )
        messages = chat.messages
        reply = reply_text(messages.pop()) if messages and messages[-1]["role"] == "assistant" else ""
        asked = _asked(messages)
        if chat.pictures and sum(each["content"].count(PICTURE) for each in messages) != len(chat.pictures):
            raise Unusable("bad_images", "a picture belongs to the reply")
        style = self.options.reward_style or as_text(reward.get("style")) or "rule"
        truth, worked = self._answer(row, reward, reply, source)
        known = reward_of(source) if style != "model" else None
        if is_blank(truth) and style != "model":
            raise Unusable("no_answer", "set `answer_column`, or `reward_style: model` if none is needed")
        if known and (truth := known.truth(truth, worked)) is None:
            raise Unusable("bad_answer", f"verl's reward for '{source}' needs {known.wants}")
        instruction = self.options.instruction
        if instruction is None and known:
            said = "".join([self.options.system_prompt or "", *(each["content"] for each in messages)])
            instruction = "" if any(mark in said for mark in known.marks) else known.instruction
        if instruction and (users := [at for at, each in enumerate(messages) if each["role"] == "user"]):
            last = messages[users[-1]]
            messages[users[-1]] = last | {"content": f"{last['content']} {instruction}"}
        pictures = [load_picture(given, row[SOURCE], self.context) for given in chat.pictures]
        reward = {"style": style, "ground_truth": self._typed(truth, source)}
        columns = {
            "prompt": messages,
            "reward_model": {key: reward[key] for key in reward if key != "style" or key in self._reward},
            "images": [{"bytes": each.data, "path": each.path} for each in pictures] or None,
        }
        return Example(columns, asked, False, pictures, chat.tools)

    def _answer(self, row: Row, reward: Row, reply: str, source: str) -> tuple[Any, bool]:
        """The answer, and whether it is all that an assistant would say."""
        chosen = self.options.answer_column
        usual = ("input_output", *ANSWER_COLUMNS) if reward_of(source) is CODE else ANSWER_COLUMNS
        name = first_filled(row, [chosen] if chosen else usual)
        if name == "reward_model" or (not name and not chosen):
            if not is_blank(truth := reward.get("ground_truth")):
                return truth, False
            name = None if reply or chosen else first_filled(row, REPLY_COLUMNS)
        if not name:
            return reply, True
        if name in REPLY_COLUMNS and are_messages(turns := parsed(row[name])):
            return reply_text(read_conversation({name: turns}, name, ()).messages[-1]), True
        return row[name], name in REPLY_COLUMNS

    def _typed(self, truth: Any, source: str) -> Any:
        """The ground truth in its column's type. A known source's must stay as its function takes it."""
        known = reward_of(source)
        if is_text(self._reward.get("ground_truth", pa.string())):
            return truth if known and known is not CODE and isinstance(truth, dict) else as_text(truth)
        if isinstance(truth, str) and (known is None or known is CODE):
            listed = parsed(f"[{truth}]")
            return listed[0] if isinstance(listed, list) and len(listed) == 1 else truth
        return truth

    def _check_fits(self, row: Row, name: str, value: Any) -> None:
        if name in self._own_types and value == row[name]:
            return
        if name == "prompt":
            value = [{"role": each["role"], "content": each["content"]} for each in value]
        if name == "extra_info" and isinstance(row.get(name), dict):
            return
        if layout.fits(value, self.types[name]):
            return
        if name == "extra_info":
            raise UsageError(f"verl needs one type of object as 'extra_info'. Build {row[SOURCE]} by itself.")
        advice = "Build the two kinds of row into two outputs."
        if name == "reward_model" and value is not None:
            if isinstance(value.get("ground_truth"), str) and "ground_truth" in self._reward:
                advice = "For text, set `documents.string_columns` to [reward_model]."
            elif not self.options.data_source:
                advice = "Build that data source into an output of its own, with `data_source` set."
        raise UsageError(f"{row[SOURCE]} needs another type for '{name}' than {self.types[name]}. {advice}")

    @cached_property
    def _own_types(self) -> set[str]:
        return {each.name for each in self.schema if each.type == self.types.get(each.name)}

    @cached_property
    def _is_verl(self) -> bool:
        return layout.is_verl(self.schema)

    @cached_property
    def _reward(self) -> dict[str, pa.DataType]:
        return layout.fields(self.types["reward_model"])

    @cached_property
    def _prompt_columns(self) -> list[str]:
        chosen = self.options.prompt_column
        return [chosen] if chosen else [name for name in PROMPT_COLUMNS if name in self.schema.names]

    @cached_property
    def _context_columns(self) -> list[str]:
        if self.options.context_columns is not None:
            return self.options.context_columns
        return [name for name in CONTEXT_COLUMNS if name not in self.options.needs()]


def _asked(messages: Messages) -> Messages:
    asked = [message for message in messages if message["role"] != "system"]
    if all(is_blank(message["content"]) for message in asked):
        raise Unusable("no_prompt", "the row has no question")
    return asked
