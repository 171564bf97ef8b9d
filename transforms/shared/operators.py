"""What Data-Juicer's operators share: its option names, and filtering by a range."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import model_validator

from transforms.base import Context, Filter, Mapper, Threshold, Verdict

ALIASES = {"text_key": "text_column"}
# Data-Juicer's recipes write this where they mean no limit.
UNLIMITED = 2**63 - 1


class TextMapper(Mapper):
    aliases: ClassVar[Mapping[str, str]] = ALIASES


class RangeFilter(Filter):
    """Keeps the documents whose statistics lie in a range."""

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    min_closed_interval: bool = True
    """Whether a value equal to the minimum is kept."""
    max_closed_interval: bool = True
    """Whether a value equal to the maximum is kept."""
    reversed_range: bool = False
    """Keep what lies outside the range instead."""
    measure_only: bool = False
    """Add the statistics, and remove no document for them."""

    @abstractmethod
    def ranges(self) -> list[Threshold]: ...

    @abstractmethod
    def verdict(self, batch: pa.Table, context: Context) -> Verdict: ...

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for limits in self.ranges():
            if limits.minimum is not None and limits.maximum is not None and limits.minimum > limits.maximum:
                raise ValueError(
                    f"the minimum of {limits.measure}, {limits.minimum:.12g}, "
                    f"is above its maximum, {limits.maximum:.12g}"
                )
        return self

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        verdict = self.verdict(batch, context)
        return Verdict(columns=verdict.columns) if self.measure_only else verdict

    def thresholds(self) -> list[Threshold]:
        if self.reversed_range or self.measure_only:
            return []
        return [
            replace(limits, maximum=None) if (limits.maximum or 0) >= UNLIMITED else limits
            for limits in self.ranges()
        ]

    def faults(self, values: NDArray[Any], limits: Threshold) -> NDArray[np.int8]:
        """For each value, 0 if it passes, or else the index of its fault in `explanations`."""
        minimum = -np.inf if limits.minimum is None else limits.minimum
        maximum = np.inf if limits.maximum is None else limits.maximum
        # A closed end is kept, whether the range is reversed or not.
        high_enough = (
            values >= minimum if self.min_closed_interval != self.reversed_range else values > minimum
        )
        low_enough = (
            values <= maximum if self.max_closed_interval != self.reversed_range else values < maximum
        )
        if self.reversed_range:
            return np.where(high_enough & low_enough, 3, 0).astype(np.int8)
        return np.select([~high_enough, ~low_enough], [1, 2]).astype(np.int8)

    def explanations(self, limits: Threshold) -> list[tuple[str | None, str | None]]:
        """The ledger's reason and detail for each fault."""
        name = limits.measure
        low, high = (f"{end:.12g}" if end is not None else "any" for end in (limits.minimum, limits.maximum))
        return [
            (None, None),
            ("below_minimum", f"{name} is {'below' if self.min_closed_interval else 'not above'} {low}"),
            ("above_maximum", f"{name} is {'above' if self.max_closed_interval else 'not below'} {high}"),
            ("inside_range", f"{name} is between {low} and {high}"),
        ]

    def verdict_on(self, values: NDArray[Any], limits: Threshold) -> Verdict:
        faults = self.faults(values, limits)
        reasons, details = zip(*self.explanations(limits), strict=True)
        return Verdict(
            remove=faults > 0,
            reason=pa.array(reasons).take(faults),
            detail=pa.array(details).take(faults),
            measure=limits.measure,
            value=values,
            columns={limits.measure: values},
        )


class TextFilter(RangeFilter):
    """A range filter with one number for each text."""

    statistic_type: ClassVar[pa.DataType] = pa.float64()

    @abstractmethod
    def limits(self) -> Threshold: ...

    @abstractmethod
    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]: ...

    def ranges(self) -> list[Threshold]:
        return [self.limits()]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.limits().measure: self.statistic_type}

    def verdict(self, batch: pa.Table, context: Context) -> Verdict:
        return self.verdict_on(self.measure(batch[self.text_column]), self.limits())
