import logging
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
from transforms.ingest._languages import UNKNOWN, linguist_table


class ProglangSelect(Annotator):
    """Marks the documents whose programming language is on a list.

    It removes nothing: a later `filter` on `allowed_language` does. Names match exactly, letter case
    included, and one that the built-in language table never gives draws a warning.
    """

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
                names = Path(path).read_text("utf-8-sig").splitlines()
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

    def state(self) -> Mapping[str, str]:
        allowed = self._read_allowed()
        known = {name.lower(): name for name in [*linguist_table().values(), UNKNOWN]}
        for name in allowed:
            if known.get(name.lower()) != name:
                nearest = get_close_matches(name.lower(), known, n=1)
                hint = f" Did you mean '{known[nearest[0]]}'?" if nearest else ""
                logging.getLogger(__name__).warning(
                    "proglang_select: the built-in language table has no '%s', so it may match nothing.%s",
                    name,
                    hint,
                )
        return {"languages": sha256("\n".join(allowed).encode()).hexdigest()}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        allowed = pc.is_in(batch[self.language_column].cast(pa.string()), pa.array(self.allowed))
        supported = pc.sum(allowed).as_py()
        context.count("documents with supported languages", supported)
        context.count("documents with unsupported languages", len(batch) - supported)
        return {self.output_column: allowed}
