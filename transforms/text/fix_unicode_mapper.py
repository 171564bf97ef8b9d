from collections.abc import Mapping
from typing import Annotated, Literal

import pyarrow as pa
from pydantic import BeforeValidator

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.characters import UNICODE
from transforms.shared.operators import TextMapper


class FixUnicodeMapper(TextMapper):
    """Mends mojibake and normalises Unicode, exactly as ftfy's `fix_text` does.

    It also straightens quotes, splits ligatures, narrows full-width forms, turns line breaks into line
    feeds, drops control characters and unescapes HTML entities outside of markup.
    """

    normalization: Annotated[
        Literal["NFC", "NFKC", "NFD", "NFKD"], BeforeValidator(lambda form: str(form or "NFC").upper())
    ] = "NFC"
    """The Unicode normal form."""

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        from transforms.text._ftfy_gate import fix_texts

        return fix_texts(batch[self.text_column], self.normalization)
