import posixpath
import random
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from transforms.base import Context, Verdict
from transforms.code._file_order import by_folder, dependencies_first
from transforms.code._imports import imports_of
from transforms.columns import Values
from transforms.composing import SPECIAL_TOKENS, Composed, Token
from transforms.errors import UsageError
from transforms.lacking import lacking_options
from transforms.merging import Merger
from transforms.shared.code_markers import FILE_MARKERS, FimMarkers, fim_markers_of, layouts_of
from transforms.shared.comments import as_comment
from transforms.shared.following_tokenizer import FollowsTokenizer

USUAL_RATE = 0.5
_STORE_OPTIONS = ["store_type", "store_backend_dir", "store_ray_cpus", "store_ray_nworkers", "stage_one_only"]


class RepoLevelOrder(Merger, FollowsTokenizer):
    """Joins each repository's files into one document, in which a file follows those that it imports.

    The tokenizer's special tokens choose the layout: StarCoder2's `<repo_name>` and `<file_sep>`,
    Qwen's `<|repo_name|>` and `<|file_sep|>`, or else a comment with the path above each file. Where it
    has the markers, files are rearranged for fill-in-the-middle; with comments, only a document's last.
    `dpk_members` lists the files, and all but the first go to the ledger as `merged`.
    """

    _lacking = lacking_options(
        output_by_langs="For one language's files alone, put a `filter` before this step.",
        **dict.fromkeys(_STORE_OPTIONS, "Files are grouped in the output folder, with no store to set up."),
    )

    grouping_column: str = "repo_name"
    """The column that names the repository."""
    language_column: str = "programming_language"
    """The column that names each file's language."""
    combine_rows: bool = True
    """It can only be true: a repository's files are always joined."""
    sorting_enabled: bool = True
    """If false, files stay in the order of their archive."""
    sorting_algo: Literal["SORT_SEMANTIC", "SORT_BY_PATH", "SORT_RANDOM"] = "SORT_SEMANTIC"
    """`SORT_SEMANTIC` gives the README, build files and documentation, then code in the order of its
    imports, then the rest by folder."""
    layout: Literal["auto", "starcoder2", "qwen", "comments"] = "auto"
    """`auto` takes the first of the others that the tokenizer has the tokens for."""
    fim_rate: float | None = Field(None, ge=0, le=1)
    """The share of files to rearrange for fill-in-the-middle. By default half, if the tokenizer can."""
    spm_rate: float | None = Field(None, ge=0, le=1)
    """The share of those whose suffix precedes their prefix. By default half with StarCoder's markers,
    and else none."""
    seed: int = 0
    """Each draw follows from it, the repository's name and the file's path."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if not self.combine_rows:
            raise ValueError(
                "`combine_rows` cannot be false, since rows are never reordered. "
                "The column `dpk_members` gives each file's place in the joined text"
            )
        if not self.sorting_enabled and "sorting_algo" in self.model_fields_set:
            raise ValueError("`sorting_algo` needs `sorting_enabled: true`")
        return self

    def needs(self) -> list[str]:
        return [self.text_column, self.grouping_column, self.language_column, "title"]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.grouping_column: pa.string()}

    def state(self) -> Mapping[str, str]:
        return {"layout": self._layout, "fim_markers": " ".join(self._fim[:3]) if self._fim else "none"}

    @cached_property
    def _layout(self) -> str:
        possible = [*layouts_of(self.encoder.added_ids), "comments"]
        if self.layout not in ("auto", *possible):
            missing = " and ".join(FILE_MARKERS[self.layout][:2])
            raise UsageError(
                f"the layout {self.layout} needs the tokens {missing}, which the tokenizer lacks."
            )
        return possible[0] if self.layout == "auto" else self.layout

    @cached_property
    def _fim(self) -> FimMarkers | None:
        markers = fim_markers_of(self.encoder.added_ids)
        if self.fim_rate and not markers:
            raise UsageError(
                "fim_rate needs a tokenizer with fill-in-the-middle tokens, such as <fim_prefix>. "
                "Choose one with `tokenization.tokenizer`."
            )
        return None if self.fim_rate == 0 else markers

    def group(self, batch: pa.Table, context: Context) -> Values:
        names = batch[self.grouping_column].cast(pa.string())
        if self.grouping_column != "repo_name" or "document" not in batch.schema.names:
            return names
        # `flask.zip` and `flask.tar.gz` have one name, but are two repositories.
        return pc.binary_join_element_wise(names, batch["document"].cast(pa.string()).fill_null(""), "\0")

    def sort_keys(self, batch: pa.Table) -> Mapping[str, Values]:
        paths = batch["repo_path" if "repo_path" in batch.schema.names else "title"].fill_null("")
        keys = {"dpk_path": paths, "dpk_language": batch[self.language_column]}
        if self.sorting_algo == "SORT_RANDOM":
            files = zip(batch[self.grouping_column].to_pylist(), paths.to_pylist(), strict=True)
            keys["dpk_draw"] = pa.array([self._draws("order", *file).random() for file in files])
        elif self.sorting_algo == "SORT_SEMANTIC" and self.sorting_enabled:
            found = map(imports_of, batch[self.text_column].to_pylist(), keys["dpk_language"].to_pylist())
            keys["dpk_imports"] = pa.array(found, pa.list_(pa.string()))
        return keys

    def order(self, keys: pa.Table) -> Values:
        paths = keys["dpk_path"].to_pylist()
        if not self.sorting_enabled:
            return range(len(paths))
        if self.sorting_algo == "SORT_RANDOM":
            return pc.sort_indices(keys["dpk_draw"])
        if self.sorting_algo == "SORT_BY_PATH":
            return sorted(range(len(paths)), key=lambda number: by_folder(paths[number]))
        return dependencies_first(paths, keys["dpk_language"].to_pylist(), keys["dpk_imports"].to_pylist())

    def describe(self, members: pa.Table) -> Mapping[str, Any]:
        return {self.grouping_column: members[self.grouping_column].cast(pa.string())[0].as_py()}

    def merge(self, members: pa.Table) -> Sequence[Composed]:
        name = self.describe(members)[self.grouping_column] or ""
        paths, texts = members["dpk_path"].to_pylist(), members[self.text_column].fill_null("").to_pylist()
        if self._layout == "comments":
            return self._with_comments(name, paths, texts, members["dpk_language"].to_pylist())
        markers = FILE_MARKERS[self._layout]
        parts: list[list[str | Token]] = []
        for path, text in zip(paths, texts, strict=True):
            heading = f"{path}\n"
            if not (filled := self._filled(name, path, text, heading)):
                filled = [heading + text + (markers.after_name if not text.endswith("\n") else "")]
            parts.append([Token(markers.file), *filled])
        parts[0][:0] = [Token(markers.repository), name + markers.after_name]
        return parts

    def _with_comments(
        self, name: str, paths: list[str], texts: list[str], languages: list[str | None]
    ) -> Sequence[Composed]:
        """No token ends a file here, so only the end of the document can end a middle."""
        folder = posixpath.basename(name)
        headings = [
            as_comment(posixpath.join(folder, path), language) + "\n"
            for path, language in zip(paths, languages, strict=True)
        ]
        parts: list[list[str | Token]] = [
            [heading + text + ("\n" if text.endswith("\n") else "\n\n")]
            for heading, text in zip(headings[:-1], texts, strict=False)
        ]
        if not (last := self._filled(name, paths[-1], texts[-1], headings[-1], has_lead=bool(parts))):
            return [*parts, headings[-1] + texts[-1]]
        opening = next(piece for piece in last if isinstance(piece, Token))
        last.remove(opening)
        parts.append(last)
        parts[0].insert(0, opening)
        return parts

    def _filled(
        self, name: str, path: str, text: str, heading: str, *, has_lead: bool = False
    ) -> list[str | Token] | None:
        """The file for fill-in-the-middle, if the draw falls on it. Other files may lead its prefix."""
        if not (markers := self._fim):
            return None
        draws = self._draws("fim", name, path)
        if draws.random() >= (self.fim_rate or USUAL_RATE):
            return None
        start, end = sorted(int(draws.random() * (len(text) + 1)) for _ in range(2))
        lead, prefix = ([], heading + text[:start]) if markers.is_bigcode else ([heading], text[:start])
        middle, suffix = text[start:end], text[end:]
        before, hole, after = map(Token, markers[:3])
        spm_rate = USUAL_RATE * markers.is_bigcode if self.spm_rate is None else self.spm_rate
        if draws.random() < spm_rate and not has_lead:
            return [*lead, before, hole, suffix, after, prefix + middle]
        return [*lead, before, prefix, hole, suffix, after, middle]

    def _draws(self, purpose: str, name: str | None, path: str) -> random.Random:
        # Python promises that `random()` follows from such a seed in every version.
        return random.Random(f"{self.seed}\0{purpose}\0{name}\0{path}")

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        if self._fim:
            placed = pc.struct_field(pc.list_flatten(decisions[SPECIAL_TOKENS]), "token")
            context.count("fim_files", pc.sum(pc.equal(placed, self._fim.middle), min_count=0).as_py())
        elif self.fim_rate is None:
            context.note("The tokenizer has no fill-in-the-middle tokens, so every file is in its own order.")
        return super().apply(batch, decisions, context)
