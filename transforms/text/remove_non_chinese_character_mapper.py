import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.frames import pl
from transforms.shared.operators import TextMapper

CHINESE = r"々〇\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
PUNCTUATION = r".， ,\-。%《*》/•、&＆(—)（+）：？!！“”·；…‘’「」『』\n"


class RemoveNonChineseCharacterMapper(TextMapper):
    """Removes all but Chinese characters, and what the options keep."""

    keep_alphabet: bool = True
    """Keep the letters A to Z, in either case."""
    keep_number: bool = True
    """Keep the digits 0 to 9."""
    keep_punc: bool = True
    """Keep spaces, line feeds, and the punctuation that is usual in Chinese."""

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        kept = (
            CHINESE + "A-Za-z" * self.keep_alphabet + "0-9" * self.keep_number + PUNCTUATION * self.keep_punc
        )
        return pl.Series(batch[self.text_column]).str.replace_all(f"[^{kept}]+", "").to_arrow()
