"""The option `prefer`: which of several copies stays."""

from __future__ import annotations

import re

import pyarrow as pa
from pydantic import field_validator

from transforms.base import Context, one_or_many
from transforms.columns import is_number, is_text
from transforms.corpus import DOC, IS_REFERENCE, CorpusFilter
from transforms.errors import UsageError
from transforms.frames import pl

_RULE = re.compile(r"\s*(?P<column>[^=]+?)(?:\s*=\s*(?P<pattern>.+?)|\s+(?P<order>(?i:asc|desc)))\s*")


class Preferring(CorpusFilter):
    prefer: list[str] = []
    """Which copy stays. Each rule is `COLUMN desc`, `COLUMN asc` or `COLUMN = VALUE`, where `*` stands for
    any text. A later rule breaks the ties of an earlier one, and corpus order the rest. Nulls lose."""
    against: str | None = None
    """A reference, such as an earlier release or a held-out set: a path to documents, or an earlier step
    with an input of its own. What it holds is removed too, and none of it joins the result."""

    _listed = one_or_many("prefer")

    @field_validator("prefer")
    @classmethod
    def _are_rules(cls, rules: list[str]) -> list[str]:
        for rule in (rule for rule in rules if not _RULE.fullmatch(rule)):
            raise ValueError(f"'{rule}' is not COLUMN desc, COLUMN asc or COLUMN = VALUE")
        return rules

    def reference(self) -> str | None:
        return self.against

    @property
    def _rules(self) -> dict[str, re.Match[str]]:
        # Without rules, corpus order puts the reference first.
        first = [f"{IS_REFERENCE} desc"] if self.against and self.prefer else []
        matches = filter(None, map(_RULE.fullmatch, [*first, *self.prefer]))
        return {f"rank_{number}": match for number, match in enumerate(matches)}

    @property
    def other_copy(self) -> str:
        own = "a preferred or earlier document" if self.prefer else "an earlier document"
        return f"one of the reference, or {own}" if self.against else own

    def needs(self) -> list[str]:
        return [self.text_column, *(r["column"] for r in self._rules.values() if r["column"] != IS_REFERENCE)]

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        for name in self.needs()[1:]:
            found = schema.field(name).type
            plain = found.value_type if pa.types.is_dictionary(found) else found
            tests = is_text, is_number, pa.types.is_boolean, pa.types.is_temporal, pa.types.is_null
            if not any(test(plain) for test in tests):
                raise UsageError(f"`prefer` cannot order by '{name}', which holds {found}.")

    def note_unused(self, context: Context, *options: str) -> None:
        for option in options:
            if getattr(self, option, None) is not None:
                context.note(f"`{option}` is not used, and changes nothing. You may leave it out.")

    def ranks(self, batch: pa.Table) -> dict[str, pl.Series]:
        """A column for each rule."""
        ranks = {}
        for name, rule in self._rules.items():
            values = pl.Series(batch[rule["column"]])
            if pattern := rule["pattern"]:
                whole = ".*".join(map(pl.escape_regex, pattern.strip("'\"").split("*")))
                values = values.cast(pl.String).str.contains(f"(?s)^{whole}$").fill_null(False)
            elif values.dtype.is_float():
                values = values.fill_nan(None)
            elif values.dtype in (pl.Categorical, pl.Null):
                values = values.cast(pl.String)
            ranks[name] = values
        return ranks

    def best_first(self, rows: pl.DataFrame, within: str) -> pl.DataFrame:
        descending = [(rule["order"] or "").lower() != "asc" for rule in self._rules.values()]
        return rows.sort(within, *self._rules, DOC, descending=[False, *descending, False], nulls_last=True)
