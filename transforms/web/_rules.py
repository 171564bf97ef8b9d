"""What the four web filters share: each row's language, and judging by the first rule that fails."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import field_validator

from transforms.base import Context, Filter, Threshold, Verdict
from transforms.columns import is_text
from transforms.errors import UsageError
from transforms.shared.characters import UNICODE
from transforms.web._writing import Writing, language_code

LANGUAGE_COLUMNS = ("lang", "language")


@dataclass(frozen=True)
class Rule:
    reason: str
    measure: str
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True)
class Measured:
    values: Mapping[str, Any]
    """Numbers for each column. NaN stands for null: the rule does not apply to that row."""
    faults: Sequence[str | None] | None = None
    """Reasons that come before any rule's."""
    texts: Sequence[str] | None = None
    """Rewritten."""


class RuleFilter(Filter):
    rejudges: ClassVar[str] = "removed"
    fault_details: ClassVar[Mapping[str, str]] = {"empty": "it has no text"}

    language: str | None = None
    """The language of every text, such as `de` or `deu_Latn`. By default each row's own. A row that names
    none is judged by its script, and in Latin letters as English."""
    language_column: str | None = None
    """The column that names each row's language. By default `lang` or `language`, if there is one."""

    @abstractmethod
    def rules(self) -> list[Rule]:
        """In the order in which they are tried. One without a limit is switched off."""

    @abstractmethod
    def measure(self, texts: pa.ChunkedArray, writings: list[Writing], context: Context) -> Measured:
        """No text is null."""

    @field_validator("language")
    @classmethod
    def _is_a_language(cls, name: str | None) -> str | None:
        if name is not None and not language_code(name):
            raise ValueError(f"'{name}' is no language code, such as en, de or zho_Hans")
        return name

    def needs(self) -> list[str]:
        return [self.text_column, *filter(None, [self.language_column])]

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        if self.language_column and not _holds_text(found := schema.field(self.language_column).type):
            raise UsageError(f"the column '{self.language_column}' holds {found}, not language codes.")

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def thresholds(self) -> list[Threshold]:
        limits: dict[str, dict[str, float]] = {}
        for rule in self.rules():
            for side in "minimum", "maximum":
                if (limit := getattr(rule, side)) is not None:
                    limits.setdefault(rule.measure, {})[side] = limit
        return [Threshold(measure, **sides) for measure, sides in limits.items()]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        from transforms.web._scripts import scripts_of

        texts = batch[self.text_column].fill_null("")
        measured = self.measure(texts, [*map(Writing, self._languages(batch), scripts_of(texts))], context)
        values = {name: np.asarray(each, np.float64) for name, each in measured.values.items()}
        faults = measured.faults or [None] * len(batch)
        reasons = np.array(faults, object)
        details = np.array([fault and self.fault_details[fault] for fault in faults], object)
        measures, numbers = np.full(len(batch), None, object), np.full(len(batch), np.nan)
        remove = reasons.astype(bool)
        for rule in self.rules():
            found = values[rule.measure]
            for side, limit, breaks in ("below", rule.minimum, np.less), ("above", rule.maximum, np.greater):
                if limit is not None:
                    rows = breaks(found, limit) & ~remove
                    reasons[rows], measures[rows], numbers[rows] = rule.reason, rule.measure, found[rows]
                    details[rows] = f"{rule.measure} is {side} {limit:.12g}"
                    remove |= rows
        columns = {name: pa.array(each, from_pandas=True) for name, each in values.items()}
        if measured.texts is not None:
            before = batch[self.text_column]
            stays = pc.or_(remove, before.is_null())
            columns[self.text_column] = pc.if_else(stays, before, pa.array(measured.texts, before.type))
        return Verdict(
            remove=remove,
            reason=pa.array(reasons, pa.string()),
            detail=pa.array(details, pa.string()),
            measure=pa.array(measures, pa.string()),
            value=pa.array(numbers, from_pandas=True),
            columns=columns,
        )

    def _languages(self, batch: pa.Table) -> list[str | None]:
        usable = [column.name for column in batch.schema if _holds_text(column.type)]
        column = self.language_column or next((name for name in LANGUAGE_COLUMNS if name in usable), None)
        if self.language or not column:
            return [language_code(self.language)] * len(batch)
        return [*map(language_code, batch[column].to_pylist())]


def _holds_text(data_type: pa.DataType) -> bool:
    return is_text(data_type.value_type if pa.types.is_dictionary(data_type) else data_type)


def duplicates(pieces: list[str]) -> tuple[int, int]:
    """How many pieces equal an earlier one, and their length."""
    distinct = set(pieces)
    return len(pieces) - len(distinct), sum(map(len, pieces)) - sum(map(len, distinct))
