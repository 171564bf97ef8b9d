from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import field_validator

from transforms.base import Context, Filter, Threshold, Verdict, one_or_many
from transforms.columns import LINEAGE, is_number
from transforms.errors import UsageError

if TYPE_CHECKING:
    from transforms.general._criteria import Criterion


class SqlFilter(Filter):
    """Keeps the rows for which SQL conditions hold.

    A criterion is one DuckDB expression over one row, and null counts as false. A comparison with NaN is
    null, so NaN meets no threshold; `isnan(score)` finds it. An earlier condition or criterion guards the
    later ones, as in `votes > 0 AND ups // votes = 1`. Decimals of over 38 digits or 28 places are compared
    as floats. Subqueries, windows, aggregates, `random()`, the clock and files are refused.

    The ledger's `detail` is the first criterion that failed and its `reason` the first column named there;
    with `OR`, the reason is `no_criterion_met`.
    """

    version: ClassVar[int] = 2
    rejudges: ClassVar[str] = "all"

    criteria_list: list[str]
    """Conditions such as `line_max <= 1000`. With none, every row stays."""
    logical_operator: Literal["AND", "OR"] = "AND"
    """Whether a row must meet all criteria or any."""
    columns_to_drop: list[str] = []
    """Columns to leave out of the result. The criteria may still use them."""

    _listed = one_or_many("criteria_list", "columns_to_drop")

    @field_validator("logical_operator", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value

    @property
    def criteria(self) -> list["Criterion"]:
        # Built-in recipes end with an empty filter, which should not load DuckDB.
        if not self.criteria_list:
            return []
        from transforms.general._criteria import parse

        return [parse(text) for text in dict.fromkeys(self.criteria_list)]

    @property
    def _any_suffices(self) -> bool:
        return self.logical_operator == "OR" and len(self.criteria) > 1

    def needs(self) -> list[str]:
        return self.columns_to_drop

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return True

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        for name in self.columns_to_drop:
            if name in LINEAGE:
                raise UsageError(f"the column '{name}' identifies documents and cannot be dropped.")
        self.check_columns(schema)
        for criterion in self.criteria:
            criterion.check(schema)
        return pa.schema(column for column in schema if column.name not in self.columns_to_drop)

    def thresholds(self) -> list[Threshold]:
        bounds = [bound for criterion in self.criteria for bound in criterion.bounds()]
        return [
            Threshold(
                measure,
                max(
                    (b.minimum for b in bounds if b.measure == measure and b.minimum is not None),
                    default=None,
                ),
                min(
                    (b.maximum for b in bounds if b.measure == measure and b.maximum is not None),
                    default=None,
                ),
            )
            for measure in dict.fromkeys(bound.measure for bound in bounds)
        ]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        if not (criteria := self.criteria):
            return Verdict()
        from transforms.general._criteria import evaluate

        failed = ~evaluate(criteria, batch, self._any_suffices)
        for criterion, failures in zip(criteria, failed.sum(axis=1).tolist(), strict=True):
            context.count(f"docs_filtered_out_by '{criterion.text}'", failures)
        if self._any_suffices:
            detail = " OR ".join(f"({criterion.text})" for criterion in criteria)
            return Verdict(failed.all(axis=0), "no_criterion_met", detail)

        first = failed.argmax(axis=0)
        columns = [criterion.columns(batch.schema) for criterion in criteria]
        measures = [_measure(criterion, batch.schema) for criterion in criteria]
        values = [
            batch[name].cast(pa.float64(), safe=False) if name else pa.nulls(len(batch), pa.float64())
            for name in measures
        ]
        return Verdict(
            remove=failed.any(axis=0),
            reason=pa.array([names[0] if names else "filtered" for names in columns]).take(first),
            detail=pa.array([criterion.text for criterion in criteria]).take(first),
            measure=pa.array(measures, pa.string()).take(first),
            value=pc.choose(first, *values),
        )


def _measure(criterion: "Criterion", schema: pa.Schema) -> str | None:
    """A criterion's only column, or the one that a rule with exceptions bounds, if it holds numbers."""
    columns = criterion.columns(schema)
    if criterion.tree["type"] == "CONJUNCTION_OR" and (bounds := criterion.thresholds()):
        columns = [name for name in columns if name.lower() in {bound.measure.lower() for bound in bounds}]
    return columns[0] if len(columns) == 1 and is_number(schema.field(columns[0]).type) else None
