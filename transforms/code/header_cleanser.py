from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa
from pydantic import field_validator

from transforms.base import Context, Filter, Verdict
from transforms.code._comments import LEGAL_WORDS, SYNTAX
from transforms.code._language_column import check_language_column
from transforms.errors import did_you_mean
from transforms.frames import pl
from transforms.lacking import lacking_options

HEAD_CHARACTERS = 4096
_BY_NAME = {name.lower(): syntax for name, syntax in SYNTAX.items()}


class HeaderCleanser(Filter):
    """Cuts copyright and licence notices from the comments that open a source file.

    What it cuts is kept in the column `license_header`, since licences ask for attribution. Descriptions,
    shebangs, encoding lines, build tags, docstrings and all code stay, and so do prose files and languages
    whose comments it does not know. A file with nothing else in it goes as `only_header`.
    """

    aliases: ClassVar = {"contents_column_name": "text_column"}
    _lacking = lacking_options(
        n_processes="`--workers` sets the processes of every step.",
        document_id_column_name="The ledger names each file by `dpk_source` and `dpk_position`.",
        **dict.fromkeys(["tmp_dir", "timeout", "skip_timeout"], "It is for ScanCode, which is not run."),
    )

    license: bool = True
    """Whether to cut licence terms."""
    copyright: bool = True
    """Whether to cut copyright lines."""
    language_column: str = "programming_language"
    """The column that names each document's language."""
    language: str | None = None
    """The language of all documents, for data that has no such column."""

    @field_validator("language")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name is not None and name.lower() not in _BY_NAME:
            raise ValueError(
                f"the comments of '{name}' are not known. {did_you_mean(name, SYNTAX, 'languages')}"
            )
        return name

    def needs(self) -> list[str]:
        return [self.text_column] if self.language else [self.text_column, self.language_column]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {"license_header": pa.string()}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        if not self.language:
            check_language_column(schema, self.language_column)

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        from transforms.code._headers import cut_header

        languages = [self.language] * len(batch) if self.language else batch[self.language_column].to_pylist()
        texts = batch[self.text_column].cast(pa.large_binary()).to_pylist()
        heads = pl.Series(batch[self.text_column]).str.head(HEAD_CHARACTERS)
        headers: list[str | None] = [None] * len(batch)
        emptied = [False] * len(batch)
        for row in heads.str.contains(f"(?i){LEGAL_WORDS}").arg_true():
            if syntax := _BY_NAME.get((languages[row] or "").lower()):
                text, headers[row] = cut_header(texts[row].decode(), syntax, self.license, self.copyright)
                texts[row], emptied[row] = text.encode(), not text.removeprefix("\ufeff").strip()
        rewritten = pa.array(texts, pa.large_binary()).view(pa.large_string())
        columns = {self.text_column: rewritten, "license_header": headers}
        return Verdict(emptied, "only_header", "it holds nothing but a notice", columns=columns)
