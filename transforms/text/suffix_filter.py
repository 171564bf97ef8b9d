import re
from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Context, Filter, Verdict
from transforms.columns import SOURCE, is_text
from transforms.errors import UsageError
from transforms.shared.operators import ALIASES
from transforms.text._fields import field_values

SUFFIX = "__dj__suffix__"


class SuffixFilter(Filter):
    """Keeps the documents that come from files with certain suffixes. The others go as `other_suffix`."""

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    suffixes: str | list[str] = []
    """Such as `.py`, or a whole name such as `Makefile`. Case matters. With none, every document stays."""
    reversed_range: bool = False
    """Keep the other documents instead."""
    field_key: str | None = None
    """The column with each document's path, such as `title` or `meta.path`. By default `__dj__suffix__` if
    there is one, and else the input's name."""

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        if not is_text(found := self._paths(schema.empty_table()).type):
            raise UsageError(f"'{self.field_key or SUFFIX}' holds {found}, not paths.")

    def _paths(self, batch: pa.Table) -> pa.ChunkedArray:
        return field_values(batch, self.field_key or (SUFFIX if SUFFIX in batch.schema.names else SOURCE))

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        if not self.suffixes:
            return Verdict()
        suffixes = [self.suffixes] if isinstance(self.suffixes, str) else self.suffixes
        ends = "|".join(("" if end.startswith(".") else "(?:^|[./])") + re.escape(end) for end in suffixes)
        is_listed = pc.match_substring_regex(self._paths(batch), rf"(?:{ends})(?:\.(?:gz|zst|bz2|xz))?$")
        return Verdict(
            remove=pc.equal(is_listed.fill_null(False), self.reversed_range),
            reason="other_suffix",
            detail=f"its suffix is {'' if self.reversed_range else 'not '}among `suffixes`",
        )
