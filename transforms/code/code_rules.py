from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from transforms.base import Context, Filter, Threshold, Verdict
from transforms.code._comments import PROSE
from transforms.frames import pl

LONG_LINED = sorted(PROSE | {"HTML", "JSON", "Maven POM", "Roff", "Roff Manpage", "SMT", "TeX", "XML"})
DATA = ["Graphviz (DOT)", "JSON", "Text", "Web Ontology Language", "XML", "YAML"]
_NUMERIC = ["assembly", "motorola 68k assembly", "webassembly"]
_XML = ["xslt", "ant build system", "html", "maven pom", "xml", "xml property list"]
_USEFUL_TEXT = r"(?i)(^|/)([^/]*requirement[^/]*|(readme|notes|todo|description|cmakelists)(\.[^/]*)?)$"
_MEASURES = ["total_num_lines", "line_max", "line_mean", "alpha_percent", "alphanum_frac"]
_MEASURES += ["max_encoded_data_length", "encoded_data_percent"]


class CodeRules(Filter):
    """Applies The Stack v2's limits to the columns of `proglang_select` and `code_quality`.

    The ledger names the first rule that a file fails, and the measured value. Null lifts a limit.
    """

    rejudges: ClassVar[str] = "all"

    max_lines: int | None = Field(100_000, ge=1)
    """The most lines in a file."""
    max_line_length: int | None = Field(1000, ge=1)
    """The longest line, outside `long_line_languages`."""
    max_mean_line_length: float | None = Field(100, gt=0)
    """The mean line, outside `long_line_languages`."""
    long_line_languages: list[str] = LONG_LINED
    """Languages in which a line may be a paragraph or a URL. Notebooks count among them."""
    max_long_line_length: int | None = Field(100_000, ge=1)
    """The longest line in those."""
    min_alpha_percent: float | None = Field(25, ge=0, le=100)
    """The least share of letters. In assembly, digits count too."""
    max_encoded_length: int | None = Field(1024, ge=0)
    """The longest run of base64, hex bytes or Unicode escapes."""
    max_encoded_fraction: float | None = Field(0.5, ge=0, le=1)
    """The share of the text in such runs."""
    data_languages: list[str] = DATA
    """Languages in which a long file is data."""
    max_data_lines: int | None = Field(512, ge=1)
    """The most lines in those."""
    keep_all_text: bool = False
    """Whether to keep all plain text, not only requirements, READMEs, notes, to-do lists and descriptions."""
    keep_all_html: bool = False
    """Whether to keep HTML with little visible text."""

    def needs(self) -> list[str]:
        return ["title", "programming_language", "allowed_language", "is_xml", "is_html", *_MEASURES]

    def thresholds(self) -> list[Threshold]:
        limits = [
            Threshold("total_num_lines", maximum=self.max_lines),
            Threshold("line_max", maximum=self.max_line_length),
            Threshold("line_max", maximum=self.max_long_line_length),
            Threshold("line_mean", maximum=self.max_mean_line_length),
            Threshold("alpha_percent", minimum=self.min_alpha_percent),
            Threshold("max_encoded_data_length", maximum=self.max_encoded_length),
            Threshold("encoded_data_percent", maximum=self.max_encoded_fraction),
            Threshold("total_num_lines", maximum=self.max_data_lines),
        ]
        return [limit for limit in limits if (limit.minimum, limit.maximum) != (None, None)]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        language = pl.col("programming_language")
        lowered = language.cast(pl.String).str.to_lowercase().fill_null("")
        frame = pl.DataFrame(batch.select(self.needs())).with_columns(lowered)

        def among(names: list[str]) -> pl.Expr:
            return language.is_in([name.lower() for name in names])

        def limit(measure: str, option: str, where: pl.Expr | bool = True) -> tuple[pl.Expr, str, str]:
            value, bound = pl.col(measure), getattr(self, option)
            if bound is None:
                return pl.lit(False), measure, ""
            is_minimum = option.startswith("min")
            detail = f"{'under' if is_minimum else 'over'} {bound:g} ({option})"
            return (value < bound if is_minimum else value > bound) & where, measure, detail

        title = pl.col("title").str
        has_long_lines = among(self.long_line_languages) | title.ends_with(".ipynb")
        letters = pl.when(among(_NUMERIC)).then(pl.col("alphanum_frac") * 100).otherwise("alpha_percent")
        frame = frame.with_columns(alpha_percent=letters)
        is_other_text = (language == "text") & ~title.contains(_USEFUL_TEXT) & (not self.keep_all_text)
        is_bare_html = (language == "html") & ~pl.col("is_html") & (not self.keep_all_html)
        rules = [
            (~pl.col("allowed_language"), "allowed_language", "not among proglang_select.allowed_languages"),
            (is_other_text, "plain_text", "no README, notes or requirements (keep_all_text)"),
            limit("total_num_lines", "max_lines"),
            limit("line_max", "max_line_length", ~has_long_lines),
            limit("line_max", "max_long_line_length", has_long_lines),
            limit("line_mean", "max_mean_line_length", ~has_long_lines),
            limit("alpha_percent", "min_alpha_percent"),
            limit("max_encoded_data_length", "max_encoded_length"),
            limit("encoded_data_percent", "max_encoded_fraction"),
            limit("total_num_lines", "max_data_lines", among(self.data_languages)),
            (pl.col("is_xml") & ~among(_XML), "is_xml", "XML under another language's extension"),
            (is_bare_html, "is_html", "HTML with little visible text (keep_all_html)"),
        ]
        conditions, reasons, details = zip(*rules, strict=True)
        failed = frame.select(
            rule.fill_null(False).alias(str(n)) for n, rule in enumerate(conditions)
        ).to_numpy()
        first = failed.argmax(axis=1)
        values = [
            frame[name].to_numpy() if name in _MEASURES else np.full(len(frame), np.nan) for name in reasons
        ]
        return Verdict(
            remove=failed.any(axis=1),
            reason=pa.array(reasons).take(first),
            detail=pa.array(details).take(first),
            measure=pa.array([name if name in _MEASURES else None for name in reasons]).take(first),
            value=pa.array(np.choose(first, values), from_pandas=True),
        )
