"""The special tokens by which code models' tokenizers mark repositories, files and fill-in-the-middle."""

from collections.abc import Collection
from typing import NamedTuple


class FileMarkers(NamedTuple):
    repository: str
    file: str
    after_name: str
    """What ends the repository's name, and each file."""


class FimMarkers(NamedTuple):
    prefix: str
    suffix: str
    middle: str
    is_bigcode: bool = False
    """Its models know the order suffix, prefix, middle too, and expect a file's path in the prefix."""


FILE_MARKERS = {
    "starcoder2": FileMarkers("<repo_name>", "<file_sep>", ""),
    "qwen": FileMarkers("<|repo_name|>", "<|file_sep|>", "\n"),
}
_DEEPSEEK = "<\uff5cfim\u2581{}\uff5c>"
FIM_MARKERS = (
    FimMarkers("<fim_prefix>", "<fim_suffix>", "<fim_middle>", True),
    FimMarkers("<fim-prefix>", "<fim-suffix>", "<fim-middle>", True),
    FimMarkers("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    FimMarkers(_DEEPSEEK.format("begin"), _DEEPSEEK.format("hole"), _DEEPSEEK.format("end")),
)
ALL_MARKERS = frozenset(
    [marker for markers in FILE_MARKERS.values() for marker in markers[:2]]
    + [marker for fim in FIM_MARKERS for marker in fim[:3]]
    + ["<|fim_pad|>"]
)
"""Qwen's and DeepSeek's tokenizers do not call these special, so that a text could spell them."""


def layouts_of(tokens: Collection[str]) -> list[str]:
    return [name for name, markers in FILE_MARKERS.items() if all(each in tokens for each in markers[:2])]


def fim_markers_of(tokens: Collection[str]) -> FimMarkers | None:
    return next((markers for markers in FIM_MARKERS if all(each in tokens for each in markers[:3])), None)
