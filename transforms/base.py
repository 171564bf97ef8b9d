"""What every transform has, and the kinds that work on one batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, ClassVar, Protocol, get_args

import pyarrow as pa
from pydantic import (
    AfterValidator,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from transforms.casts import as_array
from transforms.columns import CHUNK, PARENT_CHUNK, Values, is_text
from transforms.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from transforms.side_files import SideFiles


def _beside_recipe(value: str, info: ValidationInfo) -> str:
    for folder in ((info.context or {}).get("folder", "."), "."):
        if value and (path := Path(folder, Path(value).expanduser())).exists():
            # Not the file itself: in the Hub's cache it is a link that leads away from its neighbours.
            return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
    return value


LocalPath = Annotated[str, AfterValidator(_beside_recipe)]
"""An option that may name a file or folder, relative to the recipe or else the working directory."""


def one_or_many(*options: str) -> Any:
    """A validator that lets these list options take one text in place of a list of one."""
    return field_validator(*options, mode="before")(
        lambda value: [value] if isinstance(value, str) else value
    )


def names_a_file(option: FieldInfo) -> bool:
    return LocalPath in get_args(option.annotation) or get_args(LocalPath)[1] in option.metadata


class Context(Protocol):
    """What the framework offers a transform while it works on a shard."""

    def count(self, name: str, amount: int = 1) -> None:
        """Add to a statistic of the step. Statistics are summed over shards."""

    def note(self, message: str) -> None:
        """Tell the user something in the summary of every run. It must not quote a document."""

    def locate(self, path: str, source: str) -> str:
        """The full path or URL that `open` would open. Raises OSError for a URL that it would not."""

    def open(self, path: str, source: str) -> BinaryIO:
        """Open a file that a document refers to, relative to the folder of its input `source`.

        The shard is redone when that file changes, appears or goes. Raises OSError.
        """

    def input_number(self, source: str) -> int:
        """A number that is this input's alone, for as long as the output folder exists."""


class Transform(BaseModel, ABC):
    """One step of a recipe. Its fields are its options, and their docstrings the reference.

    Load a model in a `functools.cached_property`: a worker keeps its instance between shards.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    version: ClassVar[int] = 1
    """Raise it when the same input would give another result."""
    aliases: ClassVar[Mapping[str, str]] = {}
    """Other tools' names for options: alias -> field."""
    operational: ClassVar[frozenset[str]] = frozenset()
    """Options that cannot change the result (addresses, secrets). They are never stored."""
    requires: ClassVar[Mapping[str, str]] = {}
    """Optional modules that it imports: module -> the extra that installs it."""
    role: ClassVar[str] = "Export"
    """What the reference calls its sort."""
    removes: ClassVar[bool] = False
    """Whether it is meant to remove documents. Dagster then checks that it does not remove nearly all."""
    for_trainer: ClassVar[bool] = False
    """Whether a trainer reads its result. The run then fails if no document reaches it."""
    conceals: ClassVar[bool] = False
    """Whether it replaces what must not be shown. Quotes from earlier tables then pass through `conceal`."""
    splits: ClassVar[bool] = False
    """Whether one row may become several. Its verdicts then say into how many `rows`."""
    unites: ClassVar[bool] = False
    """Whether it may have several parents. Their batches reach it in one schema."""

    text_column: str = "contents"
    """The column that holds the text."""
    num_cpus: float = Field(1, gt=0)
    """CPUs that Ray reserves for each task."""
    num_gpus: float = Field(0, ge=0)
    """GPUs that Ray reserves for each task."""
    memory: ByteSize | None = None
    """Memory that Ray reserves for each task, such as `2GB`."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_aliases(cls, options: Any) -> Any:
        return {cls.aliases.get(name, name): value for name, value in options.items()}

    def needs(self) -> list[str]:
        """The columns that it reads."""
        return [self.text_column]

    def adds(self) -> Mapping[str, pa.DataType]:
        """The columns that it appends. One that exists already is dropped first."""
        return {}

    def state(self) -> Mapping[str, str]:
        """Digests or versions of what it uses from outside, such as a model. A change redoes the step.

        Called before any work, so raise UsageError here for whatever is missing. Each worker calls it
        too, and must find the same.
        """
        return {}

    def carries(self) -> list[str]:
        """Those of its `needs` that a `tokenization` above it is to keep."""
        return []

    def in_trial(self) -> Mapping[str, Any]:
        """The options that differ under `--limit`, such as a budget that a small sample could not meet."""
        return {}

    def remarks(self, stats: Mapping[str, Any]) -> list[str]:
        """What to tell the user after each run, given its statistics for all shards."""
        return []

    def thresholds(self) -> list["Threshold"]:
        """The limits within which it keeps documents, for the report."""
        return []

    def marked_texts(self) -> list["MarkedText"]:
        """The columns from which `dpk why` and the report show a row with its trained tokens."""
        return []

    def rewrites(self) -> list[str]:
        """The columns whose values it changes."""
        return []

    def destination(self) -> str | None:
        """For an export of the whole corpus: a folder or URL to write to, in place of the output."""
        return None

    def prepare(self, files: "SideFiles") -> Mapping[str, Values]:
        """Boil the files of its `SideInput` options down to named arrays, of any lengths.

        It runs before any work, and again only when those files or the options change.
        Raise UsageError for a file that will not do.
        """
        raise UsageError("it has a SideInput option, so it must define `prepare`.")

    @cached_property
    def prepared(self) -> Mapping[str, pa.Array]:
        """On a worker, what `prepare` returned. It is empty if no file is named."""
        return {}

    def conceal(self, table: pa.Table) -> Mapping[str, Values]:
        """For one that `conceals`: those columns of any table that it would change."""
        return {}

    def warm_up(self) -> None:
        """Load slow libraries. A worker with nothing to do yet may call it, on an instance that it drops."""

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        """The result's schema for this input schema. Raises UsageError where the two do not fit."""
        self.check_columns(schema)
        added = dict(self.adds())
        if self.splits:
            added |= dict.fromkeys([CHUNK, *[PARENT_CHUNK] * (CHUNK in schema.names)], pa.int64())
        return pa.schema([*(column for column in schema if column.name not in added), *added.items()])

    def check_inputs(self, names: Collection[str]) -> None:
        """Raise UsageError if an option does not fit the names of the inputs that lead to this step."""

    def check_columns(self, schema: pa.Schema) -> None:
        for name in self.needs():
            if name not in schema.names:
                hint = did_you_mean(name, schema.names, "columns")
                if name == self.text_column:
                    hint += " The recipe's `text_column` names the text for every step."
                raise UsageError(f"there is no column '{name}'. {hint}")
            if name == self.text_column and not self.reads_as_text(found := schema.field(name).type):
                raise UsageError(f"the column '{name}' holds {found}, not text.")

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return is_text(data_type)


