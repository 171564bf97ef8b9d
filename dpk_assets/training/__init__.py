"""Torch datasets of chat prompts, for reinforcement learning. They need the extra `training`."""

from importlib.util import find_spec

if missing := [name for name in ("datasets", "torch") if not find_spec(name)]:
    raise ModuleNotFoundError(
        f"dpk_assets.training needs {' and '.join(missing)}. In your clone: pip install '.[training]'",
        name=missing[0],
    )

from dpk_assets.training._base import BaseTrainDataset
from dpk_assets.training._chat import ChatDataset, VerlChatDataset, collate

__all__ = ["BaseTrainDataset", "ChatDataset", "VerlChatDataset", "collate"]
