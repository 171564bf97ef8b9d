import re

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper
from transforms.text._latex import first_use

BACK_MATTER = re.compile(
    r"\\(?:appendix(?![A-Za-z@])|bibliography\s*+\{|begin\s*+\{(?:references|REFERENCES|thebibliography)\})"
)


class RemoveBibliographyMapper(TextMapper):
    """Cuts a LaTeX document off at its bibliography or its `\\appendix`, whichever comes first.

    One in a comment or in the preamble does not count.
    """

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column].to_pylist()
        return [text and text[: first_use(BACK_MATTER, text)] for text in texts]
