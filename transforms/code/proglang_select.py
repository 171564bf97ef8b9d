from collections.abc import Mapping
from difflib import get_close_matches
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from transforms.base import Annotator, Context, LocalPath
from transforms.code._language_column import check_language_column
from transforms.columns import Values
from transforms.errors import UsageError
from transforms.shared.languages import UNKNOWN, language_of, linguist_table, names_in
from transforms.shared.reading import encoding_of


class ProglangSelect(Annotator):
    """Marks the documents whose programming language is on a list.

    It removes nothing: a later `filter` on `allowed_language` does. Names match in any letter case.
    One that `code2parquet`'s language table never gives is refused.
    """

    version = 2

    allowed_languages: list[str] = []
    """The languages to allow."""
    allowed_langs_file: LocalPath | None = None
    """A file with a language on each line. It takes the place of `allowed_languages`."""
    language_column: str = "programming_language"
    """The column that names each document's language."""
    output_column: str = "allowed_language"
    """The column to add."""

    @model_validator(mode="after")
    def _has_languages(self) -> Self:
        if not self.allowed_languages and not self.allowed_langs_file:
            raise ValueError("set allowed_languages or allowed_langs_file")
        return self

    @cached_property
    def allowed(self) -> list[str]:
        return self._read_allowed()

    def _read_allowed(self) -> list[str]:
        names = self.allowed_languages
        if path := self.allowed_langs_file:
            try:
                data = Path(path).read_bytes()
                names = data.decode(encoding_of(data, surely_text=True)).splitlines()
            except (OSError, UnicodeError) as error:
                raise UsageError(f"cannot read {path} as UTF-8 text: {error}") from error
        if not (allowed := sorted({name.strip() for name in names} - {""})):
            raise UsageError(f"{path or 'allowed_languages'} names no language.")
        return allowed

    def needs(self) -> list[str]:
        return [self.language_column]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.output_column: pa.bool_()}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        check_language_column(schema, self.language_column)
        known = names_in(schema.field(self.language_column))
        if known and (unknown := _not_among(known, self._read_allowed())):
            listed = ", ".join(f"'{name}'" for name in unknown)
            raise UsageError(f"the language table has no {listed}. {_hint(unknown[0], known)}")

    def state(self) -> Mapping[str, str]:
        return {"languages": sha256("\n".join(self._read_allowed()).encode()).hexdigest()}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        # A column from elsewhere may hold any name, so an unusual one is not refused.
        if names_in(batch.schema.field(self.language_column)) is None:
            for name in _not_among({*linguist_table().values(), UNKNOWN}, self.allowed):
                context.note(
                    f"'{name}' is no name of GitHub Linguist's, so check that the column spells it so."
                )
        languages = pc.utf8_trim_whitespace(batch[self.language_column].cast(pa.string()))
        allowed = pc.is_in(pc.utf8_lower(languages), pc.utf8_lower(pa.array(self.allowed)))
        supported = pc.sum(allowed).as_py()
        context.count("documents with supported languages", supported)
        context.count("documents with unsupported languages", len(batch) - supported)
        return {self.output_column: allowed}


def _not_among(known: set[str], names: list[str]) -> list[str]:
    lowered = {name.lower() for name in known}
    return [name for name in names if name.lower() not in lowered]


def _hint(name: str, known: set[str]) -> str:
    """People name a language by its extension too: `js`, `cpp`, `bash`."""
    by_extension = language_of(f"a.{name.lstrip('.')}", linguist_table())
    if by_extension in known - {UNKNOWN}:
        return f"Did you mean '{by_extension}'?"
    spelling = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower().removesuffix("lang").replace("sharp", "#"), spelling, n=1)
    return f"Did you mean '{spelling[nearest[0]]}'?" if nearest else "Take it off the list."
