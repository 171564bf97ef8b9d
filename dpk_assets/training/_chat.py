from collections.abc import Sequence
from typing import Any

import torch

from dpk_assets.training._base import BaseTrainDataset, Messages, Row, nested

MEDIA = ("image", "video", "audio")


class ChatDataset(BaseTrainDataset):
    """Reads verl's schema, which the `rl` recipe writes, with the tokenizer's own chat template."""

    def _load_config(self) -> None:
        super()._load_config()
        self.apply_chat_template_kwargs = _plain(self._setting("apply_chat_template_kwargs", {}))
        self._media_columns = [self._setting(f"{medium}_key", f"{medium}s") for medium in MEDIA]

    def _build_messages(self, example: Row) -> Messages:
        if self.prompt_key not in example:
            raise KeyError(f"prompt_key is '{self.prompt_key}', but the columns are: {', '.join(example)}")
        if medium := next((column for column in self._media_columns if example.get(column)), None):
            raise ValueError(f"This dataset reads text only, but the row has '{medium}'.")
        prompt = example[self.prompt_key]
        if isinstance(prompt, str):
            return [{"role": "user", "content": prompt}]
        if self.prompt_key == "prompt":  # An asset keeps tool calls in a column of their own.
            prompt = example.get("prompt_with_calls") or prompt
        # Parquet gives every message the keys of all the others.
        return [
            {key: value for key, value in each.items() if value is not None or key == "content"}
            for each in prompt
        ]

    def _apply_chat_template(self, messages: Messages) -> str:
        options = {"add_generation_prompt": True, **self.apply_chat_template_kwargs, "tokenize": False}
        return str(self.tokenizer.apply_chat_template(messages, **options))

    def _extract_ground_truth(self, row_dict: Row) -> Any:
        return nested(row_dict, "reward_model").get("ground_truth", row_dict.get("answer", ""))

    def _get_data_source(self, row_dict: Row) -> str:
        return row_dict.get("data_source") or "custom"


class VerlChatDataset(ChatDataset):
    """The same rows for verl's `data.custom_cls`.

    verl's rollout tokenizes for itself and fails on a batch that already has `input_ids`, so an item
    holds the messages instead. For a subclass of your own: `class ForVerl(Mine, VerlChatDataset)`.
    """

    def _load_config(self) -> None:
        super()._load_config()
        paths = {key: self.config.get(key) for key in ("tool_config_path", "function_tool_path")}
        if any(paths.values()):
            # The rollout puts these tools into every prompt, so they count towards its length.
            from verl.tools.tool_registry import load_all_tools

            self.apply_chat_template_kwargs["tools"] = [
                tool.tool_schema.model_dump(exclude_unset=True, exclude_none=True)
                for tool in load_all_tools(**paths)
            ]

    def _load_dataset(self) -> None:
        super()._load_dataset()
        for column in self._media_columns:
            if column in self.dataframe.column_names and any(self.dataframe[column]):
                raise ValueError(f"This dataset reads text only, but the files have a column '{column}'.")

    def __getitem__(self, item: int) -> Row:
        row = self.dataframe[int(item)]
        info = nested(row, "extra_info")
        reward = {"style": "rule", **nested(row, "reward_model")}
        return {
            **row,
            "raw_prompt": self._build_messages(row),
            "reward_model": reward | {"ground_truth": self._extract_ground_truth(row)},
            "data_source": self._get_data_source(row),
            "extra_info": self._extra_info(row),
            "index": self._index(row, item),
            "tools_kwargs": info.get("tools_kwargs") or {},
            "interaction_kwargs": info.get("interaction_kwargs") or {},
            # verl takes the size of a batch from its tensors.
            "dummy_tensor": torch.zeros(1, dtype=torch.uint8),
        }

    @classmethod
    async def process_vision_info(cls, messages: Messages, **_: Any) -> tuple[None, None]:
        """No images and no videos. verl asks whenever the model comes with a processor."""
        return None, None


def collate(items: Sequence[Row]) -> Row:
    """A `collate_fn` that stacks tensors and lists the other fields, whose sizes vary."""
    fields = {key: [item[key] for item in items] for key in items[0]}
    return {key: torch.stack(each) if torch.is_tensor(each[0]) else each for key, each in fields.items()}


def _plain(value: Any) -> Any:
    """OmegaConf's containers as dicts and lists, which templates can turn into JSON."""
    if hasattr(value, "items"):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_plain(each) for each in value]
    return value