@dataclass(frozen=True)
class Verdict:
    """Which rows of a batch go, and why. Each ledger field is one value for all rows, or one per row."""

    remove: Values | None = None
    """True for each row to remove. Null counts as false."""
    reason: str | Values = "filtered"
    """A short stable word, such as `too_short`."""
    detail: str | Values | None = None
    """A phrase for people."""
    measure: str | Values | None = None
    """The name of what was measured."""
    value: Values | None = None
    """The measured number."""
    kept_source: Values | None = None
    kept_position: Values | None = None
    columns: Mapping[str, Values] = field(default_factory=dict)
    """The columns that `adds` declares, with a value for every row of the batch."""
    kept_chunk: Values | None = None
    rows: Values | None = None
    """For a step that `splits`: how many rows each becomes. One that becomes 0 is removed, and
    `columns` has a value for each new row."""


@dataclass(frozen=True)
class Threshold:
    """The range of a measure within which a filter keeps documents. The report draws it."""

    measure: str
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True)
class MarkedText:
    """Names three columns. A row with null in them has no such text."""

    label: str
    pieces: str
    """Lists of structs with `text` and `trained`."""
    tokens: str
    trained: str
    """The numbers of all tokens, and of those that carry loss."""


class BatchTransform(Transform):
    """Judges or changes each document on its own. It never sees an empty batch."""

    role = "Annotator"

    @abstractmethod
    def apply(self, batch: pa.Table, context: Context) -> Verdict: ...


class Annotator(BatchTransform):
    """Adds columns."""

    @abstractmethod
    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        """The values of the columns that `adds` declares."""

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        return Verdict(columns=self.annotate(batch, context))


class Mapper(BatchTransform):
    """Rewrites the text."""

    role = "Mapper"

    def rewrites(self) -> list[str]:
        return [self.text_column]

    @abstractmethod
    def rewrite(self, batch: pa.Table, context: Context) -> Values | Mapping[str, Values]:
        """The new text of each row. One that `adds` columns gives a mapping of those and the text column."""

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        result, name = self.rewrite(batch, context), self.text_column
        columns = dict(result) if isinstance(result, Mapping) else {name: result}
        columns[name] = as_array(columns[name], batch[name].type, name)
        return Verdict(columns=columns)


class Filter(BatchTransform):
    """Removes rows, each with a reason for the ledger, and may add the columns that it measured."""

    role = "Filter"
    removes = True

    @abstractmethod
    def judge(self, batch: pa.Table, context: Context) -> Verdict: ...

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        return self.judge(batch, context)


class Regrouper(Transform):
    """Turns a shard's documents into rows of another kind, such as packed sequences."""

    @abstractmethod
    def output_schema(self, schema: pa.Schema) -> pa.Schema: ...

    @abstractmethod
    def regroup(self, batches: Iterator[pa.Table], context: Context) -> Iterator[pa.Table]:
        """Count `tokens_in` and `tokens_out` on the context: the balance check compares them."""
