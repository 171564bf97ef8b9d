"""What the classifiers share. They only score, so that a threshold moves without the model running again."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar

import pyarrow as pa

from transforms.base import Annotator, Context
from transforms.columns import Values
from transforms.errors import UsageError, did_you_mean


class Classifier(Annotator):
    score_of_blank: ClassVar[float | None] = None

    output_score_column_name: str = "quality_score"
    """The column for the score."""

    @abstractmethod
    def scores(self, texts: list[str]) -> Iterable[float]: ...

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.output_score_column_name: pa.float64()}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        if (name := self.output_score_column_name) in schema.names:
            raise UsageError(
                f"the column '{name}' exists already. Set `output_score_column_name` to another name."
            )

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts = batch[self.text_column].to_pylist()
        read = {row: text for row, text in enumerate(texts) if text and not text.isspace()}
        scores = dict(zip(read, self.scores([*read.values()]), strict=True)) if read else {}
        column = [None if t is None else scores.get(row, self.score_of_blank) for row, t in enumerate(texts)]
        return {self.output_score_column_name: column}


def check_label(label: str | None, labels: list[str]) -> str:
    if label is None:
        raise UsageError(f"set `label` to the one whose probability is the score: {', '.join(labels)}.")
    if label not in labels:
        raise UsageError(f"the model has no label '{label}'. {did_you_mean(label, labels, 'labels')}")
    return label
