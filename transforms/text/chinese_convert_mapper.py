from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import version
from typing import Any, ClassVar, Literal

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper

Mode = Literal[
    "s2t", "t2s", "s2tw", "tw2s", "s2hk", "hk2s", "s2twp", "tw2sp",
    "t2tw", "tw2t", "hk2t", "t2hk", "t2jp", "jp2t"
]  # fmt: skip


class ChineseConvertMapper(TextMapper):
    """Converts between simplified Chinese, traditional Chinese and Japanese kanji, with OpenCC."""

    requires: ClassVar[Mapping[str, str]] = {"opencc": "chinese"}

    mode: Mode = "s2t"
    """From and to: `s` simplified, `t` traditional, `tw` Taiwan's, `hk` Hong Kong's, `jp` Japan's. `s2twp`
    and `tw2sp` convert idioms too."""

    @cached_property
    def _converter(self) -> Any:
        import opencc

        return opencc.OpenCC(self.mode)

    def state(self) -> Mapping[str, str]:
        return {"opencc": version("opencc")}

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column].to_pylist()
        return [text if not text or text.isascii() else self._converted(text) for text in texts]

    def _converted(self, text: str) -> str:
        # OpenCC would end the text at a NUL.
        return "\0".join(map(self._converter.convert, text.split("\0")))
