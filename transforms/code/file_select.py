import posixpath
from collections.abc import Mapping
from typing import Literal, get_args

import pyarrow as pa

from transforms.base import Context, Verdict, one_or_many
from transforms.by_input import InputAnnotator
from transforms.code._file_kinds import attribute_rules, kinds
from transforms.code._license_evidence import is_license_file
from transforms.columns import Values
from transforms.frames import pl

Kind = Literal["vendored", "lock", "minified", "generated", "license_text"]


class FileSelect(InputAnnotator):
    """Removes the files of a repository that its authors did not write.

    The ledger's reason is the kind: `vendored` (by GitHub Linguist's paths), `lock`, `minified`, `generated`
    (by its path, or a comment at its top) or `license_text`. `linguist-vendored` and `linguist-generated` in
    a `.gitattributes` decide, either way.
    """

    keep: list[Kind] = []
    """The kinds to keep."""
    path_column: str = "repo_path"
    """The column with each file's path in its repository."""

    _listed = one_or_many("keep")

    def needs(self) -> list[str]:
        return [self.text_column, self.path_column]

    def observes(self) -> Mapping[str, pa.DataType]:
        return dict.fromkeys(get_args(Kind), pa.bool_()) | {"attributes": pa.string()}

    def observe(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts, paths = (pl.Series(batch[name]).fill_null("") for name in self.needs())
        attributes: list[str | None] = [None] * len(batch)
        for row in paths.str.contains(r"(^|/)\.gitattributes$").arg_true():
            attributes[row] = "\n".join(line for line in texts[row].splitlines() if "linguist-" in line)
        return {column.name: column.to_arrow() for column in kinds(paths, texts)} | {
            "license_text": [is_license_file(path) for path in paths],
            "attributes": attributes,
        }

    def conclude(self, rows: pa.Table) -> Verdict:
        paths = [path or "" for path in rows[self.path_column].to_pylist()]
        marks: dict[tuple[int, str], tuple[bool | None, str]] = {}
        files = (
            (path, text) for path, text in zip(paths, rows["attributes"].to_pylist(), strict=True) if text
        )
        # A deeper file overrides one above it, and a later line an earlier one.
        for file, text in sorted(files, key=lambda each: each[0].count("/")):
            folder = posixpath.join(posixpath.dirname(file), "")
            below = [(row, path[len(folder) :]) for row, path in enumerate(paths) if path.startswith(folder)]
            for pattern, kind, is_of_kind in attribute_rules(text):
                marks |= {(row, kind): (is_of_kind, file) for row, path in below if pattern.search(path)}

        reasons: list[str | None] = [None] * len(rows)
        details: list[str | None] = [None] * len(rows)
        for kind in (kind for kind in reversed(get_args(Kind)) if kind not in self.keep):
            for row, seems in enumerate(rows[kind].to_pylist()):
                marked, file = marks.get((row, kind), (None, ""))
                if seems if marked is None else marked:
                    reasons[row], details[row] = kind, f"according to {file}" if marked else None
        return Verdict([reason is not None for reason in reasons], reasons, details)
